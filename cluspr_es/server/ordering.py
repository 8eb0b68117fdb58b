"""`sort` and `search_after`. Ties go by the documents' numbers, as in Elasticsearch."""

from bisect import bisect_left
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np

from cluspr_es.query.names import Field
from cluspr_es.server.columns import Column
from cluspr_es.server.protocol import Json, Refusal, Strict, convert, only_entry
from cluspr_es.server.schema import Schema, Typed

MAX_KEYS = 16

_LAST_LONG = 2**63 - 1
_NO_VALUE = {  # as Elasticsearch shows it, at the low end and at the high
    "keyword": (None, None),
    "double": ("-Infinity", "Infinity"),
    "boolean": (-(2**31), 2**31 - 1),
    "long": (-_LAST_LONG - 1, _LAST_LONG),
    "date": (-_LAST_LONG - 1, _LAST_LONG),
}

ByDocument = Callable[[np.ndarray], np.ndarray]  # of rising documents


class _Options(Strict):
    order: Literal["asc", "desc", "ASC", "DESC"] | None = None
    missing: Literal["_last", "_first"] = "_last"
    mode: Literal["min", "max"] | None = None
    unmapped_type: Literal["keyword", "long", "integer", "double", "float", "date", "boolean"] | None = None


class _Key(NamedTuple):
    numbers: ByDocument  # they rise with the values
    shown: Callable[[np.ndarray], list[Any]]  # those values
    place: Callable[[Any], float]  # the number of a value that was shown
    sign: int


class Ordering:
    def __init__(self, schema: Schema, sort: list[str | Json], scores: ByDocument, positions: ByDocument) -> None:
        """`positions` are what `_doc` sorts by."""
        if len(sort) > MAX_KEYS:
            raise Refusal(f"[sort] may have at most {MAX_KEYS} keys.")
        self._schema, self._scores, self._positions = schema, scores, positions
        named: list[tuple[str, Any]] = [
            (each, {}) if isinstance(each, str) else only_entry(each, "[sort]") for each in sort
        ]
        self.names = [name for name, _ in named]
        self._keys = [
            self._key(name, convert({"order": body} if isinstance(body, str) else body, _Options, "[sort]"))
            for name, body in named
        ]

    def _key(self, name: str, options: _Options) -> _Key:
        sign = -1 if (options.order or ("desc" if name == "_score" else "asc")).lower() == "desc" else 1
        if name in ("_score", "_doc", "_shard_doc"):
            numbers = self._scores if name == "_score" else self._positions
            return _Key(
                numbers, lambda docs: numbers(docs).tolist(), lambda v: convert(v, float, "[search_after]"), sign
            )
        return self._by_id(sign) if name == "_id" else self._by_field(name, options, sign)

    def _by_id(self, sign: int) -> _Key:
        searcher = self._schema.searcher

        def numbers(docs: np.ndarray) -> np.ndarray:
            return searcher.values("id", True).lowest(docs, False)

        def place(value: Any) -> float:
            docs = (live := searcher.matches("*")).take(numbers(live).argsort())
            at = bisect_left(range(len(docs)), str(value), key=lambda at: searcher.ids(docs[at : at + 1])[0])
            if at == len(docs):
                return np.inf
            return int(numbers(docs[at : at + 1])[0]) - 0.5 * (searcher.ids(docs[at : at + 1]) != [value])

        return _Key(numbers, searcher.ids, place, sign)

    def _by_field(self, name: str, options: _Options, sign: int) -> _Key:
        if not (typed := self._schema.typed(name)):
            if not options.unmapped_type:
                raise Refusal(f"No mapping found for [{name}] in order to sort on", type="query_shard_exception")
            kind = {"integer": "long", "float": "double"}.get(options.unmapped_type, options.unmapped_type)
            typed = Typed(Field(""), kind)
        column, highest = Column(self._schema, name, typed), options.mode == "max" if options.mode else sign < 0
        none = sign * (np.inf if options.missing == "_last" else -np.inf)
        shown_for_none = _NO_VALUE[column.type][none > 0]

        def shown(docs: np.ndarray) -> list[Any]:
            has = ~np.isnan(ordinals := column.extreme(docs, highest))
            labels = iter(column.labels(ordinals[has].astype(np.int64)))
            return [next(labels) if each else shown_for_none for each in has.tolist()]

        def place(value: Any) -> float:
            return none if value in (None, shown_for_none) else column.place(value)

        def numbers(docs: np.ndarray) -> np.ndarray:
            return np.where(np.isnan(ordinals := column.extreme(docs, highest)), none, ordinals)

        return _Key(numbers, shown, place, sign)

    def first(self, docs: np.ndarray, count: int, after: list[Any] | None = None) -> np.ndarray:
        """The first so many of these rising documents, in order."""
        if after is not None:
            docs = docs.compress(self._are_after(docs, after))
        if not count:
            return docs[:0]
        if count < len(docs):
            leading = self._keys[0].numbers(docs) * self._keys[0].sign
            docs = docs.compress(leading <= np.partition(leading, count - 1)[count - 1])
        return docs.take(np.lexsort([key.numbers(docs) * key.sign for key in reversed(self._keys)])[:count])

    def _are_after(self, docs: np.ndarray, after: list[Any]) -> np.ndarray:
        if len(after) != len(self._keys):
            raise Refusal(f"search_after has {len(after)} value(s) but sort has {len(self._keys)}.")
        later, tied = np.zeros(len(docs), bool), np.arange(len(docs))
        for key, value in zip(self._keys, after, strict=True):
            own, bar = key.numbers(docs.take(tied)).astype(float) * key.sign, key.place(value) * key.sign
            later[tied.compress(own > bar)] = True
            tied = tied.compress(own == bar)
        return later

    def values(self, docs: np.ndarray) -> list[list[Any]]:
        """Each hit's `sort`."""
        order = docs.argsort()
        rows = list(zip(*(key.shown(docs.take(order)) for key in self._keys), strict=True))
        return [list(rows[at]) for at in order.argsort().tolist()]
