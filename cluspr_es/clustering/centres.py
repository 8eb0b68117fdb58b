"""How many topics there are and which tokens lead them: steps 1 to 3 of S-ClusPr."""

import math
from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array

from cluspr_es.clustering.matrices import entry_rows


def trim(by_token: csr_array) -> np.ndarray:
    """The tokens that count towards K and may be centres, or all of them if none stands out."""
    tokens, documents = by_token.shape
    frequent = np.flatnonzero(np.diff(by_token.indptr) > tokens // documents + 1)
    return frequent if len(frequent) else np.arange(tokens)


def separation(by_token: csr_array) -> np.ndarray:
    """The diagonal of the paper's matrix Q, whose sum estimates K, in one pass over the entries."""
    tokens, documents = entry_rows(by_token), by_token.indices
    share = by_token.data / np.bincount(documents, by_token.data)[documents]
    peak = np.zeros(by_token.shape[1])
    np.maximum.at(peak, documents, by_token.data.astype(float))
    normal = by_token.data / peak[documents]
    return np.bincount(tokens, normal * share) / np.bincount(tokens, normal)


def candidates(by_token: csr_array) -> Iterator[tuple[int, float]]:
    """By falling df, each token that lies mostly in documents not yet covered, with its uniqueness ω."""
    covered = np.zeros(by_token.shape[1], bool)
    for token in np.argsort(-np.diff(by_token.indptr), kind="stable").tolist():
        documents = by_token.indices[by_token.indptr[token] : by_token.indptr[token + 1]]
        old = int(np.count_nonzero(covered[documents]))
        if len(documents) > 2 * old:
            covered[documents] = True
            yield token, (len(documents) - old) / max(old, 1)


def choose_centres(by_token: csr_array, limit: int | None) -> np.ndarray:
    """The most central candidates: as many as the trace of Q, the candidates and the limit allow."""
    kept = trim(by_token)
    q = separation(by_token[kept])
    tokens, uniqueness = map(np.array, zip(*candidates(by_token[kept]), strict=True))
    order = np.argsort(-uniqueness * q[tokens] * (1 - q[tokens]), kind="stable")
    return kept[tokens[order[: math.ceil(q.sum() - 1e-9)][:limit]]]
