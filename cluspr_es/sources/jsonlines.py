"""JSON Lines, a block of whole lines at a time."""

from collections.abc import Iterator
from typing import IO, Any

import msgspec

from cluspr_es.errors import UsageError
from cluspr_es.sources.model import BATCH_BYTES, MAX_BYTES, Part, ReadOptions, reason, too_large
from cluspr_es.sources.records import adopt, require_columns

_DECODER = msgspec.json.Decoder()
_FAULTS = (msgspec.DecodeError, UnicodeError, RecursionError, UsageError)


def read_lines(stream: IO[bytes], options: ReadOptions) -> Iterator[Part]:
    lines = Lines(options)
    while block := stream.read(BATCH_BYTES):
        rest = stream.readline(MAX_BYTES)
        if len(rest) == MAX_BYTES:
            raise too_large("a line is")
        yield lines.parse(block + rest)


class Lines:
    """Parses consecutive blocks of UTF-8 lines. The first block with records must have the mapped columns."""

    def __init__(self, options: ReadOptions) -> None:
        self._options = options
        self._line = 1
        self._checked = not options.mapped

    def parse(self, block: bytes) -> Part:
        block = block.removeprefix(b"\xef\xbb\xbf")
        first, self._line = self._line, self._line + block.count(b"\n")
        if not self._checked:
            self._check(block)
        try:
            return Part([adopt(record, self._options) for record in _DECODER.decode_lines(block)], [])
        except _FAULTS:
            return self._line_by_line(block, first)

    def _check(self, block: bytes) -> None:
        columns = {column for line in block.splitlines() for column in _columns(line)}
        if columns:
            require_columns(columns, self._options)
            self._checked = True

    def _line_by_line(self, block: bytes, first: int) -> Part:
        part = Part([], [])
        for number, line in enumerate(block.split(b"\n"), first):
            try:
                if line.strip():
                    part.documents.append(adopt(_DECODER.decode(line), self._options))
            except _FAULTS as error:
                cause = error if isinstance(error, msgspec.DecodeError | UsageError) else reason(error)
                part.problems.append(f"line {number}: {cause}")
        return part


def _columns(line: bytes) -> dict[str, Any]:
    try:
        return msgspec.json.decode(line, type=dict[str, msgspec.Raw])
    except _FAULTS:
        return {}
