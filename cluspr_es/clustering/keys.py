"""Which tokens stand for a document when it is clustered."""

import numpy as np
from scipy.sparse import csr_array

from cluspr_es.clustering.matrices import column_counts, entry_rows

KEY_TOKENS = 15
SEALED_KEY_TOKENS = 15


def key_tokens(
    counts: csr_array, eligible: np.ndarray, per_document: int = KEY_TOKENS, idf: np.ndarray | None = None
) -> csr_array:
    """The frequencies of each document's best eligible tokens by tf-idf, in a matrix of the same shape.

    Give the whole collection's `idf` when `counts` is only a batch.
    """
    if idf is None:
        df = column_counts(counts)
        idf = np.log1p(counts.shape[0] / np.maximum(df, 1)) * np.where(df > 1, 1, 0.1)
    keys = csr_array(counts, copy=True)
    keys.data[~np.asarray(eligible, bool)[keys.indices]] = 0
    keys.eliminate_zeros()
    keys.sort_indices()
    rows = entry_rows(keys)
    scores = np.maximum(keys.data * idf[keys.indices], 0).astype(np.float32)
    order = np.argsort((rows << 32) - scores.view(np.int32), kind="stable")  # such floats sort as their bits do
    keys.data[order[np.arange(keys.nnz) - keys.indptr[rows] >= per_document]] = 0
    keys.eliminate_zeros()
    return keys
