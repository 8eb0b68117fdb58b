"""The options of each kind of query."""

import re
from typing import Annotated, Any, Literal

from msgspec import Meta, field

from cluspr_es.query.tree import ALL, Minimum, check_text
from cluspr_es.server.protocol import Boosted, Count, Json, Scalar, Strict, convert, only_entry, unsupported

Operator = Literal["or", "and", "OR", "AND"]
Clauses = Json | list[Json]
Fuzziness = Literal[0, 1, 2] | Annotated[str, Meta(pattern=r"(?i)^([012]|auto(:\d{1,3},\d{1,3})?)$")]
Name = Annotated[str, Meta(min_length=1)]


class Phrase(Boosted):
    query: Scalar
    slop: Count = 0
    max_expansions: Count = 50


class Match(Boosted):
    query: Scalar
    operator: Operator = "or"
    minimum_should_match: int | str = 1
    fuzziness: Fuzziness = 0
    prefix_length: Literal[0] = 0
    max_expansions: Count = 50
    lenient: bool = False

    @property
    def minimum(self) -> Minimum:
        return ALL if self.operator.lower() == "and" else minimum_of(self.minimum_should_match)


class MultiMatch(Match):
    fields: str | list[str] = []  # noqa: RUF012
    type: Literal["best_fields", "most_fields", "phrase", "phrase_prefix", "bool_prefix"] = "best_fields"
    slop: Count = 0
    tie_breaker: float = 0


class SimpleQueryString(Boosted):
    query: str
    fields: list[str] = []  # noqa: RUF012
    default_operator: Operator = "or"
    analyze_wildcard: bool = False
    lenient: bool = False


class QueryString(SimpleQueryString):
    default_field: str = "*"


class Bool(Boosted):
    must: Clauses = []  # noqa: RUF012
    should: Clauses = []  # noqa: RUF012
    must_not: Clauses = []  # noqa: RUF012
    filter: Clauses = []  # noqa: RUF012
    minimum_should_match: int | str = 0


class DisMax(Boosted):
    queries: list[Json]
    tie_breaker: float = 0


class ConstantScore(Boosted):
    filter: Json


class Term(Boosted):
    value: Scalar


class Fuzzy(Boosted):
    value: Scalar
    fuzziness: Fuzziness = "AUTO"
    prefix_length: Literal[0] = 0
    max_expansions: Count = 50


class Range(Boosted):
    gt: Scalar | None = None
    gte: Scalar | None = None
    lt: Scalar | None = None
    lte: Scalar | None = None
    format: str | None = None
    time_zone: str | None = None


class Exists(Boosted):
    field: Name


class Ids(Boosted):
    values: list[str | int]


class MoreLikeThis(Boosted):
    like: str | Json | list[str | Json]
    fields: list[str] = []  # noqa: RUF012
    max_query_terms: Annotated[int, Meta(ge=1, le=500)] = 25
    min_term_freq: Count = 2
    min_doc_freq: Count = 5
    minimum_should_match: int | str = "30%"
    include: bool = False


class Address(Strict):
    id: str | int = field(name="_id")
    index: str | None = field(default=None, name="_index")


class Knn(Boosted):
    field: str
    query_vector: list[float]
    k: Annotated[int, Meta(ge=1)] | None = None
    num_candidates: Annotated[int, Meta(ge=1, le=10_000)] | None = None
    filter: Clauses = []  # noqa: RUF012
    similarity: float | None = None


def text_of(value: Scalar) -> str:
    check_text(text := value if isinstance(value, str) else str(value).lower())
    return text


def spellings(value: Scalar) -> list[str]:
    """A whole number may have been stored as 5 or as 5.0."""
    whole = not isinstance(value, str | bool) and abs(value) < 1e15 and value == int(value)
    return [str(int(value)), str(float(value))] if whole else [text_of(value)]


def minimum_of(rule: int | str) -> Minimum:
    if not (found := re.fullmatch(r"(-?\d{1,9})(%?)", str(rule).strip())):
        raise unsupported(f"[minimum_should_match] of [{rule}]")
    return Minimum(int(found[1]), bool(found[2]))


def edits_of(fuzziness: int | str, word: str) -> int:
    """AUTO gives the lengths from which a word may be one edit away, and two."""
    if str(fuzziness).isdecimal():
        return int(fuzziness)
    return sum(len(word) >= int(least) for least in (str(fuzziness).partition(":")[2] or "3,6").split(","))


def on_field(kind: str, body: Any, shape: Any) -> tuple[str, Any]:
    """A clause's field and options. In the short form, a bare value stands for the first option."""
    name, value = only_entry(body, f"[{kind}]")
    return name, convert(value if isinstance(value, dict) else {shape.__struct_fields__[0]: value}, shape, f"[{kind}]")
