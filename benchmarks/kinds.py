"""Other kinds of query, each made from a few words: in our syntax, and as the plaintext server takes it."""

import random
from collections.abc import Callable
from datetime import date, timedelta
from pathlib import Path
from typing import Any

from msgspec.json import encode
from peers import records

Kind = Callable[[str], tuple[str, dict[str, Any]]]

_SENDERS = 200


def _longest(text: str) -> str:
    return max(text.split(), key=len)


def _narrowed(text: str, clause: str, role: str, theirs: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    return f"{text} {clause}", {"bool": {"must": {"match": {"text": text}}, role: theirs}}


def _in_year(text: str) -> tuple[str, dict[str, Any]]:
    year = random.Random(text).randrange(2016, 2026)
    first, last = f"{year}-01-01", f"{year}-12-31"
    return _narrowed(text, f"date:[{first} TO {last}]", "filter", {"range": {"date": {"gte": first, "lte": last}}})


def _from_sender(text: str) -> tuple[str, dict[str, Any]]:
    sender = random_sender(random.Random(text))
    return _narrowed(text, f"sender:{sender}", "filter", {"term": {"sender": sender}})


def random_sender(rng: random.Random) -> str:
    return f"desk{rng.randrange(_SENDERS)}@example.com"


def every_word(text: str) -> tuple[str, dict[str, Any]]:
    return " AND ".join(text.split()), {"match": {"text": {"query": text, "operator": "and"}}}


ON_TEXT: dict[str, Kind] = {
    "words": lambda text: (text, {"match": {"text": text}}),
    "AND": every_word,
    "phrase": lambda text: (f'"{text}"', {"match_phrase": {"text": text}}),
    "prefix": lambda text: (f"{_longest(text)[:5]}*", {"prefix": {"text": _longest(text)[:5]}}),
    "fuzzy": lambda text: (f"{_longest(text)}~", {"match": {"text": {"query": _longest(text), "fuzziness": "AUTO"}}}),
    "negation": lambda text: _narrowed(text, "-protocol", "must_not", {"match": {"text": "protocol"}}),
}
ON_FIELDS: dict[str, Kind] = {"date filter": _in_year, "sender filter": _from_sender}


def write_with_fields(corpus: Path, target: Path) -> None:
    """The corpus with a random day of ten years, and a random sender, for each document."""
    rng = random.Random(0)
    with target.open("wb") as lines:
        for record in records(corpus):
            record.date, record.sender = str(date(2016, 1, 1) + timedelta(rng.randrange(3653))), random_sender(rng)
            lines.write(encode(record) + b"\n")
