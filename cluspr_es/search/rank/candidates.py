"""From scores to opened documents, best first, ties by id."""

from collections.abc import Sequence

import msgspec
import numpy as np

from cluspr_es.search.lists.sets import contains
from cluspr_es.search.match.clauses import Inputs
from cluspr_es.search.match.spans import first_spots
from cluspr_es.search.rank.bm25 import Weighted
from cluspr_es.segment.records import Part


class Candidate(msgspec.Struct, gc=False):
    number: int
    score: float
    head: Part  # id, title, fields, and the start of the text
    extent: int  # its parts
    part: int  # the part that suits the query best: for all but long documents, the only one
    text: str  # of that part
    word: int | None = None  # of that text, where a phrase or the like starts


def part_merits(parts: np.ndarray, terms: Sequence[Weighted]) -> np.ndarray:
    """For parts of long documents, the weight of the terms that each has."""
    merits = np.zeros(len(parts))
    for postings, weight in terms:
        merits += contains(postings.parts, parts) * (weight * postings.idf)
    return merits


def _best_parts(docs: np.ndarray, extents: np.ndarray, terms: Sequence[Weighted]) -> np.ndarray:
    starts = np.cumsum(extents) - extents
    parts = (np.repeat(docs - starts, extents) + np.arange(extents.sum())).astype(np.int32)
    return parts[np.lexsort((-part_merits(parts, terms), np.repeat(starts, extents)))[starts]]


def open_candidates(
    inputs: Inputs,
    docs: np.ndarray,
    scores: np.ndarray,
    terms: Sequence[Weighted],
    spots: Sequence[np.ndarray],
    chosen: np.ndarray | None = None,
) -> list[Candidate]:
    """In one request. Of a long document, only the first part is read, and the best or the `chosen` one."""
    snapshot = inputs.snapshot
    numbers = parts = docs.tolist()
    sizes = (extents := snapshot.extents(docs)).tolist()
    if chosen is not None:
        parts = chosen.tolist()
    elif sum(sizes) > len(docs):
        parts = _best_parts(docs, extents, terms).tolist()
    matched = first_spots(snapshot, docs, spots)
    shown = [matched.get(number, (part, None)) for number, part in zip(numbers, parts, strict=True)]
    wanted = list(dict.fromkeys(numbers + [part for part, _ in shown]))
    stored = dict(zip(wanted, snapshot.parts(np.array(wanted, np.int64), inputs.context), strict=True))
    found = zip(numbers, scores.tolist(), sizes, shown, strict=True)
    return [
        Candidate(n, score, stored[n], size, part, stored[part].text, word) for n, score, size, (part, word) in found
    ]


def in_order(candidates: list[Candidate]) -> list[Candidate]:
    return sorted(candidates, key=lambda candidate: (-candidate.score, candidate.head.id))
