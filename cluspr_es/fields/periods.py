"""What a date in a query stands for."""

import math
import re
from calendar import monthrange
from datetime import datetime
from typing import NamedTuple

from cluspr_es.fields.dates import iso_date
from cluspr_es.fields.values import read_moment, seconds
from cluspr_es.text.analysis import plain_digits

_DAY = 86_400
_YEAR_OR_MONTH = re.compile(r"([1-9][0-9]{3})(?:[-/](0?[1-9]|1[0-2]))?")


class Period(NamedTuple):
    """Its first and last moments, in seconds since 1970."""

    first: float
    last: float
    zoned: bool = False  # it has an offset, and so is an instant; any other is compared with dates as they are stated


def read_period(text: str) -> Period | None:
    """A year, a month, a day or a moment, in any spelling that can be read only one way."""
    if found := _YEAR_OR_MONTH.fullmatch(text := plain_digits(text.strip())):
        year, first, last = int(found[1]), int(found[2] or 1), int(found[2] or 12)
        end = seconds(datetime(year, last, 1)) + monthrange(year, last)[1] * _DAY
        return Period(seconds(datetime(year, first, 1)), math.nextafter(end, -math.inf))
    iso = text if read_moment(text) else _unambiguous(text)
    if not iso or not (moment := read_moment(iso)):
        return None
    start = seconds(moment)
    return Period(start, math.nextafter(start + _DAY, -math.inf) if len(iso) == 10 else start, bool(moment.tzinfo))


def _unambiguous(text: str) -> str | None:
    """06/13/2001 can only have its month first. A year of two digits could stand anywhere."""
    readings = {iso_date(text, "day"), iso_date(text, "month")} - {None}
    return readings.pop() if len(readings) == 1 and re.search(r"\d{4}", text) else None
