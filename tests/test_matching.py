"""Random queries against a scan of the plaintext."""

import random

import pytest
import Stemmer
from rapidfuzz.distance import OSA

from cluspr_es import Document
from cluspr_es.segment import records

WORDS = "run runs running runner red reed read cat cats catalog dog the a".split()
STEM = Stemmer.Stemmer("english").stemWord


def make(rng, number):
    text = " ".join(rng.choices(WORDS, k=rng.choice([0, 3, 6, 30])))
    fields = {"n": rng.randrange(10), "day": f"2024-03-{rng.randint(1, 9):02}T{rng.randrange(24):02}:30:00Z"}
    fields |= {"tag": rng.sample(WORDS, 2)} if number % 2 else {}
    return Document(f"d{number}", text, " ".join(rng.choices(WORDS, k=rng.randrange(3))), fields)


def runs(document):
    return [document.title.split(), document.text.split(), *([tag] for tag in document.fields.get("tag", []))]


def side_by_side(wanted, form=str):
    def test(document):
        found = [[form(word) for word in run] for run in runs(document)]
        return any(run[at : at + len(wanted)] == [*map(form, wanted)] for run in found for at in range(len(run)))

    return test


def leaf(rng):
    """A query's text, and what it means."""
    word, words = rng.choice(WORDS[:-2]), rng.choices(WORDS, k=rng.randint(1, 3))
    stop = rng.choice(WORDS[-2:])
    start, (low, high) = word[: rng.randint(1, 5)], sorted(rng.choices(range(1, 10), k=2))
    return rng.choice(
        [
            (word, side_by_side([word], STEM)),
            (f"({stop})", side_by_side([stop])),
            ("(the a)", lambda d: side_by_side(["the"])(d) or side_by_side(["a"])(d)),
            (f"({stop} {word})", side_by_side([word], STEM)),
            (f'"{" ".join(words)}"', side_by_side(words)),
            ("-".join([word, *words]), side_by_side([word, *words], STEM)),
            (f"{start}*", lambda d: any(w.startswith(start) for run in runs(d) for w in run)),
            (f"{word}~1", lambda d: any(OSA.distance(word, w) <= 1 for run in runs(d) for w in run)),
            (f"tag:{word}", lambda d: word in d.fields.get("tag", [])),
            (f"title:{word}", lambda d: STEM(word) in map(STEM, d.title.split())),
            (f"text:{word}", lambda d: STEM(word) in map(STEM, d.text.split())),
            (f"n:{low}", lambda d: d.fields["n"] == low),
            (f"n:[{low} TO {high}]", lambda d: low <= d.fields["n"] <= high),
            (f"day:[* TO 2024-03-0{low}]", lambda d: int(d.fields["day"][8:10]) <= low),
        ]
    )


def query(rng, depth):
    if not depth or rng.random() < 0.2:
        return leaf(rng)
    (a, first), (b, second) = query(rng, depth - 1), query(rng, depth - 1)
    return rng.choice(
        [
            (f"({a} AND {b})", lambda d: first(d) and second(d)),
            (f"({a} OR {b})", lambda d: first(d) or second(d)),
            (f"({a} OR NOT {b})", lambda d: first(d) or not second(d)),
            (f"(+{a} +{b})", lambda d: first(d) and second(d)),
            (f"({a} -{b})", lambda d: first(d) and not second(d)),
        ]
    )


@pytest.mark.parametrize("part", [records.PART, 40], ids=["short documents", "documents in several parts"])
def test_all_equals_a_scan_of_the_plaintext(site, monkeypatch, part):
    monkeypatch.setattr(records, "PART", part)
    rng = random.Random(part)
    made = [make(rng, number) for number in range(150)]
    with site.create() as docs:
        docs.add(made)
        docs.delete([document.id for document in made[::7]])
        live = [document for document in made if document not in made[::7]]
        telling = 0
        for _ in range(150):
            text, means = query(rng, rng.randrange(4))
            expected = {document.id for document in live if means(document)}
            everything = docs.search(text, all=True)
            assert {hit.id for hit in everything.hits} == expected, text
            assert everything.total == len(expected)
            assert [hit.id for hit in docs.search(text, 5, "lexical").hits] == [hit.id for hit in everything.hits[:5]]
            if " -" in text or ":" in text:
                assert {hit.id for hit in docs.search(f"+{text} dog", 20).hits} <= expected, text
            telling += 0 < len(expected) < len(live)
        assert telling > 75
