"""Files become batches of documents, in order, while workers read ahead."""

import os
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from cluspr_es.documents import Document
from cluspr_es.errors import UsageError
from cluspr_es.sources.decoding import DAMAGE
from cluspr_es.sources.kinds import KeyFileError
from cluspr_es.sources.model import (
    BATCH_BYTES,
    Allowance,
    Batch,
    Piece,
    Reading,
    ReadOptions,
    Reports,
    SourceFile,
    UnreadableError,
    reason,
)
from cluspr_es.sources.pieces import Input, Later, work_on
from cluspr_es.sources.workers import CORES, Workers

_FAULTS = (UnreadableError, *DAMAGE, UnicodeError, RecursionError, MemoryError)
_AHEAD_STEPS = 64 * CORES
_AHEAD_BYTES = 4 * CORES * BATCH_BYTES
_EPOCH = datetime.fromtimestamp(0, UTC)


@dataclass
class _Progress:
    """Of one file."""

    file: SourceFile
    reports: Reports
    input: Input | None = None  # None if it may not or cannot be kept
    documents: int = 0
    is_complete: bool = True
    is_an_original: bool = False


class _Step(NamedTuple):
    progress: _Progress
    work: Piece | Later | None  # None: the file has ended
    done: int
    weight: int = 0


def read_files(files: Iterable[SourceFile], options: ReadOptions) -> Iterator[Batch]:
    """At least one batch for each file, in the order given. What cannot be read is reported, never raised."""
    with closing(Workers()) as workers:
        steps = (step for file in files for step in _steps(file, options, workers))
        for progress, work, done, _ in _read_ahead(steps):
            if work is not None:
                piece = work.finish(work.results.result()) if isinstance(work, Later) else work
                yield _batch(progress, piece, done, options)
                continue
            if options.originals:
                yield from _stand_in(progress)
            if (rest := progress.reports.rest()) or done:
                yield Batch(progress.file, [], rest, done)


def _batch(progress: _Progress, piece: Piece, done: int, options: ReadOptions) -> Batch:
    skipped, complete = progress.reports.add(piece.problems), piece.complete or not piece.problems
    originals = piece.originals if options.originals else []
    progress.documents += len(piece.documents)
    progress.is_complete &= complete
    progress.is_an_original |= any(original.name == progress.file.name for original in originals[:1])
    return Batch(progress.file, piece.documents, skipped, done, complete, piece.local_ids, piece.modified, originals)


def _stand_in(progress: _Progress) -> Iterator[Batch]:
    """Unless its documents' originals hold all of it, a file is kept whole too, and can be found by its name."""
    input = progress.input
    if input and not progress.is_an_original and not (progress.documents and progress.is_complete):
        name = input.name.rpartition("/")[2]
        document = Document(input.name, "", name, input.fields(os.path.splitext(name)[1][1:].lower()))
        original = input.original(shared=progress.documents > 0)
        yield Batch(progress.file, [document], [], 0, modified=input.modified, originals=[original], stand_in=True)


def _read_ahead(steps: Iterator[_Step]) -> Iterator[_Step]:
    """The same steps. While the first waits for a worker, more are started, up to a bound."""
    waiting: deque[_Step] = deque()
    size = 0
    for step in steps:
        waiting.append(step)
        size += step.weight
        while waiting and (_is_ready(waiting[0]) or len(waiting) > _AHEAD_STEPS or size > _AHEAD_BYTES):
            size -= waiting[0].weight
            yield waiting.popleft()
    yield from waiting


def _is_ready(step: _Step) -> bool:
    return not isinstance(step.work, Later) or step.work.results.done()


def _steps(file: SourceFile, options: ReadOptions, workers: Workers) -> Iterator[_Step]:
    """A piece of a file weighs a full batch, however well it was compressed; a large file weighs no more."""
    progress, done = _Progress(file, Reports(file.name)), 0
    try:
        with open(file.path, "rb") as stored:
            modified = _EPOCH + timedelta(seconds=os.fstat(stored.fileno()).st_mtime_ns // 10**9)
            progress.input = Input(file.name, file.path, modified.isoformat(), file.lone)
            for piece, is_whole, held in work_on(
                progress.input, stored, Reading(options, Allowance(file.size)), workers
            ):
                position = file.size if is_whole else max(done, min(stored.tell(), file.size))
                yield _Step(
                    progress, piece, position - done, held or min(file.size if is_whole else BATCH_BYTES, BATCH_BYTES)
                )
                done = position
    except UsageError as error:
        raise UsageError(f"{file.name}: {error}") from None
    except _FAULTS as error:
        progress.input = None if isinstance(error, KeyFileError) else progress.input
        yield _Step(progress, Piece([], [reason(error)]), file.size - done)
        done = file.size
    yield _Step(progress, None, file.size - done)
