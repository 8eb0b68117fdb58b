"""`_bulk` and writes to a `_doc`. Requests that arrive during a commit share the next one."""

import asyncio
import io
import secrets
from dataclasses import dataclass, field
from functools import partial
from itertools import compress
from typing import Any

import msgspec

from cluspr_es.collection import Collection, check_documents
from cluspr_es.documents import Document
from cluspr_es.errors import UsageError
from cluspr_es.search.searcher import Searcher
from cluspr_es.server.protocol import SHARDS, Refusal, Strict, convert, decode, only_entry, require_index, unsupported
from cluspr_es.server.source import to_document

MAX_ACTIONS = 100_000

_STATUS = {"created": 201, "updated": 200, "deleted": 200, "not_found": 404}


class _Address(Strict):
    index: str | None = msgspec.field(default=None, name="_index")
    id: str | int | None = msgspec.field(default=None, name="_id")


@dataclass(slots=True)
class Action:
    """One `index`, `create` or `delete`. After its commit it has a `result`, or else a `refusal`."""

    kind: str
    index: str
    id: str
    document: Document | None = None
    result: str = ""
    refusal: Refusal | None = None

    @property
    def status(self) -> int:
        return self.refusal.status if self.refusal else _STATUS[self.result]

    def outcome(self) -> dict[str, Any]:
        done = {"error": self.refusal.cause} if self.refusal else {"_version": 1, "result": self.result}
        return {"_index": self.index, "_id": self.id, **done, "_shards": SHARDS}


def prepare(served: str, kind: str, index: str, id: str | None, data: bytes) -> Action:
    """A bad document is refused here, so that it cannot fail the commit that it would share."""
    action = Action(kind, index, secrets.token_urlsafe(15) if id is None else id)
    try:
        require_index(index, served)
        if kind != "delete":
            action.document = to_document(action.id, decode(data, "a document"))
            check_documents([action.document])
    except Refusal as refusal:
        action.refusal = refusal.with_traceback(None)
    except UsageError as error:
        action.refusal = Refusal(str(error), type="document_parsing_exception")
    return action


def parse_bulk(served: str, index: str | None, body: bytes) -> list[Action]:
    """A wrong action line refuses the whole request, before anything is written."""
    actions: list[Action] = []
    lines = enumerate(io.BytesIO(body), 1)
    for number, line in lines:
        if line.isspace():
            continue
        where = f"line {number}"
        kind, metadata = only_entry(decode(line, where), where)
        if kind not in ("index", "create", "delete"):
            raise unsupported(f"The action [{kind}] in {where}")
        address = convert(metadata, _Address, where)
        _, data = (0, b"") if kind == "delete" else next(lines, (0, None))
        if data is None or (kind == "delete" and address.id is None):
            raise Refusal(f"The action [{kind}] in {where} has no {'document' if data is None else '[_id]'}.")
        if len(actions) == MAX_ACTIONS:
            raise Refusal(f"A bulk request may have at most {MAX_ACTIONS:,} actions.", 413)
        id = None if address.id is None else str(address.id)
        actions.append(prepare(served, kind, address.index or index or served, id, data))
    if not actions:
        raise Refusal("The bulk request has no actions.")
    return actions


def _decide(actions: list[Action], searcher: Searcher) -> tuple[list[Document], list[str]]:
    """Give each action the result that it would have alone and in order. Returns what to add and what to delete."""
    ids = [action.id for action in actions]
    stored = set(compress(ids, searcher.exist(ids)))
    final: dict[str, Document | None] = {}
    for action in actions:
        exists = final[action.id] is not None if action.id in final else action.id in stored
        action.refusal = None
        if exists and action.kind == "create":
            reason = f"[{action.id}]: version conflict, document already exists"
            action.refusal = Refusal(reason, 409, "version_conflict_engine_exception")
        elif exists or action.document:
            action.result = "deleted" if action.kind == "delete" else "updated" if exists else "created"
            final[action.id] = action.document
        else:
            action.result = "not_found"
    return list(filter(None, final.values())), [id for id, document in final.items() if document is None]


@dataclass
class _Batch:
    actions: list[Action] = field(default_factory=list)
    commit: asyncio.Task[None] | None = None


class Writer:
    def __init__(self, docs: Collection) -> None:
        self._docs = docs
        self._turn = asyncio.Lock()
        self._next = _Batch()

    async def write(self, actions: list[Action]) -> None:
        """Returns once the actions are durable."""
        if valid := [action for action in actions if not action.refusal]:
            batch = self._next
            batch.actions += valid
            batch.commit = batch.commit or asyncio.create_task(self._commit_next())
            await asyncio.shield(batch.commit)

    async def _commit_next(self) -> None:
        async with self._turn:
            batch, self._next = self._next, _Batch()
            await asyncio.to_thread(self._docs.revise, partial(_decide, batch.actions))
