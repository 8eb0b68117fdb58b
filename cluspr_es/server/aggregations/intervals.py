"""Buckets for stretches of numbers or of time."""

import math
import re
from collections.abc import Callable
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta

from cluspr_es.server.aggregations.scope import Groups, Inner, Scope, bucket
from cluspr_es.server.moments import EXACT_UNITS, Calendar
from cluspr_es.server.protocol import Count, Json, Refusal, Scalar, Strict, convert, unsupported

_CALENDAR = {"minute": "m", "hour": "h", "day": "d", "week": "w", "month": "M", "quarter": "q", "year": "y"}
_FIXED = EXACT_UNITS | {"ms": 1, "d": 86_400_000}

Step = Callable[[Any], Any]


class _Bounds(Strict):
    min: Scalar | None = None
    max: Scalar | None = None


class _Even(Strict):
    field: str
    min_doc_count: Count = 0
    extended_bounds: _Bounds = msgspec.field(default_factory=_Bounds)


class _Histogram(_Even, kw_only=True):
    interval: Annotated[float, Meta(gt=0)]
    offset: float = 0


class _DateHistogram(_Even):
    calendar_interval: str = ""
    fixed_interval: str = ""
    time_zone: str | None = None
    format: str | None = None


class _Stretch(Strict):
    start: Scalar | None = msgspec.field(default=None, name="from")
    to: Scalar | None = None
    key: str | None = None


class _Ranges(Strict):
    field: str
    ranges: Annotated[list[_Stretch], Meta(min_length=1)]
    keyed: bool = False
    time_zone: str | None = None
    format: str | None = None


def _even(
    scope: Scope, options: _Even, rows: tuple[np.ndarray, np.ndarray], read: Step, floor: Step, following: Step
) -> list[tuple[Any, np.ndarray]]:
    """Each bucket's start and documents. Where empty buckets are not wanted, it leaps from value to value."""
    owners, numbers = rows
    present, with_empty = np.unique(numbers), not options.min_doc_count
    bounds = [read(end) for end in (options.extended_bounds.min, options.extended_bounds.max) if end is not None]
    ends = [*present[:1].tolist(), *present[-1:].tolist(), *bounds * with_empty]
    starts, start = [], floor(min(ends)) if ends else None
    while start is not None and start <= max(ends):
        scope.count(1)
        starts.append(start)
        start = following(start)
        if not with_empty:
            start = floor(present[at].item()) if (at := present.searchsorted(start)) < len(present) else None
    groups = Groups.of(owners, np.searchsorted(starts, numbers, "right") - 1)
    members = {key: groups.docs(at) for at, key in enumerate(groups.keys.tolist())}
    found = [(start, members.get(at, owners[:0])) for at, start in enumerate(starts)]
    return [(start, docs) for start, docs in found if len(docs) >= options.min_doc_count]


def histogram(scope: Scope, body: Any, docs: np.ndarray, inner: Inner) -> tuple[str, Json]:
    options = convert(body, _Histogram, "[histogram]")
    column = scope.column(options.field, "double")
    owners, ordinals = column.of(docs)

    def steps(numbers: Any) -> Any:
        return np.floor((numbers - options.offset) / options.interval)

    def read(bound: Scalar) -> float:
        return float(steps(convert(bound, float, "[extended_bounds]")))

    found = _even(scope, options, (owners, steps(column.numbers(ordinals))), read, float, lambda step: step + 1)
    buckets = [{"key": step * options.interval + options.offset} | bucket(own, inner) for step, own in found]
    return "histogram", {"buckets": buckets}


def _steps(options: _DateHistogram, calendar: Calendar) -> tuple[Step, Step]:
    if bool(options.calendar_interval) == bool(options.fixed_interval):
        raise Refusal("[date_histogram] takes either [calendar_interval] or [fixed_interval].")
    if named := options.calendar_interval:
        if (unit := _CALENDAR.get(named, named[1:] * (named[0] == "1"))) not in _CALENDAR.values():
            raise Refusal(f"The supplied interval [{named}] could not be parsed as a calendar interval.")
        return lambda v: calendar.floor(int(v), unit), lambda v: calendar.floor(calendar.add(v, 1, unit), unit)
    if not (found := re.fullmatch(r"([1-9]\d{0,9})(ms|[smhd])", options.fixed_interval)):
        raise Refusal(f"The supplied interval [{options.fixed_interval}] could not be parsed as a fixed interval.")
    if (offset := calendar.zone.utcoffset(None)) is None:
        raise unsupported(f"[fixed_interval] in the time zone [{options.time_zone}], whose offset changes,")
    length, ahead = int(found[1]) * _FIXED[found[2]], int(offset.total_seconds()) * 1000
    return lambda v: int(v) - (int(v) + ahead) % length, lambda v: v + length


def date_histogram(scope: Scope, body: Any, docs: np.ndarray, inner: Inner) -> tuple[str, Json]:
    options = convert(body, _DateHistogram, "[date_histogram]")
    column, calendar = scope.column(options.field, "date"), Calendar(options.time_zone, options.format)
    owners, ordinals = column.of(docs)
    found = _even(scope, options, (owners, column.numbers(ordinals)), calendar.read, *_steps(options, calendar))
    buckets = [{"key_as_string": calendar.write(start), "key": start} | bucket(own, inner) for start, own in found]
    return "date_histogram", {"buckets": buckets}


def ranges(kind: str, scope: Scope, body: Any, docs: np.ndarray, inner: Inner) -> tuple[str, Json]:
    options = convert(body, _Ranges, f"[{kind}]")
    column = scope.column(options.field, "date" if kind == "date_range" else "double")
    calendar = Calendar(options.time_zone, options.format) if column.type == "date" else None
    owners, ordinals = column.of(docs)
    numbers, buckets = column.numbers(ordinals), {}
    scope.count(len(options.ranges))

    def read(end: Scalar | None, open: float) -> float:
        return open if end is None else float(calendar.read(end)) if calendar else convert(end, float, "[ranges]")

    stretches = [(read(each.start, -math.inf), read(each.to, math.inf), each.key) for each in options.ranges]
    for at, (low, high, key) in enumerate(sorted(stretches, key=lambda stretch: stretch[:2])):
        ends = {name: end for name, end in (("from", low), ("to", high)) if math.isfinite(end)}
        written = {name: calendar.write(end) if calendar else _as_java(end) for name, end in ends.items()}
        own: Json = {"key": key or f"{written.get('from', '*')}-{written.get('to', '*')}", **ends}
        own |= {f"{name}_as_string": text for name, text in written.items() if calendar}
        own |= bucket(np.unique(owners.compress((numbers >= low) & (numbers < high))), inner)
        buckets[own.pop("key") if options.keyed else at] = own
    return kind, {"buckets": buckets if options.keyed else list(buckets.values())}


def _as_java(number: float) -> str:
    if not number or 1e-3 <= abs(number) < 1e7:
        return repr(number)
    digits, _, exponent = np.format_float_scientific(number, trim="0").partition("e")
    return f"{digits}E{int(exponent)}"
