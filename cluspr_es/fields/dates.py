"""Dates in a column of a table or of records become ISO 8601, where the column as a whole shows how to read them."""

import re
from collections.abc import Hashable, Iterable, Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from functools import lru_cache

from cluspr_es.text.analysis import plain_digits

SERIAL = "serial"  # in place of an order: days as spreadsheets count them


_SHAPE = re.compile(r"(\w{1,9}[-/., ]+\w{1,9}[-/., ]+\d{1,4})(?:[ T,]+(\d\d?:\d\d(?::\d\d)?(?: ?[AP]M)?))?", re.I)
_PLAIN = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y"),
    *("%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%B %d %Y"),
)
_ORDERS = {"day": ("%d/%m/%Y", "%d-%m-%Y", "%d/%m/%y"), "month": ("%m/%d/%Y", "%m-%d-%Y", "%m/%d/%y")}
_TIMES = ("%H:%M:%S", "%H:%M", "%I:%M:%S%p", "%I:%M%p")
_ENOUGH_ROWS = 1000
_SERIAL, _DAY_ZERO = re.compile(r"[2-6]\d{4}(\.\d+)?"), datetime(1899, 12, 30)


def date_columns[K: Hashable](rows: Iterable[Mapping[K, str]]) -> dict[K, str]:
    """Which columns hold dates, and whether the day or the month comes first. Reads until that is settled."""
    orders: dict[K, list[str]] = {}  # those that fit so far
    ambiguous: set[K] = set()
    for number, row in enumerate(rows):
        for column, value in row.items():
            if (fitting := orders.get(column, _ORDERS)) and re.search(r"\d", value):
                readings = {order: date for order in fitting if (date := iso_date(value, order))}
                orders[column] = list(readings)
                if len(set(readings.values())) > 1:
                    ambiguous.add(column)
                elif len(readings) < 2:
                    ambiguous.discard(column)
        if number >= _ENOUGH_ROWS and not ambiguous:
            break
    settled = {column: fitting for column, fitting in orders.items() if fitting and column not in ambiguous}
    return {column: fitting[0] if len(fitting) == 1 else "" for column, fitting in settled.items()}


@lru_cache(maxsize=65536)
def iso_date(value: str, order: str) -> str | None:
    """With no `order`, only a date that reads the same both ways."""
    if not order:
        return date if (date := iso_date(value, "day")) == iso_date(value, "month") else None
    if order == SERIAL:
        return _from_serial(float(value)) if _SERIAL.fullmatch(value) else None
    shape = _SHAPE.fullmatch(plain_digits(value))
    day = _parse(shape[1], _ORDERS[order] + _PLAIN) if shape else None
    if not shape or not day:
        return None
    if not shape[2]:
        return day.date().isoformat()
    time = _parse(shape[2].replace(" ", ""), _TIMES)
    return datetime.combine(day, time.time()).isoformat() if time else None


def _from_serial(days: float) -> str:
    return (_DAY_ZERO + timedelta(seconds=round(days * 86400))).isoformat().removesuffix("T00:00:00")


@lru_cache(maxsize=131072)
def _parse(value: str, formats: tuple[str, ...]) -> datetime | None:
    for spelling in formats:
        with suppress(ValueError):
            return datetime.strptime(value, spelling)
    return None
