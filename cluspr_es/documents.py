"""What goes into a collection and what a search returns."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple


@dataclass(slots=True)
class Document:
    """`title`, `text` and the values of `fields` are searched. Fields hold JSON values; dates are ISO 8601 text."""

    id: str
    text: str = ""
    title: str = ""
    fields: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Skipped:
    """Input that was not indexed, or not whole, and why."""

    path: str
    reason: str


class Highlight(NamedTuple):
    """Characters `start:end` of a snippet: a word of the query, or one that the search added."""

    start: int
    end: int
    related: bool


@dataclass(slots=True)
class Hit:
    id: str
    score: float
    title: str
    snippet: str
    fields: dict[str, Any]
    highlights: list[Highlight]


@dataclass(slots=True)
class Routing:
    """The topics whose postings a query used, out of `total`. `matched` are those that its abstracts chose."""

    searched: list[int]
    total: int
    matched: list[int]


@dataclass(slots=True)
class Results:
    """`total` is set only when every match was counted.

    `words` are the query's own, `unknown` those of them that no document has, and `added` the related ones.
    """

    query: str
    hits: list[Hit]
    topics: Routing
    words: list[str]
    added: list[str]
    total: int | None = None
    took_ms: float = 0.0
    pages_read: int = 0
    suggestion: str | None = None
    unknown: list[str] = field(default_factory=list)
