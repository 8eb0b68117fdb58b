"""The values of JSON records, read as a table's would be: dates by their column, and numbers with every digit."""

import math
import re
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from cluspr_es.documents import Document
from cluspr_es.fields.dates import date_columns, iso_date
from cluspr_es.fields.flat import MAX_DEPTH
from cluspr_es.fields.values import read_moment

Path = tuple[str, ...]

_FLOAT_DIGITS = 17
_CONSTANT = re.compile(rb'"(?:[^"\\\n]++|\\.)*+"?|NaN|-?Infinity')


def _number(written: str) -> float | str:
    """One that a float would cut short stays text, which filters and sorting read exactly."""
    number = float(written)
    if len(written) <= _FLOAT_DIGITS and math.isfinite(number):
        return number
    digits = written.lower().partition("e")[0].replace(".", "").strip("-0")
    return number if len(digits) <= _FLOAT_DIGITS and math.isfinite(number) else written


DECODER = msgspec.json.Decoder(float_hook=_number)


def without_nan(data: bytes) -> bytes:
    """Python and pandas write NaN and Infinity, which JSON lacks. They become null, which is no value."""
    if b"NaN" not in data and b"Infinity" not in data:
        return data
    return _CONSTANT.sub(lambda found: found[0] if found[0].startswith(b'"') else b"null", data)


def date_paths(documents: Iterable[Document]) -> dict[Path, str]:
    """The fields that hold dates other than in ISO 8601, each with its `date_columns` order."""
    return date_columns({path: holder[key] for path, holder, key in _texts(each.fields, ())} for each in documents)


def write_dates(documents: Iterable[Document], dates: dict[Path, str]) -> None:
    for document in documents if dates else ():
        for path, holder, key in _texts(document.fields, ()):
            if path in dates:
                holder[key] = iso_date(holder[key].strip(), dates[path]) or holder[key]


def _texts(holder: Any, path: Path, depth: int = 0) -> Iterator[tuple[Path, Any, Any]]:
    """Each text that is not an ISO date already: its names, and the list or object that has it under a key."""
    for key, value in holder.items() if isinstance(holder, dict) else enumerate(holder):
        inner = (*path, key) if isinstance(key, str) else path
        if isinstance(value, dict | list):
            yield from _texts(value, inner, depth + 1) if depth <= MAX_DEPTH else ()
        elif isinstance(value, str) and not read_moment(value):
            yield inner, holder, key
