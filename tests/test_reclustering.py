"""Where new words go, and when the topics are formed anew."""

from contextlib import closing

import pytest
from changing import assert_like_fresh, by_id, seeded
from corpus import SUBJECTS, documents

from cluspr_es import Document
from cluspr_es.commit import lease
from cluspr_es.text.model_files import DEFAULT_MODEL


def topic_of(docs, word):
    [topic] = docs.search(word, mode="lexical").topics.searched
    return topic


def on(*subjects, count, prefix):
    return documents(count, len(prefix), subjects, prefix)


@pytest.fixture
def two_subjects(site):
    with site.create() as docs:
        docs.add(on("garden", "finance", count=200, prefix="d"))
        docs.cluster(max_topics=4)
        yield docs


def test_more_of_the_same_keeps_the_topics(two_subjects):
    before = topic_of(two_subjects, "soil"), topic_of(two_subjects, "ledger")
    few = two_subjects.add(on("garden", count=5, prefix="few"))
    many = two_subjects.add(on("garden", "finance", count=50, prefix="many"))
    assert (few.reclustered, many.reclustered) == (False, False)
    assert "too few" in few.decision and "keep to the subject" in many.decision
    assert (topic_of(two_subjects, "soil"), topic_of(two_subjects, "ledger")) == before


def test_another_subject_gets_a_topic_of_its_own(two_subjects):
    report = two_subjects.add(on("music", count=50, prefix="new"))
    assert report.reclustered and "another subject" in report.decision
    assert two_subjects.status().decision == report.decision
    assert topic_of(two_subjects, "violin") not in {topic_of(two_subjects, word) for word in ("soil", "ledger")}


def test_new_tokens_add_up_to_the_chi_squared_test(two_subjects):
    clustered = two_subjects.status().tokens
    halves = [" ".join(f"{letter}{number}" for number in range(clustered // 2)) for letter in "xy"]
    first, second = (two_subjects.add([Document(text[:2], text)]) for text in halves)
    assert (first.reclustered, second.reclustered) == (False, True)
    assert f"χ² test found {clustered // 2 * 2} new tokens against {clustered}" in second.decision


def test_heavy_deletion_drops_a_subject_from_the_abstracts(two_subjects, site):
    assert not two_subjects.delete([f"d{number}" for number in range(0, 100, 2)]).reclustered
    output = site.run("delete", *[f"d{number}" for number in range(100, 200, 2)]).stdout
    assert "100 documents were deleted, against 200 clustered" in output
    assert not {word for topic in two_subjects.topics() for word in topic.words} & set(SUBJECTS["garden"])


def test_unseen_words_join_the_nearest_abstract_or_start_topics_up_to_the_cap(site):
    texts = ["violin cello piano flute", "tomato potato onion carrot"] * 20
    with site.create(model=DEFAULT_MODEL) as docs:
        docs.add([Document(f"d{number}", f"{text} {number}") for number, text in enumerate(texts)])
        assert len(docs.cluster(max_topics=3)) == 2
        docs.add([Document("near", "clarinet cabbage")])
        assert [topic_of(docs, word) for word in ("clarinet", "violin", "cabbage", "onion")] in (
            [0, 0, 1, 1],
            [1, 1, 0, 0],
        )
        assert "clarinet" in docs.topics()[topic_of(docs, "violin")].abstract
        docs.add([Document("far", "mortgage mortgage loan")])
        assert topic_of(docs, "mortgage") == topic_of(docs, "loan") == 2
        assert docs.topics()[2].abstract == ["mortgage", "loan"]
        report = docs.add([Document("beyond", "hurricane")])
        assert (report.reclustered, len(docs.topics()), docs.count("hurricane")) == (False, 3, 1)
        docs.compact()
        assert topic_of(docs, "mortgage") == 2


def test_the_first_document_starts_topics_from_its_most_frequent_word(local):
    with local.create(model=DEFAULT_MODEL) as docs:
        docs.add([Document("first", "cello mortgage mortgage mortgage violin violin loan")])
        assert [set(topic.abstract) for topic in docs.topics()] == [{"mortgage", "loan"}, {"violin", "cello"}]


@pytest.mark.parametrize("model", ["none", DEFAULT_MODEL])
@pytest.mark.parametrize("statistics", ["sealed", "open"])
def test_documents_without_any_word_to_cluster(local, model, statistics):
    odd = [Document("empty"), Document("stop", "the of"), Document("marks", "!!!"), Document("f", fields={"n": 3})]
    with local.create(model=model, statistics=statistics) as docs:
        for document in odd:
            docs.add([document])
        docs.cluster()
        docs.add(documents(12))
        assert_like_fresh(docs, by_id(odd + documents(12)))


def test_fewer_topics_free_their_indices(site, monkeypatch):
    monkeypatch.setattr(lease, "GRACE", 0)
    docs, live = seeded(site)
    assert len(site.raw().indices()) == 5
    docs.cluster(max_topics=2)
    assert site.raw().indices() == ["central", "topic-00", "topic-01"]
    assert_like_fresh(docs, live)


def test_a_first_load_with_few_words_keeps_only_the_indices_of_its_topics(site):
    with site.create() as docs, closing(site.raw()) as store:
        docs.add(Document(str(number), ["soil compost", "anchor mast"][number % 2]) for number in range(2000))
        assert len(store.indices()) - 1 == len(docs.topics()) <= 4


def test_a_collection_that_has_doubled_gets_more_topics(local):
    with local.create() as docs:
        docs.add(Document(str(n), " ".join(one.text.split()[:-1])) for n, one in enumerate(documents(50)))
        before = len(docs.topics())
        report = docs.add(Document(f"e{n}", " ".join(one.text.split()[:-1])) for n, one in enumerate(documents(99, 1)))
        assert "can have more topics" in report.decision and len(docs.topics()) > before
