"""What opening a collection can be told, in three groups."""

from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from cluspr_es.store.base import Patience

WAIT = 12.0  # seconds that a writer waits its turn: longer than a lease, so that it outwaits a dead writer


@dataclass(frozen=True)
class Access:
    """Which collection, and what opens it. What is left out comes from the environment or the home."""

    name: str = "cluspr"
    home: str | Path | None = None
    store: str | Path | None = None
    ca_cert: str | Path | None = None
    key_file: str | Path | None = None
    passphrase: str | None = field(default=None, repr=False)
    accept_rollback: bool = False
    reads: str | None = None  # replica or pages; remembered
    offline: bool = False


@dataclass(frozen=True)
class Creation:
    """For a new collection. None is the default; an existing collection must agree with the first five."""

    language: str | None = None
    model: str | None = None
    statistics: str | None = None
    preset: str | None = None
    max_topics: int | None = None
    shards: int = 1
    replicas: int | None = None


@dataclass(frozen=True)
class Conduct:
    """How this process uses the collection."""

    cache_mb: int | None = None
    wait: float = WAIT  # seconds, for another writer
    patience: Patience = field(default_factory=Patience)
    preload: bool = True  # whether opening reads what every search needs, if an up-to-date replica has it
    migrate: bool = True  # whether it may bring an earlier format up to date


def grouped(keywords: dict[str, Any]) -> tuple[Access, Creation, Conduct]:
    rest = dict(keywords)

    def own(group: Any) -> dict[str, Any]:
        return {each.name: rest.pop(each.name) for each in fields(group) if each.name in rest}

    groups = Access(**own(Access)), Creation(**own(Creation)), Conduct(**own(Conduct))
    if rest:
        raise TypeError(f"Collection.open() got an unexpected keyword argument {min(rest)!r}")
    return groups
