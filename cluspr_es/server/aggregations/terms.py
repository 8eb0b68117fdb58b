"""A bucket for each value: `terms`, and `composite` to page through all of them."""

from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta

from cluspr_es.server.aggregations.scope import MAX_BUCKETS, Groups, Inner, Scope, bucket
from cluspr_es.server.columns import Column
from cluspr_es.server.moments import Calendar
from cluspr_es.server.protocol import Count, Json, Refusal, Scalar, Strict, convert, listed, only_entry, unsupported

Direction = Literal["asc", "desc"]
Size = Annotated[int, Meta(ge=1)]
Listed = Annotated[list[Scalar], Meta(max_length=1000)]


class _Terms(Strict):
    field: str
    size: Size = 10
    order: dict[str, Direction] | list[dict[str, Direction]] = []  # noqa: RUF012
    min_doc_count: Count = 1
    missing: Scalar | None = None
    include: Listed | None = None
    exclude: Listed = []  # noqa: RUF012
    shard_size: int = 0


class _Source(Strict):
    field: str
    order: Direction = "asc"


class _Composite(Strict):
    sources: Annotated[list[Json], Meta(min_length=1, max_length=1)]
    size: Size = 10
    after: dict[str, Scalar] | None = None


def _groups(scope: Scope, column: Column, options: _Terms, docs: np.ndarray) -> Groups:
    owners, keys = column.of(docs)
    if options.missing is not None:
        lacking = np.setdiff1d(docs, owners)
        owners, keys = np.append(owners, lacking), np.append(keys, np.full(len(lacking), column.place(options.missing)))
        owners, keys = owners.take(order := owners.argsort(kind="stable")), keys.take(order)
    groups = Groups.of(owners, keys)
    if not options.min_doc_count:
        unused = np.setdiff1d(column.of(scope.schema.searcher.matches("*"))[1], groups.keys)
        none = np.zeros(len(unused), np.intp)
        keys, counts, starts = map(np.append, groups[:3], (unused, none, none), strict=True)
        groups = Groups(keys, counts, starts, groups.members)
    return groups


def _order_key(name: str, groups: Groups, chosen: np.ndarray, inner: Inner) -> np.ndarray:
    if name in ("_count", "_key"):
        return (groups.counts if name == "_count" else groups.keys).take(chosen)
    if len(chosen) > MAX_BUCKETS:
        raise Refusal(f"At most {MAX_BUCKETS:,} values can be ordered by [{name}].")
    aggregation, _, part = name.partition(".")

    def measured(at: int) -> Any:
        found = {key.rpartition("#")[2]: value for key, value in inner(groups.docs(at)).items()}.get(aggregation, {})
        if (key := part or ("value" if "value" in found else "doc_count")) not in found:
            raise Refusal(f"Invalid aggregation order path [{name}].")
        return found[key]

    return np.array([measured(at) for at in chosen.tolist()], float)  # one with no value is NaN, and comes last


def _keyed(column: Column, label: Any) -> Json:
    if column.type in ("date", "boolean"):
        return {
            "key": label,
            "key_as_string": Calendar().write(label) if column.type == "date" else str(bool(label)).lower(),
        }
    return {"key": label}


def terms(scope: Scope, body: Any, docs: np.ndarray, inner: Inner) -> tuple[str, Json]:
    options = convert(body, _Terms, "[terms]")
    column = scope.column(options.field, "keyword")
    groups = _groups(scope, column, options, docs)
    wanted = ~np.isin(groups.keys, list(map(column.place, options.exclude)))
    if options.include is not None:
        wanted &= np.isin(groups.keys, list(map(column.place, options.include)))
    chosen = (wanted & (groups.counts >= options.min_doc_count)).nonzero()[0]
    rules = [*(only_entry(each, "[order]") for each in listed(options.order or {"_count": "desc"})), ("_key", "asc")]
    keys = [_order_key(name, groups, chosen, inner) * (-1 if way == "desc" else 1) for name, way in reversed(rules)]
    shown = chosen.take(np.lexsort(keys)[: options.size])
    scope.count(len(shown))
    is_real = groups.keys.take(shown) % 1 == 0  # else it is `missing`, and no document has that value
    labels = iter(column.labels(groups.keys.take(shown).compress(is_real).astype(np.int64)))
    stand_in = None if options.missing is None else column.read(options.missing)
    buckets = [
        _keyed(column, next(labels) if real else stand_in) | bucket(groups.docs(at), inner)
        for at, real in zip(shown.tolist(), is_real.tolist(), strict=True)
    ]
    others = int(groups.counts.take(chosen).sum() - groups.counts.take(shown).sum())
    kind = {"keyword": "sterms", "double": "dterms"}.get(column.type, "lterms")
    return kind, {"doc_count_error_upper_bound": 0, "sum_other_doc_count": others, "buckets": buckets}


def composite(scope: Scope, body: Any, docs: np.ndarray, inner: Inner) -> tuple[str, Json]:
    options = convert(body, _Composite, "[composite]")
    name, named = only_entry(options.sources[0], "[sources]")
    kind, own = only_entry(named, "[sources]")
    if kind != "terms":
        raise unsupported(f"The source [{kind}] of [composite]")
    source = convert(own, _Source, "[terms]")
    column, sign = scope.column(source.field, "keyword"), -1 if source.order == "desc" else 1
    groups = Groups.of(*column.of(docs))
    chosen = np.arange(len(groups.keys))[::sign]
    if options.after is not None:
        if list(options.after) != [name]:
            raise Refusal(f"[after] must have the one key [{name}].")
        chosen = chosen.compress(groups.keys.take(chosen) * sign > column.place(options.after[name]) * sign)
    scope.count(len(chosen := chosen[: options.size]))
    buckets = [
        {"key": {name: bool(label) if column.type == "boolean" else label}} | bucket(groups.docs(at), inner)
        for at, label in zip(chosen.tolist(), column.labels(groups.keys.take(chosen)), strict=True)
    ]
    return "composite", {"after_key": buckets[-1]["key"], "buckets": buckets} if buckets else {"buckets": []}
