"""Documents as CSV whose cells a spreadsheet shows as they are, and never runs."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

import msgspec

from cluspr_es.documents import Document
from cluspr_es.sources.records import to_record

FIRST = ("_id", "title", "text")

# A spreadsheet would run these as formulas, or take them for numbers and lose their zeros or their last digits.
_MISREAD = re.compile(r"\s*[-=+@＝＋－＠]|[\t\r\n]|(?:0\d+|\d{16,}|\d+[Ee]\d+)$")
_NUMBER = re.compile(r"-?\d{1,15}(?:\.\d+)?(?:e[-+]?\d+)?")


def columns(documents: Iterable[Document]) -> list[str]:
    return list(dict.fromkeys(chain(FIRST, chain.from_iterable(map(to_record, documents)))))


def as_csv(names: Sequence[str], documents: Iterable[Document]) -> Iterator[bytes]:
    """It starts with the mark by which Excel knows UTF-8."""
    yield b"\xef\xbb\xbf" + _line(names)
    for record in map(to_record, documents):
        yield _line([record.get(name) for name in names])


def _line(values: Sequence[Any]) -> bytes:
    """Every cell is quoted, since a spreadsheet may be set to split at semicolons or tabs too."""
    csv.writer(line := io.StringIO(), quoting=csv.QUOTE_ALL).writerow(map(_cell, values))
    return line.getvalue().encode()


def _cell(value: Any) -> str:
    if isinstance(value, list) and all(isinstance(each, str) for each in value):
        value = "; ".join(value)
    text = "" if value is None else value if isinstance(value, str) else msgspec.json.encode(value).decode()
    text = text.replace("\0", "")
    is_number = not isinstance(value, str) and _NUMBER.fullmatch(text)
    return f"'{text}" if _MISREAD.match(text) and not is_number else text
