"""What one word, phrase or range of the syntax stands for."""

import re
from typing import Any

from cluspr_es.errors import QueryError
from cluspr_es.query.names import Field
from cluspr_es.query.tree import EVERYTHING, Exact, Fuzzy, Prefix, Purpose, Query, Range, Text, Value
from cluspr_es.text.analysis import words

_BOUND = r'("[^"]*"|\S+)'
_RANGE = re.compile(rf"([\[{{])\s*{_BOUND}\s+TO\s+{_BOUND}\s*([\]}}])", re.IGNORECASE)
_WILD_WORD = re.compile(r"[\w?*@.-]*")  # in a path or an address on the web, ? and * are only punctuation


def leaf(token: Any, field: Field | None, purpose: Purpose) -> Query:
    text = str(token)
    if token.type == "PHRASE":
        return _phrase(text, field)
    if field is None:
        return EVERYTHING if text in ("*", "*:*") else _word(text, None, purpose)
    return _range(text, field) if token.type == "RANGE" else _field_word(text, field, purpose)


def _phrase(quoted: str, field: Field | None) -> Query:
    if quoted[-1] not in '"“”':
        raise QueryError(f"A phrase cannot take a distance: {quoted}")
    text = re.sub(r"\\(.)", r"\1", quoted[1:-1])
    if field and (field.whole or field.name == "id"):
        return Exact(field.name, (text,))
    typed = quoted[1:-1].split()
    is_prefix = bool(typed and re.search(r"\w\*$", typed[-1]))
    for word in [*typed[:-1], typed[-1][:-1]] if is_prefix else typed:
        if _WILD_WORD.fullmatch(word) and re.search(r"\*|\?\w", word):
            raise QueryError(
                rf"In a phrase, only * after its last word is a wildcard: {quoted}. Write \* or \? for text."
            )
    if is_prefix:
        return Prefix(text[:-1], field and field.name)
    return Value(field.name, text, quoted=True) if field else Text(text, None, stemmed=False)


def _field_word(text: str, field: Field, purpose: Purpose) -> Query:
    name = field.name
    if text[0] in "[{":
        raise QueryError(f"The range after {name}: is not closed. Write {name}:[low TO high].")
    if text == "*":
        return Range(name)
    if compared := re.fullmatch(r"([<>])(=?)(.*)", text):
        if not (bound := compared[3]):
            raise QueryError(f'Write a bound that needs quotes in a range, as in {name}:["2024-01-31 12:00" TO *].')
        inclusive = bool(compared[2])
        if compared[1] == ">":
            return Range(name, low=bound, include_low=inclusive, as_text=field.whole)
        return Range(name, high=bound, include_high=inclusive, as_text=field.whole)
    if field.whole or name == "id" or text.endswith("/*"):
        if re.search(r"[*?].", text):
            raise QueryError(
                f"* may only end a value, and ? is no wildcard: {text}. To search for it as text, quote it."
            )
        return Exact(name, (text.removesuffix("*"),), prefix=text.endswith("*"))
    word = _word(text, name, purpose)
    return Value(name, text) if isinstance(word, Text) and word.stemmed else word


def _word(text: str, field: str | None, purpose: Purpose) -> Query:
    question = r"\?" if purpose is Purpose.DESTROY else r"\?[\w*]"  # at a word's end it is a question's
    if _WILD_WORD.fullmatch(text) and re.search(question, text):
        raise QueryError(f"? is not a wildcard: {text}. End the word with *, or with ~ to allow a changed letter.")
    if re.search(r"\*.*[\w~]", text):
        raise QueryError(f"* may only end a word: {text}")
    if fuzzy := re.fullmatch(r"(.+)~([0-9]?)", text):
        return Fuzzy(fuzzy[1], field, int(fuzzy[2]) if fuzzy[2] else None)
    if not text.endswith("*"):
        return Text(text, field)
    start = text.rstrip("*")
    is_whole = not words(start[-1:]) and start[-1:].isascii()  # as in ana@*
    return Text(start, field, stemmed=False) if is_whole else Prefix(start, field)


def _range(text: str, field: Field) -> Range:
    found = _RANGE.fullmatch(text)
    if not found:
        raise QueryError(f"Write a range as {field.name}:[low TO high], with * for an open end: {text}")
    low, high = (None if bound == "*" else bound.strip('"') for bound in (found[2], found[3]))
    return Range(field.name, low, high, found[1] == "[", found[4] == "]", field.whole)
