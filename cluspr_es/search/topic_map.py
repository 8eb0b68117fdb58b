"""Where each topic lies on a map of the collection. Lengths are pixels, for labels of 13."""

from typing import NamedTuple

import numpy as np

from cluspr_es.index.snapshot import Snapshot
from cluspr_es.pages.context import ReadContext
from cluspr_es.reports import Topic
from cluspr_es.search.lists.fetching import stored_lists

_NEIGHBOURS = 3
_STEPS, _SETTLING = 300, 100
_SMALLEST, _LARGEST, _GAP = 42, 66, 4  # radii and spacing
_WORDS, _LONGEST, _LETTER = 3, 14, 8  # of a label: its words, their letters, and the width of one


class Circle(NamedTuple):
    topic: Topic
    label: list[str]
    left: int
    top: int
    size: int
    hue: int


class Map(NamedTuple):
    width: int
    height: int
    circles: list[Circle]


def draw(snapshot: Snapshot, context: ReadContext, topics: list[Topic]) -> Map:
    """A circle grows with its documents, and is never too small for its label."""
    if not topics:
        return Map(0, 0, [])
    labels = [[_shortened(word) for word in topic.abstract[:_WORDS]] for topic in topics]
    sizes = np.sqrt([topic.documents for topic in topics])
    needed = [(max(map(len, label), default=0) + 2) * _LETTER / 2 for label in labels]
    radii = np.maximum(_SMALLEST + (_LARGEST - _SMALLEST) * sizes / max(sizes.max(), 1), needed)
    centres = layout(_similarities(snapshot, context, topics), radii)
    lefts, tops = (each - each.min() for each in (centres.real - radii, centres.imag - radii))
    rows = np.column_stack([lefts, tops, 2 * radii, np.angle(centres - centres.mean(), deg=True)]).astype(int)
    width, height = (rows[:, :2] + rows[:, 2:3]).max(axis=0).tolist()
    found = zip(topics, labels, rows.tolist(), strict=True)
    return Map(width, height, [Circle(topic, label, *row) for topic, label, row in found])


def _shortened(word: str) -> str:
    return word if len(word) <= _LONGEST else f"{word[: _LONGEST - 1]}…"


def _similarities(snapshot: Snapshot, context: ReadContext, topics: list[Topic]) -> np.ndarray:
    """Topics are alike if the words of one's label are common in the other's documents. The diagonal is zero."""
    terms = [snapshot.analyzer.stems(topic.abstract[:_WORDS]) for topic in topics]
    lists = stored_lists(snapshot, list({term for own in terms for term in own}), context)
    counts = np.zeros((len(topics), len(snapshot.topics)))
    for row, own in zip(counts, terms, strict=True):
        for stored in (stored for term in own for stored in lists[term]):
            row += np.bincount(stored.segment.lexicon.homes.take(stored.parts), minlength=len(row))
    counts = counts[:, [topic.id for topic in topics]]
    expected = counts.sum(axis=1, keepdims=True) * counts.sum(axis=0)
    return counts / np.sqrt(expected.clip(1)) * (1 - np.eye(len(topics)))


def layout(similarities: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """Centres, as complex numbers, of circles that do not overlap and lie near those that they resemble."""
    count = len(radii)
    links = similarities * (similarities >= np.sort(similarities)[:, -min(_NEIGHBOURS, count), None])
    links = links + links.T + 1e-3 * similarities.max() + 1e-9
    links /= links.sum(axis=1, keepdims=True)
    places = np.sqrt(np.arange(count)) * np.exp(2.4j * np.arange(count)) * radii.mean()
    for step in range(_STEPS + _SETTLING):
        pull = 0.5 * max(0, 1 - step / _STEPS)
        places += pull * (links @ places - places - 0.04 * (places - places.mean()))
        apart = places[:, None] - places
        distance = np.maximum(np.abs(apart), 1e-9)
        overlap = np.maximum(radii[:, None] + radii + _GAP - distance, 0)
        places += 0.5 * (overlap * apart / distance).sum(axis=1)
    return places
