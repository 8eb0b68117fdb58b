"""What a collection was created with, and what follows from that."""

from typing import NamedTuple

import msgspec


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

    @property
    def policy(self) -> Policy:
        return POLICIES[self.preset]

    @property
    def open_statistics(self) -> bool:
        return self.statistics == "open"
