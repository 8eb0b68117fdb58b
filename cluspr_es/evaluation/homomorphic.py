"""HK-means++: k-means++ in which a server, which has no secret key, computes every distance on CKKS ciphertexts.

The ClusPr paper gives only the outline, so the rest is rebuilt:

| The key holder | The server |
|---|---|
| projects each token onto 32 singular vectors, and encrypts the points, a ciphertext to each coordinate | |
| encrypts a centre | subtracts it from the points, squares, and adds up the coordinates |
| decrypts those distances; draws the next seed, or assigns each point and averages the new centres | |

CKKS cannot compare cheaply, which is why the key holder chooses the nearest centre. K is given, and not searched for.
"""

from collections.abc import Callable
from functools import reduce
from operator import iadd
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from sklearn.decomposition import TruncatedSVD

from cluspr_es.clustering.matrices import membership
from cluspr_es.errors import UsageError

Distances = Callable[[np.ndarray], np.ndarray]  # from a centre, squared, to every point

_DIMENSIONS, _ROUNDS = 32, 8
_DEGREE, _MODULI, _SCALE = 4096, [60, 49], 2.0**27  # 109 bits, which is 128-bit security at this degree
_SLOTS = _DEGREE // 2


def hk_means(by_token: csr_array, topics: int) -> np.ndarray:
    points = projected(by_token)
    return k_means(points, topics, encrypted(points))


def projected(by_token: csr_array) -> np.ndarray:
    """At length 1: left as they are, the rare tokens are all near zero and make one cluster."""
    rank = min(_DIMENSIONS, by_token.shape[1])
    points = TruncatedSVD(rank, random_state=0).fit_transform(by_token) if rank > 1 else by_token.toarray()
    return points / np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1e-12)


def encrypted(points: np.ndarray) -> Distances:
    try:
        import tenseal
    except ImportError:
        raise UsageError("it needs TenSEAL, from the extra cluspr-es[evaluate]") from None
    kind = tenseal.ENCRYPTION_TYPE.SYMMETRIC
    context = tenseal.context(tenseal.SCHEME_TYPE.CKKS, _DEGREE, -1, _MODULI, kind, n_threads=1)
    context.global_scale, context.auto_relin, context.auto_rescale = _SCALE, False, False
    secret = context.secret_key()
    padded = np.concatenate([points, np.zeros((-len(points) % _SLOTS, points.shape[1]))])
    blocks = [
        [tenseal.ckks_vector(context, each) for each in block.T] for block in np.split(padded, len(padded) // _SLOTS)
    ]

    def on_the_server(centre: list[Any]) -> list[Any]:
        return [reduce(iadd, [(a - b).square_() for a, b in zip(block, centre, strict=True)]) for block in blocks]

    def distances(centre: np.ndarray) -> np.ndarray:
        sealed = [tenseal.ckks_vector(context, [coordinate] * _SLOTS) for coordinate in centre.tolist()]
        return np.concatenate([each.decrypt(secret) for each in on_the_server(sealed)])[: len(points)].clip(0)

    return distances


def k_means(points: np.ndarray, topics: int, distances: Distances) -> np.ndarray:
    random = np.random.default_rng(0)
    found = [distances(points[random.integers(len(points))])]
    while len(found) < topics:
        odds = np.min(found, axis=0).cumsum()
        found.append(distances(points[odds.searchsorted(random.random() * odds[-1])]))
    labels = np.argmin(found, axis=0)
    for _ in range(_ROUNDS):
        members = membership(np.unique(labels, return_inverse=True)[1], len(set(labels)))
        centres = members.T @ points / members.sum(axis=0)[:, None]
        earlier, labels = labels, np.argmin(list(map(distances, centres)), axis=0)
        if np.array_equal(earlier, labels):
            break
    return labels
