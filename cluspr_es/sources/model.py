"""The values that readers pass around, and the limits that they keep."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from cluspr_es.documents import Document, Skipped
from cluspr_es.errors import UsageError

MB = 1 << 20
BATCH_BYTES = 2 * MB
MAX_BYTES = 512 * MB  # of one document, record or message, as stored and as expanded
MAX_EXPANSION = 250  # times its own size that a compressed file may expand,
FREE_EXPANSION = 64 * MB  # unless it stays under this
MAX_NESTING = 10  # attachments within attachments
MAX_REPORTS = 20  # for one file; the rest are counted


@dataclass(frozen=True)
class ReadOptions:
    """Which columns of a record are its id, title and text, and the encoding of text files (default: detected)."""

    id_field: str | None = None
    title_field: str | None = None
    text_field: str | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        try:
            "a".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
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


class Batch(NamedTuple):
    """A file's documents, or the next of them. `done` is the bytes of the file that this batch consumed.

    `complete` is false if what was skipped may hide a document, as a broken line may and an attachment cannot.
    `local_ids` are those that came from a column other than `_id`, and so are unique only within their file.
    `modified` is the file's time, if that was made a field of the documents.
    """

    file: SourceFile
    documents: list[Document]
    skipped: list[Skipped]
    done: int
    complete: bool = True
    local_ids: Sequence[str] = ()
    modified: str = ""


@dataclass(slots=True)
class Piece:
    """What a reader made of some input, and a line for each thing that it could not read. The rest is as in `Batch`."""

    documents: list[Document] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    complete: bool = False  # in spite of its problems
    local_ids: list[str] = field(default_factory=list)
    modified: str = ""


@dataclass(slots=True)
class Content:
    """What one file or attachment says. `problems` name the pieces of it that were not read."""

    text: str
    title: str = ""
    fields: dict[str, Any] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)


class UnreadableError(Exception):
    """The input cannot be read, or not any further. The message is the reason that the user sees."""


def too_large(what: str) -> UnreadableError:
    return UnreadableError(f"too large: {what} more than {MAX_BYTES // MB} MB")


def check_expansion(stored: int, expanded: int) -> None:
    if expanded > max(FREE_EXPANSION, MAX_EXPANSION * stored):
        raise UnreadableError(f"too large: it expands to more than {MAX_EXPANSION} times its size")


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
