"""A topic for every token that clustering did not see."""

import numpy as np
from scipy.sparse import csc_array

_VOTERS = 8  # documents asked about each token
_COMMON = 0.05, 20  # a token in more than this share and number of the documents belongs to no subject
_TOKENS = 50_000  # tokens placed at a time


def spread(counts: csc_array, labels: np.ndarray, topics: int) -> np.ndarray:
    """Give each token labelled -1 the commonest topic among its documents.

    Very common tokens all join topic 0, so that a query's stop words cost one topic between them. Tokens whose
    documents have no topic are dealt out by document, which keeps those of one document together.
    """
    result = np.maximum(labels, 0).astype(np.int32)
    df = np.diff(counts.indptr)
    common = df > max(_COMMON[0] * counts.shape[0], _COMMON[1])
    waiting = np.flatnonzero((labels < 0) & (df > 0) & ~common)
    if topics < 2 or not len(waiting):
        return result
    homes = _document_topics(counts, np.where(common & (labels == 0), -1, labels), topics)
    for start in range(0, len(waiting), _TOKENS):
        tokens = waiting[start : start + _TOKENS]
        votes = homes[
            counts.indices[
                counts.indptr[tokens, None] + np.arange(_VOTERS) * df[tokens, None].astype(np.int64) // _VOTERS
            ]
        ]
        agreeing = sum(votes == votes[:, [voter]] for voter in range(_VOTERS))
        result[tokens] = votes[np.arange(len(tokens)), np.argmax(agreeing, axis=1)]
    return result


def _document_topics(counts: csc_array, labels: np.ndarray, topics: int) -> np.ndarray:
    """For each document, the topic whose tokens weigh most in it. Topics are scored in turn to bound memory."""
    documents = counts.shape[0]
    df = np.diff(counts.indptr)
    homes = (np.arange(documents) % topics).astype(np.int32)
    best = np.zeros(documents)
    for topic in range(topics):
        tokens = np.flatnonzero(labels == topic)
        weights = np.log1p(documents / np.maximum(df[tokens], 1)).astype(np.float32)
        scores = counts[:, tokens] @ weights
        np.putmask(homes, scores > best, topic)
        np.maximum(best, scores, out=best)
    return homes
