"""The endpoints that make, describe and delete indices."""

from collections.abc import Callable
from typing import Any

from cluspr_es.collection import WRITER, Revision
from cluspr_es.errors import UsageError
from cluspr_es.search.searcher import Searcher
from cluspr_es.server.calls import Call
from cluspr_es.server.catalog import Catalog, Served, no_index
from cluspr_es.server.mappings import decode_mapping, merged
from cluspr_es.server.protocol import SHARDS, Json, Refusal, Strict, convert, unsupported
from cluspr_es.server.running import Runner
from cluspr_es.server.schema import Schema

_DONE = {"acknowledged": True}
_HEALTH = ("wait_for_status", "timeout", "level", "local", "wait_for_no_relocating_shards")


class _Creation(Strict):
    mappings: Json = {}  # noqa: RUF012
    settings: Json = {}  # noqa: RUF012
    aliases: Json = {}  # noqa: RUF012


def _settings(schema: Schema) -> Json:
    flat = {"number_of_shards": "1", "number_of_replicas": "0"} | schema.mapping.settings
    tree: Json = {}
    for name, value in flat.items():
        branch: Any = value
        for key in reversed(name.split(".")):
            branch = {key: branch}
        tree = merged(tree, branch)
    return {"index": tree}


_PARTS: dict[str, Callable[[Schema], Json]] = {
    "aliases": lambda _: {},
    "mappings": Schema.described,
    "settings": _settings,
}


class Indices:
    def __init__(self, catalog: Catalog, runner: Runner) -> None:
        self._catalog, self._runner = catalog, runner

    async def _named(self, call: Call, known: tuple[str, ...] = ()) -> list[Served]:
        lenient, body = call.flag("ignore_unavailable"), call.options(known)
        convert({key: value for key, value in body.items() if key not in known}, Strict, "this request")
        await self._runner.check_store(self._catalog.first.docs)
        return await self._catalog.several(call.caller, call.index, lenient)

    async def _declare(self, call: Call, served: Served, mappings: Json, settings: Json) -> None:
        def decide(searcher: Searcher) -> Revision:
            schema = Schema(searcher)
            revision = Revision(settings=schema.settings_for(schema.mapping.extended(mappings, settings)))
            served.note(call.caller, "declare", {"mappings": mappings, "settings": settings})
            return revision

        await served.writer.revise(decide)

    async def create(self, call: Call) -> Json:
        body = call.options(["timeout"])
        request = convert({key: value for key, value in body.items() if key != "timeout"}, _Creation, "a new index")
        if request.aliases:
            raise unsupported("[aliases]")
        decode_mapping("").extended(request.mappings, request.settings)  # so that a wrong one makes nothing
        served = await self._catalog.make(call.caller, call.index)
        try:
            await self._declare(call, served, request.mappings, request.settings)
        except Refusal, UsageError:
            await self._catalog.drop(call.caller, call.index)
            raise
        return _DONE | {"shards_acknowledged": True, "index": served.name}

    async def delete(self, call: Call) -> Json:
        lenient = call.flag("ignore_unavailable")
        call.parameters(["timeout"])
        if "*" in call.index or call.index == "_all":
            raise Refusal("Wildcard expressions or all indices are not allowed")
        for served in await self._catalog.several(call.caller, call.index, lenient):
            await self._catalog.drop(call.caller, served.name)
        return _DONE

    async def put(self, part: str, call: Call) -> Json:
        served, body = await self._catalog.one(call.caller, call.index, WRITER), call.options()
        await self._declare(call, served, *((body, {}) if part == "mappings" else ({}, body.get("settings", body))))
        return _DONE

    async def describe(self, parts: list[str], call: Call) -> Json:
        def work(searcher: Searcher) -> Any:
            return {part: _PARTS[part](Schema(searcher.as_elasticsearch())) for part in parts}

        return {each.name: await self._runner.read(call.request, each.docs, work) for each in await self._named(call)}

    async def exists(self, call: Call) -> Json:
        if not await self._named(call):
            raise no_index(call.index)
        return {}

    async def alias(self, call: Call) -> Json:
        raise Refusal(f"alias [{call.id}] missing", 404, "aliases_not_found_exception")

    async def data_stream(self, call: Call) -> Json:
        raise no_index(str(call.id))

    async def refresh(self, call: Call) -> Json:
        await self._named(call)
        return {"_shards": SHARDS}

    async def health(self, call: Call) -> Json:
        count = len(await self._named(call, _HEALTH))
        nodes = {"number_of_nodes": 1, "number_of_data_nodes": 1}
        shards = {"active_primary_shards": count, "active_shards": count, "unassigned_shards": 0}
        return {"cluster_name": call.caller.home, "status": "green", "timed_out": False, **nodes, **shards}
