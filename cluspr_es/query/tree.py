"""The query tree, which the query syntax and the Elasticsearch API both compile to.

A `field` is a name as stored. None means the title, the text and every field.
"""

from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from cluspr_es.errors import QueryError
from cluspr_es.text.analysis import Word

MAX_LENGTH = 20_000
MAX_DEPTH = 32
MAX_TERMS = 2048
MAX_EXPANSION = 10_000
MAX_DISTANCE = 1000

PERHAPS = "¿"  # at the end of a pattern: a `?` that may be a wildcard or only a question mark


class Purpose(Enum):
    """The more that rests on every match, the less a query may leave open."""

    RANK = auto()
    LIST = auto()  # a long Chinese or Japanese word must not become its pieces
    DESTROY = auto()  # and whatever can be read two ways is refused


class Minimum(NamedTuple):
    """How many of some clauses must match. A negative number says how many may fail."""

    number: int = 1
    percent: bool = False

    def of(self, clauses: int) -> int:
        number = clauses * abs(self.number) // 100 if self.percent else abs(self.number)
        return max(0, clauses - number) if self.number < 0 else number


ONE, ALL = Minimum(), Minimum(100, percent=True)


@dataclass(frozen=True, slots=True)
class Words:
    """Running text, of whose words some must match. `rewrite` decides which count."""

    text: str
    field: str | None = None
    minimum: Minimum = ONE
    edits: int | None = 0  # that a word may be away; None goes by its length
    beside_others: bool = False  # it was typed in a row with other things to seek


@dataclass(frozen=True, slots=True)
class AnyWord:
    """Any of these very words."""

    words: tuple[Word, ...]
    field: str | None = None


@dataclass(frozen=True, slots=True)
class Text:
    """One word, or several side by side. A phrase is not `stemmed`. `slop` is Lucene's."""

    text: str
    field: str | None = None
    stemmed: bool = True
    slop: int = 0


@dataclass(frozen=True, slots=True)
class Wildcard:
    """A phrase of folded words in which `?` is any character and `*` any number of them. `*` alone is any word."""

    patterns: tuple[str, ...]
    field: str | None = None
    slop: int = 0


@dataclass(frozen=True, slots=True)
class Code:
    """A long number, such as an account's, however its characters are grouped."""

    groups: tuple[str, ...]  # as typed
    field: str | None = None


@dataclass(frozen=True, slots=True)
class Near:
    """Each side within so many words of the one before, in either order. A side is any of its alternatives."""

    sides: tuple[tuple[Side, ...], ...]
    distances: tuple[int, ...]
    field: str | None = None


@dataclass(frozen=True, slots=True)
class Fuzzy:
    text: str
    field: str | None = None
    distance: int | None = None


@dataclass(frozen=True, slots=True)
class Value:
    """`field:value`: the same address, number or day, or else the value's words side by side.

    A `quoted` number must have the same digits, so that 1.10 is not 1.1.
    """

    field: str
    value: str
    quoted: bool = False


@dataclass(frozen=True, slots=True)
class Exact:
    """One of a field's whole values is exactly one of these, or with `prefix` starts so. `id` is a field here.

    With `tokens`, a token of the value will do, as Elasticsearch's standard analyzer cuts them.
    """

    field: str
    values: tuple[str, ...]
    prefix: bool = False
    tokens: bool = False


@dataclass(frozen=True, slots=True)
class Pattern:
    """One of a field's whole values, or of the addresses in them, fits a pattern with `?` and `*`."""

    field: str
    pattern: str
    addresses: bool = False


@dataclass(frozen=True, slots=True)
class Range:
    """A date stands for its whole day, month or year. With neither end, any value matches."""

    field: str
    low: str | None = None
    high: str | None = None
    include_low: bool = True
    include_high: bool = True
    as_text: bool = False  # whatever the values look like


@dataclass(frozen=True, slots=True)
class Bool:
    """As in Elasticsearch; with no clause it matches everything. `minimum` counts `should` clauses."""

    must: tuple[Query, ...] = ()
    should: tuple[Query, ...] = ()
    must_not: tuple[Query, ...] = ()
    filter: tuple[Query, ...] = ()
    minimum: int = 0


Side = Text | Wildcard | Fuzzy | Code
Leaf = Words | AnyWord | Side | Near | Value | Exact | Pattern | Range
Query = Leaf | Bool

EVERYTHING, NOTHING = Bool(), Bool(minimum=1)


def any_of(*clauses: Query) -> Query:
    return clauses[0] if len(clauses) == 1 else Bool(should=clauses, minimum=1)


def check_text(text: str) -> None:
    if len(text) > MAX_LENGTH:
        raise QueryError(f"The query has {len(text):,} characters; the limit is {MAX_LENGTH:,}.")
    try:
        text.encode()
    except UnicodeEncodeError:
        raise QueryError("The query is not valid text. Check the encoding of where it came from.") from None


def check_distance(distance: int) -> None:
    if distance > MAX_DISTANCE:
        raise QueryError(f"A distance or slop of {distance:,} words is past the limit of {MAX_DISTANCE:,}.")


def too_deep() -> QueryError:
    return QueryError(f"The query is nested more than {MAX_DEPTH} deep.")
