"""Random documents, a collection that has lived through changes, and what queries mean, by plain scans."""

import random
from fnmatch import fnmatchcase
from itertools import product

import Stemmer

from cluspr_es import Document

WORDS = "run runs running runner red reed read cat cats catalog dog the a".split()
STEM = Stemmer.Stemmer("english").stemWord
SENDERS = ["ana", "Ana", "ben", "cy", "Émile", "10 Downing", "x" * 300 + "b", "x" * 300 + "a", "x" * 256]


def make(rng, id):
    def some(*sizes):
        return " ".join(rng.choices(WORDS, k=rng.choice(sizes)))

    day = f"{rng.randint(2001, 2002)}-{rng.randint(1, 12):02}-{rng.randint(1, 3):02}"
    fields = {
        "big": rng.choice([2**63 - 1, -(2**63), 2**53, 0]) // 2 * 2 + rng.randrange(2),
        "price": rng.choice([1, 1.0, 2.5, -0.25, 10, 9]),
        "date": day + rng.choice(["", "T00:30:00Z", "T23:30:00Z"]),
        "due": [f"2003-0{rng.randint(1, 3)}-0{rng.randint(1, 2)}" for _ in range(rng.randint(1, 3))],
        "sender": rng.choice(SENDERS),
        "tag": [some(1, 2) for _ in range(rng.randint(1, 3))],
    }
    return Document(id, some(0, 3, 6, 12, 40), some(0, 1, 3), {k: v for k, v in fields.items() if rng.random() < 0.85})


def lives(docs, seed, count=150):
    """Changes the collection, and after each stage gives its live documents: one segment, several, then merged."""
    rng, live = random.Random(seed), {}

    def change(ids, deleted):
        made = [make(rng, id) for id in ids]
        docs.add(made, delete=deleted)
        for id in deleted:
            del live[id]
        live.update({document.id: document for document in made})

    change([f"d{number}" for number in range(count)], [])
    yield list(live.values())
    change([f"c{number}" for number in range(count // 5)] + ["d3", "d4"], sorted(live)[::7])
    change(["e1", "e2", "d5"], sorted(live)[::11])
    assert docs.status().segments > 1 and docs.status().deleted
    yield list(live.values())
    docs.compact()
    yield list(live.values())


def stretches(document, field=None):
    values = {"title": [document.title], "text": [document.text], "tag": document.fields.get("tag", [])}
    values["sender"] = [document.fields.get("sender", "").lower().replace("é", "e")]
    return [value.split() for name in values if field in (None, name) for value in values[name]]


def spans(words, patterns, fits=fnmatchcase):
    """The first and last places of a phrase."""
    starts = range(len(words) - len(patterns) + 1)
    return [(at, at + len(patterns) - 1) for at in starts if all(map(fits, words[at:], patterns, strict=False))]


def inflects(word, other):
    return STEM(word) == STEM(other)


def has_sloppily(words, patterns, slop):
    """Different places for the words, whose distances from their places in the phrase differ by at most the slop."""
    choices = [[at for at, word in enumerate(words) if fnmatchcase(word, pattern)] for pattern in patterns]
    for places in product(*choices):
        lags = [place - at for at, place in enumerate(places)]
        if max(lags) - min(lags) <= slop and len(set(places)) == len(places):
            return True
    return False


def are_near(sides, distances):
    kept = sides[0]
    for side, distance in zip(sides[1:], distances, strict=True):
        kept = [(a, b) for a, b in side if any(1 <= max(a - d, c - b) <= distance for c, d in kept)]
    return bool(kept)


def values(document, name):
    value = {"id": document.id, "title": document.title or []}.get(name, document.fields.get(name, []))
    return value if isinstance(value, list) else [value]
