"""What one word, phrase or range of the syntax stands for."""

import re
from typing import Any

from cluspr_es.errors import QueryError
from cluspr_es.query.names import Field
from cluspr_es.query.tree import (
    EVERYTHING,
    PERHAPS,
    Exact,
    Fuzzy,
    Pattern,
    Purpose,
    Query,
    Range,
    Text,
    Value,
    Wildcard,
    check_distance,
)
from cluspr_es.text.analysis import fold, is_unspaced, spans, words

_BOUND = r'("[^"]*"|\S+)'
_RANGE = re.compile(rf"([\[{{])\s*{_BOUND}\s+TO\s+{_BOUND}\s*([\]}}])", re.IGNORECASE)
_WILD_ADDRESS = re.compile(r"[\w?*.+'-]+@[\w?*.-]+")
_WILD_WORD = re.compile(r"[\w?*@.'’-]*")  # in a path or an address on the web, ? is only punctuation


def leaf(token: Any, field: Field | None, purpose: Purpose) -> Query:
    text = str(token)
    if token.type == "PHRASE":
        return _phrase(text, field, purpose)
    if field is None:
        return EVERYTHING if text in ("*", "*:*") else _word(text, None, purpose)
    return _range(text, field) if token.type == "RANGE" else _field_word(text, field, purpose)


def _phrase(typed: str, field: Field | None, purpose: Purpose) -> Query:
    quoted, slop = (typed, 0) if typed[-1] in '"“”' else _with_slop(typed)
    text = re.sub(r"\\(.)", r"\1", quoted[1:-1])
    if field and (field.whole or field.name == "id"):
        if slop:
            raise QueryError(f"A whole value cannot take a distance: {typed}")
        return Exact(field.name, (text,))
    pieces = [_in_phrase(word, purpose) for word in quoted[1:-1].split()]
    patterns = tuple(pattern for piece in pieces for pattern in piece)
    if re.search(f"[*?{PERHAPS}]", "".join(patterns)):
        return Wildcard(patterns, field and field.name, slop)
    return Value(field.name, text, quoted=True) if field and not slop else Text(text, field and field.name, False, slop)


def _with_slop(typed: str) -> tuple[str, int]:
    quoted, _, slop = typed.rpartition("~")
    if not slop:
        raise QueryError(f'Give the slop after the ~, as in "price cap"~2: {typed}')
    return quoted, distance_of(slop)


def distance_of(digits: str) -> int:
    distance = int(digits.lstrip("0")[:12] or 0)
    check_distance(distance)
    return distance


def _in_phrase(typed: str, purpose: Purpose) -> list[str]:
    """A quoted sentence may be a question, so there a last `?` is read both ways."""
    typed = re.sub(r"\\(.)", lambda escaped: " " if escaped[1] in "*?" else escaped[1], typed)
    if not (_WILD_WORD.fullmatch(typed) or re.search(r"\w\*$", typed)) or not typed.strip("?"):
        return words(typed)
    if is_question(typed) and not typed.endswith("??") and (found := words(typed)):
        _refuse_question(typed, purpose)
        return [*found[:-1], found[-1] + ("" if is_unspaced(found[-1]) else PERHAPS)]
    return patterns_of(typed)


def is_question(typed: str) -> bool:
    """Whether a word's only wildcards could be a sentence's question marks."""
    return typed.endswith("?") and not re.search(r"[*?]", typed.rstrip("?"))


def _refuse_question(typed: str, purpose: Purpose) -> None:
    if purpose is Purpose.DESTROY and is_question(typed):
        raise QueryError(f"The ? in {typed} could be a wildcard or a question mark. Leave it out, or use *.")


def patterns_of(typed: str) -> list[str]:
    """The words of a text, each with the wildcards that touch it. Scripts without spaces need no `*` at an end."""
    text = re.sub(r"\*+", "*", fold(typed))
    if "*" not in text and "?" not in text:
        return words(text)
    wildcards = [(*found.span(), found[0]) for found in re.finditer(r"[*?]+", text)]
    patterns, open_until = list[str](), -1
    for start, end, piece in sorted([*spans(text), *wildcards]):
        if start == open_until and not is_unspaced(piece):
            patterns[-1] += piece
        else:
            patterns.append(piece)
        open_until = -1 if is_unspaced(piece) else end
    first = int(patterns[0] == "*" and is_unspaced(text[1:2]))
    return patterns[first : -1 if patterns[-1] == "*" and is_unspaced(text[-2:-1]) else None]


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
        if re.search(r"\*.|\?", text):
            return Pattern(name, text)
        return Exact(name, (text.removesuffix("*"),), prefix=text.endswith("*"))
    if _WILD_ADDRESS.fullmatch(text) and re.search(r"[*?]", text):
        return Pattern(name, text, addresses=True)
    word = _word(text, name, purpose)
    return Value(name, text) if isinstance(word, Text) and word.stemmed else word


def _word(text: str, field: str | None, purpose: Purpose) -> Query:
    if not field and re.fullmatch(r"(?i)(near|w)/\d+", text):
        raise QueryError(f"{text} needs a word or a phrase on each side. In a field, write title:(price {text} cap).")
    is_wild = "*" in text or ("?" in text and _WILD_WORD.fullmatch(text))
    if fuzzy := re.fullmatch(r"(.+)~([0-9]?)", text):
        if is_wild:
            raise QueryError(f"A word cannot have both a wildcard and ~: {text}")
        return Fuzzy(fuzzy[1], field, int(fuzzy[2]) if fuzzy[2] else None)
    if not is_wild or not words(text):
        return Text(text, field)
    _refuse_question(text, purpose)
    patterns = patterns_of(text if _WILD_WORD.fullmatch(text) else text.replace("?", " "))
    return Wildcard(tuple(patterns[:-1] if patterns[-1] == "*" else patterns), field)  # ana@* is the word ana


def _range(text: str, field: Field) -> Range:
    found = _RANGE.fullmatch(text)
    if not found:
        raise QueryError(f"Write a range as {field.name}:[low TO high], with * for an open end: {text}")
    low, high = (None if bound == "*" else bound.strip('"') for bound in (found[2], found[3]))
    return Range(field.name, low, high, found[1] == "[", found[4] == "]", field.whole)
