"""Which tokens stand for a document when it is clustered."""

import numpy as np
from scipy.sparse import csr_array, vstack

from cluspr_es.clustering.matrices import column_counts, entry_rows, with_data

KEY_TOKENS = 15
SEALED_KEY_TOKENS = 50  # open statistics keep to the paper's number, as each is published
RAREST = 0.001
_ROWS = 5000  # ranked at a time, to bound memory


def key_tokens(
    counts: csr_array,
    eligible: np.ndarray,
    per_document: int = KEY_TOKENS,
    idf: np.ndarray | None = None,
    rarest: float = RAREST,
) -> csr_array:
    """The frequencies of each document's best eligible tokens by tf-idf, in a matrix of the same shape.

    Give the whole collection's `idf`, in natural logarithms, when `counts` is only a batch. A token in less than the
    share `rarest` of the documents, or in only one, links too few of them and is chosen last; 0 gives plain tf-idf.
    """
    if idf is None:
        idf = np.log((counts.shape[0] + 1) / np.maximum(column_counts(counts), 1))
        rarest = rarest and max(rarest, 1.5 / (counts.shape[0] + 1))
    weights = np.where(np.exp(-idf) < rarest, 1e-3, 1) * idf
    eligible = np.asarray(eligible, bool)
    blocks = (counts[at : at + _ROWS] for at in range(0, counts.shape[0] or 1, _ROWS))
    return vstack([_best(block, eligible, weights, per_document) for block in blocks], format="csr")


def _best(counts: csr_array, eligible: np.ndarray, weights: np.ndarray, per_document: int) -> csr_array:
    keys = with_data(counts, counts.data * eligible[counts.indices])
    keys.eliminate_zeros()
    keys.sort_indices()
    rows = entry_rows(keys)
    scores = np.maximum(keys.data * weights[keys.indices], 0).astype(np.float32)
    order = np.argsort((rows << 32) - scores.view(np.int32), kind="stable")  # such floats sort as their bits do
    keys.data[order[np.arange(keys.nnz) - keys.indptr[rows] >= per_document]] = 0
    keys.eliminate_zeros()
    return keys
