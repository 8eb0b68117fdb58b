"""Topics and their abstracts from a sample of the collection."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from cluspr_es.clustering import MAX_SAMPLE, METHODS, cluster
from cluspr_es.commit.manifest import TopicWords
from cluspr_es.errors import UsageError
from cluspr_es.index.snapshot import Snapshot
from cluspr_es.pages.arrays import locate
from cluspr_es.topics.sample import Sample, draw

TOPIC_WORDS = 40
MAX_TOPICS = 900  # each is a shard, and a node allows 1,000


class Labels(NamedTuple):
    """A topic for each of some tokens, sorted by token."""

    tokens: np.ndarray
    topics: np.ndarray

    @classmethod
    def of(cls, tokens: np.ndarray, topics: np.ndarray) -> "Labels":
        order = np.argsort(tokens, kind="stable")
        return cls(tokens[order], topics[order])

    def find(self, tokens: np.ndarray) -> np.ndarray:
        """Each token's topic, or -1."""
        topics = np.full(len(tokens), -1, np.int32)
        found, at = locate(self.tokens, tokens)
        topics[found] = self.topics[at]
        return topics

    def plus(self, tokens: np.ndarray, topics: np.ndarray) -> "Labels":
        return Labels.of(np.concatenate([self.tokens, tokens]), np.concatenate([self.topics, topics]))


def check_choices(method: str | None, max_topics: int | None) -> None:
    if method not in (None, *METHODS):
        raise UsageError(f"The method is one of: {', '.join(METHODS)}.")
    if max_topics is not None and not 1 <= max_topics <= MAX_TOPICS:
        raise UsageError(f"The number of topics is between 1 and {MAX_TOPICS}.")


def best_words(weighted: Iterable[tuple[str, int]]) -> TopicWords:
    best = sorted(weighted, key=lambda pair: (-pair[1], pair[0]))[:TOPIC_WORDS]
    return TopicWords(tuple(word for word, _ in best), tuple(weight for _, weight in best))


def form_topics(snapshot: Snapshot, proposed: Labels | None = None) -> tuple[Labels, tuple[TopicWords, ...]]:
    """Cluster the key tokens, or take a proposal's topics for them, and describe each topic."""
    sample = Sample.analyse(snapshot.analyzer, draw(snapshot, snapshot.live(), MAX_SAMPLE))
    keys = sample.keys(snapshot.settings)
    df = np.bincount(keys.indices, minlength=keys.shape[1])
    columns = np.flatnonzero(df)
    tokens = snapshot.tokens([sample.terms[column] for column in columns.tolist()])
    labels = proposed or Labels.of(
        tokens, cluster(keys, snapshot.settings.method, snapshot.settings.max_topics or MAX_TOPICS)[columns]
    )
    members: list[list[tuple[str, int]]] = [[] for _ in range(labels.topics.max(initial=0) + 1)]
    weights = df[columns] * snapshot.documents // keys.shape[0]
    for column, topic, weight in zip(columns.tolist(), labels.find(tokens).tolist(), weights.tolist(), strict=True):
        if topic >= 0:
            members[topic].append((sample.words[column], weight))
    return labels, tuple(map(best_words, members))
