"""Aggregations that give numbers."""

from typing import Any

import numpy as np

from cluspr_es.server.aggregations.scope import Groups, Scope
from cluspr_es.server.moments import Calendar
from cluspr_es.server.protocol import Json, Strict, convert

MEASURES = ("min", "max", "avg", "sum", "stats", "value_count", "cardinality")


class _Options(Strict):
    field: str
    precision_threshold: int = 0  # every count is exact


def measure(kind: str, scope: Scope, body: Any, docs: np.ndarray) -> Json:
    column = scope.column(convert(body, _Options, f"[{kind}]").field, "double")
    owners, ordinals = column.of(docs)
    if kind == "cardinality":
        return {"value": len(np.unique(ordinals))}
    if kind == "value_count":  # a document's keywords are a set, but its numbers are a list
        return {"value": len(Groups.of(owners, ordinals).members if column.type == "keyword" else ordinals)}
    numbers = column.numbers(ordinals)
    ways: dict[str, Any] = {"min": np.min, "max": np.max, "avg": np.mean, "sum": np.sum}
    found = {name: float(way(numbers)) if len(numbers) or name == "sum" else None for name, way in ways.items()}
    shown: Json = found if kind == "stats" else {"value": found[kind]}
    if column.type == "date" and len(numbers):
        last = Calendar().read("9999-12-31")
        shown |= {
            f"{name}_as_string": Calendar().write(v) for name, v in shown.items() if v is not None and abs(v) < last
        }
    return {"count": len(numbers), **shown} if kind == "stats" else shown
