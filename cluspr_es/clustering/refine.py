"""The default method: S-ClusPr's centres, moved by spherical k-means in a low-rank space of the tokens.

Most tokens belong to no subject in particular, and left among the others they blur every topic. So the tokens that
fit worst are kept out of the subject topics and clustered apart, into a few broad topics that are numbered last.

1. **Choose centres.** S-ClusPr picks tokens that share few documents with those picked before, and so estimates K.
2. **Embed.** Each token becomes the mean direction of its documents, among the matrix's leading singular vectors.
   Tokens that never meet, but keep the same company, end up close.
3. **Move.** k-means starts from the centres. In its later rounds the loose tokens, which fit worst, have no say.
4. **Assign.** Each token joins the nearest topic that has room.

              d1  d2  d3  d4  d5
    lease      2   1   1   .   .     a centre
    landlord   1   .   1   .   .     nearest to lease
    tenant     .   1   .   .   .     never beside landlord, but beside lease: the same topic
    tyre       .   .   .   2   1     a centre: it shares no document with lease
    monday     1   .   .   1   .     fits neither well; with 16 topics or more, it would go to a broad one
"""

import math

import numpy as np
from scipy.sparse import csr_array

from cluspr_es.clustering.centres import choose_centres
from cluspr_es.clustering.matrices import best_with_room, membership, presence, rank_in_group, unit_rows, with_data

_MAX_RANK = 160
_POWER_STEPS = 4
_ROUNDS = 12
_OPEN_ROUNDS = 6  # every token pulls on the centres until they have left their seeds
_FEW = 16  # with fewer topics than this, none can be spared for loose tokens
_CORE = 10  # tokens that a subject topic keeps however they fit: enough for an abstract
_FILL, _CAP = 3.75, 3.9  # the mean size of a broad topic and the greatest size of any, in equal shares of the tokens


def refine(by_token: csr_array, limit: int | None) -> np.ndarray:
    tokens, documents = by_token.shape
    centres = choose_centres(by_token, limit)
    topics = _how_many(len(centres), documents, min(limit or tokens, tokens))
    broad = (topics + 1) // 5 if topics >= _FEW else 0
    points = _embed(by_token, min(_MAX_RANK, 5 * topics // 2))
    df = np.diff(by_token.indptr)
    weights = np.sqrt(df, dtype=np.float32)
    capacity, loose = int(_CAP * tokens / topics), broad * int(_FILL * tokens / topics)

    fit = _k_means(points, weights, _seeds(points, df, centres, topics - broad), loose)
    worst, rest = np.split(_worst_first(fit), [loose])
    labels = np.empty(tokens, np.int32)
    labels[rest] = best_with_room(fit[rest], capacity)
    if broad:
        seeds = _seeds(points[worst], df[worst], centres[:0], broad)
        labels[worst] = topics - broad + best_with_room(_k_means(points[worst], weights[worst], seeds, 0), capacity)
    return labels


def _how_many(estimate: int, documents: int, limit: int) -> int:
    """S-ClusPr's K within bounds: on a small collection it may be 1, or nearly one topic a document."""
    return min(max(estimate, math.isqrt(documents)), math.ceil(documents / 4), limit)


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12)


def _embed(by_token: csr_array, rank: int) -> np.ndarray:
    """Each token as the mean direction of its documents, in the leading singular subspace of the matrix."""
    df = np.diff(by_token.indptr)
    documents = unit_rows(with_data(by_token, np.repeat(df**-0.2, df)).T.tocsr())
    basis = np.random.default_rng(0).standard_normal((len(df), rank), np.float32)
    for _ in range(_POWER_STEPS):
        basis = documents.T @ (documents @ basis)
        values, vectors = np.linalg.eigh((basis.T @ basis).astype(float))  # orthonormal at a fraction of QR's cost
        real = values > 1e-6 * values[-1]
        basis = basis @ (vectors[:, real] / np.sqrt(values[real])).astype(np.float32)
    return _unit(presence(by_token) @ _unit(documents @ basis))


def _seeds(points: np.ndarray, df: np.ndarray, centres: np.ndarray, count: int) -> np.ndarray:
    """The first centres, made up to `count` with the frequent tokens that are farthest from those chosen."""
    seeds = list(points[centres[:count]])
    while len(seeds) < count:
        nearest = (points @ np.transpose(seeds)).max(axis=1) if seeds else 0
        seeds.append(points[np.argmax(df * (1 - nearest))])
    return np.array(seeds)


def _worst_first(fit: np.ndarray) -> np.ndarray:
    """Points by their cosine to the nearest mean, with each mean's core last."""
    best = fit.max(axis=1)
    core = rank_in_group(fit.argmax(axis=1), np.argsort(-best, kind="stable")) < _CORE
    return np.lexsort((best, core))


def _k_means(points: np.ndarray, weights: np.ndarray, means: np.ndarray, loose: int) -> np.ndarray:
    """Every point's cosine to each final mean. The `loose` points that fit worst have no say in the means."""
    for turn in range(_ROUNDS):
        fit = points @ means.T
        say = weights.copy()
        if turn >= _OPEN_ROUNDS:
            say[_worst_first(fit)[:loose]] = 0
        means = _unit(with_data(membership(fit.argmax(axis=1), len(means)), say).T @ points + 1e-3 * means)
    return points @ means.T
