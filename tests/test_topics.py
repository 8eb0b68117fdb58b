"""Topics come from what documents say, and every document can be found by its main one."""

import random
from collections import Counter
from itertools import product

import numpy as np
import pytest
from corpus import SUBJECTS, documents

from cluspr_es import Document, QueryError
from cluspr_es.topics.stock import is_stock

WORDS = ["".join(letters) + "ox" for letters in product("bcdfghklmn", "aeiou", "prtvz", "aeiou")]
OWN = [WORDS[at * 60 : at * 60 + 60] for at in range(6)]
PEOPLE, DISCLAIMER, CIRCULAR = WORDS[400:440], WORDS[500:530], WORDS[600:660]


def sentences(rng, words, count):
    return " ".join(f"{rng.choice(['the', 'of', 'and', 'in'])} {rng.choice(words)}" for _ in range(count))


def mail(rng):
    disclaimer, circular = sentences(rng, DISCLAIMER, 40), sentences(rng, CIRCULAR, 80)
    for number in range(300):
        quoted = " ".join(rng.sample(PEOPLE[number % 2 :: 2], 15) * 3)
        yield Document(
            f"m{number}", f"{sentences(rng, OWN[number % 6], 40)}\n{quoted}\n{disclaimer * (number % 5 < 2)}"
        )
    yield from (Document(f"c{number}", circular) for number in range(50))


@pytest.mark.parametrize("keyless", [False, True])
def test_lists_of_names_disclaimers_and_circulars_make_no_topic(local, keyless):
    with local.create(max_topics=6, statistics="open" if keyless else "sealed") as docs:
        docs.add(mail(random.Random(1)))
        if keyless:
            local.run("cluster", "--keyless")
            docs.cluster(adopt=True)
        subjects = [[at for at, own in enumerate(OWN) if set(topic.abstract) <= set(own)] for topic in docs.topics()]
    assert sorted(subjects) == [[at] for at in range(6)]


def test_stock_is_what_a_plain_scan_finds():
    rng = random.Random(2)
    signature = [rng.randrange(1, 999) for _ in range(30)]
    texts = [[rng.randrange(1, 999) for _ in range(20)] + signature[: rng.choice([0, 10, 30])] for _ in range(30)]
    seen, expected = set(), []
    for text in texts:
        repeated = {at + step for at in range(len(text) - 2) if tuple(text[at : at + 3]) in seen for step in range(3)}
        seen.update(tuple(text[at : at + 3]) for at in range(len(text)))
        starts = [at for at in range(len(text) - 23) if len(repeated & set(range(at, at + 24))) >= 23]
        expected += [at in repeated and any(0 <= at - start < 24 for start in starts) for at in range(len(text))] + [
            False
        ]
    assert any(expected) and is_stock(np.array([word for text in texts for word in [*text, 0]])).tolist() == expected


def test_main_topics_filter_and_count_through_batches_deletions_and_merges(site):
    def check(docs):
        topics, everything = docs.topics(), {document.id: document for document in docs.export()}
        members = [{hit.id for hit in docs.search(f"topic:{topic.id}", all=True).hits} for topic in topics]
        assert sorted(id for ids in members for id in ids) == sorted(everything)
        assert [topic.documents for topic in topics] == list(map(len, members))
        facet = docs.search("n:[0 TO 49]", facets="topic").facets["topic"]
        few = Counter(
            str(at) for at, ids in enumerate(members) for id in ids if everything[id].fields.get("n", 99) < 50
        )
        assert {bucket.value: bucket.count for bucket in facet} == few
        for topic, ids in zip(topics, members, strict=True):
            [own] = [at for at, words in enumerate(SUBJECTS.values()) if set(topic.abstract[:3]) <= set(words)]
            assert sum(everything[id].fields.get("n", own) % 4 == own for id in ids) > 0.9 * len(ids)
        return members

    with site.create(max_topics=4) as docs:
        docs.add([*documents(300), Document("empty")])
        check(docs)
        long = Document("long", "soil " * 900 + " ".join(SUBJECTS["music"] * 200))
        assert not docs.add([*documents(20, 1, prefix="e"), long], delete=["d0", "d1"]).reclustered
        [music] = [ids for ids in check(docs) if "long" in ids]
        assert "d3" in music
        docs.compact()
        check(docs)
        assert site.json("topics")["topics"][0]["documents"] == docs.count("topic:0") == docs.count("-topic:[1 TO 3]")
        assert docs.topics()[0].abstract[0] in site.run("search", "--facet", "topic", "--limit", "0").stdout
        with pytest.raises(QueryError, match="no topic '4'"):
            docs.count("topic:4")


def test_a_field_of_that_name_comes_first(local):
    with local.create(max_topics=1) as docs:
        docs.add([Document("a", "soil", fields={"Topic": "garden"}), Document("b", "mast")])
        assert (docs.count("topic:garden"), docs.count("_topic:0")) == (1, 2)
