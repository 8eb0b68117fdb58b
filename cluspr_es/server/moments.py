"""Dates as Elasticsearch reads, rounds and writes them. A moment is its milliseconds since 1970."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta, tzinfo
from zoneinfo import ZoneInfo

from dateutil.relativedelta import relativedelta

from cluspr_es.server.protocol import Refusal, Scalar, unsupported

EXACT_UNITS = {"h": 3_600_000, "H": 3_600_000, "m": 60_000, "s": 1000}

_EPOCH, _MILLISECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(milliseconds=1)
_CALENDAR_UNITS = {"y": {"years": 1}, "q": {"months": 3}, "M": {"months": 1}, "w": {"weeks": 1}, "d": {"days": 1}}
_ISO = re.compile(
    r"(\d{4})(?:-(\d\d)(?:-(\d\d)(?:T(\d\d)(?::(\d\d)(?::(\d\d)(?:[.,](\d{1,9}))?)?)?(Z|[-+][\d:]{2,5})?)?)?)?"
)
_STEP = re.compile(r"([-+])(\d{0,9})([yMwdhHms])|/([yMwdhHms])")
_ISO_FORMATS = ("strict_date_optional_time", "date_optional_time", "strict_date_time", "date_time")
_EPOCH_FORMATS = {"epoch_millis": 1, "epoch_second": 1000}
_NAMED_FORMATS = {"date": "yyyy-MM-dd", "year_month_day": "yyyy-MM-dd", "year_month": "yyyy-MM", "year": "yyyy"}
_LETTERS = {"yyyy": "%Y", "uuuu": "%Y", "MM": "%m", "MMM": "%b", "dd": "%d", "HH": "%H", "mm": "%M", "ss": "%S"}


@contextmanager
def _in_range() -> Iterator[None]:
    try:
        yield
    except OverflowError, ValueError:
        raise Refusal("A date is outside the years 1 to 9999.") from None


def _zone(name: str) -> tzinfo:
    with suppress(ValueError):
        return datetime.fromisoformat(f"2000-01-01T00:00{name}").tzinfo or UTC if name[:1] in "Z+-" else ZoneInfo(name)
    raise KeyError(name)


def _strftime(pattern: str) -> str:
    def translated(piece: re.Match[str]) -> str:
        if piece[0][0].isalpha() and piece[0] not in _LETTERS:
            raise unsupported(f"[{piece[0]}] in the date format [{pattern}]")
        return _LETTERS.get(piece[0]) or piece[0].strip("'").replace("%", "%%")

    return re.sub(r"'[^']*'|([A-Za-z])\1*|%", translated, _NAMED_FORMATS.get(pattern.removeprefix("strict_"), pattern))


class Calendar:
    def __init__(self, time_zone: str | None = None, format: str | None = None) -> None:
        try:
            self.zone = UTC if time_zone in (None, "UTC") else _zone(str(time_zone))
        except KeyError, OSError:
            raise Refusal(f"The time zone [{time_zone}] is unknown.") from None
        self._formats = (format or "strict_date_optional_time||epoch_millis").split("||")

    def _local(self, moment: int) -> datetime:
        return (_EPOCH + moment * _MILLISECOND).astimezone(self.zone)

    def read(self, value: Scalar, up: bool = False) -> int:
        """With date arithmetic. `up` takes the end of whatever is rounded or left out, not its start."""
        if isinstance(value, int | float) and "epoch_second" not in self._formats:
            return int(value)
        text = str(value)
        anchor, _, steps = ("now", "", text[3:]) if text.startswith("now") else text.partition("||")
        if _STEP.sub("", steps):
            raise Refusal(f"The date arithmetic in [{text}] cannot be read.", type="parse_exception")
        moment = _moment(datetime.now(UTC)) if anchor == "now" else self._parse(anchor, up and not steps)
        for sign, count, unit, rounding in _STEP.findall(steps):
            if rounding:
                moment = self.floor(moment, rounding)
                moment = self.add(moment, 1, rounding) - 1 if up else moment
            else:
                moment = self.add(moment, int(sign + (count or "1")), unit)
        return moment

    def _parse(self, text: str, up: bool) -> int:
        for format in self._formats:
            with suppress(ValueError, KeyError, OverflowError, re.error):
                if format in _EPOCH_FORMATS:
                    return int(float(text) * _EPOCH_FORMATS[format]) + (_EPOCH_FORMATS[format] - 1) * up
                return _moment(self._iso(text, up) if format in _ISO_FORMATS else self._patterned(text, format, up))
        raise Refusal(f"failed to parse date [{text}] with format [{'||'.join(self._formats)}]", type="parse_exception")

    def _iso(self, text: str, up: bool) -> datetime:
        if not (found := _ISO.fullmatch(text)):
            raise ValueError(text)
        *given, fraction, zone = found.groups()
        defaults = (1, 1, 1, 23, 59, 59) if up else (1, 1, 1, 0, 0, 0)
        year, month, day, hour, minute, second = (
            int(each or usual) for each, usual in zip(given, defaults, strict=True)
        )
        micro = int(fraction.ljust(6, "0")[:6]) if fraction else 999_999 * up
        return datetime(year, month, day, hour, minute, second, micro, _zone(zone) if zone else self.zone)

    def _patterned(self, text: str, format: str, up: bool) -> datetime:
        found = datetime.strptime(text, pattern := _strftime(format)).replace(tzinfo=self.zone)
        last = {"%H": timedelta(hours=23), "%M": timedelta(minutes=59), "%S": timedelta(seconds=59)}
        rest = sum((span for code, span in last.items() if code not in pattern), 999 * _MILLISECOND)
        return found + rest * up

    def floor(self, moment: int, unit: str) -> int:
        with _in_range():
            local = self._local(moment)
            day = local.replace(hour=0, minute=0, second=0, microsecond=0, fold=0)
            if unit in EXACT_UNITS:
                return moment - (local - day) // _MILLISECOND % EXACT_UNITS[unit]
            if unit in "dw":
                return _moment(day - timedelta(day.weekday() if unit == "w" else 0))
            months = {"y": 12, "q": 3, "M": 1}[unit]
            return _moment(day.replace(month=day.month - (day.month - 1) % months, day=1))

    def add(self, moment: int, count: int, unit: str) -> int:
        if unit in EXACT_UNITS:
            return moment + count * EXACT_UNITS[unit]
        with _in_range():
            return _moment(self._local(moment) + relativedelta(None, None, **_CALENDAR_UNITS[unit]) * count)

    def write(self, moment: float) -> str:
        if (format := self._formats[0]) in _EPOCH_FORMATS:
            return str(int(moment) // _EPOCH_FORMATS[format])
        with _in_range():
            local = self._local(int(moment))
        if format in _ISO_FORMATS:
            return local.isoformat(timespec="milliseconds").replace("+00:00", "Z")
        return local.strftime(_strftime(format))


def _moment(when: datetime) -> int:
    return (when - _EPOCH) // _MILLISECOND
