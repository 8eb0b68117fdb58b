"""The clustering methods behind one call."""

import numpy as np
from scipy.sparse import csr_array

from cluspr_es.clustering.centres import choose_centres
from cluspr_es.clustering.refine import refine
from cluspr_es.clustering.relatedness import assign

METHODS = ("refined", "s-cluspr")
MAX_SAMPLE = 30_000  # documents: topics stop improving well before this, and the time grows with it


def token_rows(keys: csr_array) -> tuple[np.ndarray, csr_array]:
    """The columns in use, and their tokens × documents matrix with no empty row or column."""
    by_token = csr_array(keys.T, dtype=float, copy=True)
    by_token.sum_duplicates()
    by_token.eliminate_zeros()
    used = np.flatnonzero(np.diff(by_token.indptr))
    return used, by_token[used][:, np.flatnonzero(np.bincount(by_token.indices))]


def cluster(keys: csr_array, method: str = "refined", max_topics: int | None = 64) -> np.ndarray:
    """The topic of each token, numbered from 0 with none empty, or -1 for a token with no entry in `keys`."""
    if method not in METHODS:
        raise ValueError(f"Unknown method {method!r}. Use one of: {', '.join(METHODS)}.")
    if max_topics is not None and max_topics < 1:
        raise ValueError("There must be room for at least one topic.")
    labels = np.full(keys.shape[1], -1, np.int32)
    used, by_token = token_rows(keys)
    if len(used):
        found = assign(by_token, choose_centres(by_token, max_topics))
        if method == "refined":
            found = refine(by_token, found)
        labels[used] = np.unique(found, return_inverse=True)[1]
    return labels
