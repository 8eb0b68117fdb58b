"""A collection's topics drawn on one HTML page, with no script and no outside request."""

from html import escape
from importlib.resources import files
from string import Template
from typing import TYPE_CHECKING

from cluspr_es.documents import Hit
from cluspr_es.reports import Topic
from cluspr_es.search.topic_map import Circle

if TYPE_CHECKING:
    from cluspr_es.collection import Collection

_SHOWN, _TITLE = 5, 150  # documents of each topic, and characters of a title


def render(collection: Collection) -> str:
    """The page holds words, titles and some passages in the clear."""
    status, topics = collection.status(), collection.topics()
    typical = [collection.typical(topic.id, _SHOWN, passages=True) for topic in topics]
    drawn = collection.read(lambda searcher: searcher.map_of(searcher.topics()))
    return Template(files("cluspr_es.cli").joinpath("topic_map.html").read_text("utf-8")).substitute(
        name=escape(status.collection),
        summary=f"{status.documents:,} documents in {len(topics):,} topics",
        width=drawn.width,
        height=drawn.height,
        circles="\n".join(map(_circle, drawn.circles)) or "No topics yet.",
        cards="\n".join(map(_card, topics, typical, strict=True)),
    )


def _circle(circle: Circle) -> str:
    topic, label, left, top, size, hue = circle
    return (
        f'<a href="#topic-{topic.id}" style="--left: {left}px; --top: {top}px; --size: {size}px; --hue: {hue}">'
        f"{''.join(f'<bdi>{escape(word)}</bdi>' for word in label)}<span>{topic.documents:,}</span></a>"
    )


def _card(topic: Topic, hits: list[Hit]) -> str:
    documents = "".join(
        f"<details><summary><bdi>{escape(hit.title[:_TITLE] or hit.id)}</bdi></summary>"
        f"<small>{escape(hit.id)}</small><p>{escape(hit.passage.text if hit.passage else hit.snippet)}</p></details>"
        for hit in hits
    )
    return (
        f'<section id="topic-{topic.id}"><small>{topic.documents:,} documents, which a search for '
        f'<code>topic:{topic.id}</code> lists</small><h2 dir="auto">{escape(", ".join(topic.abstract))}</h2>'
        f"{documents}</section>"
    )
