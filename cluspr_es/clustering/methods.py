"""The clustering methods behind one call."""

import math

import numpy as np
from scipy.sparse import csr_array

from cluspr_es.clustering.centres import choose_centres
from cluspr_es.clustering.labels import spread
from cluspr_es.clustering.matrices import column_counts
from cluspr_es.clustering.refine import how_many, refine
from cluspr_es.clustering.relatedness import assign

METHODS = ("refined", "s-cluspr")
MAX_SAMPLE = 25_000  # documents; beyond this `refined` clusters an even sample and spreads its topics to the rest


def token_rows(keys: csr_array) -> tuple[np.ndarray, csr_array]:
    """The columns in use, and their tokens × documents matrix with no empty row or column."""
    by_token = csr_array(keys.T, dtype=float, copy=True)
    by_token.sum_duplicates()
    by_token.eliminate_zeros()
    used = np.flatnonzero(np.diff(by_token.indptr))
    return used, by_token[used][:, np.flatnonzero(np.bincount(by_token.indices))]


def cluster(keys: csr_array, method: str = "refined", max_topics: int | None = 64, documents: int = 0) -> np.ndarray:
    """The topic of each token, numbered from 0 with none empty, or -1 for a token with no entry in `keys`.

    `documents` is the size of the collection, if `keys` is a sample of it.
    """
    if method not in METHODS:
        raise ValueError(f"Unknown method {method!r}. Use one of: {', '.join(METHODS)}.")
    if max_topics is not None and max_topics < 1:
        raise ValueError("There must be room for at least one topic.")
    labels = np.full(keys.shape[1], -1, np.int32)
    step = math.ceil(keys.shape[0] / MAX_SAMPLE) if method == "refined" else 1
    used, by_token = token_rows(keys[np.flatnonzero(np.diff(keys.indptr))[::step]] if step > 1 else keys)
    if not len(used):
        return labels
    if method == "refined":
        found = refine(by_token, min(how_many(documents or keys.shape[0], max_topics), *by_token.shape))
    else:
        found = assign(by_token, choose_centres(by_token, max_topics))
    labels[used] = np.unique(found, return_inverse=True)[1]
    if step > 1:
        labels = np.where(column_counts(keys) > 0, spread(keys.tocsc(), labels, labels.max() + 1), labels)
    return labels
