"""Records from JSON Lines, a block of lines at a time, and from JSON."""

import codecs
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import IO, Annotated, cast

import msgspec
import numpy as np

from cluspr_es.documents import Document
from cluspr_es.errors import UsageError
from cluspr_es.sources.decoding import DAMAGE, decode, encoding_of_stream, read_whole
from cluspr_es.sources.json_values import DECODER, date_paths, without_nan, write_dates
from cluspr_es.sources.model import BATCH_BYTES, MAX_BYTES, Piece, ReadOptions, UnreadableError, reason, too_large
from cluspr_es.sources.records import adopt, require_columns, roles


class _Plain(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    """A record with no fields, which decodes in half the time of a dictionary."""

    id: Annotated[str, msgspec.Meta(min_length=1)] = msgspec.field(name="_id")
    text: str
    title: str = ""


_PLAIN = msgspec.json.Decoder(_Plain)
_TOO_LONG = b"\xff"  # no line of JSON
_ARRAY = re.compile(rb"\[\s*\{")
_FAULTS = (msgspec.DecodeError, UnicodeError, RecursionError, UsageError)


def read_json(stream: IO[bytes], options: ReadOptions, lines: bool) -> Iterator[Piece]:
    """`lines` is what the file's name promises. Its first bytes overrule that, since the two are often confused."""
    head = stream.read(BATCH_BYTES).replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \r\n")
    stream.seek(0)
    first, _, rest = head.partition(b"\n")
    lines = not _ARRAY.match(head) if lines else bool(rest.strip() and _columns(without_nan(first)))
    if lines:
        read = partial(_read_lines, stream, options, options.encoding or encoding_of_stream(stream))
    else:
        read = partial(_read_items, _whole(stream, options), options)
    dates = {}
    with suppress(*DAMAGE, UnicodeError):  # the second reading gets as far, and reports it
        dates = date_paths(document for piece in read() for document in piece.documents)
    for piece in read():
        write_dates(piece.documents, dates)
        yield piece


def _read_lines(stream: IO[bytes], options: ReadOptions, encoding: str) -> Iterator[Piece]:
    stream.seek(0)
    lines, source = Lines(options), _utf8(stream, encoding)
    yield from map(lines.parse, whole_lines(iter(partial(source.read, BATCH_BYTES), b"")))


def whole_lines(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """The same bytes, cut at the ends of lines. Of a line past the limit, only a mark is kept."""
    unfinished, too_long = bytearray(), False
    for chunk in chunks:
        first, end = chunk.find(b"\n"), chunk.rfind(b"\n") + 1
        if too_long or len(unfinished) + (first if end else len(chunk)) > MAX_BYTES:
            unfinished[:], too_long = _TOO_LONG, not end
            chunk, end = (chunk[first:], end - first) if end else (b"", 0)
        if end:
            yield b"".join([unfinished, memoryview(chunk)[:end]])
            unfinished.clear()
        unfinished += chunk[end:]
    if unfinished:
        yield bytes(unfinished)


def _whole(stream: IO[bytes], options: ReadOptions) -> list[msgspec.Raw]:
    """An array of records, one record, or an object around an array of records."""
    try:
        items = _items(without_nan(decode(read_whole(stream), options.encoding).encode()), options)
    except msgspec.DecodeError as error:
        raise UnreadableError(str(error)) from None
    if options.mapped and items:
        require_columns({column for item in items for column in _columns(item)}, options)
    return items


def _read_items(items: list[msgspec.Raw], options: ReadOptions) -> Iterator[Piece]:
    piece, size = Piece(), 0
    for number, item in enumerate(items, 1):
        _add(piece, item, f"item {number}", options)
        size += len(item)
        if size >= BATCH_BYTES:
            yield piece
            piece, size = Piece(), 0
    yield piece


class Lines:
    """Parses consecutive blocks of UTF-8 lines. The first block with records must have the mapped columns."""

    def __init__(self, options: ReadOptions) -> None:
        self._options = options
        self._line = 1
        self._checked = not options.mapped

    def parse(self, block: bytes) -> Piece:
        block = block.removeprefix(b"\xef\xbb\xbf")
        first, self._line = self._line, self._line + int(np.count_nonzero(np.frombuffer(block, np.uint8) == 10))
        if not self._checked:
            self._check(block)
        if not self._options.mapped:
            with suppress(*_FAULTS):
                return Piece([Document(one.id, one.text, one.title, {}) for one in _PLAIN.decode_lines(block)], [])
        try:
            local_ids: list[str] = []
            documents = [adopt(record, self._options, local_ids) for record in DECODER.decode_lines(block)]
            return Piece(documents, local_ids=local_ids)
        except _FAULTS:
            return self._line_by_line(without_nan(block), first)

    def _check(self, block: bytes) -> None:
        columns = {column for line in without_nan(block).splitlines() for column in _columns(line)}
        if columns:
            require_columns(columns, self._options)
            self._checked = True

    def _line_by_line(self, block: bytes, first: int) -> Piece:
        piece = Piece()
        for number, line in enumerate(block.split(b"\n"), first):
            if line == _TOO_LONG:
                piece.problems.append(f"line {number}: {too_large('it is')}")
            elif line.strip():
                _add(piece, line, f"line {number}", self._options)
        return piece


def _add(piece: Piece, record: bytes | msgspec.Raw, place: str, options: ReadOptions) -> None:
    try:
        piece.documents.append(adopt(DECODER.decode(record), options, piece.local_ids))
    except _FAULTS as error:
        cause = error if isinstance(error, msgspec.DecodeError | UsageError) else reason(error)
        piece.problems.append(f"{place}: {cause}")


def _utf8(stream: IO[bytes], encoding: str) -> IO[bytes]:
    if codecs.lookup(encoding).name in ("utf-8", "utf-8-sig"):
        return stream
    return cast(IO[bytes], codecs.EncodedFile(stream, "utf-8", encoding))


def _items(data: bytes, options: ReadOptions) -> list[msgspec.Raw]:
    """The records of a JSON text. What stands beside a wrapped array is one more record, so no word is lost."""
    if data.lstrip().startswith(b"["):
        return msgspec.json.decode(data, type=list[msgspec.Raw])
    whole = msgspec.json.decode(data, type=msgspec.Raw)
    members = _columns(whole)
    arrays = [name for name, value in members.items() if _ARRAY.match(value)]
    if len(arrays) != 1 or any(roles(tuple(members), options.id_field, options.title_field, options.text_field)):
        return [whole]
    items = msgspec.json.decode(members.pop(arrays[0]), type=list[msgspec.Raw])
    return [*items, msgspec.Raw(msgspec.json.encode(members))] if members and not options.mapped else items


def _columns(record: bytes | msgspec.Raw) -> dict[str, msgspec.Raw]:
    try:
        return msgspec.json.decode(record, type=dict[str, msgspec.Raw])
    except _FAULTS:
        return {}
