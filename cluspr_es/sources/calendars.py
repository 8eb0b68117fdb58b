"""The events and tasks of a calendar or an invitation, as people read them."""

import re
from collections.abc import Iterator
from datetime import date
from typing import Any

from icalendar import Calendar, Component

from cluspr_es.sources.bodies import fullest
from cluspr_es.sources.decoding import decode
from cluspr_es.sources.html import html_content
from cluspr_es.sources.model import Content, Reading, reported

_ENTRIES = ("VEVENT", "VTODO", "VJOURNAL")
_TEXTS = ("SUMMARY", "LOCATION", "COMMENT", "CONTACT", "URL")


def read_calendar(data: bytes, how: Reading) -> Content:
    unfolded = data if b"\0" in data else re.sub(rb"\r?\n[ \t]", b"", data)  # a fold may cut a character in two
    calendars = Calendar.from_ical(decode(unfolded, how.options.encoding).encode(), multiple=True)
    entries = [entry for calendar in calendars for entry in calendar.walk() if entry.name in _ENTRIES]
    content, texts = Content(""), []
    for number, entry in enumerate(entries, 1):
        lines = list[str]()
        with reported(content.problems, f"event {number}"):
            lines.extend(_lines(entry))
        texts.append("\n".join(filter(None, lines)))
        content.problems += [f"event {number}: its {name or 'line'} cannot be read" for name, _ in entry.errors]
    content.text = "\n\n".join(texts)
    if len(entries) == 1:
        content.title = " ".join(str(entries[0].get("SUMMARY", "")).split())
    if starts := [moment for entry in entries for moment in _moments(entry, "DTSTART")]:
        content.fields["date"] = starts[0] if len(starts) == 1 else list(dict.fromkeys(starts))
    return content


def _lines(entry: Component) -> Iterator[str]:
    yield from (str(value) for name in _TEXTS for value in _all(entry, name))
    yield from (", ".join(map(str, value.cats)) for value in _all(entry, "CATEGORIES"))
    for person in _all(entry, "ORGANIZER") + _all(entry, "ATTENDEE"):
        yield f"{person.params.get('CN', '')} <{re.sub('(?i)^mailto:', '', person)}>".strip()
    formatted = [html_content(str(value)).text for value in _all(entry, "X-ALT-DESC")]
    yield fullest([*map(str, _all(entry, "DESCRIPTION")), *formatted]).strip()
    yield " to ".join(
        moment.replace("T", " ") for name in ("DTSTART", "DTEND", "DUE") for moment in _moments(entry, name)
    )


def _moments(entry: Component, name: str) -> list[str]:
    broken = {each for each, _ in entry.errors}
    values = [] if name in broken else [getattr(value, "dt", None) for value in _all(entry, name)]
    return [value.isoformat() for value in values if isinstance(value, date)]


def _all(entry: Component, name: str) -> list[Any]:
    value = entry.get(name, [])
    return value if isinstance(value, list) else [value]
