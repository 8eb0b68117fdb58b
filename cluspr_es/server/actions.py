"""Writes to single documents, and what each comes to."""

import io
import secrets
from dataclasses import dataclass, field
from itertools import compress
from typing import Any, Literal, NamedTuple

import msgspec

from cluspr_es.collection import Revision
from cluspr_es.documents import Document
from cluspr_es.errors import UsageError
from cluspr_es.fields.flat import check_depth
from cluspr_es.search.searcher import Searcher
from cluspr_es.server.admission import Admission
from cluspr_es.server.mappings import merged
from cluspr_es.server.protocol import SHARDS, Json, Refusal, Strict, convert, decode, only_entry, unsupported
from cluspr_es.server.scripts import Script
from cluspr_es.server.source import Wanted, select, to_source

MAX_ACTIONS = 100_000

_STATUS = {"created": 201, "updated": 200, "noop": 200, "deleted": 200, "not_found": 404}


class _Address(Strict):
    index: str | None = msgspec.field(default=None, name="_index")
    id: str | int | None = msgspec.field(default=None, name="_id")
    type: Literal["_doc"] | None = msgspec.field(default=None, name="_type")
    retry_on_conflict: int = 0  # an update never meets one


class _Update(Strict):
    doc: Json | None = None
    script: Any = None
    upsert: Json | None = None
    doc_as_upsert: bool = False
    scripted_upsert: bool = False
    detect_noop: bool = True
    source: Wanted = msgspec.field(default=False, name="_source")


@dataclass(slots=True)
class Action:
    """After its commit it has a `result`, or else a `refusal`."""

    kind: str
    index: str
    id: str
    body: Json = field(default_factory=dict)
    result: str = ""
    shown: Json = field(default_factory=dict)  # the source after an update, if it was asked for
    refusal: Refusal | None = None

    @property
    def status(self) -> int:
        return self.refusal.status if self.refusal else _STATUS[self.result]

    def outcome(self) -> Json:
        done = {"error": self.refusal.cause} if self.refusal else {"_version": 1, "result": self.result}
        got = {"get": {"found": True, **self.shown}} if self.shown else {}
        return {"_index": self.index, "_id": self.id, **done, "_shards": SHARDS, **got}


def prepare(kind: str, index: str, id: str | None, data: bytes) -> Action:
    action = Action(kind, index, secrets.token_urlsafe(15) if id is None else id)
    try:
        action.body = {} if kind == "delete" else decode(data, "a document")
    except Refusal as refusal:
        action.refusal = refusal.with_traceback(None)
    return action


def parse_bulk(index: str, body: bytes) -> list[Action]:
    """A wrong action line refuses the whole request, before anything is written."""
    actions: list[Action] = []
    lines = enumerate(io.BytesIO(body), 1)
    for number, line in lines:
        if line.isspace():
            continue
        where = f"line {number}"
        kind, metadata = only_entry(decode(line, where), where)
        if kind not in ("index", "create", "update", "delete"):
            raise unsupported(f"The action [{kind}] in {where}")
        address = convert(metadata, _Address, where)
        _, data = (0, b"") if kind == "delete" else next(lines, (0, None))
        if data is None or (kind in ("update", "delete") and address.id is None):
            raise Refusal(f"The action [{kind}] in {where} has no {'document' if data is None else '[_id]'}.")
        if len(actions) == MAX_ACTIONS:
            raise Refusal(f"A bulk request may have at most {MAX_ACTIONS:,} actions.", 413)
        actions.append(prepare(kind, address.index or index, None if address.id is None else str(address.id), data))
    if not actions:
        raise Refusal("The bulk request has no actions.")
    return actions


class _State(NamedTuple):
    document: Document | None
    amended: bool = False  # it is the stored document, with only updates to it


class _Batch:
    def __init__(self, searcher: Searcher, actions: list[Action]) -> None:
        ids, updated = [each.id for each in actions], [each.id for each in actions if each.kind == "update"]
        self._stored = set(compress(ids, searcher.exist(ids)))
        self._before = dict(zip(updated, searcher.documents(updated), strict=True)) if updated else {}
        self._admission = Admission(searcher)
        self._after: dict[str, _State] = {}

    def apply(self, action: Action) -> None:
        id = action.id
        exists = self._after[id].document is not None if id in self._after else id in self._stored
        action.result = "updated" if exists else "created"
        if action.kind == "update":
            self._update(action, self._after.get(id) or _State(self._before[id], exists))
        elif action.kind == "delete":
            action.result, self._after[id] = "deleted" if exists else "not_found", _State(None)
        elif exists and action.kind == "create":
            raise Refusal(
                f"[{id}]: version conflict, document already exists", 409, "version_conflict_engine_exception"
            )
        else:
            self._after[id] = _State(self._admission.admit(id, action.body))

    def _update(self, action: Action, state: _State) -> None:
        check_depth(action.body.values())
        update = convert(action.body, _Update, "an update")
        if (update.doc is None) == (update.script is None):
            raise Refusal("An update takes either [doc] or [script].", type="action_request_validation_exception")
        script = None if update.script is None else Script(update.script)
        if state.document:
            old = to_source(state.document)
            new = script.applied(old) if script else merged(old, update.doc or {})
            if not script and update.detect_noop and msgspec.json.encode(new) == msgspec.json.encode(old):
                action.result = "noop"
        elif (first := update.doc if update.doc_as_upsert else update.upsert) is not None:
            new = script.applied(first) if script and update.scripted_upsert else first
        else:
            raise Refusal(f"[{action.id}]: document missing", 404, "document_missing_exception")
        if action.result != "noop":
            self._after[action.id] = _State(self._admission.admit(action.id, new), state.amended)
        action.shown = select(new, update.source)

    def revision(self) -> Revision:
        written, amended = (
            [state.document for state in self._after.values() if state.document and state.amended == wanted]
            for wanted in (False, True)
        )
        deleted = [id for id, state in self._after.items() if not state.document and id in self._stored]
        return Revision(written, amended, deleted, self._admission.settings)


def decide(actions: list[Action], searcher: Searcher) -> Revision:
    """Give each action the result that it would have alone and in order."""
    batch = _Batch(searcher, actions)
    for action in actions:
        try:
            action.refusal = None
            batch.apply(action)
        except Refusal as refusal:
            action.refusal = refusal.with_traceback(None)
        except UsageError as error:
            action.refusal = Refusal.of(error)
    return batch.revision()
