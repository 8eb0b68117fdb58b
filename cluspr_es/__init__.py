"""Ranked, semantic search over documents kept encrypted in an untrusted store."""

from typing import TYPE_CHECKING, Any

from cluspr_es.documents import Bucket, Document, Highlight, Hit, MatchedField, Original, Passage, Results, Skipped
from cluspr_es.errors import (
    BusyError,
    ClusprError,
    DeadlineError,
    IntegrityError,
    ModelError,
    NotFoundError,
    QueryError,
    RollbackError,
    StoreError,
    UsageError,
    WrongKeyError,
)
from cluspr_es.reports import Report, Status, Topic

if TYPE_CHECKING:
    from cluspr_es.collection import Collection

__all__ = [
    "Bucket",
    "BusyError",
    "ClusprError",
    "Collection",
    "DeadlineError",
    "Document",
    "Highlight",
    "Hit",
    "IntegrityError",
    "MatchedField",
    "ModelError",
    "NotFoundError",
    "Original",
    "Passage",
    "QueryError",
    "Report",
    "Results",
    "RollbackError",
    "Skipped",
    "Status",
    "StoreError",
    "Topic",
    "UsageError",
    "WrongKeyError",
]


def __getattr__(name: str) -> Any:
    """`Collection` brings in numpy, which the workers that read files and `cluspr --help` do without."""
    if name != "Collection":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from cluspr_es.collection import Collection

    return Collection
