"""What a busy process keeps in memory when it has no replica."""

import re
import time

import pytest
from corpus import SUBJECTS, documents, ranking
from proxies import recording

from cluspr_es import Document
from cluspr_es.errors import QueryError


@pytest.fixture(autouse=True)
def by_pages(own_environment, monkeypatch):
    monkeypatch.setenv("CLUSPR_READS", "pages")


def settle(docs):
    for _ in range(40):
        pages = docs.search("violin", mode="lexical").pages_read
    assert pages == 0


def test_a_busy_reader_stops_fetching_pages_and_still_sees_every_commit(site):
    words = [word for subject in SUBJECTS.values() for word in subject]
    with site.create(max_topics=4) as writer, site.open() as busy, site.open(cache_mb=0) as plain:
        writer.add(documents(6000, words=80))
        assert busy.search("onlyd1", mode="lexical").pages_read > 0
        read = []
        for number in range(10, 6000, 40):
            read.append(busy.search(f"onlyd{number}", mode="lexical").pages_read)
            time.sleep(0.01)  # the loader works in the background
        assert sum(read[-20:]) == 0
        writer.add([Document("d10", "violin " * 9)], delete=["d11"])
        for query in (*words[::5], "violin", "onlyd10 onlyd11 onlyd12"):
            assert ranking(busy, query) == ranking(plain, query) != []


def test_a_reader_that_needs_no_pages_sees_a_commit_at_its_very_next_search(site):
    with site.create(max_topics=4) as writer, site.open() as reader:
        writer.add(documents(200))
        settle(reader)
        best = ranking(reader, "violin")[0][0]
        writer.delete([best])
        assert ranking(reader, "violin") == ranking(writer, "violin") and best not in dict(ranking(reader, "violin"))
        settle(reader)
        with pytest.raises(QueryError, match="Unknown field"):
            reader.search("colour:red")
        writer.add([Document("new", "violin", fields={"colour": "red"})])
        assert [id for id, _ in ranking(reader, "colour:red")] == ["new"]
        settle(reader)
        writer.compact()  # deletes at once the files that the reader knows
        assert [id for id, _ in ranking(reader, "onlyd150")] == ["d150"]


@pytest.mark.parametrize(("mode", "model"), [("lexical", "none"), ("semantic", None)])
def test_a_warm_search_makes_at_most_two_requests(remote, mode, model):
    with remote.create(max_topics=4, model=model) as writer:
        writer.add(documents(6000, words=80))
    with recording(remote.store) as (url, streams), remote.open(store=url, cache_mb=1) as docs:

        def requests():
            return sum(len(re.findall(rb"(?:GET|POST) /\S* HTTP/1.1\r\n", bytes(each))) for each in streams)

        for number in range(50):
            docs.search(f"onlyd{number}", mode=mode)
        made = []
        for number in range(100, 6000, 200):
            before = requests()
            assert docs.search(f"onlyd{number} harbour", mode=mode).hits[0].id == f"d{number}"
            made.append(requests() - before)
    assert min(made) >= 1 and sorted(made)[-3] <= 2  # a file may be on its way in the background
