"""The paper's trust model: readable statistics of hashed key tokens, and clustering without the key."""

import itertools
import json
from contextlib import suppress

import pytest
from changing import THOROUGH, assert_like_fresh, by_id, contents, intercepted, manifest, seeded
from corpus import SUBJECTS, documents, stored

from cluspr_es import Document
from cluspr_es.errors import IntegrityError, StoreError, UsageError
from cluspr_es.store.base import STATISTICS
from cluspr_es.text.model_files import DEFAULT_MODEL
from cluspr_es.topics.keyless import propose
from cluspr_es.topics.statistics import PROPOSAL, STATE, token_name
from cluspr_es.writing import merging


def records(site):
    return {id: json.loads(value) for (index, id), value in stored(site).items() if index == STATISTICS}


def assert_current(site, docs):
    """Against the documents' own text. They have few enough words for every content word to be a key token."""
    snapshot, found = docs._refresher.snapshot, records(site)
    assert found.pop(STATE)["generation"] == manifest(docs).generation
    found.pop(PROPOSAL, None)
    texts = [document.text.split() for document in contents(docs).values()]
    words = sorted({word for text in texts for word in text})
    terms = snapshot.analyzer.stems(words)
    expected = {}
    for word, token, topic in zip(words, snapshot.tokens(terms), snapshot.lookup(terms).topics, strict=True):
        counts = sorted(text.count(word) for text in texts if word in text)
        expected[token_name(int(token))] = len(counts), topic, counts
    assert {id: (r["df"], r["topic"], sorted(n for _, n in r["postings"])) for id, r in found.items()} == expected


def plain(count, seed=0):
    content = {word for words in SUBJECTS.values() for word in words}
    texts = {one.id: [word for word in one.text.split() if word in content] for one in documents(count, seed)}
    return [Document(id, " ".join(words) or "soil") for id, words in texts.items()]


def test_the_records_follow_every_kind_of_change(site, monkeypatch):
    monkeypatch.setattr(merging, "_TINY", 0)
    docs = site.create(statistics="open")
    for change in (
        lambda: docs.add(plain(30)),
        lambda: docs.add([Document("new", "walrus walrus soil")]),
        lambda: docs.add(plain(4, seed=1)),
        lambda: docs.delete(["new", "d9"]),
        lambda: docs.cluster(max_topics=2),
        docs.compact,
        lambda: docs.delete(contents(docs)),
    ):
        change()
        assert_current(site, docs)


def test_the_records_hold_no_word_or_id(site):
    _, live = seeded(site, statistics="open")
    found = records(site)
    assert len(found) > 40
    assert not [word for word in (*SUBJECTS["garden"], "onlyd", *map(json.dumps, live)) if word in json.dumps(found)]


def test_the_next_writer_mends_the_records_after_a_failure_at_any_call(site):
    docs = site.create(statistics="open")
    docs.add(plain(20))
    for at in itertools.count(0, 3 if site.on_server and not THOROUGH else 1):
        calls = itertools.count()

        def fail(name, call, at=at, calls=calls):
            if next(calls) >= at:
                raise StoreError("injected")
            return call()

        with intercepted(docs, fail), suppress(StoreError):
            docs.add([Document("changing", "soil " * at + SUBJECTS["music"][at % 7] + " walrus" * (at % 2))])
            break
        docs.add([])
        assert_current(site, docs)
    assert at > 5


def test_a_machine_with_no_key_clusters_and_the_edge_adopts(site):
    docs, live = seeded(site, 80, statistics="open")
    docs.cluster(max_topics=1)
    bare = site.folder / "bare"
    proposed = site.json("cluster", "--keyless", "--max-topics", 4, env={"CLUSPR_HOME": str(bare)})["topics"]
    assert not list(bare.glob("keys/*")) and len(docs.topics()) == 1
    assert "the limit is 1" in site.run("cluster", "--adopt", code=2).stderr
    adopted = site.json("cluster", "--adopt", "--max-topics", 4)["topics"]
    assert len(adopted) == len(proposed) == 4
    found = records(site)
    assert all(found[token]["topic"] == at for at, topic in enumerate(found[PROPOSAL]["topics"]) for token in topic)
    assert all(topic["abstract"] for topic in adopted) and "proposal" in docs.status().decision
    assert_like_fresh(docs, live)


FORGERIES = {
    "empty topic": lambda topics: [[], *topics[:-2], topics[-2] + topics[-1]],
    "repeated token": lambda topics: [topics[0] + topics[1][:1], *topics[1:]],
    "unknown token": lambda topics: [[*topics[0], "0" * 16], *topics[1:]],
    "token left out": lambda topics: [topics[0][1:], *topics[1:]],
    "no topics": lambda topics: [],
    "another shape": lambda topics: [[1, 2]],
}


def test_proposals_that_are_refused(site):
    docs, _ = seeded(site, statistics="open")
    store, before = site.raw(), manifest(docs).generation
    with pytest.raises(UsageError, match="no proposal"):
        docs.cluster(adopt=True)
    honest = propose(store, None, None)
    for forge in FORGERIES.values():
        forged = {"generation": honest.generation, "topics": forge(honest.topics)}
        store.put([(STATISTICS, PROPOSAL, json.dumps(forged).encode())])
        with pytest.raises(IntegrityError, match="malformed"):
            docs.cluster(adopt=True)
    assert manifest(docs).generation == before
    propose(store, None, None)
    docs.delete(["d0"])
    with pytest.raises(UsageError, match="out of date"):
        docs.cluster(adopt=True)


def test_a_refusal_for_stale_records_brings_them_up_to_date(local):
    docs, _ = seeded(local, statistics="open")
    store = local.raw()
    stale = [(*address, value) for address, value in stored(local).items() if address[0] == STATISTICS]
    docs.delete(["d0"])
    store.put(stale)  # as a writer leaves them that dies just after its commit
    propose(store, None, None)
    with pytest.raises(UsageError, match="out of date"):
        docs.cluster(adopt=True)
    proposal = propose(store, None, None)
    assert len(docs.cluster(adopt=True)) == len(proposal.topics)


@pytest.mark.parametrize("altered", [{"method": "other"}, {"max_topics": -1}, {"generation": 1}])
def test_altered_records_are_an_error_for_the_keyless_machine(local, altered):
    seeded(local, statistics="open")
    local.raw().put([(STATISTICS, STATE, json.dumps(records(local)[STATE] | altered).encode())])
    with pytest.raises(IntegrityError, match="malformed"):
        propose(local.raw(), None, None)


def test_sealed_statistics_are_not_published(site):
    seeded(site)
    assert STATISTICS not in site.raw().indices()
    for option in ("--keyless", "--adopt"):
        assert "--statistics open" in site.run("cluster", option, code=2).stderr


def test_the_paper_preset_indexes_fifteen_keywords_and_routes_by_abstracts(site):
    words = [word for subject in SUBJECTS.values() for word in subject]
    wide = Document("wide", " ".join(words))
    lines = "".join(json.dumps({"id": one.id, "text": one.text}) + "\n" for one in [*plain(40), wide])
    site.run("index", "-", "--preset", "paper", input=lines)
    with site.open() as docs:
        status = docs.status()
        assert (status.statistics, status.method, status.max_topics) == ("open", "s-cluspr", None)
        assert status.model == DEFAULT_MODEL
        for change in (docs.status, lambda: docs.add([Document("none", "the")], delete=["d0"]), docs.compact):
            change()
            assert sum("wide" in by_id(docs.search(word, all=True).hits) for word in words) == 15
            results = docs.search(docs.topics()[0].abstract[0])
            assert results.hits and set(results.topics.searched) <= set(results.topics.matched)
        proposal = propose(site.raw(), None, None)
        assert len(docs.cluster(adopt=True)) == len(proposal.topics)
        assert docs.verify().damage == [] and docs.get("wide") == wide


def test_the_paper_preset_takes_documents_without_keywords(local):
    with local.create(preset="paper") as docs:
        docs.add([Document("none", "the")])
        docs.add([Document("empty")])
        docs.cluster()
        docs.add([Document("some", "violin")])
        assert [hit.id for hit in docs.search("violin").hits] == ["some"]
        assert docs.verify().damage == []
