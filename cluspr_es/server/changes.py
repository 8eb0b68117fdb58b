"""The endpoints that change documents. Each notes in the trail what it is about to do."""

import asyncio
import time
from itertools import groupby
from operator import attrgetter
from typing import Any, Literal

import msgspec

from cluspr_es.collection import WRITER, Revision
from cluspr_es.query.tree import EVERYTHING, Purpose
from cluspr_es.search.searcher import Searcher
from cluspr_es.server.actions import MAX_ACTIONS, Action, parse_bulk, prepare
from cluspr_es.server.admission import Admission
from cluspr_es.server.calls import QUERY, SOURCE, Call, Reply
from cluspr_es.server.catalog import Catalog
from cluspr_es.server.dsl import Compiler
from cluspr_es.server.protocol import Count, Json, Refusal, Strict, convert, took
from cluspr_es.server.schema import Schema
from cluspr_es.server.scripts import Script
from cluspr_es.server.source import to_source

_WRITE = ("refresh", "timeout")
_BY_QUERY = (*_WRITE, *QUERY, "conflicts", "max_docs", "wait_for_completion", "slices", "scroll_size")


class _Write(Strict):
    refresh: Literal["", "true", "false", "wait_for"] = ""  # all are met: a write is searchable when it is answered
    timeout: str = ""
    op_type: Literal["index", "create"] = "index"
    retry_on_conflict: int = 0


class _ByQuery(_Write):
    query: Json | None = None
    script: Any = None
    max_docs: Count | None = None
    conflicts: Literal["abort", "proceed"] = "abort"  # there are none: it is one commit
    wait_for_completion: Literal["true"] = "true"
    slices: int | str = 1
    scroll_size: int = 0
    source: Any = msgspec.field(default=None, name="_source")  # no document is shown


class Changes:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog

    async def _write(self, call: Call, actions: list[Action]) -> None:
        by_index, by_kind = attrgetter("index"), attrgetter("kind")
        for index, group in groupby(sorted((each for each in actions if not each.refusal), key=by_index), by_index):
            own = list(group)
            try:
                served = await self._catalog.one(call.caller, index, WRITER, any(each.kind != "delete" for each in own))
            except Refusal as refusal:
                for action in own:
                    action.refusal = refusal
                continue
            for kind, some in groupby(sorted(own, key=by_kind), by_kind):
                served.note(call.caller, kind, None, [each.id for each in some])
            await served.writer.write(own)

    async def single(self, kind: str | None, call: Call) -> Reply:
        given = call.parameters([*_WRITE, *{None: ["op_type"], "update": ["retry_on_conflict", *SOURCE]}.get(kind, [])])
        wanted = {"_source": given.pop("_source")} if "_source" in given else {}
        options = convert(given, _Write, "the URL")
        action = await asyncio.to_thread(prepare, kind or options.op_type, call.index, call.id, call.body)
        action.body |= wanted
        await self._write(call, [action])
        return Reply(action.refusal.body() if action.refusal else action.outcome(), action.status)

    async def bulk(self, call: Call) -> Json:
        started = time.perf_counter()
        convert(call.parameters(_WRITE), _Write, "the URL")
        actions = await asyncio.to_thread(parse_bulk, call.index or call.caller.home, call.body)
        await self._write(call, actions)
        items = [{action.kind: action.outcome() | {"status": action.status}} for action in actions]
        return {"took": took(started), "errors": any(action.refusal for action in actions), "items": items}

    async def by_query(self, kind: str, call: Call) -> Json:
        """All of the matches change, or none."""
        started, served = time.perf_counter(), await self._catalog.one(call.caller, call.index, WRITER)
        request, changed = convert(body := call.options(_BY_QUERY), _ByQuery, f"[_{kind}_by_query]"), list[str]()
        if kind == "delete" and (request.query is None or request.script is not None):
            raise Refusal("[_delete_by_query] takes a [query], and no [script].")
        script = None if request.script is None else Script(request.script)

        def decide(searcher: Searcher) -> Revision:
            compiler = Compiler(Schema(searcher := searcher.as_elasticsearch()), Purpose.DESTROY)
            query = EVERYTHING if request.query is None else compiler.compile(request.query)
            docs = searcher.matches(query, Purpose.DESTROY)[: request.max_docs]
            if script and len(docs) > MAX_ACTIONS:
                raise Refusal(f"{len(docs):,} documents match, and one request may update at most {MAX_ACTIONS:,}.")
            admission, changed[:] = Admission(searcher), searcher.ids(docs)
            amended = (
                [admission.admit(d.id, script.applied(to_source(d))) for d in searcher.each(docs)] if script else []
            )
            served.note(call.caller, f"{kind} by query", body, changed)
            return Revision((), amended, changed if kind == "delete" else (), admission.settings)

        await served.writer.revise(decide)
        counts = {"total": len(changed), "deleted": 0, f"{kind}d": len(changed), "batches": int(bool(changed))}
        rest = {"version_conflicts": 0, "noops": 0, "retries": {"bulk": 0, "search": 0}, "failures": []}
        return {"took": took(started), "timed_out": False, **counts, **rest}
