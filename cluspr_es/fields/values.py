"""What a stored value means to a filter: a number, a date or text."""

import re
from datetime import datetime
from decimal import Decimal
from enum import IntEnum
from typing import NamedTuple

from cluspr_es.fields.amounts import plain_amount

_PLAIN_NUMBER = re.compile(r"[-+]?(?:\d{1,4400}(?:\.\d{1,4400})?|\.\d{1,4400})(?:[eE][-+]?\d{1,3})?", re.ASCII)
_PADDED = re.compile(r"[-+]?0\d")
_DECIMAL_POINT = re.compile(r"[-+]?[1-9]\d{0,2}(?:[, '\xa0\u202f]\d{3}){1,12}(?:\.\d+)?", re.ASCII)
_DECIMAL_COMMA = re.compile(r"[-+]?(?:0|[1-9]\d*|[1-9]\d{0,2}(?:[. \xa0\u202f]\d{3}){1,12}),\d+", re.ASCII)
_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d[\d:.,]* ?(?:Z|[-+][\d:]+)?)?", re.ASCII)
_UNCLEAR_DATE = re.compile(r"\d{1,2}([./-])\d{1,2}\1(?:\d\d|\d{4})(?:,? \d\d?:\d\d.*)?", re.ASCII)
_LONGEST = 64  # characters, of anything but a plain number
_SURELY_HELD = 15  # digits that a float always keeps
_EPOCH = datetime(1970, 1, 1)


class Kind(IntEnum):
    TEXT = 0
    NUMBER = 1
    DATE = 2
    UNCLEAR_DATE = 3  # 01/02/2024
    UNCLEAR_NUMBER = 4  # 1,234
    ROUGH_NUMBER = 5  # one whose float does not tell all: it has too many digits, or zeros before it


class Typed(NamedTuple):
    """Rounding to a float keeps the order of numbers, so only ties need a look at the digits."""

    kind: Kind
    value: float = 0.0  # of a date, seconds since 1970; without an offset it is in UTC
    offset: int = 0  # of a date, minutes ahead of UTC


_TEXT = Typed(Kind.TEXT)


def classify(value: str) -> Typed:
    if (value := _plain(value))[:1] not in "0123456789+-.":
        return _TEXT
    if moment := read_moment(value):
        ahead = moment.utcoffset()
        return Typed(Kind.DATE, seconds(moment), round(ahead.total_seconds() / 60) if ahead else 0)
    if digits := _digits(value):
        exact = (len(digits) <= _SURELY_HELD and "e" not in digits) or is_held(Decimal(digits))
        return Typed(Kind.NUMBER if exact and not is_padded(digits) else Kind.ROUGH_NUMBER, float(digits))
    if len(value) > _LONGEST:
        return _TEXT
    if _DECIMAL_POINT.fullmatch(value):
        return Typed(Kind.UNCLEAR_NUMBER, float(re.sub(r"[^-\d]", "", value)))  # as if the comma marked thousands
    return Typed(Kind.UNCLEAR_DATE) if _UNCLEAR_DATE.fullmatch(value) else _TEXT


def _plain(value: str) -> str:
    value = value.strip()
    return plain_amount(value) if len(value) <= _LONGEST else value


def _digits(value: str) -> str | None:
    """A number without its grouping, and with a decimal point. None if it is none, or can be read two ways."""
    if _PLAIN_NUMBER.fullmatch(value):
        return value.lower()
    if len(value) > _LONGEST:
        return None
    point, comma = _DECIMAL_POINT.fullmatch(value), _DECIMAL_COMMA.fullmatch(value)
    if bool(point) == bool(comma):
        return None
    return re.sub(r"[^-\d,]" if comma else r"[^-\d.]", "", value).replace(",", ".")


def read_number(value: str) -> Decimal | None:
    digits = _digits(_plain(value))
    return Decimal(digits) if digits else None


def is_held(number: Decimal) -> bool:
    """Whether it is the number that its float is written as. Two such are equal just if their floats are."""
    return number == Decimal(repr(float(number)))


def is_padded(value: str) -> bool:
    """A code like 007 is ordered as a number, but equals only itself."""
    return bool(_PADDED.match(_plain(value)))


def read_moment(value: str) -> datetime | None:
    """An ISO 8601 day or time."""
    try:
        return datetime.fromisoformat(value) if _DATE.fullmatch(value) else None
    except ValueError:
        return None


def seconds(moment: datetime) -> float:
    return moment.timestamp() if moment.tzinfo else (moment - _EPOCH).total_seconds()


def is_worded(value: str) -> bool:
    """Whether a value's words are indexed. A timestamp's are not: every file has one, and they mean nothing."""
    return len(value) <= 10 or read_moment(value.strip()) is None
