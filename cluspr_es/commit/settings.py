"""What a collection was created with, and what follows from that."""

from collections.abc import Set
from typing import NamedTuple

import msgspec

from cluspr_es.errors import UsageError
from cluspr_es.fields.vectors import VectorField


class Policy(NamedTuple):
    """How a preset indexes and searches."""

    keywords_only: bool  # only each document's key tokens are indexed, so postings say nothing of other words
    routing: str  # of a ranked search that does not choose
    reads: str  # of a server, unless the user chooses
    method: str
    max_topics: int | None
    statistics: str | None  # None leaves the choice to the user


POLICIES = {
    None: Policy(False, routing="exact", reads="replica", method="refined", max_topics=64, statistics=None),
    "paper": Policy(True, routing="abstracts", reads="pages", method="s-cluspr", max_topics=None, statistics="open"),
}


class Settings(msgspec.Struct, frozen=True):
    language: str
    model: str | None
    model_digest: str | None
    statistics: str
    preset: str | None
    method: str
    max_topics: int | None
    vectors: bool = False
    model_revision: str | None = None
    stop_words: str = ""  # kept here, so that no library's next version changes what a query means
    vector_fields: tuple[VectorField, ...] = ()
    mapping: str = ""  # JSON: what an Elasticsearch client declared through the service

    @property
    def policy(self) -> Policy:
        return POLICIES[self.preset]

    def with_vector_field(self, field: VectorField, taken: Set[str]) -> Settings:
        """`taken` are the names of the documents' other fields."""
        if field in self.vector_fields:
            return self
        if field.name in {"", "id", "title", "text", *taken, *(each.name for each in self.vector_fields)}:
            raise UsageError(
                f"The field {field.name!r} is of another kind already, and a field cannot change its kind."
            )
        return msgspec.structs.replace(self, vector_fields=(*self.vector_fields, field))

    @property
    def open_statistics(self) -> bool:
        return self.statistics == "open"
