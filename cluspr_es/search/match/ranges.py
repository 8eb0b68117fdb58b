"""Ranges. Numbers are compared with numbers, dates with dates and text with text; a bound that fits none is refused."""

import re
from typing import Any, NamedTuple

import numpy as np

from cluspr_es.errors import QueryError
from cluspr_es.fields.flat import Leaf, as_text
from cluspr_es.fields.periods import Period, read_period
from cluspr_es.fields.values import Kind, classify, is_held, read_number
from cluspr_es.query.names import BUILT_IN
from cluspr_es.query.tree import Purpose, Range
from cluspr_es.search.match.clauses import Inputs, Match
from cluspr_es.search.match.columns import Column, column, having, with_any_value
from cluspr_es.text.analysis import fold

RELATIVE_DATE = re.compile(r"(?i)now(?:[-+/].*)?|today|yesterday|tomorrow|.*\|\|.*")

_PLURALS = {
    Kind.TEXT: "text",
    Kind.NUMBER: "numbers",
    Kind.DATE: "dates",
    Kind.UNCLEAR_DATE: "unclear dates",
    Kind.UNCLEAR_NUMBER: "unclear numbers",
}


class Rules(NamedTuple):
    purpose: Purpose = Purpose.RANK
    elasticsearch: bool = False  # days are UTC's, and a reversed range is only empty


def in_range(inputs: Inputs, query: Range, rules: Rules) -> Match:
    name, rows = query.field, column(inputs.snapshot, query.field)
    ends = [end for end in (query.low, query.high) if end is not None]
    if not ends or not (rows.present or name in BUILT_IN):
        return Match(with_any_value(inputs, name))
    if query.as_text:
        return _text_range(inputs, query, query.low, query.high, rules)
    readable = readings(ends)
    if Kind.NUMBER in readable and Kind.UNCLEAR_NUMBER in rows.present:
        raise unclear_numbers(name)
    if kinds := kinds_sought(rows, name, readable, ends[0]):
        chosen = [
            numbers_in(inputs, rows, query, rules) if kind == Kind.NUMBER else dates_in(rows, query, rules)
            for kind in kinds
        ]
        return Match(rows.documents(np.logical_or.reduce(chosen)))
    is_text = not readable and all(classify(end).kind == Kind.TEXT and not RELATIVE_DATE.fullmatch(end) for end in ends)
    if not is_text or rows.present - {Kind.TEXT}:
        raise misfit(rows, name, " TO ".join(ends))
    low, high = (end and fold(end) for end in (query.low, query.high))
    return _text_range(inputs, query, low, high, rules)


def readings(ends: list[str]) -> list[Kind]:
    """The kinds of value that all these can be read as."""
    readers = {Kind.NUMBER: read_number, Kind.DATE: read_period}
    return [kind for kind, read in readers.items() if all(read(end) is not None for end in ends)]


def kinds_sought(rows: Column, name: str, readable: list[Kind], typed: str) -> list[Kind]:
    """Those that the field holds. 2024 is a number and a year, which is one thing only if all its numbers are years."""
    kinds: list[Kind] = [kind for kind in readable if kind in rows.present]
    if Kind.DATE in readable and Kind.NUMBER not in kinds and Kind.UNCLEAR_DATE in rows.present:
        raise unclear_dates(name)
    if len(kinds) > 1:
        numbers = rows.values[are_numbers(rows)]
        if not ((numbers >= 1000) & (numbers < 3000) & (numbers == numbers.round())).all():
            raise QueryError(
                f"The field {name!r} holds numbers and dates, and {typed} could be either. "
                f"Write {typed}.0 for the number, or a month or day such as {typed}-01."
            )
    return kinds


def misfit(rows: Column, name: str, typed: str) -> QueryError:
    holds = " and ".join(sorted(_PLURALS[kind] for kind in rows.present)) or "text"
    forms = [form for kind, form in ((Kind.DATE, "2024-12-31"), (Kind.NUMBER, "1234.5")) if kind in rows.present]
    write = f"Write {' or '.join(forms)}, and a range as {name}:[low TO high]. " if forms else ""
    return QueryError(
        f"The field {name!r} holds {holds}, and [{typed}] cannot be compared with that. "
        f"{write}To compare as text, name the field {name}.keyword."
    )


def unclear_dates(name: str) -> QueryError:
    return QueryError(
        f"The field {name!r} has dates like 01/02/2024, which can be read day first or month first. "
        "Index them as 2024-02-01 to use them as dates."
    )


def unclear_numbers(name: str) -> QueryError:
    return QueryError(
        f"The field {name!r} has numbers like 1,234, where the comma may mark thousands or decimals. "
        "Index them as 1234 or 1.234 to use them as numbers."
    )


def are_numbers(rows: Column) -> np.ndarray:
    plain = rows.kinds == Kind.NUMBER.value
    return plain | (rows.kinds == Kind.ROUGH_NUMBER.value) if rows.rough else plain


def _require_order(query: Range, low: Any, high: Any, rules: Rules) -> None:
    if low is not None and high is not None and low > high and not rules.elasticsearch:
        raise QueryError(f"The range is reversed. Write {query.field}:[{query.high} TO {query.low}].")


def _between(value: Any, low: Any, high: Any, query: Range) -> bool:
    above = low is None or value > low or (query.include_low and value == low)
    return bool(above and (high is None or value < high or (query.include_high and value == high)))


def numbers_in(inputs: Inputs, rows: Column, query: Range, rules: Rules) -> np.ndarray:
    """By entry. The floats decide, unless one ties with a bound and either has lost digits. Then the digits do."""
    low, high = (None if end is None else read_number(end) for end in (query.low, query.high))
    _require_order(query, low, high, rules)
    sure = are_numbers(rows)
    maybe = sure.copy()
    for bound, inclusive, beyond in ((low, query.include_low, np.greater), (high, query.include_high, np.less)):
        if bound is not None:
            past, tied = beyond(rows.values, float(bound)), rows.values == float(bound)
            equal = tied & (rows.kinds == Kind.NUMBER.value) & is_held(bound)
            sure &= past | (equal & inclusive)
            maybe &= past | (tied if inclusive else tied & ~equal)

    def is_within(value: Leaf) -> bool:
        return _between(read_number(as_text(value)), low, high, query)

    return sure | rows.passing(inputs, (maybe > sure).nonzero()[0], is_within)


def dates_in(rows: Column, query: Range, rules: Rules) -> np.ndarray:
    """By entry. A bound with an offset is an instant. Any other is compared with the date as its document states it."""
    low, high = (None if end is None else read_period(end) for end in (query.low, query.high))
    if low and high and low.zoned == high.zoned:
        _require_order(query, low.first, high.last, rules)

    def clock(bound: Period) -> np.ndarray:
        return rows.values if bound.zoned or rules.elasticsearch else rows.stated

    chosen = rows.kinds == Kind.DATE.value
    if low:
        chosen &= clock(low) >= low.first if query.include_low else clock(low) > low.last
    if high:
        chosen &= clock(high) <= high.last if query.include_high else clock(high) < high.first
    return chosen


def _text_range(inputs: Inputs, query: Range, low: str | None, high: str | None, rules: Rules) -> Match:
    _require_order(query, low, high, rules)
    form = str if query.as_text else fold
    return Match(having(inputs, query.field, lambda value: _between(form(as_text(value)), low, high, query)))
