"""Printing. Whatever comes from a document, a file name or a server is shown as text, never obeyed."""

import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import msgspec

from cluspr_es.documents import Skipped

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_CONTROL_IN_JSON = re.compile(rb"\x7f|\xc2[\x80-\x9f]|\xe2\x80[\xa8-\xae]|\xe2\x81[\xa6-\xa9]")


def clean(text: str) -> str:
    return _CONTROL.sub("\ufffd", text.replace("\r\n", "\n").replace("\f", "\n"))


def one_line(text: str) -> str:
    return clean(re.sub(r"[\t\n\r\f]", " ", text))


def show(text: str = "") -> None:
    print(clean(text))


def say(text: str) -> None:
    print(clean(text), file=sys.stderr)


def show_json(value: Any) -> None:
    data = msgspec.json.encode(value)
    if not data.isascii() or b"\x7f" in data:
        data = _CONTROL_IN_JSON.sub(lambda found: b"\\u%04x" % ord(found[0].decode()), data)
    sys.stdout.buffer.write(data + b"\n")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _cell(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else "-" if value is None else one_line(str(value))


def show_table(rows: Sequence[Mapping[str, Any]]) -> None:
    names = list(dict.fromkeys(name for row in rows for name in row))
    lines = [names, *([_cell(row.get(name)) for name in names] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip())


def say_skipped(skipped: Iterable[Skipped]) -> None:
    for entry in skipped:
        say(one_line(f"Skipped {entry.path}: {entry.reason}"))
