"""Small operations on sparse matrices that the algorithms share."""

import numpy as np
from scipy.sparse import csr_array


def with_data(matrix: csr_array, data: np.ndarray) -> csr_array:
    """Other values in the same places. The places are copied, because scipy may sort them."""
    return csr_array((data, matrix.indices.copy(), matrix.indptr.copy()), shape=matrix.shape)


def presence(matrix: csr_array) -> csr_array:
    return with_data(matrix, np.ones(matrix.nnz, np.float32))


def entry_rows(matrix: csr_array) -> np.ndarray:
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))


def column_counts(matrix: csr_array) -> np.ndarray:
    return np.bincount(matrix.indices, minlength=matrix.shape[1])


def unit_rows(matrix: csr_array) -> csr_array:
    rows = entry_rows(matrix)
    lengths = np.sqrt(np.bincount(rows, matrix.data**2, matrix.shape[0]))
    return with_data(matrix, (matrix.data / np.maximum(lengths, 1e-12)[rows]).astype(np.float32))


def tf_idf(counts: csr_array) -> csr_array:
    """Sublinear, in rows of length 1."""
    idf = np.log((counts.shape[0] + 1) / np.maximum(column_counts(counts), 1))
    return unit_rows(with_data(counts, (1 + np.log(counts.data)) * idf[counts.indices]))


def membership(labels: np.ndarray, groups: int) -> csr_array:
    """Items × groups, with a one for each item whose label is not negative."""
    known = labels >= 0
    starts = np.concatenate([[0], np.cumsum(known)]).astype(np.int32)
    return csr_array((np.ones(starts[-1], np.float32), labels[known], starts), shape=(len(labels), groups))


def rank_in_group(groups: np.ndarray, order: np.ndarray) -> np.ndarray:
    """For each item, how many of its group come before it in `order`."""
    order = order[np.argsort(groups[order], kind="stable")]
    sizes = np.bincount(groups)
    ranks = np.empty(len(groups), np.int64)
    ranks[order] = np.arange(len(groups)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return ranks


def best_with_room(scores: np.ndarray, capacity: int) -> np.ndarray:
    """Each row's best column, with at most `capacity` rows a column. A full column keeps its highest scores."""
    labels = np.empty(len(scores), np.int32)
    room = np.full(scores.shape[1], capacity)
    waiting = np.arange(len(scores))
    while len(waiting):
        offers = np.where(room > 0, scores[waiting], -np.inf)
        wanted = offers.argmax(axis=1)
        order = np.argsort(-offers[np.arange(len(waiting)), wanted], kind="stable")
        taken = rank_in_group(wanted, order) < room[wanted]
        labels[waiting[taken]] = wanted[taken]
        room -= np.bincount(wanted[taken], minlength=len(room))
        waiting = waiting[~taken]
    return labels
