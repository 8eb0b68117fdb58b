"""Proximity, slop and wildcards against a scan of the plaintext, and slop against a plaintext server."""

import random

import pytest
from plaintext import Plain, ndjson
from scanning import WORDS, are_near, has_sloppily, inflects, lives, make, spans, stretches

from cluspr_es import Document, QueryError
from cluspr_es.segment import positions, records
from cluspr_es.writing import merging


def pattern(rng):
    word = rng.choice(WORDS[:-1])
    at = rng.randrange(len(word) - 1)
    return rng.choice([f"{word[: at + 1]}*", f"*{word[at:]}", f"{word[:at]}?{word[at + 1 :]}", f"{word[0]}*{word[-1]}"])


def patterns(rng, least=1):
    return [pattern(rng) if rng.random() < 0.3 else rng.choice(WORDS) for _ in range(rng.randint(least, 3))]


def side(rng, alternatives=True):
    """Its text, and its spans in some words."""
    word, wild, phrase = rng.choice(WORDS), pattern(rng), patterns(rng)
    choices = [
        (word, lambda words: spans(words, [word], inflects)),
        (wild, lambda words: spans(words, [wild])),
        (f'"{" ".join(phrase)}"', lambda words: spans(words, phrase)),
    ]
    if alternatives:
        (a, first), (b, second) = side(rng, False), side(rng, False)
        choices.append((f"({a} OR {b})", lambda words: first(words) + second(words)))
    return rng.choice(choices)


def near(rng):
    sides = [side(rng) for _ in range(rng.choice([2, 2, 3]))]
    distances = [rng.choice([1, 2, 3, 8]) for _ in sides[1:]]
    operators = [f" {rng.choice(['NEAR', 'w'])}/{distance} " for distance in distances]
    text = sides[0][0] + "".join(operator + text for operator, (text, _) in zip(operators, sides[1:], strict=True))
    return text, lambda words: are_near([find(words) for _, find in sides], distances)


def sloppy(rng):
    phrase, slop = patterns(rng, 2), rng.randrange(5)
    return f'"{" ".join(phrase)}"~{slop}', lambda words: has_sloppily(words, phrase, slop)


def wildcard(rng):
    phrase = [*patterns(rng), *rng.choice([[], [], ["*", rng.choice(WORDS)]])]
    return f'"{" ".join(phrase)}"' if len(phrase) > 1 or phrase[0] in WORDS else phrase[0], lambda w: spans(w, phrase)


def clause(rng):
    (text, test), field = rng.choice([near, sloppy, wildcard])(rng), rng.choice([None, None, "text", "title", "tag"])
    return f"{field}:({text})" if field else f"({text})", lambda d: any(map(test, stretches(d, field)))


def query(rng):
    (a, first), (b, second) = clause(rng), clause(rng)
    both = [
        (f"{a} OR {b}", lambda d: first(d) or second(d)),
        (f"{a} AND NOT {b}", lambda d: first(d) and not second(d)),
    ]
    return rng.choice([(a, first), (a, first), *both])


@pytest.mark.parametrize("part", [records.PART, 30], ids=["short documents", "documents in several parts"])
def test_random_queries_equal_a_scan(site, monkeypatch, part):
    monkeypatch.setattr(records, "PART", part)
    monkeypatch.setattr(positions, "CHUNK", 100)
    monkeypatch.setattr(merging, "_TINY", 0)
    rng, telling = random.Random(part), 0
    with site.create(max_topics=2) as docs:
        for live in lives(docs, part):
            for _ in range(80):
                text, means = query(rng)
                expected = {document.id for document in live if means(document)}
                everything = docs.search(text, all=True)
                assert {hit.id for hit in everything.hits} == expected, text
                best = docs.search(text, 5, "lexical")
                assert (best.total, [hit.id for hit in best.hits]) == (
                    len(expected),
                    [h.id for h in everything.hits[:5]],
                )
                telling += 0 < len(expected) < len(live)
    assert telling > 150


def test_a_collection_of_keywords_has_positions_for_every_word(local):
    rng = random.Random(1)
    live = [make(rng, f"d{number}") for number in range(80)]
    with local.create(preset="paper") as docs:
        docs.add(live)
        for _ in range(60):
            text, means = query(rng)
            assert {d.id for d in docs.export(text)} == {d.id for d in live if means(d)}, text
        assert docs.verify().damage == []


def test_slop_is_that_of_a_plaintext_server(site, server):
    rng = random.Random(2)
    live = [make(rng, f"d{number}") for number in range(200)]
    plain = Plain(server, {"number_of_replicas": 0})
    lines = [line for d in live for line in ({"index": {"_id": d.id}}, {"text": d.text})]
    plain.ask("POST", "/_bulk?refresh=true", ndjson(*lines))
    with site.create(max_topics=2) as docs:
        docs.add(live)
        for _ in range(200):
            phrase, slop = " ".join(rng.choices(WORDS, k=rng.randint(2, 4))), rng.choice([0, 1, 2, 3, 5, 10])
            asked = {"query": {"match_phrase": {"text": {"query": phrase, "slop": slop}}}, "size": 200}
            theirs = {hit["_id"] for hit in plain.ask("POST", "/_search", asked)["hits"]["hits"]}
            assert {d.id for d in docs.export(f'text:"{phrase}"~{slop}')} == theirs, (phrase, slop)
    plain.ask("DELETE", "")


def test_a_phrase_opens_no_document_to_be_counted(local):
    rng = random.Random(3)
    filler = [
        " ".join([*rng.choices(["of", "the"], k=2), *(f"w{rng.randrange(999)}" for _ in range(300))])
        for _ in range(3000)
    ]
    with local.create(max_topics=2) as docs:
        docs.add([Document(str(number), text) for number, text in enumerate(filler)])
        pages = docs.status().pages
    with local.open() as docs:
        results = docs.search('"of the"', 0)
    assert results.total == sum(text.startswith("of the") for text in filler) and results.pages_read < pages / 20


def test_the_snippet_shows_where_the_words_are_near(local):
    apart = "price " + "filler " * 12
    text = apart * 3 + "cap " + "other " * 900 + "a cap on the price of gas " + "other " * 900
    with local.create() as docs:
        docs.add([Document("long", text), Document("short", text[: len(apart) * 3 + 4] + "x " * 200 + "cap the price")])
        snippets = {hit.id: hit.snippet for hit in docs.search("price w/3 cap").hits}
    assert "a cap on the price of gas" in snippets["long"] and "cap the price" in snippets["short"]


def test_a_word_may_come_more_often_in_a_part_than_sixteen_bits_count(local):
    with local.create() as docs:
        docs.add([Document("a", "end", fields={"note": "la " * 70_000 + "di da"}), Document("b", "la da")])
        assert [docs.count(query) for query in ('"la di da"', '"la da"', "la w/1 di")] == [1, 1, 1]
        assert docs.verify().damage == []


@pytest.mark.parametrize("query", ["*x*", "x?*", '"a x*"', "a w/2 x*"])
def test_a_wildcard_with_too_many_words_is_refused(local, query):
    with local.create() as docs:
        docs.add([Document("a", " ".join(f"x{number}" for number in range(10_001)))])
        with pytest.raises(QueryError, match="10,000"):
            docs.search(query)
