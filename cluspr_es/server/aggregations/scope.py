"""What the aggregations of one request share, and the buckets that they make."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from cluspr_es.query.names import Field
from cluspr_es.query.tree import Purpose
from cluspr_es.server.columns import Column
from cluspr_es.server.dsl import Compiler
from cluspr_es.server.protocol import Json, Refusal
from cluspr_es.server.schema import Schema, Typed

MAX_BUCKETS = 65_536

Inner = Callable[[np.ndarray], Json]  # the answers of the aggregations within a bucket, for its documents


class Scope:
    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        self._compiler = Compiler(schema, Purpose.LIST)
        self._columns: dict[str, Column] = {}
        self._filters: dict[int, np.ndarray] = {}
        self._buckets = 0

    def column(self, name: str, unmapped: str) -> Column:
        """A field that no document has is an empty one of the type `unmapped`."""
        if name in self._columns:
            return self._columns[name]
        if typed := self.schema.typed(name):
            return self._columns.setdefault(name, Column(self.schema, name, typed))
        return Column(self.schema, name, Typed(Field(""), unmapped))

    def passing(self, clause: Any, docs: np.ndarray) -> np.ndarray:
        if id(clause) not in self._filters:
            self._filters[id(clause)] = self.schema.searcher.matches(self._compiler.filter(clause))
        return docs.compress(np.isin(docs, self._filters[id(clause)]))

    def count(self, buckets: int) -> None:
        self.schema.searcher.check()
        self._buckets += buckets
        if self._buckets > MAX_BUCKETS:
            raise Refusal(
                f"The aggregations have more than {MAX_BUCKETS:,} buckets.", type="too_many_buckets_exception"
            )


class Groups(NamedTuple):
    """Documents by key. One with several values is in each of their groups once."""

    keys: np.ndarray  # rising
    counts: np.ndarray
    starts: np.ndarray
    members: np.ndarray

    @classmethod
    def of(cls, owners: np.ndarray, keys: np.ndarray) -> Groups:
        """From a row for each value, in the order of their documents."""
        order = keys.argsort(kind="stable")
        owners, keys = owners.take(order), keys.take(order)
        is_new = np.append(True, (keys[1:] != keys[:-1]) | (owners[1:] != owners[:-1]))[: len(keys)]
        owners, keys = owners.compress(is_new), keys.compress(is_new)
        starts = np.append(True, keys[1:] != keys[:-1])[: len(keys)].nonzero()[0]
        return cls(keys.take(starts), np.diff(starts, append=len(keys)), starts, owners)

    def docs(self, at: int) -> np.ndarray:
        return self.members[self.starts[at] : self.starts[at] + self.counts[at]]


def bucket(docs: np.ndarray, inner: Inner) -> Json:
    return {"doc_count": len(docs), **inner(docs)}
