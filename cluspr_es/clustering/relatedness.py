"""How closely each token follows each centre: step 4 of S-ClusPr. Results are dense, tokens × centres."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array

from cluspr_es.clustering.labels import spread
from cluspr_es.clustering.matrices import presence

Relatedness = Callable[[csr_array, csr_array], np.ndarray]
_CELLS = 1_000_000  # token-centre pairs scored at a time


def _over_shared(tokens: csr_array, centres: csr_array) -> np.ndarray:
    return (tokens @ centres.T).toarray()


def coded(tokens: csr_array, centres: csr_array) -> np.ndarray:
    """The formula of the authors' program."""
    a, b = _over_shared(tokens, presence(centres)), _over_shared(presence(tokens), centres)
    token_total, centre_total = tokens.sum(axis=1)[:, None], centres.sum(axis=1)
    return (a + b) / (token_total + centre_total) - (1 - a / token_total) - (1 - b / centre_total)


def rebuilt(tokens: csr_array, centres: csr_array) -> np.ndarray:
    """The formula rebuilt from the paper's prose: co-occurrence less disparity, weighted by the token's frequency."""
    squares, total = tokens.power(2), tokens.sum(axis=1)[:, None]
    a, b = _over_shared(tokens, presence(centres)), _over_shared(presence(tokens), centres)
    together = _over_shared(squares, centres) / np.maximum(a * b, 1)
    apart = (squares.sum(axis=1)[:, None] - _over_shared(squares, presence(centres))) / np.maximum(total - a, 1)
    return (together - apart) / total


def assign(by_token: csr_array, centres: np.ndarray, relatedness: Relatedness = coded) -> np.ndarray:
    """Each token's most related centre among those that it shares a document with, else its documents' topic."""
    leaders = by_token[centres]
    labels = np.empty(by_token.shape[0], np.int32)
    step = max(1, _CELLS // len(centres))
    for start in range(0, len(labels), step):
        tokens = by_token[start : start + step]
        shared = _over_shared(tokens, leaders) > 0
        best = np.where(shared, relatedness(tokens, leaders), -np.inf).argmax(axis=1)
        labels[start : start + step] = np.where(shared.any(axis=1), best, -1)
    labels[centres] = np.arange(len(centres))
    return spread(by_token.T, labels, len(centres))
