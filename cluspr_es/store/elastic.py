"""The server store, on the API that Elasticsearch and OpenSearch share.

Writes go through aliases with `require_alias`, so a late one cannot bring a dropped index back. The central index has
a random suffix, because sequence numbers restart in a recreated index and a stale swap would otherwise succeed.
"""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
from msgspec.json import encode

from cluspr_es.errors import IntegrityError, StoreError
from cluspr_es.store import smile
from cluspr_es.store.base import CENTRAL, INDEX_NAME, STATISTICS, Address, ConflictError, Record, ServerOptions, Version
from cluspr_es.store.connection import NDJSON, Connection, TransientError

_MANIFEST = "manifest"
_BODY = 8 << 20  # small hosted instances stop at 10 MiB
_GETS = 1024
_BULK = 1000  # pages; an index with fewer new ones is refreshed by its first read in a few milliseconds
_MISSING = ("index_not_found_exception",)
_MGET = "/_mget?preference=cluspr"  # always the same copy of a shard, so that a lagging one does not undo what was seen
_WRITING = "require_alias=true&timeout=20s"  # by default a server waits longer for a shard than we wait for it


class _Value(msgspec.Struct):
    page: bytes


class _Item(msgspec.Struct, gc=False):
    found: bool | None = None
    error: Any = None
    status: int = 0
    source: msgspec.Raw = msgspec.field(default=msgspec.Raw(), name="_source")
    index: str = msgspec.field(default="", name="_index")
    seq_no: int = msgspec.field(default=0, name="_seq_no")
    term: int = msgspec.field(default=0, name="_primary_term")

    @property
    def version(self) -> Version:
        return self.index, self.seq_no, self.term


class _Docs(msgspec.Struct):
    docs: list[_Item]


class _Bulk(msgspec.Struct):
    items: list[dict[str, _Item]]


class _Shards(msgspec.Struct):
    total: int = 0
    successful: int = 0


class _Hit(msgspec.Struct, gc=False):
    id: str = msgspec.field(name="_id")


class _Hits(msgspec.Struct):
    hits: list[_Hit] = []


class _Scroll(msgspec.Struct):
    id: str = msgspec.field(default="", name="_scroll_id")
    shards: _Shards = msgspec.field(default_factory=_Shards, name="_shards")
    hits: _Hits = msgspec.field(default_factory=_Hits)


class _Index(msgspec.Struct):
    aliases: dict[str, Any] = {}
    settings: dict[str, Any] = {}


_decode_value = msgspec.json.Decoder(_Value).decode


def _mapping(name: str) -> dict[str, Any]:
    package = Path(__file__).resolve().parent.parent
    folder = package / "mappings" if (package / "mappings").is_dir() else package.parent / "mappings"  # wheel, checkout
    return msgspec.json.decode((folder / f"{name}.json").read_bytes(), type=dict[str, Any])


def _page(item: _Item) -> bytes:
    """A record that is not a page comes back empty, and so fails to open like any other altered one."""
    try:
        return smile.unescaped(_decode_value(item.source).page)
    except ValueError:
        return b""


class ElasticStore:
    def __init__(self, location: str, collection: str, options: ServerOptions) -> None:
        self.location = location
        self._name = collection
        self._sharding = options.sharding
        self._server = Connection(location, options)
        self._written: Counter[str] = Counter()

    @property
    def _manifest_doc(self) -> dict[str, Any]:
        return {"_index": f"{self._name}-{CENTRAL}", "_id": _MANIFEST}

    def _decode[T](self, reply: bytes | None, kind: type[T]) -> T:
        try:
            return msgspec.json.decode(reply or b"{}", type=kind)
        except ValueError:
            raise StoreError(f"{self.location} does not answer like an Elasticsearch. Check the URL.") from None

    def _physical(self) -> dict[str, str]:
        """By name on the server, this collection's indices. The alias tells them from others with such a name."""
        reply = self._server.request("GET", f"/{self._name}-*/_alias?expand_wildcards=open,closed")
        ours = re.compile(rf"{re.escape(self._name)}-({INDEX_NAME.pattern})-[0-9a-f]{{8}}")
        return {
            name: match[1]
            for name, index in self._decode(reply, dict[str, _Index]).items()
            if (match := ours.fullmatch(name)) and f"{self._name}-{match[1]}" in index.aliases
        }

    def indices(self) -> list[str]:
        return sorted(set(self._physical().values()))

    def create(self, indices: Sequence[str]) -> None:
        existing = self.indices()
        if missing := sorted(set(indices) - set(existing)):
            replicas = self._central_replicas() if CENTRAL in existing else self._sharding.replicas
            with ThreadPoolExecutor(16) as pool:
                list(pool.map(partial(self._create, replicas=replicas), missing))

    def _central_replicas(self) -> int | None:
        """New indices follow the central one. None: its replicas expand with the nodes."""
        reply = self._server.request("GET", f"/{self._name}-{CENTRAL}/_settings?flat_settings=true", allow=_MISSING)
        settings = next(iter(self._decode(reply, dict[str, _Index]).values()), _Index()).settings
        fixed = settings.get("index.auto_expand_replicas", "false") == "false"
        return int(count) if fixed and (count := str(settings.get("index.number_of_replicas"))).isdecimal() else None

    def _create(self, index: str, replicas: int | None) -> None:
        alias = f"{self._name}-{index}"
        physical = f"{alias}-{os.urandom(4).hex()}"
        body = _mapping(index.partition("-")[0])
        body["aliases"] = {alias: {"is_write_index": True}}  # of two racing creators, only one gets the alias
        if index == CENTRAL:
            body["aliases"][f"{physical}-swap"] = {}
            body["settings"]["number_of_shards"] = self._sharding.shards
        if replicas is not None:
            body["settings"] |= {"auto_expand_replicas": False, "number_of_replicas": replicas}
        lost = ("resource_already_exists", "more than one write index")
        self._server.request("PUT", f"/{physical}?wait_for_active_shards=0", encode(body), lost)

    def drop(self, indices: Sequence[str], confirm: Callable[[], None] = lambda: None) -> None:
        names = [name for name, index in self._physical().items() if index in indices]
        confirm()
        for at in range(0, len(names), 32):  # a URL holds 4,096 bytes
            self._server.request("DELETE", f"/{','.join(names[at : at + 32])}?ignore_unavailable=true")

    def _action(self, verb: str, index: str, id: str) -> bytes:
        return encode({verb: {"_index": f"{self._name}-{index}", "_id": id}}) + b"\n"

    def put(self, records: Sequence[Record]) -> None:
        self._written.update([index for index, _, _ in records])
        pages = [
            smile.page_lines(f"{self._name}-{index}", id, data) for index, id, data in records if index != STATISTICS
        ]
        self._bulk(pages, smile.CONTENT_TYPE)
        readable = [
            self._action("index", index, id) + data + b"\n" for index, id, data in records if index == STATISTICS
        ]
        self._bulk(readable, NDJSON)

    def delete(self, addresses: Sequence[Address]) -> None:
        self._bulk([self._action("delete", *address) for address in addresses], NDJSON, _MISSING)

    def freeing(self) -> AbstractContextManager[None]:
        return nullcontext()

    def _bulk(self, lines: list[bytes], content_type: str, harmless: tuple[str, ...] = ()) -> None:
        start = size = 0
        for end, line in enumerate(lines):
            if size and size + len(line) > _BODY:
                self._bulk_once(lines[start:end], content_type, harmless)
                start, size = end, 0
            size += len(line)
        if size:
            self._bulk_once(lines[start:], content_type, harmless)

    def _bulk_once(self, pending: list[bytes], content_type: str, harmless: tuple[str, ...]) -> None:
        def attempt() -> None:
            reply = self._server.send("POST", f"/_bulk?{_WRITING}", b"".join(pending), content_type=content_type)
            items = [item for entry in self._decode(reply, _Bulk).items for item in entry.values()]
            if len(items) != len(pending):
                raise StoreError(f"{self.location} answered for {len(items)} of {len(pending)} writes.")
            failures = [self._failure(item, harmless) for item in items]
            pending[:] = [line for line, failure in zip(pending, failures, strict=True) if failure]
            _raise_worst(failures)

        self._server.retrying(attempt)

    def _failure(self, item: _Item, harmless: tuple[str, ...]) -> StoreError | None:
        if item.error is None:
            return None
        text = encode(item.error).decode()
        return None if any(kind in text for kind in harmless) else self._server.refusal(item.status, text)

    def _mget(self, docs: list[dict[str, Any]]) -> list[_Item]:
        body = encode({"docs": docs})

        def attempt() -> list[_Item]:
            items = self._decode(self._server.send("POST", _MGET, body), _Docs).docs
            if len(items) != len(docs):
                raise IntegrityError(f"{self.location} answered for {len(items)} of {len(docs)} pages.")
            _raise_worst([self._failure(item, _MISSING) for item in items if not item.found])
            return items

        return self._server.retrying(attempt)

    def get(self, addresses: Sequence[Address]) -> list[bytes | None]:
        docs: list[dict[str, Any]] = [{"_index": f"{self._name}-{index}", "_id": id} for index, id in addresses]
        items = [item for at in range(0, len(docs), _GETS) for item in self._mget(docs[at : at + _GETS])]
        return [
            None if not item.found else bytes(item.source) if index == STATISTICS else _page(item)
            for (index, _), item in zip(addresses, items, strict=True)
        ]

    def _manifest_during[T](self, work: Callable[[], T], options: dict[str, bool]) -> tuple[T, _Item]:
        docs = [self._manifest_doc | options]
        result, reply = self._server.during(_MGET, encode({"docs": docs}), work)
        items = self._decode(reply, _Docs).docs if reply else []
        return result, items[0] if items and items[0].found else self._mget(docs)[0]

    def version_during[T](self, work: Callable[[], T]) -> tuple[T, Version | None]:
        result, item = self._manifest_during(work, {"_source": False})
        return result, item.version if item.found else None

    def ids(self, index: str) -> Iterator[str]:
        target = f"/{self._name}-{index}"
        first = encode({"size": 10_000, "sort": ["_doc"], "_source": False})

        def attempt() -> list[str]:  # a scroll does not survive a restart, so it is retried whole
            found: list[str] = []
            self._server.send("POST", f"{target}/_refresh", allow=_MISSING)
            page = self._decode(self._server.send("POST", f"{target}/_search?scroll=2m", first, _MISSING), _Scroll)
            while hits := self._whole(page):
                found += [hit.id for hit in hits if hit.id != _MANIFEST]
                more = encode({"scroll": "2m", "scroll_id": page.id})
                page = self._decode(self._server.send("POST", "/_search/scroll", more), _Scroll)
            if page.id:
                self._server.send("DELETE", "/_search/scroll", encode({"scroll_id": page.id}), allow=("",))
            return found

        return iter(self._server.retrying(attempt))

    def _whole(self, page: _Scroll) -> list[_Hit]:
        if page.shards.successful < page.shards.total:
            raise TransientError(f"{self.location} has shards that do not answer. Run this again when they do.")
        return page.hits.hits

    def scrub(self) -> None:
        """A server lets go of deleted records when it merges its own segments."""

    def settle(self) -> None:
        written, self._written = self._written, Counter()
        names = [f"{self._name}-{index}" for index, pages in list(written.items()) if pages > _BULK]
        for at in range(0, len(names), 32):
            self._server.request("POST", f"/{','.join(names[at : at + 32])}/_refresh?ignore_unavailable=true")

    def manifest(self) -> tuple[bytes, Version] | None:
        _, item = self._manifest_during(lambda: None, {})
        return (_page(item), item.version) if item.found else None

    def swap(self, manifest: bytes, expected: Version | None) -> Version:
        if expected is None:
            self.create([CENTRAL])
            path = f"/{self._name}-{CENTRAL}/_doc/{_MANIFEST}?op_type=create"
        elif re.fullmatch(rf"{re.escape(self._name)}-{CENTRAL}-[0-9a-f]{{8}}", expected[0]):
            path = f"/{expected[0]}-swap/_doc/{_MANIFEST}?if_seq_no={expected[1]}&if_primary_term={expected[2]}"
        else:
            raise StoreError(f"The central index on {self.location} was renamed. Restore it under its own name.")
        lost = ("version_conflict", *_MISSING)
        reply = self._server.request("PUT", f"{path}&{_WRITING}", encode(_Value(manifest)), lost)
        if reply is None:
            raise ConflictError
        return self._decode(reply, _Item).version

    def collections(self) -> list[str]:
        names = self._decode(self._server.request("GET", f"/*-{CENTRAL}-*/_alias", allow=("",)), dict)
        return sorted(match[1] for name in names if (match := re.fullmatch(rf"(.+)-{CENTRAL}-[0-9a-f]{{8}}", name)))

    def close(self) -> None:
        self._server.close()


def _raise_worst(failures: list[StoreError | None]) -> None:
    """A lasting failure outranks a passing one, so that it is not retried."""
    if found := [failure for failure in failures if failure]:
        raise min(found, key=lambda failure: isinstance(failure, TransientError))
