"""The query tree, which the query syntax and the Elasticsearch API both compile to.

A `field` of None means the title, the text and every field.
"""

from dataclasses import dataclass

MAX_LENGTH = 20_000
MAX_DEPTH = 32
MAX_TERMS = 2048
MAX_EXPANSION = 10_000


@dataclass(frozen=True, slots=True)
class Words:
    """Any of the words. Stop words are left out when there are others."""

    text: str
    field: str | None = None


@dataclass(frozen=True, slots=True)
class Text:
    """One word, or several side by side. A phrase is not `stemmed`."""

    text: str
    field: str | None = None
    stemmed: bool = True


@dataclass(frozen=True, slots=True)
class Prefix:
    """Words side by side as written, of which the last need only start so."""

    text: str
    field: str | None = None


@dataclass(frozen=True, slots=True)
class Fuzzy:
    text: str
    field: str | None = None
    distance: int | None = None


@dataclass(frozen=True, slots=True)
class Value:
    """`field:value`: the same address, number or day, or else the value's words side by side."""

    field: str
    value: str
    quoted: bool = False


@dataclass(frozen=True, slots=True)
class Exact:
    """One of a field's whole values is exactly one of these, or with `prefix` starts so. `id` is a field here."""

    field: str
    values: tuple[str, ...]
    prefix: bool = False


@dataclass(frozen=True, slots=True)
class Range:
    """A date stands for its whole day, month or year. With neither end, any value matches."""

    field: str
    low: str | None = None
    high: str | None = None
    include_low: bool = True
    include_high: bool = True


@dataclass(frozen=True, slots=True)
class Bool:
    """As in Elasticsearch; with no clause it matches everything. `minimum` counts `should` clauses.

    `loose` marks words typed in a row, among which stop words are dropped.
    """

    must: tuple["Query", ...] = ()
    should: tuple["Query", ...] = ()
    must_not: tuple["Query", ...] = ()
    filter: tuple["Query", ...] = ()
    minimum: int = 0
    loose: bool = False


Query = Words | Text | Prefix | Fuzzy | Value | Exact | Range | Bool


def any_of(*clauses: Query) -> Bool:
    return Bool(should=clauses, minimum=1)
