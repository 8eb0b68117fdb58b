"""One request: its caller, its URL's parameters and its body; and the answer in the form that it asks for."""

import re
from collections.abc import Collection as Names
from typing import Any, NamedTuple

from starlette.requests import Request
from starlette.responses import Response

from cluspr_es.server.catalog import Caller
from cluspr_es.server.protocol import Json, Refusal, answer, decode, unsupported
from cluspr_es.server.source import is_named, pruned

MAX_QUERY_BODY = 1 << 20
SOURCE = ("_source", "_source_includes", "_source_excludes", "_source_exclude_vectors")
QUERY = {"q": "query", "df": "default_field", "default_operator": "default_operator"}

_FLAGS = {"true": True, "": True, "false": False}
_IDLE = """human error_trace master_timeout cluster_manager_timeout wait_for_active_shards preference realtime
    request_cache search_type allow_partial_search_results expand_wildcards allow_no_indices""".split()


class Reply(NamedTuple):
    value: Any
    status: int = 200


class Call:
    """The parameters in `_IDLE` have nothing to act on, with one shard and one copy of it."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.caller: Caller = request.scope["caller"]
        self.body: bytes = request.scope["body"]
        self.index: str = request.path_params.get("index", "")
        self.id: str | None = request.path_params.get("id")
        given = request.query_params.items() if request.scope["query_string"] else ()
        self._given = {name: value for name, value in given if name not in _IDLE}
        self._pretty, self._paths = self.flag("pretty"), self._given.pop("filter_path", "")

    def flag(self, name: str) -> bool:
        if (value := _FLAGS.get(self._given.pop(name, "false"))) is None:
            raise Refusal(f"The parameter [{name}] takes true or false.")
        return value

    def parameters(self, known: Names[str] = ()) -> Json:
        """In the form that a body has them."""
        given: Json = dict(self._given)
        if unknown := given.keys() - known:
            raise unsupported(f"The parameter [{min(unknown)}] of this request")
        if syntax := {option: given.pop(name) for name, option in QUERY.items() if name in given}:
            given["query"] = {"query_string": syntax}
        if (total := given.get("track_total_hits")) is not None:
            given["track_total_hits"] = (
                int(total) if re.fullmatch(r"-?[0-9]{1,18}", total) else _FLAGS.get(total, total)
            )
        if "sort" in given:
            keys = [each.rpartition(":") for each in given["sort"].split(",")]
            given["sort"] = [{name: order} if name else order for name, _, order in keys]
        return _with_source(given)

    def options(self, known: Names[str] = ()) -> Json:
        """The body of a request that reads, and the URL's parameters, which win."""
        given = self.parameters(known)
        self.check_size()
        return (decode(self.body, "the body") if self.body.strip() else {}) | given

    def check_size(self) -> None:
        if len(self.body) > MAX_QUERY_BODY:
            raise Refusal(f"The body of a search is larger than the limit of {MAX_QUERY_BODY >> 20} MiB.", 413)

    def response(self, reply: Any) -> Response:
        if isinstance(reply, Response):
            return reply
        value, status = reply if isinstance(reply, Reply) else (reply, 200)
        if self._paths and isinstance(value, dict):
            patterns = self._paths.split(",")
            kept, cut = (
                [each for each in patterns if each[:1] != "-"],
                [each[1:] for each in patterns if each[:1] == "-"],
            )
            value = pruned(value, lambda path: _is_under(path, kept or ["**"]) and not _is_under(path, cut))
        return answer(value, status, self._pretty)


def _with_source(given: Json) -> Json:
    if (source := given.get("_source")) is not None:
        given["_source"] = _FLAGS.get(source, source.split(","))
    parts: Json = {name.removeprefix("_source_"): given.pop(name) for name in SOURCE[1:] if name in given}
    parts = {key: value if key == "exclude_vectors" else value.split(",") for key, value in parts.items()}
    if parts and (source := given.get("_source", True)):
        given["_source"] = ({} if source is True else {"includes": source}) | parts
    return given


def _is_under(path: str, patterns: list[str]) -> bool:
    """In a pattern, `*` stays within one key and `**` stands for any number of keys."""
    keys = path.split(".")
    for pattern in patterns:
        reached = {0}  # how many keys the pattern so far can have taken
        for step in pattern.split("."):
            if step == "**":
                reached = set(range(min(reached, default=len(keys) + 1), len(keys) + 1))
            else:
                reached = {at + 1 for at in reached if at < len(keys) and is_named(keys[at], [step])}
        if reached:
            return True
    return False
