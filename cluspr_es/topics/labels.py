"""Which topic each token and each document of a segment has."""

import math
from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_array

from cluspr_es.clustering import main_topics, spread
from cluspr_es.commit.manifest import TopicWords
from cluspr_es.index.snapshot import Snapshot
from cluspr_es.pages.arrays import locate
from cluspr_es.segment.inverted import Placement
from cluspr_es.segment.stored import Stored


class Labels(NamedTuple):
    """A topic for each of some tokens, sorted by token."""

    tokens: np.ndarray
    topics: np.ndarray

    @classmethod
    def of(cls, tokens: np.ndarray, topics: np.ndarray) -> Labels:
        order = np.argsort(tokens, kind="stable")
        return cls(tokens[order], topics[order])

    def find(self, tokens: np.ndarray) -> np.ndarray:
        """Each token's topic, or -1."""
        topics = np.full(len(tokens), -1, np.int32)
        found, at = locate(self.tokens, tokens)
        topics[found] = self.topics[at]
        return topics

    def plus(self, tokens: np.ndarray, topics: np.ndarray) -> Labels:
        return Labels.of(np.concatenate([self.tokens, tokens]), np.concatenate([self.topics, topics]))


def settle(
    view: Snapshot,
    topics: tuple[TopicWords, ...],
    stored: Stored,
    tokens: np.ndarray,
    matrix: csc_array,
    labels: np.ndarray,
) -> Placement:
    """Documents go by the topics' words. Then each token that is labelled -1 goes by its documents."""
    starts = stored.heads if stored.has_long_documents else None
    homes = main_topics(matrix, labels, max(len(topics), 1), _weights(view, topics, tokens), starts)
    by_part = homes if starts is None else homes.repeat(np.diff(starts, append=matrix.shape[0]))
    return Placement(spread(matrix, labels, max(len(topics), 1), by_part), by_part.clip(0))


def _weights(view: Snapshot, topics: tuple[TopicWords, ...], tokens: np.ndarray) -> np.ndarray:
    """Of each token among its topic's words, so scaled that a large topic does not draw every document."""
    ours = view.tokens(view.analyzer.stems([word for topic in topics for word in topic.words]))
    scaled = [np.divide(topic.weights, math.hypot(*topic.weights) or 1) for topic in topics]
    order, weights = ours.argsort(), np.zeros(len(tokens))
    found, at = locate(ours[order], tokens)
    weights[found] = np.concatenate([[], *scaled])[order[at]]
    return weights
