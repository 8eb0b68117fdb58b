"""Where each topic lies on a map of the collection. Lengths are pixels, for labels of 13."""

from typing import NamedTuple

import numpy as np

from cluspr_es.clustering.matrices import column_counts, unit_rows, with_data
from cluspr_es.documents import Hit
from cluspr_es.reports import Topic
from cluspr_es.text.analysis import Analyzer
from cluspr_es.text.vocabulary import Vocabulary

TYPICAL = 10  # documents of each topic that place it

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


def draw(topics: list[Topic], typical: list[list[Hit]], language: str) -> Map:
    """A circle grows with its documents, and is never too small for its label."""
    if not topics:
        return Map(0, 0, [])
    labels = [[_shortened(word) for word in topic.abstract[:_WORDS]] for topic in topics]
    sizes = np.sqrt([topic.documents for topic in topics])
    needed = [(max(map(len, label), default=0) + 2) * _LETTER / 2 for label in labels]
    radii = np.maximum(_SMALLEST + (_LARGEST - _SMALLEST) * sizes / max(sizes.max(), 1), needed)
    centres = layout(_similarities(topics, typical, language), radii)
    lefts, tops = (each - each.min() for each in (centres.real - radii, centres.imag - radii))
    rows = np.column_stack([lefts, tops, 2 * radii, np.angle(centres - centres.mean(), deg=True)]).astype(int)
    width, height = (rows[:, :2] + rows[:, 2:3]).max(axis=0).tolist()
    found = zip(topics, labels, rows.tolist(), strict=True)
    return Map(width, height, [Circle(topic, label, *row) for topic, label, row in found])


def _shortened(word: str) -> str:
    return word if len(word) <= _LONGEST else f"{word[: _LONGEST - 1]}…"


def _similarities(topics: list[Topic], typical: list[list[Hit]], language: str) -> np.ndarray:
    """The cosines between topics' words and typical documents, by tf-idf. The diagonal is zero."""
    texts = [
        " ".join([*topic.words, *(f"{hit.title} {hit.snippet}" for hit in hits)])
        for topic, hits in zip(topics, typical, strict=True)
    ]
    counts = Vocabulary(Analyzer(language)).count(texts)
    idf = np.log((len(texts) + 1) / column_counts(counts)[counts.indices])
    rows = unit_rows(with_data(counts, np.log1p(counts.data) * idf))
    return (rows @ rows.T).toarray() * (1 - np.eye(len(texts)))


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
