"""Matching a field's values: whole, as an address, as a number or a day, or by their words."""

import fnmatch
import re
from collections.abc import Callable
from decimal import Decimal

import numpy as np

from cluspr_es.errors import QueryError
from cluspr_es.fields.computed import TOPIC
from cluspr_es.fields.flat import Leaf, as_text
from cluspr_es.fields.values import Kind, classify, is_padded, is_worded, read_number
from cluspr_es.index.snapshot import Snapshot
from cluspr_es.query.codes import as_code
from cluspr_es.query.names import BUILT_IN
from cluspr_es.query.tree import Exact, Pattern, Purpose, Range, Value
from cluspr_es.search.lists.sets import Numbers, union
from cluspr_es.search.match import ranges
from cluspr_es.search.match.clauses import Binder, Inputs, Match
from cluspr_es.search.match.columns import TYPED, Column, column, having
from cluspr_es.text.analysis import fold, standard_tokens, words

ADDRESS = re.compile(r"(?<![\w.!#$%&*+/=?^`{|}~-])\w[\w.!#$%&'*+/=?^`{|}~-]{0,127}@[\w-]+(?:\.[\w-]+)*")

_MEANT_AS_RANGE = re.compile(r"\d\.\.|\.\.-?\d|^[=<>]")
_MEANT_AS_DATE = re.compile(r"\d{1,4}[-/.]\d\d?(?!\d)")


_WHOLE = Kind.NUMBER, Kind.ROUGH_NUMBER, Kind.DATE  # values that have no parts to match


def _likely(inputs: Inputs, name: str, groups: list[list[str]]) -> Numbers | None:
    """For each group of terms, the documents that may have its rarest in the field. None if the lists cannot tell."""
    if inputs.snapshot.settings.policy.keywords_only or not all(groups) or name == TOPIC:
        return None
    lists = [[inputs.fetched[term] for term in terms] for terms in groups]
    rarest = [min(each if name == "text" else [postings.headed for postings in each], key=len) for each in lists]
    return union(inputs.snapshot, rarest)


def exact(inputs: Inputs, query: Exact, groups: list[list[str]]) -> Match:
    """`groups` has, for each value, the terms that a document with that value has."""
    snapshot, name = inputs.snapshot, query.field
    if name == "id" and not query.prefix:
        numbers = snapshot.find(list(set(query.values)))
        return Match(np.sort(numbers[numbers >= 0]))
    passes = (lambda text: text.startswith(query.values)) if query.prefix else set(query.values).__contains__

    def test(value: Leaf) -> bool:
        if passes(as_text(value)):
            return True
        is_prose = query.tokens and isinstance(value, str) and classify(value).kind != Kind.DATE
        return is_prose and any(map(passes, standard_tokens(str(value))))

    by_words = name != "id" and not (query.prefix and Kind.DATE in column(snapshot, name).present)  # those have none
    return Match(having(inputs, name, test, _likely(inputs, name, groups) if by_words else None))


def fitting(inputs: Inputs, query: Pattern) -> Match:
    pattern = query.pattern.casefold() if query.addresses else query.pattern
    fits = re.compile(fnmatch.translate(pattern.replace("[", "[[]"))).match

    def test(value: Leaf) -> bool:
        return any(map(fits, ADDRESS.findall(as_text(value).casefold()) if query.addresses else [as_text(value)]))

    return Match(having(inputs, query.field, test))


def address(inputs: Inputs, query: Value, terms: list[str]) -> Match:
    """`terms` are those of its words."""
    wanted, likely = query.value.casefold(), _likely(inputs, query.field, [terms])
    return Match(having(inputs, query.field, lambda leaf: wanted in ADDRESS.findall(as_text(leaf).casefold()), likely))


def alike(inputs: Inputs, query: Value, by_words: Binder, rules: ranges.Rules) -> Match:
    """`field:value`, given what finds the value's words side by side in the field."""
    snapshot, name, value = inputs.snapshot, query.field, query.value
    rows, readable, code = column(snapshot, name), ranges.readings([value]), "".join(as_code(value))
    kinds = ranges.kinds_sought(rows, name, readable, value)
    if not kinds and _is_misfit(rows, query) and not (code and Kind.DATE not in rows.present):
        raise ranges.misfit(rows, name, value)
    if not re.search(r"\d", value) or not (readable or rows.present & TYPED):
        return by_words(inputs)
    chosen = [ranges.dates_in(rows, Range(name, value, value), rules)] if Kind.DATE in kinds else []
    if (number := read_number(value)) is not None:
        chosen.append(_same_number(inputs, rows, query, number, rules))
    found = [rows.documents(np.logical_or.reduce(chosen))] if chosen else []
    if code or rows.present - TYPED:
        has = _has_code(code) if code else _has_number(value) if Kind.NUMBER in readable else _has_words(value)

        def test(leaf: Leaf) -> object:
            text = as_text(leaf)
            return has(text) and (classify(text).kind not in _WHOLE or (code and "".join(as_code(text)) == code))

        found.append(having(inputs, name, test, by_words(inputs).docs))
    return Match(union(snapshot, found))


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


def _same_number(inputs: Inputs, rows: Column, query: Value, number: Decimal, rules: ranges.Rules) -> np.ndarray:
    """By entry. A JSON number has only a value. Text also has a spelling, which matters in quotes and in 007."""
    name, typed = query.field, query.value.strip()
    if Kind.UNCLEAR_NUMBER in rows.present and not query.quoted:
        unclear = rows.values[rows.kinds == Kind.UNCLEAR_NUMBER.value]
        if np.isin([float(number), float(number * 1000)], unclear).any():
            raise ranges.unclear_numbers(name)
    equal = ranges.numbers_in(inputs, rows, Range(name, typed, typed), rules)
    by_spelling = query.quoted or is_padded(typed) or rules.purpose is Purpose.DESTROY

    def is_same(value: Leaf) -> bool:
        text = as_text(value).strip()
        if is_padded(text) or is_padded(typed):
            return text == typed
        if not by_spelling or not isinstance(value, str) or _digits(text) == _digits(typed):
            return True
        if query.quoted:
            return False
        raise QueryError(
            f"The field {name!r} has {text}, which is {typed} as a number but not as written. "
            f'Write {name}:"{typed}" for that spelling, or {name}:[{typed} TO {typed}] for the number.'
        )

    return rows.passing(inputs, equal.nonzero()[0], is_same)


def _digits(text: str) -> object:
    return None if (number := read_number(text)) is None else number.as_tuple()


def _has_number(typed: str) -> Callable[[str], object]:
    """In text, a number must stand whole: 1.10 is in "version 1.10", but not in "1.10.2"."""
    pattern = re.compile(rf"(?<![^\W_])(?<!\d[.,]){re.escape(fold(typed.strip()))}(?![^\W_]|[.,]\d)")
    return lambda text: pattern.search(fold(text))


def _has_code(code: str) -> Callable[[str], object]:
    pattern = re.compile(rf"(?<![^\W_])(?<!\d[.,]){'[ -]?'.join(code)}(?![^\W_]|[.,]\d)")
    return lambda text: pattern.search(fold(text))


def _has_words(typed: str) -> Callable[[str], object]:
    needle = f" {' '.join(words(typed))} "
    return lambda text: needle in f" {' '.join(words(text))} "


def indexed_words(value: str, prefix: bool) -> list[str]:
    """The words that the index has of a value which is this, or starts so."""
    return words(value)[: -1 if prefix else None] if is_worded(value) else []
