"""Scrolls and points in time: what they give while the collection changes, and their limits."""

import time

import pytest
from corpus import documents
from service import Service

from cluspr_es import Document
from cluspr_es.server import cursors


@pytest.mark.parametrize("kind", ["scroll", "pit"])
def test_each_document_comes_once_whatever_happens_meanwhile(site, kind):
    with site.create(max_topics=3) as docs:
        docs.add(documents(90))
        ids = [document.id for document in docs.export()]
        changes = [
            lambda: docs.add(Document(f"new{n}", "soil") for n in range(50)),
            lambda: docs.add([Document(id, "replaced") for id in (ids[0], ids[-2])], delete=[ids[1], ids[-1]]),
            docs.compact,
            lambda: docs.cluster(max_topics=2),
        ]
        with Service(site) as service:
            seen = []
            for page in (scrolled if kind == "scroll" else paged)(service.client(), service.index):
                seen += page
                (changes.pop(0) if changes else list)()
    assert [hit["_id"] for hit in seen] == ids[:-1] and seen[-1]["_source"]["text"] == "replaced"


def scrolled(client, index):
    answer = client.search(index=index, scroll="1m", size=15, sort="_doc")
    while hits := answer["hits"]["hits"]:
        yield hits
        answer = client.scroll(scroll_id=answer["_scroll_id"], scroll="1m")


def paged(client, index):
    point, after = {"id": client.open_point_in_time(index=index, keep_alive="1m")["id"]}, None
    while hits := client.search(pit=point, size=15, sort="_shard_doc", search_after=after)["hits"]["hits"]:
        yield hits
        after = hits[-1]["sort"]


def test_cursors_are_bounded_in_number_and_age(local):
    with local.create() as docs:
        docs.add(documents(3))
    with Service(local) as service:

        def begin(span):
            return service.ask("GET", f"/@/_search?size=1&scroll={span}")

        brief = begin("1ms")[1]["_scroll_id"]
        time.sleep(0.01)
        assert service.ask("GET", f"/_search/scroll/{brief}")[0] == 404
        assert [begin("1h")[0] for _ in range(cursors.MAX_OWN + 1)] == [200] * cursors.MAX_OWN + [429]
        assert service.ask("DELETE", "/_search/scroll/_all")[1]["num_freed"] == cursors.MAX_OWN
        assert [begin(span)[0] for span in ("1h", "61m")] == [200, 400]
