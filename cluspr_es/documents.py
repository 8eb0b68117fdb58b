"""What goes into a collection and what a search returns."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple


@dataclass(slots=True)
class Document:
    """`title`, `text` and the values of `fields` are searched. Fields hold JSON values; dates are ISO 8601 text."""

    id: str
    text: str = ""
    title: str = ""
    fields: dict[str, Any] = field(default_factory=dict)


@dataclass(slots=True)
class Original:
    """The file or message that the documents `ids` were made of. Its `pieces` are fetched as they are read."""

    name: str
    size: int
    sha256: str
    ids: list[str]
    pieces: Iterator[bytes] = field(repr=False)

    def read(self) -> bytes:
        return b"".join(self.pieces)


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
class MatchedField:
    """The field in which a hit has the query's words, when its title and snippet have none."""

    name: str
    snippet: str
    highlights: list[Highlight]


@dataclass(slots=True)
class Passage:
    """`text` is `document.text[start:end]`."""

    start: int
    end: int
    text: str


@dataclass(slots=True)
class Bucket:
    value: str
    count: int


@dataclass(slots=True)
class Hit:
    """A `related` hit has none of the query's own words. `duplicates` are the ids that were folded into this one."""

    id: str
    score: float
    title: str
    snippet: str
    fields: dict[str, Any]
    highlights: list[Highlight]
    title_highlights: list[Highlight] = field(default_factory=list)
    matched_field: MatchedField | None = None
    related: bool = False
    passage: Passage | None = None
    duplicates: list[str] = field(default_factory=list)


@dataclass(slots=True)
class Routing:
    """The topics whose postings a query used, out of `total`. `matched` are those that its abstracts chose."""

    searched: list[int]
    total: int
    matched: list[int]


@dataclass(slots=True)
class Results:
    """`total` counts the documents that match the query's own words. With `more`, there are more than that.

    `words` are the query's own, `unknown` those of them that no document has, and `added` the related ones.
    `facets_cut` has, for each facet with more values than buckets, how many were left out.
    """

    query: str
    hits: list[Hit]
    topics: Routing
    words: list[str]
    added: list[str]
    total: int = 0
    took_ms: float = 0.0
    pages_read: int = 0
    suggestion: str | None = None
    unknown: list[str] = field(default_factory=list)
    more: bool = False
    facets: dict[str, list[Bucket]] = field(default_factory=dict)
    facets_cut: dict[str, int] = field(default_factory=dict)
    why_empty: str | None = None
