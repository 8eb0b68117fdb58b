from html.parser import HTMLParser

import numpy as np
import pytest

from cluspr_es import Document
from cluspr_es.cli.topic_map import render
from cluspr_es.search.topic_map import layout

MARKUP = '<script src="//x">$map</script>'


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def values(self, name):
        return [attributes[name] for _, attributes in self.tags if name in attributes]


def test_the_page_shows_every_topic_and_keeps_text_as_text(local):
    texts = ["violin cello orchestra", "glacier moraine valley", "harbour ferry anchor"]
    with local.create() as docs:
        docs.add([Document(f"{MARKUP}{n}", texts[n % 3], MARKUP) for n in range(24)])
        page, topics = Page(render(docs)), docs.topics()
    assert len(topics) > 1
    assert page.values("href") == [f"#{id}" for id in page.values("id")] == [f"#topic-{t.id}" for t in topics]
    assert all(", ".join(topic.abstract) in page.text for topic in topics)
    assert MARKUP in page.text and not page.values("src")


def test_an_empty_collection_has_a_page(local):
    with local.create() as docs:
        assert "No topics yet" in render(docs)


@pytest.mark.parametrize("count", [1, 2, 40])
def test_circles_do_not_overlap(count):
    radii = np.linspace(30, 62, count)
    places = layout(np.random.default_rng(0).random((count, count)) * (1 - np.eye(count)), radii)
    gaps = np.abs(places[:, None] - places) - radii[:, None] - radii
    assert np.isfinite(places).all() and (gaps[np.triu_indices(count, 1)] > 0).all()
