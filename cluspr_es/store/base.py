"""What every store offers. A store holds one collection's records and never sees a key."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

from cluspr_es.errors import StoreError

CENTRAL = "central"
STATISTICS = "statistics"  # the one index whose records are readable JSON, in collections that ask for it
INDEX_NAME = re.compile(r"central|statistics|topic-\d{2,}")

Address = tuple[str, str]  # index, record id
Record = tuple[str, str, bytes]  # index, record id, value
Version = tuple[str, int, int]  # of the manifest; opaque, and never repeated by a collection created anew


def topic_index(topic: int) -> str:
    return f"topic-{topic:02d}"


class Sharding(NamedTuple):
    """Of a new central index on a server. Without `replicas` there is one as soon as there is a second node."""

    shards: int = 1
    replicas: int | None = None


class Patience(NamedTuple):
    """Seconds: of retries once the server has answered, and of silence after which a read is given up."""

    retries: float = 90.0  # enough for a restart
    silence: float = 60.0


class ServerOptions(NamedTuple):
    ca_cert: str | None = None
    sharding: Sharding = Sharding()
    patience: Patience = Patience()
    variables: str = "CLUSPR_"  # how the names of those with its credentials begin


class ReadOnlyError(StoreError):
    """The store answers, but does not let this user write."""


class ConflictError(Exception):
    """The manifest is no longer the version that the swap expected."""


class PageStore(Protocol):
    """Methods return once their effect is durable, and raise `StoreError` when the store fails them.

    Threads may share a store. A forked child shares no connection with its parent.
    """

    location: str

    def create(self, indices: Sequence[str]) -> None:
        """Create those that do not exist."""

    def drop(self, indices: Sequence[str], confirm: Callable[[], None] = lambda: None) -> None:
        """`confirm` may raise to prevent it. An index created anew after that call is spared."""

    def indices(self) -> list[str]: ...

    def put(self, records: Sequence[Record]) -> None:
        """Not atomic. Writing to an index that does not exist is an error."""

    def get(self, addresses: Sequence[Address]) -> list[bytes | None]:
        """Each value, or None if it is absent."""

    def version_during[T](self, work: Callable[[], T]) -> tuple[T, Version | None]:
        """What `work` returns, and the manifest's version, asked for so that the answer travels meanwhile."""

    def delete(self, addresses: Sequence[Address]) -> None: ...

    def freeing(self) -> AbstractContextManager[None]:
        """Marks writes whose purpose is to free space. They may use what the store holds back for that."""

    def ids(self, index: str) -> Iterator[str]:
        """Every record of an index, the manifest aside."""

    def settle(self) -> None:
        """Make a bulk of writes quick to read."""

    def scrub(self) -> None:
        """Overwrite what is left of deleted records, as far as the store can be made to."""

    def manifest(self) -> tuple[bytes, Version] | None: ...

    def swap(self, manifest: bytes, expected: Version | None) -> Version:
        """Replace the manifest, or with None create it and the central index. Raises `ConflictError`.

        A conflict or a `StoreError` does not prove that the swap failed: an earlier attempt may have arrived.
        """

    def collections(self) -> list[str]:
        """The names of all collections here, as far as the store will tell."""

    def close(self) -> None: ...
