"""What words, a value or a range stand for in one field, by that field's type. No field means all of them."""

import re
from collections.abc import Sequence
from dataclasses import replace

from cluspr_es.fields.values import Kind, classify
from cluspr_es.query.names import Field
from cluspr_es.query.tree import (
    NOTHING,
    Bool,
    Exact,
    Fuzzy,
    Leaf,
    Pattern,
    Query,
    Range,
    Text,
    Value,
    Wildcard,
    Words,
    any_of,
)
from cluspr_es.server import clauses
from cluspr_es.server.clauses import edits_of, spellings, text_of
from cluspr_es.server.moments import Calendar
from cluspr_es.server.protocol import Refusal, Scalar, unsupported
from cluspr_es.server.schema import WORDED, Typed
from cluspr_es.text.analysis import fold, words


def _is_whole(field: Field | None) -> bool:
    return bool(field and (field.whole or field.name == "id"))


def in_field(sought: Words, field: Field | None, spelt: Sequence[str] = ()) -> Query:
    """A keyword is matched whole, and a number or a date by its value."""
    if field is None:
        return sought
    if _is_whole(field):
        return Exact(field.name, tuple(spelt or [sought.text]))
    if field.name not in WORDED and classify(sought.text).kind in (Kind.NUMBER, Kind.ROUGH_NUMBER, Kind.DATE):
        return Value(field.name, sought.text)
    return replace(sought, field=field.name)


def moved(query: Leaf, field: Field | None) -> Query:
    """A clause that named no field, in this one."""
    if isinstance(query, Words):
        return in_field(query, field)
    if not field or not field.whole:
        return replace(query, field=field.name) if field else query
    if isinstance(query, Wildcard):
        return Pattern(field.name, " ".join(query.patterns))
    return Exact(field.name, (query.text,)) if isinstance(query, Text | Fuzzy) else NOTHING


def matching(options: clauses.Match, field: Field | None, prefix: bool = False) -> Query:
    """With `prefix`, the last word need only start one."""
    text, fuzziness = text_of(options.query), str(options.fuzziness)
    if field and _is_whole(field) and prefix:
        return Exact(field.name, (text,), prefix=True)
    if _is_whole(field) or not (prefix or ":" in fuzziness):
        sought = Words(text, None, options.minimum, int(fuzziness) if fuzziness.isdecimal() else None)
        return in_field(sought, field, spellings(options.query))
    name, found = field.name if field else None, words(text)
    each: list[Query] = [Words(word, name, edits=edits_of(fuzziness, word)) for word in found]
    if prefix and found:
        each[-1] = Wildcard((f"{found[-1]}*",), name)
    return Bool(should=tuple(each), minimum=max(options.minimum.of(len(each)), 1))


def phrase(text: str, field: Field | None, slop: int = 0, prefix: bool = False) -> Query:
    name = field.name if field else None
    if field and field.whole:
        return Exact(field.name, (text,), prefix)
    if prefix and (found := words(text)):
        return Wildcard((*found[:-1], f"{found[-1]}*"), name, slop)
    return Text(text, name, False, slop)


def one_of(typed: Typed, values: Sequence[Scalar], prefix: bool = False) -> Query:
    """In a field of text, one token will do. So will a whole value, except in the title and the text."""
    field = typed.field
    if typed.type == "date" and not prefix:
        return any_of(*(between(typed, clauses.Range(gte=value, lte=value)) for value in values))
    texts = tuple(text for value in values for text in ([text_of(value)] if field.name == "id" else spellings(value)))
    if field.name not in WORDED or field.whole:
        return Exact(field.name, texts, prefix, not _is_whole(field))
    own = [text for text in texts if words(text) == [text]]
    return any_of(*(Wildcard((f"{text}*",), field.name) if prefix else Text(text, field.name, False) for text in own))


def between(typed: Typed, ends: clauses.Range) -> Query:
    if None not in (ends.gt, ends.gte) or None not in (ends.lt, ends.lte):
        raise unsupported("A [range] with two limits at one end")
    low, high = (ends.gte if ends.gt is None else ends.gt), (ends.lte if ends.lt is None else ends.lt)
    with_low, with_high = ends.gt is None, ends.lt is None
    if typed.type != "date":
        if ends.format or ends.time_zone:
            raise Refusal(
                f"[format] and [time_zone] are for dates, and [{typed.field.name}] is of type [{typed.type}]."
            )
        first, last = (None if end is None else text_of(end) for end in (low, high))
        return Range(typed.field.name, first, last, with_low, with_high, typed.field.whole)
    given, utc = Calendar(ends.time_zone, ends.format), Calendar()
    first = None if low is None else utc.write(given.read(low, up=not with_low) + (not with_low))
    past = None if high is None else utc.write(given.read(high, up=with_high) + with_high)
    return Range(typed.field.name, first, past, include_high=False)


def _require_strings(typed: Typed, kind: str) -> None:
    if typed.type not in ("text", "keyword"):
        raise Refusal(f"Can only use {kind} queries on keyword and text fields, not on one of type [{typed.type}].")


def wildcard(typed: Typed, pattern: str) -> Query:
    _require_strings(typed, "wildcard")
    if "\\" in pattern:
        raise unsupported("A backslash in [wildcard]")
    if _is_whole(typed.field):
        return Pattern(typed.field.name, pattern)
    if not pattern.strip("*"):
        return Range(typed.field.name) if pattern else NOTHING
    if pattern != pattern.lower() or " " in pattern:  # no token has those
        return NOTHING
    if len(words(letters := re.sub(r"[*?]", "a", pattern))) != 1 or words(letters) != [fold(letters)]:
        raise Refusal(f"[{pattern}] is more than one word, as text is cut here. Use a keyword field.")
    return Wildcard((re.sub(r"\*+", "*", fold(pattern)),), typed.field.name)


def fuzzy(typed: Typed, word: str, fuzziness: int | str) -> Query:
    _require_strings(typed, "fuzzy")
    if _is_whole(typed.field) or words(word) != [word]:
        raise unsupported("[fuzzy] for anything but one lower-case word in a field of text")
    return Fuzzy(word, typed.field.name, edits_of(fuzziness, word))
