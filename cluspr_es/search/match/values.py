"""Matching a field's values: whole, as an address, as a number or a day, or by their words."""

import re
from collections.abc import Callable
from decimal import Decimal

import numpy as np

from cluspr_es.errors import QueryError
from cluspr_es.fields.flat import Leaf, as_text
from cluspr_es.fields.values import Kind, classify, is_padded, is_worded, read_number
from cluspr_es.index.snapshot import Snapshot
from cluspr_es.query.names import BUILT_IN
from cluspr_es.query.tree import Exact, Purpose, Range, Value
from cluspr_es.search.lists.postings import NONE
from cluspr_es.search.lists.sets import intersection, union
from cluspr_es.search.match import ranges
from cluspr_es.search.match.checks import Inputs, Match, combine
from cluspr_es.search.match.columns import TYPED, Column, column, has_value, narrow
from cluspr_es.text.analysis import fold, standard_tokens, words

ADDRESS = re.compile(r"(?<![\w.!#$%&*+/=?^`{|}~-])\w[\w.!#$%&'*+/=?^`{|}~-]{0,127}@[\w-]+(?:\.[\w-]+)*")

_MEANT_AS_RANGE = re.compile(r"\d\.\.|\.\.-?\d|^[=<>]")
_MEANT_AS_DATE = re.compile(r"\d{1,4}[-/.]\d\d?(?!\d)")


def exact(inputs: Inputs, query: Exact, groups: list[list[str]]) -> Match:
    """`groups` has, for each value, the terms that a document with that value has."""
    snapshot, name = inputs.snapshot, query.field
    if name == "id" and not query.prefix:
        numbers = snapshot.find(list(set(query.values)))
        return Match.exactly(np.sort(numbers[numbers >= 0]))
    by_words = all(groups) and not (query.prefix and Kind.DATE in column(snapshot, name).present)  # those have none
    sets = [intersection([inputs.fetched[term].within(name) for term in terms]) for terms in groups if by_words]
    maybe = narrow(snapshot, name, [union(snapshot, sets)] if by_words else [])
    passes = (lambda text: text.startswith(query.values)) if query.prefix else set(query.values).__contains__

    def test(value: Leaf) -> bool:
        if passes(as_text(value)):
            return True
        is_prose = query.tokens and isinstance(value, str) and classify(value).kind != Kind.DATE
        return is_prose and any(map(passes, standard_tokens(str(value))))

    return Match(maybe, NONE, has_value(name, test))


def alike(inputs: Inputs, query: Value, terms: list[str], rules: ranges.Rules) -> Match:
    """`field:value`, given the terms of the value's words."""
    snapshot, name, value = inputs.snapshot, query.field, query.value

    def by_text(test: Callable[[str], object]) -> Match:
        maybe = narrow(snapshot, name, [inputs.fetched[term].within(name) for term in terms])
        return Match(maybe, NONE, has_value(name, lambda leaf: test(as_text(leaf))))

    if ADDRESS.fullmatch(value):
        return by_text(lambda text: value.casefold() in ADDRESS.findall(text.casefold()))
    rows = column(snapshot, name)
    readable = ranges.readings([value])
    kinds = ranges.kinds_sought(rows, name, readable, value)
    if not kinds and _is_misfit(rows, query):
        raise ranges.misfit(rows, name, value)
    found = [ranges.dates_in(rows, Range(name, value, value), rules)] if Kind.DATE in kinds else []
    if (number := read_number(value)) is not None:
        found.append(_same_number(rows, query, number, rules))
    if rows.present - TYPED:
        has = _has_number(value) if Kind.NUMBER in readable else _has_words(value)
        found.append(by_text(lambda text: has(text) and classify(text).kind not in _WHOLE))
    return combine(snapshot, [], found, 1, [])


_WHOLE = Kind.NUMBER, Kind.ROUGH_NUMBER, Kind.DATE  # values that have no parts to match


def _is_misfit(rows: Column, query: Value) -> bool:
    """Whether a value that is none of the field's numbers or dates was plainly meant as one."""
    if Kind.DATE in rows.present and ranges.RELATIVE_DATE.fullmatch(query.value) and not query.quoted:
        return True
    if not rows.present & TYPED or not re.search(r"\d", query.value):
        return False
    if rows.present <= TYPED:
        return True
    as_date = Kind.DATE in rows.present and _MEANT_AS_DATE.match(query.value) and read_number(query.value) is None
    as_number = Kind.NUMBER in rows.present and classify(query.value).kind == Kind.UNCLEAR_NUMBER
    return not query.quoted and bool(as_date or as_number or _MEANT_AS_RANGE.search(query.value))


def refuse_words_for_dates(snapshot: Snapshot, name: str, typed: str) -> None:
    """A timestamp's words are not indexed, so `date:2024-06*` would find nothing."""
    if name not in BUILT_IN and typed[:1].isdigit() and (rows := column(snapshot, name)).present == {Kind.DATE}:
        raise ranges.misfit(rows, name, typed)


def _same_number(rows: Column, query: Value, number: Decimal, rules: ranges.Rules) -> Match:
    """A JSON number has only a value. Text also has a spelling, which matters in quotes, and in a code like 007."""
    name, typed = query.field, query.value.strip()
    if Kind.UNCLEAR_NUMBER in rows.present and not query.quoted:
        unclear = rows.values[rows.kinds == Kind.UNCLEAR_NUMBER.value]
        if np.isin([float(number), float(number * 1000)], unclear).any():
            raise ranges.unclear_numbers(name)
    equal = ranges.numbers_in(rows, Range(name, typed, typed), rules)
    by_spelling = query.quoted or is_padded(typed) or rules.purpose is Purpose.DESTROY
    if not by_spelling and not equal.check:
        return equal

    def is_same(value: Leaf) -> bool:
        text = as_text(value).strip()
        if (found := read_number(text)) != number:
            return False
        if is_padded(text) or is_padded(typed):
            return text == typed
        if not by_spelling or not isinstance(value, str) or found.as_tuple() == number.as_tuple():
            return True
        if query.quoted:
            return False
        raise QueryError(
            f"The field {name!r} has {text}, which is {typed} as a number but not as written. "
            f'Write {name}:"{typed}" for that spelling, or {name}:[{typed} TO {typed}] for the number.'
        )

    return Match(equal.maybe, NONE if by_spelling else equal.sure, has_value(name, is_same))


def _has_number(typed: str) -> Callable[[str], object]:
    """In text, a number must stand whole: 1.10 is in "version 1.10", but not in "1.10.2"."""
    pattern = re.compile(rf"(?<![^\W_])(?<!\d[.,]){re.escape(fold(typed.strip()))}(?![^\W_]|[.,]\d)")
    return lambda text: pattern.search(fold(text))


def _has_words(typed: str) -> Callable[[str], object]:
    needle = f" {' '.join(words(typed))} "
    return lambda text: needle in f" {' '.join(words(text))} "


def indexed_words(value: str, prefix: bool) -> list[str]:
    """The words that the index has of a value which is this, or starts so."""
    return words(value)[: -1 if prefix else None] if is_worded(value) else []
