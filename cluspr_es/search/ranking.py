"""Exact BM25 over weighted posting lists. Sums run in one fixed order, so a score never depends on the path taken."""

import threading
from collections.abc import Iterable
from itertools import accumulate

import numpy as np

from cluspr_es.index.snapshot import Snapshot
from cluspr_es.search.postings import NONE, Postings

Weighted = tuple[Postings, float]

_SLACK = 1 - 1e-5  # float32 sums are compared with bounds computed otherwise
_SEARCH_COST = 12  # a binary search, in postings added to an accumulator
_SWEEP = 12  # documents that a sweep passes in the time of one posting

_accumulators = threading.local()


def _ordered(terms: Iterable[Weighted]) -> list[Weighted]:
    return sorted((t for t in terms if len(t[0].docs) and t[1] > 0), key=lambda t: (-t[0].peak * t[1], t[0].term))


def _weigh(scores: np.ndarray, weight: float) -> np.ndarray:
    return scores if weight == 1 else scores * np.float32(weight)


def _add(totals: np.ndarray, docs: np.ndarray, postings: Postings, weight: float) -> None:
    at = postings.docs.searchsorted(docs)
    totals += _weigh(postings.scores.take(at, mode="clip"), weight) * (postings.docs.take(at, mode="clip") == docs)


def score(snapshot: Snapshot, terms: Iterable[Weighted], docs: np.ndarray) -> np.ndarray:
    """The scores of the given documents."""
    ordered = _ordered(terms)
    if len(docs) * len(ordered) * _SEARCH_COST > sum(len(p.docs) for p, _ in ordered) + snapshot.size // 8:
        dense = np.zeros(snapshot.size, np.float32)
        for postings, weight in ordered:
            np.add.at(dense, postings.docs, _weigh(postings.scores, weight))
        return dense.take(docs)
    totals, docs = np.zeros(len(docs), np.float32), docs.astype(np.int32, copy=False)
    for postings, weight in ordered:
        _add(totals, docs, postings, weight)
    return totals


def _kth(scores: np.ndarray, k: int) -> float:
    return float(np.partition(scores, -k)[-k]) if len(scores) >= k else 0.0


def best(snapshot: Snapshot, terms: Iterable[Weighted], k: int) -> tuple[np.ndarray, np.ndarray]:
    """Documents and scores that include the best `k` of any of the terms, and all that tie with them (MaxScore).

    Lists are added whole, strongest first, until the rest together could not lift an unseen document into the best.
    """
    ordered = _ordered(terms)
    if len(ordered) < 2:
        return (ordered[0][0].docs, _weigh(ordered[0][0].scores, ordered[0][1])) if ordered else (NONE, NONE * 1.0)
    rest = [*reversed(list(accumulate(p.peak * weight for p, weight in reversed(ordered)))), 0.0]
    bar = _first_bar(ordered, k) * _SLACK
    essential = next((at for at in range(1, len(ordered)) if rest[at] < bar), len(ordered))
    docs, totals = _accumulate(snapshot, ordered[:essential], bar - rest[essential])
    for at in range(essential, len(ordered)):
        if len(docs) > 16 * k:
            bar = max(bar, _kth(totals, k) * _SLACK)
            keep = (totals >= bar - rest[at]).nonzero()[0]
            docs, totals = docs.take(keep), totals.take(keep)
        _add(totals, docs, *ordered[at])
    return docs, totals


def _first_bar(ordered: list[Weighted], k: int) -> float:
    """A score that `k` documents are known to reach: that of some likely ones, scored in full."""
    likely = []
    for postings, _ in ordered[:2]:
        step = 1 + len(postings.docs) // 20_000
        docs, scores = postings.docs[::step], postings.scores[::step]
        likely.append(docs if len(docs) <= 8 * k else docs.take(scores.argpartition(-8 * k)[-8 * k :]))
    docs = np.unique(np.concatenate(likely))
    totals = np.zeros(len(docs), np.float32)
    for term in ordered:
        _add(totals, docs, *term)
    return _kth(totals, k)


def _accumulate(snapshot: Snapshot, terms: list[Weighted], floor: float) -> tuple[np.ndarray, np.ndarray]:
    """The documents whose sum over these terms reaches `floor`, with that sum."""
    if len(terms) == 1:
        totals = _weigh(terms[0][0].scores, terms[0][1])
        keep = (totals >= floor).nonzero()[0]
        return terms[0][0].docs.take(keep), totals.take(keep)
    dense = _accumulators.__dict__.pop("clean", NONE)
    if len(dense) < snapshot.size:
        dense = np.zeros(snapshot.size, np.float32)
    lists = [postings.docs.astype(np.intp) for postings, _ in terms]
    for docs, (postings, weight) in zip(lists, terms, strict=True):
        np.add.at(dense, docs, _weigh(postings.scores, weight))
    found = _take_all(dense, lists, max(floor, 1e-30))
    _accumulators.clean = dense
    return found


def _take_all(dense: np.ndarray, lists: list[np.ndarray], floor: float) -> tuple[np.ndarray, np.ndarray]:
    """Empty the accumulator: along the lists if they are short, else in one sweep."""
    if sum(map(len, lists)) * _SWEEP > len(dense):
        docs = (dense >= floor).nonzero()[0]
        totals = dense.take(docs)
        dense.fill(0)
        return docs.astype(np.int32), totals
    found, sums = [], []
    for docs in lists:
        totals = dense.take(docs)
        dense[docs] = 0  # so that a later list does not give them again
        keep = (totals >= floor).nonzero()[0]
        found.append(docs.take(keep))
        sums.append(totals.take(keep))
    return np.concatenate(found, dtype=np.int32), np.concatenate(sums)


def leaders(snapshot: Snapshot, docs: np.ndarray, scores: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """The best `k`, and a few more where segments tie: only the opened ids can order those."""
    if len(docs) <= k:
        return docs, scores
    bar = np.partition(scores, -k)[-k]
    chosen = (scores >= bar).nonzero()[0]
    if len(chosen) > k:
        ties = chosen[scores[chosen] == bar]
        room, kept = k - len(chosen) + len(ties), [chosen[scores[chosen] > bar]]
        for segment, at, local in snapshot.by_segment(docs[ties]):
            kept.append(ties[at if len(at) <= room else at[segment.ranks[local].argpartition(room)[:room]]])
        chosen = np.concatenate(kept)
    return docs.take(chosen), scores.take(chosen)
