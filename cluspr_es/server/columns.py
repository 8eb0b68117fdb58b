"""A field's values as Elasticsearch sorts and counts them."""

from bisect import bisect_left
from typing import Any

import numpy as np

from cluspr_es.fields.values import Kind
from cluspr_es.server.moments import Calendar
from cluspr_es.server.protocol import Refusal, Scalar
from cluspr_es.server.schema import Schema, Typed

_KINDS = {"long": Kind.NUMBER, "double": Kind.NUMBER, "date": Kind.DATE}


class Column:
    """A value goes by its **ordinal**, which rises with it: its rank, or of a date its milliseconds."""

    def __init__(self, schema: Schema, name: str, typed: Typed) -> None:
        self.name, self.type = name, typed.type
        if self.type in ("text", "dense_vector") or typed.field.name in ("id", "text"):
            advice = f" Use a keyword field, such as [{name}.keyword]." * (typed.field.name not in ("id", "text"))
            raise Refusal(f"The field [{name}] cannot be sorted or aggregated by.{advice}")
        self._values = schema.searcher.values(typed.field.name, self.type not in _KINDS)
        if self.type in _KINDS and self._values.kinds - {_KINDS[self.type]}:
            raise Refusal(f"The field [{name}] is of type [{self.type}], but has values of another kind.")

    def _ordinals(self, ranks: np.ndarray) -> np.ndarray:
        if self.type != "date":
            return ranks
        return (self._values.numbers(ranks) * 1e6).round().astype(np.int64) // 1000

    def of(self, docs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A row for each value of these rising documents: its document, and its ordinal."""
        owners, ranks = self._values.of(docs)
        return owners, self._ordinals(ranks)

    def extreme(self, docs: np.ndarray, highest: bool) -> np.ndarray:
        """Each one's lowest or highest ordinal, or NaN."""
        places, count = self._values.lowest(docs, highest).astype(np.int64), len(self._values)
        found, has = np.full(len(docs), np.nan), places < count
        found[has] = self._ordinals(count - 1 - places[has] if highest else places[has])
        return found

    def numbers(self, ordinals: np.ndarray) -> np.ndarray:
        if self.type == "keyword":
            raise Refusal(f"Field [{self.name}] of type [keyword] is not supported for this aggregation.")
        if self.type == "boolean":
            return np.array(self.labels(np.arange(len(self._values))), float).take(ordinals)
        return ordinals.astype(float) if self.type == "date" else self._values.numbers(ordinals)

    def labels(self, ordinals: np.ndarray) -> list[Any]:
        """The values, as JSON has them."""
        if self.type in ("date", "double"):
            return list((ordinals if self.type == "date" else self._values.numbers(ordinals)).tolist())
        return list(map(self.read, self._values.texts(ordinals)))

    def read(self, value: Scalar) -> Any:
        """A value that a request gives, as a label."""
        try:
            match self.type:
                case "date":
                    return Calendar().read(value)
                case "boolean":
                    return int(value in (1, "true"))
                case "long" if isinstance(value, int) or str(value).lstrip("-").isdecimal():
                    return int(value)
                case "long" | "double":
                    return float(value)
        except ValueError:
            raise Refusal(f"[{value}] is no value of the field [{self.name}], of type [{self.type}].") from None
        return str(value)

    def place(self, value: Scalar) -> float:
        """Its ordinal or, if no document has it, a number between its neighbours'."""
        label, count = self.read(value), len(self._values)
        if self.type == "date":
            return float(label)

        def label_of(rank: int) -> Any:
            return self.labels(np.array([rank]))[0]

        rank = bisect_left(range(count), label, key=label_of)
        return rank if rank < count and label_of(rank) == label else rank - 0.5
