"""From scores to opened documents, best first, ties by id."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice

import msgspec
import numpy as np

from cluspr_es.index.snapshot import Snapshot
from cluspr_es.search.lists.sets import contains, without
from cluspr_es.search.match.checks import Match, Opened
from cluspr_es.search.rank.bm25 import Weighted
from cluspr_es.segment.records import Part

_AT_ONCE = 500


class Candidate(msgspec.Struct, gc=False):
    number: int
    score: float
    head: Part  # id, title, fields, and the start of the text
    part: int  # the part that suits the query best: for all but long documents, the only one
    text: str  # of that part


def open_documents(snapshot: Snapshot, docs: np.ndarray) -> Iterator[Opened]:
    for at in range(0, len(docs), _AT_ONCE):
        some = docs[at : at + _AT_ONCE]
        for each in zip(some.tolist(), snapshot.parts(some), snapshot.extents(some).tolist(), strict=True):
            yield Opened(snapshot, *each)


def _confirmed(snapshot: Snapshot, match: Match) -> Iterator[Opened]:
    """The matches that are not `sure`."""
    return filter(match.check, open_documents(snapshot, without(match.maybe, match.sure)))


def count_past(snapshot: Snapshot, match: Match, limit: int) -> int:
    """The number of matches, or some number above `limit`, for which fewer documents are opened."""
    if match.check is None:
        return len(match.maybe)
    return len(match.sure) + sum(1 for _ in islice(_confirmed(snapshot, match), max(limit + 1 - len(match.sure), 0)))


def resolve(snapshot: Snapshot, match: Match) -> tuple[np.ndarray, dict[int, int]]:
    """Every match; and for those that had to be checked, the part where it succeeded."""
    if match.check is None or len(match.sure) == len(match.maybe):
        return match.maybe, {}
    passed = {doc.number: doc.part for doc in _confirmed(snapshot, match)}
    docs = np.union1d(match.sure, np.fromiter(passed, np.int32, len(passed)))
    return docs, {number: part for number, part in passed.items() if part is not None}


def verified(
    snapshot: Snapshot, match: Match, rank: Callable[[int], tuple[np.ndarray, np.ndarray]], k: int
) -> tuple[np.ndarray, np.ndarray, dict[int, int]]:
    """Matches that include the best `k`. The leaders that `rank` gives are checked, in growing rounds."""
    ids: dict[int, str] = {}
    passed: dict[int, int | None] = {}
    want = k
    while True:
        docs, values = rank(want)
        for doc in open_documents(snapshot, np.array(sorted(set(docs.tolist()) - ids.keys()), np.int32)):
            ids[doc.number] = doc.head.id
            if match.confirms(doc):
                passed[doc.number] = doc.part
        order = sorted(zip((-values).tolist(), map(ids.get, docs.tolist()), range(len(docs)), strict=True))[:want]
        good = [at for _, _, at in order if int(docs[at]) in passed][:k]
        if len(good) >= k or len(docs) < want:
            return docs[good], values[good], {number: part for number, part in passed.items() if part is not None}
        want = min(want * 8, want * (k + 1) * 2 // (len(good) + 1))


def _best_parts(docs: np.ndarray, extents: np.ndarray, terms: Sequence[Weighted]) -> np.ndarray:
    starts = np.cumsum(extents) - extents
    parts = (np.repeat(docs - starts, extents) + np.arange(extents.sum())).astype(np.int32)
    merit = np.zeros(len(parts))
    for postings, weight in terms:
        merit += contains(postings.parts, parts) * (weight * postings.idf)
    return parts[np.lexsort((-merit, np.repeat(starts, extents)))[starts]]


def open_candidates(
    snapshot: Snapshot, docs: np.ndarray, scores: np.ndarray, terms: Sequence[Weighted], matched: dict[int, int]
) -> list[Candidate]:
    """In one request. Of a long document, only the first part and the best are read."""
    numbers = parts = docs.tolist()
    if sum((extents := snapshot.extents(docs)).tolist()) > len(docs):
        parts = [matched.get(*pair) for pair in zip(numbers, _best_parts(docs, extents, terms).tolist(), strict=True)]
    wanted = list(dict.fromkeys(numbers + parts))
    stored = dict(zip(wanted, snapshot.parts(np.array(wanted, np.int64)), strict=True))
    found = zip(numbers, scores.tolist(), parts, strict=True)
    return in_order(
        [Candidate(number, score, stored[number], part, stored[part].text) for number, score, part in found]
    )


def in_order(candidates: list[Candidate]) -> list[Candidate]:
    return sorted(candidates, key=lambda candidate: (-candidate.score, candidate.head.id))
