"""The schemes that the ClusPr paper compares itself with. Each gives a label for every row of `by_token`."""

import math
import warnings
from itertools import islice
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from cluspr_es.clustering.centres import candidates, choose_centres
from cluspr_es.clustering.matrices import best_with_room, with_data

_S3BD_ROUNDS = 5


def distances(by_token: csr_array, centres: np.ndarray) -> np.ndarray:
    """ClustCrypt's Σ κ·ln(κ/ρ), tokens × centres, rearranged so that only shared documents need a logarithm."""
    totals = by_token.sum(axis=1)
    result = np.log1p(totals[centres] / totals[:, None])
    for column, centre in enumerate(centres):
        theirs = by_token[[centre]].toarray()[0, by_token.indices]
        result[:, column] -= with_data(by_token, by_token.data * np.log1p(theirs / by_token.data)).sum(axis=1) / totals
    return result


def _nearest(distance: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Clusters of equal size, each with its centre. Without the cap nearly every token chooses the same one."""
    scores = -distance
    scores[centres, np.arange(len(centres))] = np.inf
    return best_with_room(scores, math.ceil(len(distance) / len(centres)))


def clustcrypt(by_token: csr_array, topics: int) -> np.ndarray:
    centres = choose_centres(by_token, topics)
    return _nearest(distances(by_token, centres), centres)


def s3bd(by_token: csr_array, topics: int) -> np.ndarray:
    centres = np.array([token for token, _ in islice(candidates(by_token), topics)])
    for _ in range(_S3BD_ROUNDS):
        distance = distances(by_token, centres)
        labels = _nearest(distance, centres)
        for topic in range(len(centres)):
            members = np.flatnonzero(labels == topic)
            own = distance[members, topic]
            centres[topic] = members[np.abs(own - own.mean()).argmin()]
    return labels


def k_means(rows: Any, topics: int) -> np.ndarray:
    """k-means++ on dense or sparse rows."""
    if isinstance(rows, csr_array):  # scikit-learn takes only 32-bit indices
        rows = csr_array((rows.data, rows.indices.astype(np.int32), rows.indptr.astype(np.int32)), rows.shape)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # equal rows may leave fewer clusters; the row shows it
        return KMeans(topics, n_init=1, max_iter=50, random_state=0).fit_predict(rows)


def random_partition(tokens: int, topics: int) -> np.ndarray:
    return np.random.default_rng(0).permutation(tokens) % topics
