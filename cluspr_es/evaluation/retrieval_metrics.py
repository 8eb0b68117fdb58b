"""How good one ranking is. `grades` are the judgements of its query: document id to grade, 0 for irrelevant."""

from collections.abc import Iterable, Mapping, Sequence
from math import log2


def ndcg(ranking: Sequence[str], grades: Mapping[str, int], depth: int = 10) -> float:
    """Normalised discounted cumulative gain, with the grade as the gain, as trec_eval has it."""
    ideal = _discounted(sorted(grades.values(), reverse=True)[:depth])
    return _discounted(grades.get(document, 0) for document in ranking[:depth]) / ideal if ideal else 0.0


def recall(ranking: Sequence[str], grades: Mapping[str, int], depth: int = 100) -> float:
    relevant = {document for document, grade in grades.items() if grade > 0}
    return len(relevant.intersection(ranking[:depth])) / len(relevant) if relevant else 0.0


def tsap(ranking: Sequence[str], grades: Mapping[str, int], depth: int = 10) -> float:
    """The paper's TREC-style average precision, which is at most 0.293 at depth 10.

    A hit at rank i earns 1/i if it has the query's highest grade, and half of that if it is only partly relevant.
    """
    highest = max(grades.values(), default=0)
    found = enumerate((grades.get(document, 0) for document in ranking[:depth]), 1)
    return sum((1 if grade == highest else 0.5) / rank for rank, grade in found if grade > 0) / depth


def _discounted(gains: Iterable[int]) -> float:
    return sum(max(gain, 0) / log2(rank + 1) for rank, gain in enumerate(gains, 1))
