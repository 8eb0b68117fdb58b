"""JSON Lines from a pipe: large batches when input is waiting, prompt ones when it trickles."""

import codecs
import io
import os
import queue
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import BinaryIO, NamedTuple

from cluspr_es.documents import Document, Skipped
from cluspr_es.errors import UsageError
from cluspr_es.sources.decoding import encoding_of
from cluspr_es.sources.json_files import Lines, whole_lines
from cluspr_es.sources.json_values import Path, date_paths, write_dates
from cluspr_es.sources.model import MB, ReadOptions, Reports, UnreadableError, reason

_WAIT_SECONDS = 0.25
_BATCH_BYTES = 32 * MB
_READ_BYTES = 64 * 1024

_Arrival = bytes | Exception | None  # whole lines, a failure, or the end


class Arrived(NamedTuple):
    documents: list[Document]
    skipped: list[Skipped]
    local_ids: list[str]


def read_stream(stream: BinaryIO, options: ReadOptions) -> Iterator[Arrived]:
    """Batches of records from `stream`, of which nothing may have been read yet."""
    arrivals: queue.Queue[_Arrival] = queue.Queue(_BATCH_BYTES // _READ_BYTES)
    stop = threading.Event()
    threading.Thread(target=_pump, args=(_reader(stream), options.encoding, arrivals, stop), daemon=True).start()
    lines, reports = Lines(options), Reports("stdin")
    dates: dict[Path, str] = {}  # a stream cannot be read twice, so an order holds from the batch that shows it
    try:
        for block in _blocks(arrivals):
            piece = lines.parse(block)
            dates = date_paths(piece.documents) | {path: order for path, order in dates.items() if order}
            write_dates(piece.documents, dates)
            skipped = reports.add(piece.problems)
            if piece.documents or skipped:
                yield Arrived(piece.documents, skipped, piece.local_ids)
    except (OSError, UnicodeError, UnreadableError) as error:
        raise UsageError(f"stdin: {reason(error)}") from None
    finally:
        stop.set()
        with suppress(queue.Empty):
            while True:  # frees a pump that waits for room
                arrivals.get_nowait()
    if rest := reports.rest():
        yield Arrived([], rest, [])


def _reader(stream: BinaryIO) -> Callable[[], bytes]:
    """A thread that waits inside a buffered reader holds its lock, and Python aborts on that at exit."""
    if isinstance(stream, io.BufferedReader) and isinstance(stream.raw, io.FileIO):
        return partial(os.read, stream.fileno(), _READ_BYTES)
    return partial(getattr(stream, "read1", stream.read), _READ_BYTES)


def _pump(
    read: Callable[[], bytes], encoding: str | None, arrivals: queue.Queue[_Arrival], stop: threading.Event
) -> None:
    try:
        for block in whole_lines(_as_utf8(read, encoding)):
            if stop.is_set():
                return
            arrivals.put(block)
        arrivals.put(None)
    except Exception as error:
        arrivals.put(error)


def _as_utf8(read: Callable[[], bytes], encoding: str | None) -> Iterator[bytes]:
    first = read()
    chunks = chain([first], iter(read, b"")) if first else iter(())
    if not encoding and b"\0" in first[:4]:  # UTF-16 or UTF-32, as Windows shells write
        encoding = encoding_of(first)
    if not encoding:
        return chunks
    return (text.encode(errors="surrogatepass") for text in codecs.iterdecode(chunks, encoding, "surrogateescape"))


def _blocks(arrivals: queue.Queue[_Arrival]) -> Iterator[bytes]:
    """Lines joined until the batch is full, or its time is up and nothing more is waiting."""
    arrival: _Arrival = b""
    while isinstance(arrival, bytes):
        gathered, size = [], 0
        arrival = arrivals.get()
        deadline = time.monotonic() + _WAIT_SECONDS
        with suppress(queue.Empty):
            while isinstance(arrival, bytes):
                gathered.append(arrival)
                size += len(arrival)
                if size >= _BATCH_BYTES:
                    break
                arrival = arrivals.get(timeout=max(deadline - time.monotonic(), 0))
        yield b"".join(gathered)
    if arrival is not None:
        raise arrival
