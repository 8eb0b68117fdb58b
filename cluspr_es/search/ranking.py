"""Exact BM25 over weighted posting lists. Sums run in one fixed order, so a score never depends on the path taken."""

from collections.abc import Iterable

import numpy as np

from cluspr_es.index.snapshot import Snapshot
from cluspr_es.search.postings import BLOCK_BITS, Postings

Weighted = tuple[Postings, float]

_SLACK = 1 - 1e-5  # sums of bounds are rounded otherwise than sums of scores
_SEARCH_COST = 12  # a binary search, in postings added to an accumulator
_FEW = 30_000  # postings that are quicker to add up than to prune
_FIRST_ROUND = 6  # blocks for each hit wanted
_IN_BLOCK = np.arange(1 << BLOCK_BITS, dtype=np.int32)


def _ordered(terms: Iterable[Weighted]) -> list[Weighted]:
    return sorted((t for t in terms if len(t[0].docs) and t[1] > 0), key=lambda t: (t[0].term, t[1]))


def _weigh(scores: np.ndarray, weight: float) -> np.ndarray:
    return scores if weight == 1 else scores * np.float32(weight)


def _work(snapshot: Snapshot, terms: list[Weighted]) -> int:
    return sum([len(postings.docs) for postings, _ in terms]) + snapshot.size // 8


def _everywhere(snapshot: Snapshot, terms: list[Weighted]) -> np.ndarray:
    totals = np.zeros(snapshot.size, np.float32)
    for postings, weight in terms:
        np.add.at(totals, postings.docs, _weigh(postings.scores, weight))
    return totals


def score(snapshot: Snapshot, terms: Iterable[Weighted], docs: np.ndarray) -> np.ndarray:
    """The scores of the given documents."""
    ordered = _ordered(terms)
    if len(docs) * len(ordered) * _SEARCH_COST > _work(snapshot, ordered):
        return _everywhere(snapshot, ordered).take(docs)
    totals, docs = np.zeros(len(docs), np.float32), docs.astype(np.int32, copy=False)
    for postings, weight in ordered:
        at = postings.docs.searchsorted(docs)
        totals += _weigh(postings.scores.take(at, mode="clip"), weight) * (postings.docs.take(at, mode="clip") == docs)
    return totals


def best(snapshot: Snapshot, terms: Iterable[Weighted], k: int) -> tuple[np.ndarray, np.ndarray]:
    """Documents and scores that include the best `k` of any of the terms, and all that tie with them.

    The terms' best scores in a block of neighbouring documents bound every score there. The most promising blocks
    are scored first, and then only those whose bound reaches what they have shown to be needed.
    """
    ordered = _ordered(terms)
    work = _work(snapshot, ordered)
    if work < _FEW:
        return _reaching(None, _everywhere(snapshot, ordered), 0)
    bounds = _bounds(snapshot, ordered)
    blocks = _likely(bounds, _FIRST_ROUND * k)
    docs, totals = _in_blocks(ordered, blocks)
    bar = float(np.partition(totals, -k)[-k]) if len(totals) >= k else 0.0
    bounds[blocks] = 0
    blocks = (bounds >= max(bar * _SLACK, 1e-30)).nonzero()[0]
    if len(blocks) * len(ordered) * 4 * _SEARCH_COST > work:
        return _reaching(None, _everywhere(snapshot, ordered), bar)
    if len(blocks):
        more = _in_blocks(ordered, blocks)
        docs, totals = np.concatenate([docs, more[0]]), np.concatenate([totals, more[1]])
    return _reaching(docs, totals, bar)


def _reaching(docs: np.ndarray | None, totals: np.ndarray, bar: float) -> tuple[np.ndarray, np.ndarray]:
    keep = (totals >= max(bar, 1e-30)).nonzero()[0]
    return keep.astype(np.int32) if docs is None else docs.take(keep), totals.take(keep)


def _bounds(snapshot: Snapshot, terms: list[Weighted]) -> np.ndarray:
    bounds = np.zeros((snapshot.size >> BLOCK_BITS) + 1, np.float32)
    for postings, weight in terms:
        postings.raise_bounds(bounds, weight)
    return bounds


def _likely(bounds: np.ndarray, count: int) -> np.ndarray:
    """The blocks with the highest bounds, in order."""
    highest = max(float(bounds.max()), 1e-20)
    for share in (0.7, 0.4, 1e-9):
        blocks = (bounds >= highest * share).nonzero()[0]
        if len(blocks) > count:
            return np.sort(blocks.take(bounds.take(blocks).argpartition(-count)[-count:]))
    return blocks


def _in_blocks(terms: list[Weighted], blocks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every document of these blocks, with its score."""
    count, firsts = len(blocks), blocks.astype(np.int32) << BLOCK_BITS
    edges = np.concatenate([firsts, firsts + len(_IN_BLOCK)])
    shifts = (np.arange(count) << BLOCK_BITS) - firsts
    totals = np.zeros(count << BLOCK_BITS, np.float32)
    for postings, weight in terms:
        found = postings.docs.searchsorted(edges)
        sizes = found[count:] - found[:count]
        at = (found[count:] - sizes.cumsum()).repeat(sizes)
        at += np.arange(len(at))
        totals[postings.docs.take(at) + shifts.repeat(sizes)] += _weigh(postings.scores.take(at), weight)
    return (firsts[:, None] + _IN_BLOCK).ravel(), totals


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
