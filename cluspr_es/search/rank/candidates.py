"""From scores to opened documents, best first, ties by id."""

from collections.abc import Callable, Sequence

import msgspec
import numpy as np

from cluspr_es.search.lists.sets import contains
from cluspr_es.search.match.checks import Inputs, Match
from cluspr_es.search.match.confirming import open_documents
from cluspr_es.search.rank.bm25 import Weighted
from cluspr_es.segment.records import Part


class Candidate(msgspec.Struct, gc=False):
    number: int
    score: float
    head: Part  # id, title, fields, and the start of the text
    part: int  # the part that suits the query best: for all but long documents, the only one
    text: str  # of that part


def verified(
    inputs: Inputs, match: Match, rank: Callable[[int], tuple[np.ndarray, np.ndarray]], k: int
) -> tuple[np.ndarray, np.ndarray, dict[int, int]]:
    """Matches that include the best `k`. The leaders that `rank` gives are checked, in growing rounds."""
    ids: dict[int, str] = {}
    passed: dict[int, int | None] = {}
    want = k
    while True:
        docs, values = rank(want)
        for doc in open_documents(inputs, np.array(sorted(set(docs.tolist()) - ids.keys()), np.int32)):
            ids[doc.number] = doc.head.id
            if match.confirms(doc):
                passed[doc.number] = doc.part
        order = sorted(zip((-values).tolist(), map(ids.get, docs.tolist()), range(len(docs)), strict=True))[:want]
        good = [at for _, _, at in order if int(docs[at]) in passed][:k]
        if len(good) >= k or len(docs) < want:
            return docs[good], values[good], {number: part for number, part in passed.items() if part is not None}
        want = min(want * 8, want * (k + 1) * 2 // (len(good) + 1))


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
    inputs: Inputs, docs: np.ndarray, scores: np.ndarray, terms: Sequence[Weighted], matched: dict[int, int]
) -> list[Candidate]:
    """In one request. Of a long document, only the first part and the best are read."""
    snapshot = inputs.snapshot
    numbers = parts = docs.tolist()
    if sum((extents := snapshot.extents(docs)).tolist()) > len(docs):
        parts = [matched.get(*pair) for pair in zip(numbers, _best_parts(docs, extents, terms).tolist(), strict=True)]
    wanted = list(dict.fromkeys(numbers + parts))
    stored = dict(zip(wanted, snapshot.parts(np.array(wanted, np.int64), inputs.context), strict=True))
    found = zip(numbers, scores.tolist(), parts, strict=True)
    return in_order(
        [Candidate(number, score, stored[number], part, stored[part].text) for number, score, part in found]
    )


def in_order(candidates: list[Candidate]) -> list[Candidate]:
    return sorted(candidates, key=lambda candidate: (-candidate.score, candidate.head.id))
