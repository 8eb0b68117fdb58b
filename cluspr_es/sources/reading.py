"""Files become batches of documents, in order, while workers read ahead."""

import os
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import closing
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import IO, Any, NamedTuple

from cluspr_es.documents import Document
from cluspr_es.errors import UsageError
from cluspr_es.sources.decoding import expanded, head_of, read_whole
from cluspr_es.sources.formats import PARSED, extract, kind_of, title_of
from cluspr_es.sources.json_files import read_json
from cluspr_es.sources.mailboxes import split_mailbox
from cluspr_es.sources.model import (
    BATCH_BYTES,
    Batch,
    Content,
    Piece,
    ReadOptions,
    Reports,
    SourceFile,
    UnreadableError,
    reason,
)
from cluspr_es.sources.tables import read_table
from cluspr_es.sources.workers import CORES, Workers

_RECORDS: dict[str, Callable[[IO[bytes], ReadOptions], Iterator[Piece]]] = {
    "jsonl": partial(read_json, lines=True),
    "json": partial(read_json, lines=False),
    "csv": read_table,
    "tsv": partial(read_table, separators="\t,;|"),
}
_FAULTS = (UnreadableError, OSError, EOFError, zlib.error, UnicodeError, RecursionError, MemoryError)
_AHEAD_STEPS = 64 * CORES
_AHEAD_BYTES = 4 * CORES * BATCH_BYTES
_EPOCH = datetime.fromtimestamp(0, UTC)


class _Later(NamedTuple):
    """Work that a worker has, and what turns its results into a piece."""

    results: Future[list[Any]]
    finish: Callable[[list[Any]], Piece]


class _Step(NamedTuple):
    file: SourceFile
    reports: Reports
    work: Piece | _Later | None  # None: the file has ended
    done: int


def read_files(files: Iterable[SourceFile], options: ReadOptions) -> Iterator[Batch]:
    """At least one batch for each file, in the order given. What cannot be read is reported, never raised."""
    with closing(Workers()) as workers:
        steps = (step for file in files for step in _steps(file, options, workers))
        for file, reports, work, done in _read_ahead(steps):
            if isinstance(work, _Later):
                work = work.finish(work.results.result())
            if work is not None:
                skipped, complete = reports.add(work.problems), work.complete or not work.problems
                yield Batch(file, work.documents, skipped, done, complete, work.local_ids, work.modified)
            elif (rest := reports.rest()) or done:
                yield Batch(file, [], rest, done)


def _read_ahead(steps: Iterator[_Step]) -> Iterator[_Step]:
    """The same steps. While the first waits for a worker, more are started, up to a bound."""
    waiting: deque[_Step] = deque()
    size = 0
    for step in steps:
        waiting.append(step)
        size += _weight(step)
        while waiting and (_is_ready(waiting[0]) or len(waiting) > _AHEAD_STEPS or size > _AHEAD_BYTES):
            size -= _weight(waiting[0])
            yield waiting.popleft()
    yield from waiting


def _is_ready(step: _Step) -> bool:
    return not isinstance(step.work, _Later) or step.work.results.done()


def _weight(step: _Step) -> int:
    """A piece of a file counts as a full batch, however well it was compressed; a large file as no more."""
    if step.work is None:
        return 0
    return min(step.done, BATCH_BYTES) if step.done == step.file.size else BATCH_BYTES


def _steps(file: SourceFile, options: ReadOptions, workers: Workers) -> Iterator[_Step]:
    reports, done = Reports(file.name), 0
    try:
        with open(file.path, "rb") as stored:
            for work, whole in _work(file, stored, options, workers):
                position = file.size if whole else max(done, min(stored.tell(), file.size))
                yield _Step(file, reports, work, position - done)
                done = position
    except UsageError as error:
        raise UsageError(f"{file.name}: {error}") from None
    except _FAULTS as error:
        yield _Step(file, reports, Piece([], [reason(error)]), file.size - done)
        done = file.size
    yield _Step(file, reports, None, file.size - done)


def _work(
    file: SourceFile, stored: IO[bytes], options: ReadOptions, workers: Workers
) -> Iterator[tuple[Piece | _Later, bool]]:
    """The pieces of a file, each with whether it is all of it."""
    stream = expanded(stored)
    head = head_of(stream)
    kind = kind_of(file.name, head)
    modified = _EPOCH + timedelta(seconds=os.fstat(stored.fileno()).st_mtime_ns // 10**9)
    fields = {"modified": modified.isoformat(), "path": file.name, "type": kind}
    if file.lone and options.mapped and kind not in _RECORDS:
        raise UsageError(f"{' and '.join(options.mapped)} can only name columns of CSV, TSV, JSON or JSON Lines")
    if not head and kind not in ("txt", "md"):
        yield Piece([], ["an empty file"] if kind in PARSED else []), True
    elif kind in _RECORDS:
        for piece in _RECORDS[kind](stream, options):
            yield piece if file.lone else _in_folder(piece, fields), False
    elif kind == "mbox":
        first = 1
        for messages in split_mailbox(stream):
            results = workers.submit(_read_message, [(message,) for message in messages], tuple[str, Content])
            yield _Later(results, partial(_messages, fields, first)), False
            first += len(messages)
    elif kind in PARSED:
        results = workers.submit(_read_file, [(file.path, kind, options.encoding)], Content)
        yield _Later(results, partial(_document, fields)), True
    else:
        yield _document(fields, [extract(kind, read_whole(stream), options.encoding)]), True


def _read_file(path: str, kind: str, encoding: str | None) -> Content:
    with open(path, "rb") as stored:
        return extract(kind, read_whole(expanded(stored)), encoding)


def _read_message(data: bytes) -> tuple[str, Content]:
    from cluspr_es.sources.mail import read_boxed

    return read_boxed(data)


def _document(fields: dict[str, str], results: list[Content | UnreadableError]) -> Piece:
    (content,) = results
    if isinstance(content, UnreadableError):
        return Piece([], [str(content)])
    name = fields["path"]
    title = content.title or title_of(content.text) or name.rpartition("/")[2]
    return Piece(
        [Document(name, content.text, title, fields | content.fields)], content.problems, modified=fields["modified"]
    )


def _messages(fields: dict[str, str], first: int, results: list[tuple[str, Content] | UnreadableError]) -> Piece:
    piece = Piece(modified=fields["modified"])
    for number, result in enumerate(results, first):
        if isinstance(result, UnreadableError):
            piece.problems.append(f"message {number}: {result}")
            continue
        suffix, content = result
        title = content.title or title_of(content.text)
        piece.documents.append(Document(f"{fields['path']}#{suffix}", content.text, title, fields | content.fields))
        piece.problems.extend(f"message {number}: {problem}" for problem in content.problems)
    piece.complete = len(piece.documents) == len(results)
    return piece


def _in_folder(piece: Piece, fields: dict[str, str]) -> Piece:
    for document in piece.documents:
        document.id = f"{fields['path']}#{document.id}"
        document.fields = fields | document.fields
    return Piece(piece.documents, piece.problems, modified=fields["modified"])
