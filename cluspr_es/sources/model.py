"""The values that readers pass around, and the limits that they keep."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from cluspr_es.documents import Document, Skipped
from cluspr_es.errors import UsageError

MB = 1 << 20
BATCH_BYTES = 2 * MB
MAX_BYTES = 512 * MB  # of one document, record or message, as stored and as expanded
MAX_EXPANSION = 250  # times its own size that a compressed file may expand,
FREE_EXPANSION = 64 * MB  # unless it stays under this
MAX_NESTING = 10  # attachments and archives within each other
MAX_MEMBERS = 100_000  # of an archive, with those of the archives in it
MAX_REPORTS = 20  # for one file; the rest are counted


@dataclass(frozen=True)
class ReadOptions:
    """Which columns of a record are its id, title and text, and the encoding of text files (default: detected)."""

    id_field: str | None = None
    title_field: str | None = None
    text_field: str | None = None
    encoding: str | None = None
    ocr: bool = True
    language: str = "en"  # of scans
    originals: bool = False  # whether batches say what each document was made of

    def __post_init__(self) -> None:
        try:
            "a".encode(self.encoding or "utf-8")
        except LookupError, ValueError:
            raise UsageError(f"unknown encoding {self.encoding!r}; try utf-8, utf-16, cp1252 or shift_jis") from None

    @property
    def mapped(self) -> dict[str, str]:
        """The columns that were asked for, by the option that names each."""
        named = {"--id-field": self.id_field, "--title-field": self.title_field, "--text-field": self.text_field}
        return {option: column for option, column in named.items() if column}


class SourceFile(NamedTuple):
    """`name` is the file's document id. `stamp` changes whenever the file does. `lone`: not found in a folder."""

    path: str
    name: str
    stamp: str
    size: int
    lone: bool
    device: int = 0


class MadeOf(NamedTuple):
    """A document's original: its bytes, or the path of its whole file. A `shared` one holds other documents too."""

    name: str
    data: bytes | str
    shared: bool = False


class Batch(NamedTuple):
    """A file's documents, or the next of them. `done` is the bytes of the file that this batch consumed.

    `complete` is false if what was skipped may hide a document, as a broken line may and an attachment cannot.
    `local_ids` are those that came from a column other than `_id`, and so are unique only within their file.
    `modified` is the file's time, if that was made a field of the documents.
    A `stand_in` has one document with no text, for the sake of the original of a file that could not be read.
    """

    file: SourceFile
    documents: list[Document]
    skipped: list[Skipped]
    done: int
    complete: bool = True
    local_ids: Sequence[str] = ()
    modified: str = ""
    originals: Sequence[MadeOf] = ()  # one for each document, if they were asked for
    stand_in: bool = False


@dataclass(slots=True)
class Piece:
    """What a reader made of some input, and a line for each thing that it could not read. The rest is as in `Batch`."""

    documents: list[Document] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    complete: bool = False  # in spite of its problems
    local_ids: list[str] = field(default_factory=list)
    modified: str = ""
    originals: list[MadeOf] = field(default_factory=list)


@dataclass(slots=True)
class Content:
    """What one file or attachment says. `problems` name the pieces of it that were not read."""

    text: str
    title: str = ""
    fields: dict[str, Any] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)


class UnreadableError(Exception):
    """The input cannot be read, or not any further. The message is the reason that the user sees."""


class BombError(UnreadableError):
    """An archive is past a limit, or is made to do harm. Nothing more is read of the file that holds it."""


class Allowance:
    """What one file may still expand to, with all that is packed inside it."""

    def __init__(self, stored: int) -> None:
        self._bytes, self._members = max(FREE_EXPANSION, MAX_EXPANSION * stored), MAX_MEMBERS

    def spend(self, size: int, members: int = 0) -> None:
        self._bytes -= size
        self._members -= members
        if self._bytes < 0:
            raise BombError(f"too large: it expands to more than {MAX_EXPANSION} times its size")
        if self._members < 0:
            raise BombError(f"too large: it has more than {MAX_MEMBERS:,} members")


@dataclass(frozen=True)
class Reading:
    """How one piece of a file is read. `depth` counts what it is attached to or packed in."""

    options: ReadOptions = field(default_factory=ReadOptions)
    allowance: Allowance = field(default_factory=lambda: Allowance(0))
    depth: int = 0

    def deeper(self) -> Reading:
        if self.depth >= MAX_NESTING:
            raise BombError(f"nested more than {MAX_NESTING} deep")
        return replace(self, depth=self.depth + 1)


def too_large(what: str) -> UnreadableError:
    return UnreadableError(f"too large: {what} more than {MAX_BYTES // MB} MB")


def reason(error: BaseException) -> str:
    """One line on a failure. A library's own message may quote the document, so only its kind is given."""
    if isinstance(error, UnreadableError):
        return str(error)
    if isinstance(error, UnicodeError):
        return f"not valid {getattr(error, 'encoding', 'Unicode')} text; name its encoding with --encoding"
    if isinstance(error, MemoryError):
        return "too large: reading it passed the memory limit"
    if isinstance(error, RecursionError):
        return "nested too deeply"
    if isinstance(error, OSError) and error.strerror:
        return f"cannot be read: {error.strerror.lower()}"
    return f"corrupt or cut short ({type(error).__name__})"


@contextmanager
def reported(problems: list[str], part: str) -> Iterator[None]:
    """A part of a file that cannot be read is noted, and does not cost the rest."""
    try:
        yield
    except Exception as error:
        problems.append(f"{part}: {reason(error)}")


class Reports:
    """The problems of one file as `Skipped`: the first few, then a count."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._seen = 0

    def add(self, problems: list[str]) -> list[Skipped]:
        room = max(MAX_REPORTS - self._seen, 0)
        self._seen += len(problems)
        return [Skipped(self._name, " ".join(problem.split())) for problem in problems[:room]]

    def rest(self) -> list[Skipped]:
        more = self._seen - MAX_REPORTS
        return [Skipped(self._name, f"and {more:,} more problems")] if more > 0 else []


def stated_title(title: str) -> str:
    """A title from a file's properties, unless it is one that programs fill in by themselves."""
    title = " ".join(title.split())
    filler = r"untitled|(powerpoint )?presentation|word document|slide 1|microsoft \w+ - .*"
    return "" if re.fullmatch(filler, title, re.IGNORECASE) else title
