"""Filters on fields: ranges of numbers, dates and text, and whole values."""

import difflib
import re
from calendar import monthrange
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from cluspr_es.errors import QueryError
from cluspr_es.fields.values import Kind, classify
from cluspr_es.index.snapshot import Snapshot
from cluspr_es.query.tree import Range
from cluspr_es.search.lists.postings import NONE
from cluspr_es.search.lists.sets import Numbers, distinct, intersection
from cluspr_es.search.match.checks import Match, Opened
from cluspr_es.text.analysis import fold

BUILT_IN = ("id", "title", "text")
ADDRESS = re.compile(r"(?<![\w.!#$%&*+/=?^`{|}~-])\w[\w.!#$%&'*+/=?^`{|}~-]{0,127}@[\w-]+(?:\.[\w-]+)*")

_DAY = 86_400


def resolve(snapshot: Snapshot, name: str) -> str:
    """A field's name as stored, whatever its letter case in the query."""
    known = {*BUILT_IN, *snapshot.fields}
    if name in known or name == "_id":
        return "id" if name == "_id" else name
    if alike := sorted(field for field in known if field.casefold() == name.casefold()):
        return alike[0]
    shown = sorted(known if len(known) <= 50 else difflib.get_close_matches(name, known, 50, 0))
    raise QueryError(f"Unknown field {name!r}. Known fields: {', '.join(shown)}. To search for it as text, quote it.")


class Column(NamedTuple):
    """An entry for each value that a live document has in a field, in order of document."""

    numbers: np.ndarray
    kinds: np.ndarray
    values: np.ndarray
    holders: np.ndarray  # each of `numbers` once
    present: frozenset[Kind]


def column(snapshot: Snapshot, name: str) -> Column:
    key = snapshot.manifest.generation, "field", name
    if found := snapshot.files.lists.get(key):
        return found
    pieces = [(NONE, np.empty(0, np.uint8), np.empty(0))]
    for base, segment in snapshot:
        rows = segment.column(name)
        live = segment.alive[rows["number"]] if segment.info.deleted else slice(None)
        pieces.append((rows["number"][live] + base, rows["kind"][live], rows["value"][live]))
    numbers, kinds, values = map(np.concatenate, zip(*pieces, strict=True))
    found = Column(numbers, kinds, values, distinct(numbers), frozenset([kind for kind in Kind if kind.value in kinds]))
    return snapshot.files.lists.put(key, found, 17 * len(numbers))


def holders(snapshot: Snapshot, name: str) -> np.ndarray:
    """The live documents that may have a value in the field."""
    return snapshot.live() if name in BUILT_IN else column(snapshot, name).holders


def narrow(snapshot: Snapshot, name: str | None, lists: Sequence[Numbers]) -> np.ndarray:
    """The documents that can match in a field, or in any, given the lists of the words that a match has."""
    sets = [] if snapshot.settings.preset == "paper" or name == "id" else lists
    if name is not None and name not in BUILT_IN:
        sets = [*sets, holders(snapshot, name)]
    telling = [numbers for numbers in sets if len(numbers) < snapshot.documents]
    return intersection(telling) if telling else snapshot.live()


def by_values(snapshot: Snapshot, name: str, maybe: np.ndarray, test: Callable[[str], bool]) -> Match:
    """Those of `maybe` in which one of the field's whole values passes a test."""

    def check(doc: Opened) -> bool:
        text = [snapshot.read(np.array([doc.number]))[0].text] if name == "text" else []
        return any(map(test, filter(None, text + doc.values(name))))

    return Match(maybe, NONE, check)


def period(text: str) -> tuple[float, float] | None:
    """The first and last instants of a year, month, day or moment."""
    if found := re.fullmatch(r"([1-9][0-9]{3})(?:-(0[1-9]|1[0-2]))?", text):
        year, month = int(found[1]), int(found[2] or 12)
        end = datetime(year, month, 1, tzinfo=UTC).timestamp() + monthrange(year, month)[1] * _DAY
        return datetime(year, int(found[2] or 1), 1, tzinfo=UTC).timestamp(), float(np.nextafter(end, -np.inf))
    kind, start = classify(text)
    if kind != Kind.DATE:
        return None
    return start, float(np.nextafter(start + _DAY, -np.inf)) if len(text.strip()) == 10 else start


def _number(text: str) -> tuple[float, float] | None:
    kind, value = classify(text)
    return (value, value) if kind == Kind.NUMBER else None


def typed_range(rows: Column, query: Range) -> tuple[np.ndarray, list[Kind]]:
    """The documents with a number or a date in the range, and the kinds of value that its ends can be read as."""
    chosen, kinds, values = np.zeros(len(rows.values), bool), [], rows.values
    for kind, read in ((Kind.NUMBER, _number), (Kind.DATE, period)):
        low = (-np.inf, -np.inf) if query.low is None else read(query.low)
        high = (np.inf, np.inf) if query.high is None else read(query.high)
        if low and high:
            kinds.append(kind)
        if low and high and kind in rows.present:
            above = values >= low[0] if query.include_low else values > low[1]
            below = values <= high[1] if query.include_high else values < high[0]
            chosen |= (rows.kinds == kind.value) & above & below
    docs = rows.numbers.compress(chosen)
    return docs if len(rows.holders) == len(rows.numbers) else distinct(docs), kinds


def refuse_unclear_dates(rows: Column, name: str) -> None:
    if Kind.UNCLEAR_DATE in rows.present:
        raise QueryError(
            f"The field {name!r} has dates like 01/02/2024, which can be read day first or month first. "
            "Index them as 2024-02-01 to filter by date."
        )


def in_range(snapshot: Snapshot, name: str, query: Range) -> Match:
    rows = column(snapshot, name)
    if query.low is None and query.high is None and name not in BUILT_IN:
        return Match.exactly(rows.holders)
    docs, kinds = typed_range(rows, query)
    present = rows.present
    if Kind.DATE in kinds and (Kind.NUMBER not in kinds or Kind.NUMBER not in present):
        refuse_unclear_dates(rows, name)
    if Kind.NUMBER in kinds and Kind.UNCLEAR_NUMBER in present:
        raise QueryError(
            f"The field {name!r} has numbers like 1,234, where the comma may mark thousands or decimals. "
            "Index them as 1234 or 1.234 to filter by range."
        )
    if name not in BUILT_IN and (not present or present & set(kinds)):
        return Match.exactly(docs)
    if name not in BUILT_IN and (kinds or Kind.TEXT not in present):
        holds = " and ".join(
            sorted(kind.name.lower().replace("_", " ") + "s" * (kind != Kind.TEXT) for kind in present)
        )
        raise QueryError(f"The field {name!r} holds {holds}, and the range does not. Write 2024-12-31, or 1234.5.")
    return by_values(snapshot, name, holders(snapshot, name), lambda value: _between(fold(value), query))


def _between(value: str, query: Range) -> bool:
    low, high = (None if end is None else fold(end) for end in (query.low, query.high))
    above = low is None or value > low or (query.include_low and value == low)
    return above and (high is None or value < high or (query.include_high and value == high))
