"""A collection's topics drawn on one HTML page, with no script and no outside request."""

from html import escape
from importlib.resources import files
from string import Template
from typing import TYPE_CHECKING

import numpy as np

from cluspr_es.clustering.matrices import column_counts, unit_rows, with_data
from cluspr_es.documents import Hit
from cluspr_es.reports import Topic
from cluspr_es.text.analysis import Analyzer
from cluspr_es.text.vocabulary import Vocabulary

if TYPE_CHECKING:
    from cluspr_es.collection import Collection

_READ, _SHOWN = 10, 3  # typical documents of each topic: read to place it, and listed
_NEIGHBOURS = 3
_STEPS, _SETTLING = 300, 100
_SMALLEST, _LARGEST, _GAP = 30, 62, 3  # radii and spacing, in the map's units


def render(collection: "Collection") -> str:
    """The page holds words and titles in the clear."""
    status, topics = collection.status(), collection.topics()
    typical = [collection.typical(topic.id, _READ) for topic in topics]
    return Template(files("cluspr_es.cli").joinpath("topic_map.html").read_text("utf-8")).substitute(
        name=escape(status.collection),
        summary=f"{status.documents:,} documents in {len(topics):,} topics",
        map=_map(topics, _similarities(topics, typical, status.language)) if topics else "<p>No topics yet.</p>",
        cards="\n".join(map(_card, topics, typical)),
    )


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


def _map(topics: list[Topic], similarities: np.ndarray) -> str:
    sizes = np.sqrt([topic.documents for topic in topics])
    radii = _SMALLEST + (_LARGEST - _SMALLEST) * sizes / max(sizes.max(), 1)
    places = layout(similarities, radii)
    places -= complex((places.real - radii).min() - _GAP, (places.imag - radii).min() - _GAP)
    width, height = (places.real + radii).max() + _GAP, (places.imag + radii).max() + _GAP
    hues = np.angle(places - places.mean(), deg=True)
    circles = "\n".join(map(_circle, topics, places, radii, hues))
    return f'<svg viewBox="0 0 {width:.0f} {height:.0f}" aria-label="Map of the topics">\n{circles}\n</svg>'


def _circle(topic: Topic, place: complex, radius: float, hue: float) -> str:
    words = topic.abstract[:3]
    size = min(radius / 3, 2.6 * radius / max(map(len, words), default=1))
    lines = "".join(
        f'<text y="{(line - (len(words) - 1) / 2) * 1.15 * size:.1f}">{escape(word)}</text>'
        for line, word in enumerate(words)
    )
    return (
        f'<a href="#topic-{topic.id}"><g transform="translate({place.real:.1f} {place.imag:.1f})" '
        f'font-size="{size:.1f}" style="--hue: {hue:.0f}"><title>{escape(", ".join(topic.abstract))}</title>'
        f'<circle r="{radius:.1f}"/>{lines}</g></a>'
    )


def _card(topic: Topic, hits: list[Hit]) -> str:
    documents = "".join(
        f'<li dir="auto">{escape(hit.title or hit.snippet)} <small>{escape(hit.id)}</small></li>'
        for hit in hits[:_SHOWN]
    )
    return (
        f'<section id="topic-{topic.id}"><small>Topic {topic.id} · {topic.documents:,} documents</small>'
        f'<h2 dir="auto">{escape(", ".join(topic.abstract))}</h2><ul>{documents}</ul></section>'
    )
