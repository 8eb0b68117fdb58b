"""The default method: documents are grouped first, and the groups' tokens are then pulled apart into topics.

1. **Weigh.** Each document is its key tokens by sublinear tf-idf. One with few of them has less say.
2. **Group.** k-means runs on the documents, among the matrix's leading singular vectors. There, documents that share no
   token but keep the same company are close. It makes more groups than are wanted, and the loosest are given up.
3. **Factorise.** Most documents have several subjects, which blurs their group's tokens. So the groups only start a
   non-negative factorisation, in which a document may take a share of several topics.
4. **Assign.** Each token joins the topic that uses it most and has room. A rare one follows its documents.

              d1  d2  d3  d4  d5
    lease      2   1   1   .   .     the first group, of d1 to d3
    landlord   1   .   1   .   .
    tyre       .   .   1   2   1     the second; d3 takes a share of it, so tyre does not blur the first
"""

import math

import numpy as np
from scipy.sparse import csr_array

from cluspr_es.clustering.k_means import moved, spread_out, unit
from cluspr_es.clustering.matrices import best_with_room, column_counts, entry_rows, membership, tf_idf, with_data

_LINKING = 3  # documents that a token needs to have a say, in all but the smallest collections
_MAX_RANK = 80
_SPARE = 1.5  # groups for each topic
_SIZE = 1.5  # at 2, a pair of like documents would beat any larger group; at 1, a large and loose one would
_POWER_STEPS, _GROUPING_ROUNDS, _FACTORING_ROUNDS = 2, 8, 5
_CAP = 3.9  # the greatest size of a topic, in equal shares of the tokens


def how_many(documents: int, limit: int | None) -> int:
    """With more, topics are made of one exchange of mail or one story, and no longer name a subject."""
    return min(math.ceil(0.8 * math.sqrt(documents)), math.ceil(documents / 4), limit or documents)


def refine(by_token: csr_array, topics: int) -> np.ndarray:
    keys = csr_array(by_token.T)
    documents, tokens = keys.shape
    df = column_counts(keys)
    everything = tf_idf(keys)
    linking = np.flatnonzero(df >= min(_LINKING, 1 + documents // 100, df.max()))
    rows = _by_fullness(tf_idf(keys[:, linking]))
    points = _embed(rows, min(_MAX_RANK, 5 * topics // 2))
    means = moved(points, spread_out(points, int(_SPARE * topics)), _GROUPING_ROUNDS)
    groups = membership((points @ means.T).argmax(axis=1), len(means))
    shares, uses = _factorise(rows, _tightest(groups, rows, topics))
    fit = everything.T @ unit(shares).T * 1e-3
    fit[linking] += (uses * np.linalg.norm(shares, axis=1, keepdims=True)).T
    return best_with_room(fit, max(int(_CAP * tokens / np.count_nonzero(np.bincount(fit.argmax(axis=1)))), 1))


def _tightest(groups: csr_array, rows: csr_array, count: int) -> np.ndarray:
    """The mean tokens of so many groups: those whose documents share most, unless one like them is chosen already."""
    sums, sizes = (groups.T @ rows).toarray(), groups.sum(axis=0)
    shared = np.vecdot(sums, sums) - groups.T @ rows.power(2).sum(axis=1)  # over pairs of different documents
    tightness, means = (shared.clip(0) + 1e-6 * sizes) / np.maximum(sizes, 1) ** _SIZE, unit(sums)
    cosines, nearest, chosen = means @ means.T, np.zeros(len(means)), list[int]()
    for _ in range(count):
        chosen.append(int((tightness * (1 - nearest) ** 2).argmax()))
        nearest = np.maximum(nearest, cosines[chosen[-1]])
    return means[list(dict.fromkeys(chosen))]


def _by_fullness(rows: csr_array) -> csr_array:
    sizes = np.diff(rows.indptr)
    return with_data(rows, rows.data * (sizes / sizes.max()).astype(np.float32)[entry_rows(rows)])


def _embed(rows: csr_array, rank: int) -> np.ndarray:
    basis = np.random.default_rng(0).standard_normal((rows.shape[1], rank), np.float32)
    for _ in range(_POWER_STEPS):
        basis = rows.T @ (rows @ basis)
        values, vectors = np.linalg.eigh((basis.T @ basis).astype(float))  # orthonormal at a fraction of QR's cost
        real = values > 1e-6 * values[-1]
        basis = basis @ (vectors[:, real] / np.sqrt(values[real])).astype(np.float32)
    return unit(rows @ basis)


def _factorise(rows: csr_array, uses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Topics × documents and topics × tokens, whose product is near `rows`. Each is improved with the other held."""
    shares = np.zeros((len(uses), rows.shape[0]), np.float32)
    for _ in range(_FACTORING_ROUNDS):
        _improve(shares, uses, rows @ uses.T)
        _improve(uses, shares, rows.T @ shares.T)
    return shares, uses


def _improve(factor: np.ndarray, other: np.ndarray, product: np.ndarray) -> None:
    """Hierarchical alternating least squares: one topic's row at a time takes its best values that are not negative."""
    overlaps, wanted = other @ other.T, np.ascontiguousarray(product.T)
    for topic, row in enumerate(factor):
        row += (wanted[topic] - overlaps[topic] @ factor) / max(overlaps[topic, topic], 1e-9)
        np.maximum(row, 0, out=row)
