"""A request's aggregations, each with those inside it."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from cluspr_es.server.aggregations import intervals, terms
from cluspr_es.server.aggregations.measures import MEASURES, measure
from cluspr_es.server.aggregations.scope import Inner, Scope, bucket
from cluspr_es.server.protocol import Json, Refusal, Strict, convert, only_entry
from cluspr_es.server.schema import Schema

MAX_NESTING = 8


class _Filters(Strict):
    filters: dict[str, Any] | list[Any]


class _Missing(Strict):
    field: str


def _filter(scope: Scope, body: Any, docs: np.ndarray, inner: Inner) -> tuple[str, Json]:
    return "filter", bucket(scope.passing(body, docs), inner)


def _filters(scope: Scope, body: Any, docs: np.ndarray, inner: Inner) -> tuple[str, Json]:
    given = convert(body, _Filters, "[filters]").filters
    scope.count(len(given))
    if isinstance(given, list):
        return "filters", {"buckets": [bucket(scope.passing(each, docs), inner) for each in given]}
    return "filters", {"buckets": {name: bucket(scope.passing(given[name], docs), inner) for name in sorted(given)}}


def _missing(scope: Scope, body: Any, docs: np.ndarray, inner: Inner) -> tuple[str, Json]:
    owners, _ = scope.column(convert(body, _Missing, "[missing]").field, "keyword").of(docs)
    return "missing", bucket(np.setdiff1d(docs, owners), inner)


def _global(scope: Scope, body: Any, docs: np.ndarray, inner: Inner) -> tuple[str, Json]:
    convert(body, Strict, "[global]")
    return "global", bucket(scope.schema.searcher.matches("*"), inner)


_BUCKETS: dict[str, Callable[[Scope, Any, np.ndarray, Inner], tuple[str, Json]]] = {
    "terms": terms.terms,
    "composite": terms.composite,
    "histogram": intervals.histogram,
    "date_histogram": intervals.date_histogram,
    "range": partial(intervals.ranges, "range"),
    "date_range": partial(intervals.ranges, "date_range"),
    "filter": _filter,
    "filters": _filters,
    "missing": _missing,
    "global": _global,
}


def aggregate(schema: Schema, asked: Json, docs: np.ndarray, typed_keys: bool) -> Json:
    """Of these rising documents. With `typed_keys`, each name has its kind before it."""
    scope = Scope(schema)

    def run(asked: Any, depth: int, docs: np.ndarray) -> Json:
        found = {}
        for name, body in convert(asked, dict[str, Json], "[aggs]").items() if asked else ():
            if depth > MAX_NESTING:
                raise Refusal(f"Aggregations are nested more than {MAX_NESTING} deep.")
            scope.count(0)
            within = body.get("aggs") or body.get("aggregations")
            own = {key: value for key, value in body.items() if key not in ("aggs", "aggregations", "meta")}
            kind, options = only_entry(own, f"the aggregation [{name}]")
            if kind in _BUCKETS:
                kind, result = _BUCKETS[kind](scope, options, docs, partial(run, within, depth + 1))
            elif kind not in MEASURES:
                known = ", ".join([*_BUCKETS, *MEASURES])
                raise Refusal(f"The aggregation [{kind}] is not supported. Use one of: {known}.")
            elif within:
                raise Refusal(f"Aggregator [{name}] of type [{kind}] cannot accept sub-aggregations")
            else:
                result = measure(kind, scope, options, docs)
            found[f"{kind}#{name}" if typed_keys else name] = {
                key: body[key] for key in body.keys() & {"meta"}
            } | result
        return found

    return run(asked, 1, docs)
