"""One file as pieces of documents: by its format, and for an archive by each member's in turn."""

import io
import re
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from typing import IO, Any, NamedTuple

from cluspr_es.documents import Document
from cluspr_es.errors import UsageError
from cluspr_es.sources.archives import members
from cluspr_es.sources.decoding import expanded, head_of, read_whole, require_text
from cluspr_es.sources.formats import extract, title_of
from cluspr_es.sources.json_files import read_json
from cluspr_es.sources.kinds import ARCHIVES, MAIL, PARSED, kind_of
from cluspr_es.sources.mailboxes import as_sent, split_mailbox
from cluspr_es.sources.model import (
    Allowance,
    BombError,
    Content,
    MadeOf,
    Piece,
    Reading,
    ReadOptions,
    UnreadableError,
    reason,
)
from cluspr_es.sources.tables import read_table
from cluspr_es.sources.workers import Workers

_RECORDS: dict[str, Callable[[IO[bytes], ReadOptions], Iterator[Piece]]] = {
    "jsonl": partial(read_json, lines=True),
    "json": partial(read_json, lines=False),
    "csv": read_table,
    "tsv": partial(read_table, separators="\t,;|"),
}
_ITEMS_AT_ONCE = 100
_FOLDER = re.compile(r"([^/#]+)\.mbox/|\.?([^/#]+)/(?:cur|new)/[^/]+$")  # of Apple Mail, or of a Maildir

Results = list[Any]  # of a worker's calls; each may be an `UnreadableError`


class Later(NamedTuple):
    """Work that a worker has, and what turns its results into a piece."""

    results: Future[Results]
    finish: Callable[[Results], Piece]


class Work(NamedTuple):
    piece: Piece | Later
    is_whole: bool = False  # it is all of its file
    held: int = 0  # bytes that it keeps in memory


class Input(NamedTuple):
    """A file, or a member of an archive."""

    name: str
    source: str | bytes  # its path, or its bytes
    modified: str
    lone: bool = False

    def original(self, shared: bool) -> MadeOf:
        return MadeOf(self.name, self.source, shared)

    def fields(self, kind: str) -> dict[str, str]:
        return {"modified": self.modified, "path": self.name, "type": kind}


def work_on(input: Input, stored: IO[bytes], how: Reading, workers: Workers) -> Iterator[Work]:
    stream, options = expanded(stored, how.allowance), how.options
    head = head_of(stream)
    kind = kind_of(input.name, head)
    if input.lone and options.mapped and kind not in (*_RECORDS, *ARCHIVES):
        raise UsageError(f"{' and '.join(options.mapped)} can only name columns of CSV, TSV, JSON or JSON Lines")
    if not head and kind not in ("txt", "md"):
        yield Work(Piece([], ["an empty file"] if kind in (*PARSED, *ARCHIVES, "pst") else []), True)
    elif kind in _RECORDS:
        yield from (Work(_of_records(input, kind, piece)) for piece in _RECORDS[kind](stream, options))
    elif kind == "mbox":
        yield from _of_mailbox(input, stream, how, workers)
    elif kind == "pst":
        yield from _of_outlook(input, input.source if stream is stored else read_whole(stream), how, workers)
    elif kind in ARCHIVES:
        yield from _of_archive(input, kind, stream, how.deeper(), workers)
    elif kind in PARSED:
        results = workers.submit(_read_file, [(input.source, kind, options, how.depth)], Content)
        yield Work(Later(results, partial(_document, input, kind)), True)
    else:
        require_text(stream, options.encoding)
        yield Work(_document(input, kind, [extract(kind, read_whole(stream), how)]), True)


def _of_archive(input: Input, kind: str, stream: IO[bytes], how: Reading, workers: Workers) -> Iterator[Work]:
    for name, read in members(kind, stream, how.allowance):
        try:
            member = Input(f"{input.name}#{name}", data := read(), input.modified)
            for work in work_on(member, io.BytesIO(data), how, workers):
                yield Work(_in_member(name, work.piece), held=max(work.held, len(data)))
        except BombError:
            raise
        except Exception as error:
            yield Work(Piece([], [f"{name}: {error if isinstance(error, UsageError) else reason(error)}"]))


def _in_member(name: str, piece: Piece | Later) -> Piece | Later:
    def named(piece: Piece) -> Piece:
        return replace(piece, problems=[f"{name}: {problem}" for problem in piece.problems])

    return (
        Later(piece.results, lambda results: named(piece.finish(results))) if isinstance(piece, Later) else named(piece)
    )


def _of_records(input: Input, kind: str, piece: Piece) -> Piece:
    piece.originals = [input.original(shared=True)] * len(piece.documents)
    if input.lone:
        return piece
    fields = input.fields(kind)
    for document in piece.documents:
        document.id = f"{input.name}#{document.id}"
        document.fields = fields | document.fields
    return replace(piece, local_ids=[], modified=input.modified)


def _of_mailbox(input: Input, stream: IO[bytes], how: Reading, workers: Workers) -> Iterator[Work]:
    first, folder = 1, re.sub(r"(?i)(\.mbox)?(/mbox)?(\.gz)?$", "", input.name).replace("#", "/").rpartition("/")[2]
    for messages in split_mailbox(stream):
        calls = [(message, how.options, how.depth) for message in messages]
        originals = [MadeOf("", as_sent(message)) for message in messages] if how.options.originals else []
        finish = partial(_messages, input, "mbox", folder, first, originals)
        yield Work(Later(workers.submit(_read_message, calls, tuple[str, Content]), finish))
        first += len(messages)


def _of_outlook(input: Input, source: str | bytes, how: Reading, workers: Workers) -> Iterator[Work]:
    """A message there is no run of bytes, so its original is the whole file."""
    [outline] = workers.submit(_outline, [(source,)], tuple[list[tuple[tuple[int, ...], str, int]], list[str]]).result()
    if isinstance(outline, UnreadableError):
        raise outline
    yield Work(Piece([], outline[1]))

    def finish(folder: str, start: int, results: Results) -> Piece:
        if isinstance(found := results[0], UnreadableError):
            return Piece([], [f"folder {folder}, from message {start + 1} on: {found}"])
        found = [(suffix, item) if suffix else UnreadableError(item.problems[0]) for suffix, item in found]
        piece = _messages(input, "pst", folder, start + 1, [], found)
        piece.problems = [f"folder {folder}, {problem}" for problem in piece.problems]
        return replace(piece, originals=[input.original(shared=True)] * len(piece.documents))

    for place, folder, count in outline[0]:
        step = _ITEMS_AT_ONCE if isinstance(source, str) else max(count, 1)  # bytes are sent with each call
        for start in range(0, count, step):
            call = source, place, start, min(start + step, count), how
            yield Work(
                Later(workers.submit(_read_items, [call], list[tuple[str, Content]]), partial(finish, folder, start))
            )


def _document(input: Input, kind: str, results: Results) -> Piece:
    (content,) = results
    if isinstance(content, UnreadableError):
        return Piece([], [str(content)])
    title = content.title or title_of(content.text) or input.name.replace("#", "/").rpartition("/")[2]
    if kind in MAIL and (folders := _FOLDER.findall(input.name)):
        _label(content, "".join(folders[-1]))
    document = Document(input.name, content.text, title, input.fields(kind) | content.fields)
    return Piece([document], content.problems, True, modified=input.modified, originals=[input.original(shared=False)])


def _messages(input: Input, kind: str, folder: str, first: int, originals: list[MadeOf], results: Results) -> Piece:
    piece = Piece(modified=input.modified)
    for at, result in enumerate(results):
        if isinstance(result, UnreadableError):
            piece.problems.append(f"message {first + at}: {result}")
            continue
        suffix, content = result
        _label(content, folder)
        title, id = content.title or title_of(content.text), f"{input.name}#{suffix}"
        piece.documents.append(Document(id, content.text, title, input.fields(kind) | content.fields))
        piece.originals += [original._replace(name=f"{id}.eml") for original in originals[at : at + 1]]
        piece.problems.extend(f"message {first + at}: {problem}" for problem in content.problems)
    piece.complete = len(piece.documents) == len(results)
    return piece


def _label(content: Content, folder: str) -> None:
    """A message that brings no labels of its own has its folder's name."""
    if folder:
        content.fields.setdefault("label", [folder])


# These run in a worker.


def _read_file(source: str | bytes, kind: str, options: ReadOptions, depth: int) -> Content:
    with open(source, "rb") if isinstance(source, str) else io.BytesIO(source) as stored:
        how = Reading(options, Allowance(stored.seek(0, 2)), depth)
        stored.seek(0)
        return extract(kind, read_whole(expanded(stored, how.allowance)), how)


def _read_message(data: bytes, options: ReadOptions, depth: int) -> tuple[str, Content]:
    from cluspr_es.sources.mail import read_boxed

    return read_boxed(data, Reading(options, Allowance(len(data)), depth))


def _outline(source: str | bytes) -> Any:
    from cluspr_es.sources.pst import outline

    return outline(source)


def _read_items(*arguments: Any) -> list[tuple[str, Content]]:
    from cluspr_es.sources.pst import read_items

    return read_items(*arguments)
