"""A main topic for every document, and a topic for every token that clustering did not see."""

import numpy as np
from scipy.sparse import csc_array

_VOTERS = 8  # documents asked about each token
_COMMON = 0.05, 20  # a token in more than this share and number of the documents belongs to no subject
_TOKENS = 50_000  # tokens placed at a time


def spread(counts: csc_array, labels: np.ndarray, topics: int, homes: np.ndarray | None = None) -> np.ndarray:
    """Give each token labelled -1 the commonest of its documents' `homes`, which are worked out if not given.

    Very common tokens all join topic 0, so that a query's stop words cost one topic between them. Tokens whose
    documents have no topic are dealt out by document, which keeps those of one document together.
    """
    result = np.maximum(labels, 0).astype(np.int32)
    df = np.diff(counts.indptr)
    waiting = np.flatnonzero((labels < 0) & (df > 0) & ~_are_common(counts))
    if topics < 2 or not len(waiting):
        return result
    homes = main_topics(counts, labels, topics, np.zeros(len(labels))) if homes is None else homes
    homes = np.where(homes < 0, np.arange(len(homes)) % topics, homes)
    for start in range(0, len(waiting), _TOKENS):
        tokens = waiting[start : start + _TOKENS]
        asked = counts.indptr[tokens, None] + np.arange(_VOTERS) * df[tokens, None].astype(np.int64) // _VOTERS
        votes = homes[counts.indices[asked]]
        agreeing = sum(votes == votes[:, [voter]] for voter in range(_VOTERS))
        result[tokens] = votes[np.arange(len(tokens)), np.argmax(agreeing, axis=1)]
    return result


def _are_common(counts: csc_array) -> np.ndarray:
    return np.diff(counts.indptr) > max(_COMMON[0] * counts.shape[0], _COMMON[1])


def main_topics(
    counts: csc_array, labels: np.ndarray, topics: int, weights: np.ndarray, starts: np.ndarray | None = None
) -> np.ndarray:
    """For each document, the topic whose tokens weigh most in it; or -1 if none of its tokens has one.

    Tokens of weight 0 decide only where no other does. A document may be several rows, which begin at `starts`.
    Topics are scored in turn to bound memory.
    """
    slight = 1e-5 * np.log1p(counts.shape[0] / np.maximum(np.diff(counts.indptr), 1)) * ~_are_common(counts)
    weights = np.where(weights > 0, weights, slight).astype(np.float32)
    best = np.zeros(counts.shape[0] if starts is None else len(starts), np.float32)
    homes = np.full(len(best), -1, np.int16)
    for topic in range(topics):
        tokens = np.flatnonzero((labels == topic) & (weights > 0))
        own = counts[:, tokens]
        own.data = np.log1p(own.data, dtype=np.float32)
        scores = own @ weights[tokens]
        scores = scores if starts is None else np.add.reduceat(scores, starts)
        np.putmask(homes, scores > best, topic)
        np.maximum(best, scores, out=best)
    return homes
