"""The schemes that the ClusPr paper compares itself with. Each gives a label for every row of `by_token`."""

import math
import warnings
from itertools import islice

import numpy as np
from scipy.sparse import csr_array
from sklearn.cluster import KMeans
from sklearn.decomposition import NMF
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfTransformer

from cluspr_es.clustering.centres import candidates, choose_centres
from cluspr_es.clustering.matrices import best_with_room, column_counts, with_data
from cluspr_es.errors import UsageError

_S3BD_ROUNDS = 5
_NMF_DF, _NMF_TERMS, _NMF_ROUNDS = (5, 0.15), 12_000, 60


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


def k_means(rows: np.ndarray, topics: int) -> np.ndarray:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # equal rows may leave fewer clusters; the row shows it
        return KMeans(topics, n_init=1, max_iter=50, random_state=0).fit_predict(rows)


def nmf(counts: csr_array, eligible: np.ndarray, topics: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """scikit-learn's, on whole documents. Returns the columns used, topics × those, and each document's topic."""
    df = column_counts(counts)
    used = np.flatnonzero(eligible & (df >= _NMF_DF[0]) & (df <= _NMF_DF[1] * counts.shape[0]))
    used = used[np.argsort(-counts.sum(axis=0)[used], kind="stable")[:_NMF_TERMS]]
    if len(used) < topics:
        raise UsageError("too few words are in 5 documents, and in at most 15% of them")
    rows = TfidfTransformer(sublinear_tf=True).fit_transform(counts[:, used])
    model = NMF(topics, init="nndsvd", max_iter=_NMF_ROUNDS, random_state=0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        shares = model.fit_transform(rows)
    return used, model.components_, shares.argmax(axis=1)


def random_partition(tokens: int, topics: int) -> np.ndarray:
    return np.random.default_rng(0).permutation(tokens) % topics
