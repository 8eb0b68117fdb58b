"""A field whose values are vectors that the user supplies."""

from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np

from cluspr_es.errors import UsageError

SIMILARITIES = ("cosine", "dot_product", "l2_norm", "max_inner_product")
MAX_DIMENSIONS = 4096


class VectorField(msgspec.Struct, frozen=True):
    name: str
    dimensions: int
    similarity: str = "cosine"

    def __post_init__(self) -> None:
        if self.similarity not in SIMILARITIES or not 1 <= self.dimensions <= MAX_DIMENSIONS:
            raise UsageError(
                f"A vector has 1 to {MAX_DIMENSIONS:,} dimensions, and a similarity of {', '.join(SIMILARITIES)}."
            )

    def rows(self, values: Sequence[Any]) -> np.ndarray:
        """Raises `UsageError` unless each is such a vector."""
        try:
            rows = np.array(values)
        except ValueError:
            rows = np.empty(0)
        if rows.shape[1:] != (self.dimensions,) or rows.dtype.kind not in "if" or not (np.abs(rows) < 1e18).all():
            raise UsageError(f"The field {self.name!r} takes a list of {self.dimensions} finite numbers.")
        lengths = np.linalg.norm(rows := rows.astype(np.float32), axis=1)
        if self.similarity == "cosine" and not lengths.all():
            raise UsageError(f"A vector of zeros has no cosine, which the field {self.name!r} compares by.")
        if self.similarity == "dot_product" and not np.allclose(lengths, 1, atol=1e-3):
            raise UsageError(f"The field {self.name!r} compares by dot_product, which takes vectors of length 1.")
        return rows

    def scores(self, cosines: np.ndarray, lengths: np.ndarray, query_length: float) -> np.ndarray:
        """As Elasticsearch has them: above 0, and higher for nearer."""
        if self.similarity in ("cosine", "dot_product"):
            return (1 + cosines) / 2
        products = cosines * lengths * query_length
        if self.similarity == "l2_norm":
            return 1 / (1 + (lengths**2 + query_length**2 - 2 * products).clip(0))
        return np.where(products < 0, 1 / (1 + np.abs(products)), 1 + products)

    def score_of(self, similarity: float) -> float:
        """Of a cosine, a product or a distance."""
        if self.similarity == "l2_norm":
            return 1 / (1 + similarity * similarity)
        return float(self.scores(np.array([similarity]), np.ones(1), 1)[0])


def without(fields: dict[str, Any], vectors: Sequence[VectorField]) -> dict[str, Any]:
    """The fields that hold words and values."""
    names = [each.name for each in vectors]
    return {name: value for name, value in fields.items() if name not in names} if names else fields
