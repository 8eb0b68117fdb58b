"""What the values of fields mean to a filter: numbers, dates or text."""

import re
from collections.abc import Iterable
from datetime import datetime
from enum import IntEnum
from itertools import repeat
from typing import Any

import numpy as np

from cluspr_es.errors import UsageError

MAX_DEPTH = 64
COLUMN = np.dtype([("number", "<i4"), ("kind", "u1"), ("value", "<f8")])

_NUMBER = re.compile(r"[-+]?(?:(?:0|[1-9]\d{0,14})(?:\.\d+)?|\.\d+)(?:[eE][-+]\d{1,2})?", re.ASCII)
_DECIMAL_POINT = re.compile(r"[-+]?[1-9]\d{0,2}(?:[, '\xa0\u202f]\d{3}){1,4}(?:\.\d+)?", re.ASCII)
_DECIMAL_COMMA = re.compile(r"[-+]?(?:0|[1-9]\d{0,14}|[1-9]\d{0,2}(?:[. \xa0\u202f]\d{3}){1,4}),\d+", re.ASCII)
_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d[\d:.,]* ?(?:Z|[-+][\d:]+)?)?", re.ASCII)
_UNCLEAR_DATE = re.compile(r"\d{1,2}([./-])\d{1,2}\1(?:\d\d|\d{4})(?:,? \d\d?:\d\d.*)?", re.ASCII)


class Kind(IntEnum):
    TEXT = 0
    NUMBER = 1
    DATE = 2
    UNCLEAR_DATE = 3  # 01/02/2024
    UNCLEAR_NUMBER = 4  # 1,234


_TEXT = Kind.TEXT, 0.0
_EPOCH = datetime(1970, 1, 1)


def flatten(fields: dict[str, Any]) -> list[tuple[str, str]]:
    """Each value as text under its dotted name. A list gives its name several values."""
    found: list[tuple[str, str]] = []
    _flatten(fields.items(), 1, found)
    return found


def _flatten(named: Iterable[tuple[str, Any]], depth: int, found: list[tuple[str, str]]) -> None:
    for name, value in named:
        if depth > MAX_DEPTH:
            raise UsageError(f"fields are nested more than {MAX_DEPTH} deep")
        if isinstance(value, str):
            if value:
                found.append((name, value))
        elif isinstance(value, dict):
            _flatten([(f"{name}.{key}", inner) for key, inner in value.items()], depth + 1, found)
        elif isinstance(value, list):
            _flatten(zip(repeat(name), value), depth + 1, found)
        elif value is not None:
            found.append((name, str(value).lower()))


def classify(value: str) -> tuple[Kind, float]:
    """A date's value is seconds since 1970, and one without an offset is in UTC."""
    if len(value) >= 48 or (value := value.strip())[:1] not in "0123456789+-.":
        return _TEXT
    if _NUMBER.fullmatch(value):
        return Kind.NUMBER, float(value)
    if _DATE.fullmatch(value):
        try:
            moment = datetime.fromisoformat(value)
        except ValueError:
            return _TEXT
        return Kind.DATE, moment.timestamp() if moment.tzinfo else (moment - _EPOCH).total_seconds()
    point, comma = _DECIMAL_POINT.fullmatch(value), _DECIMAL_COMMA.fullmatch(value)
    if point and comma:
        return Kind.UNCLEAR_NUMBER, 0.0
    if point or comma:
        return Kind.NUMBER, float(re.sub(r"[^-\d,]" if comma else r"[^-\d.]", "", value).replace(",", "."))
    return (Kind.UNCLEAR_DATE, 0.0) if _UNCLEAR_DATE.fullmatch(value) else _TEXT


def is_worded(value: str) -> bool:
    """Whether a value's words are indexed. A timestamp's are not: every file has one, and they mean nothing."""
    return len(value) <= 10 or classify(value)[0] != Kind.DATE
