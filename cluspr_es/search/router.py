"""Which topics a query goes to, and the related words that they supply."""

from typing import NamedTuple

import numpy as np

from cluspr_es.index.manifest import ABSTRACT
from cluspr_es.index.snapshot import Snapshot

ROUTED_TOPICS = 3


class Route(NamedTuple):
    topics: list[int]  # chosen by their abstracts
    related: dict[str, float]  # words to add, with their weights


def route(snapshot: Snapshot, words: dict[str, str], topics: int, expand: bool) -> Route:
    """`words` maps the query's words to their terms."""
    own = set(words.values())
    overlap = [len(own.intersection(snapshot.analyzer.stems(list(t.words[:ABSTRACT])))) for t in snapshot.topics]
    return Route(np.argsort(overlap, kind="stable")[::-1][:topics].tolist(), {})
