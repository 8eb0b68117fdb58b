"""Block-max ranking: the exact best by BM25, although most documents are never scored.

Each list knows its best score in each block of neighbouring documents. Summed over the query's terms, those give a
**bound** that no document of the block can pass. Blocks are scored in growing rounds, the highest bounds first. The
k-th best score so far is the **bar**, and once no bound reaches it, no other block can hold a better document.

    block   peak of "lease"   peak of "rent"   bound   k = 1
      0           2.0              1.5          3.5    scored: its best document has 2.9, which is now the bar
      1           1.8              1.4          3.2    reaches the bar, so it is scored: 3.0
      2           2.1              0            2.1    under the bar: never read

Sums run in one fixed order, so a score never depends on the path taken.
"""

from collections.abc import Iterable
from functools import reduce

import numpy as np

from cluspr_es.index.snapshot import Snapshot
from cluspr_es.search.lists.postings import NONE, Postings, blocks_of, dampings, gather, place_in_block
from cluspr_es.search.lists.sets import Numbers, listed, masked

Weighted = tuple[Postings, float]

_SLACK = 1 - 1e-5  # sums of bounds are rounded otherwise than sums of scores
_LEAST = 1e-30
_FIRST_ROUND = 36  # blocks, besides three for each hit wanted
_GROWTH = 6
_PROMISING = 0.65  # of the highest bound
_AT_ONCE = 1 << 21  # terms × documents
_FEW = 1000  # documents that are quicker to score than to prune


def _ordered(terms: Iterable[Weighted]) -> list[Weighted]:
    return sorted([t for t in terms if len(t[0]) and t[1] > 0], key=lambda t: (t[0].term, t[1]))


def _in_blocks(snapshot: Snapshot, terms: list[Weighted], blocks: np.ndarray) -> np.ndarray:
    """The score of every document of these blocks, end to end."""
    step = max(64, (_AT_ONCE // len(terms)) >> snapshot.block_bits)
    if len(blocks) > step:
        return np.concatenate(
            [_in_blocks(snapshot, terms, blocks[at : at + step]) for at in range(0, len(blocks), step)]
        )
    slots, counts, sizes = gather([postings for postings, _ in terms], blocks)
    damping = dampings(snapshot, snapshot.lengths.take(blocks, axis=0))
    scores = _bm25(counts, damping.take(slots), _weights(terms).repeat(sizes))
    return np.bincount(slots, scores, damping.size)


def _weights(terms: list[Weighted]) -> np.ndarray:
    return np.array([postings.idf * weight for postings, weight in terms], np.float32)


def _bm25(counts: np.ndarray, damping: np.ndarray, weights: np.ndarray) -> np.ndarray:
    scores = counts.astype(np.float32)
    scores /= scores + damping
    scores *= weights
    return scores


def by_term(snapshot: Snapshot, terms: list[Weighted], docs: np.ndarray) -> np.ndarray:
    """Terms × a few documents, in any order: what each term adds to each score."""
    bits = snapshot.block_bits
    slots, counts, sizes = gather([postings for postings, _ in terms], docs >> bits)
    own_slots = (np.arange(len(docs)) << bits) | place_in_block(docs, bits)
    own = own_slots.take(slots >> bits) == slots  # the others are neighbours in the same blocks
    table = np.zeros((len(terms), len(docs)), np.int32)
    table[np.arange(len(terms)).repeat(sizes)[own], slots[own] >> bits] = counts[own]
    return _bm25(table, dampings(snapshot, snapshot.lengths.take(docs)), _weights(terms)[:, None])


def scores_of(snapshot: Snapshot, terms: Iterable[Weighted], docs: np.ndarray) -> np.ndarray:
    """Of these documents, which rise."""
    if not (terms := _ordered(terms)) or not len(docs):
        return np.zeros(len(docs))
    blocks, slots = blocks_of(docs, snapshot.block_bits)
    return _in_blocks(snapshot, terms, blocks).take(slots)


def best(
    snapshot: Snapshot, terms: Iterable[Weighted], k: int, among: Numbers | None = None, scoring: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """The `leaders` of the documents that have a term; or of those `among`, and with `scoring` have one."""
    ordered = _ordered(terms)
    if among is None:
        return leaders(snapshot, *_pruned(snapshot, ordered, k, None), k)
    if len(among) > max(_FEW, 16 * k):
        docs, scores = _pruned(snapshot, ordered, k, masked(snapshot, among).reshape(snapshot.lengths.shape))
        if len(docs) >= k or scoring:
            return leaders(snapshot, docs, scores, k)
    scores = scores_of(snapshot, ordered, docs := listed(among))
    return leaders(snapshot, docs[scores > 0], scores[scores > 0], k) if scoring else leaders(snapshot, docs, scores, k)


def _pruned(
    snapshot: Snapshot, terms: list[Weighted], k: int, allowed: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """The best `k` and all that tie with them."""
    if not terms:
        return NONE, np.empty(0)
    bits, bounds = snapshot.block_bits, _bounds(snapshot, terms, allowed)
    rounds, leading, bar = [], np.empty(0), _LEAST
    floor, count = max(float(np.maximum.reduce(bounds)) * _PROMISING, _LEAST), _FIRST_ROUND + 3 * k
    while len(blocks := _likely(bounds, floor, count)):
        totals = _in_blocks(snapshot, terms, blocks)
        if allowed is not None:
            totals *= allowed.take(blocks, axis=0).ravel()
        slots = (totals >= bar).nonzero()[0]
        rounds.append((blocks, slots, totals.take(slots)))
        leading = np.concatenate([leading[-k:], rounds[-1][2]])
        if len(leading) >= k:
            leading.partition(-k)
            bar = float(leading[-k])
        bounds[blocks] = 0
        floor, count = max(bar * _SLACK, _LEAST), count * _GROWTH
    docs, scores = [NONE], [leading[:0]]
    for blocks, slots, totals in rounds:
        slots = slots.take(kept := (totals >= bar).nonzero()[0])
        docs.append((blocks.take(slots >> bits) << bits) | place_in_block(slots, bits))
        scores.append(totals.take(kept))
    return np.concatenate(docs), np.concatenate(scores)


def _bounds(snapshot: Snapshot, terms: list[Weighted], allowed: np.ndarray | None) -> np.ndarray:
    bounds = np.zeros(len(snapshot.lengths), np.float32)
    for postings, weight in terms:
        postings.raise_bounds(snapshot, bounds, weight)
    if allowed is not None:
        any_allowed = reduce(np.bitwise_or, allowed.view(np.uint64).T) != 0  # eight documents at a time
        bounds *= any_allowed
    return bounds


def _likely(bounds: np.ndarray, floor: float, count: int) -> np.ndarray:
    """Of the blocks whose bounds reach `floor`, about `count` of the highest, in order."""
    blocks = (bounds >= floor).nonzero()[0]
    if len(blocks) <= count:
        return blocks
    values = bounds.take(blocks)
    ranked = values.copy()
    ranked.partition(-count)
    return blocks[values >= ranked[-count]]


def leaders(snapshot: Snapshot, docs: np.ndarray, scores: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """The best `k`, and a few more where segments tie."""
    if len(docs) <= k:
        return docs, scores
    bar = np.partition(scores, -k)[-k]
    chosen = (scores >= bar).nonzero()[0]
    if len(chosen) > k:
        above, ties = chosen[scores[chosen] > bar], chosen[scores[chosen] == bar]
        chosen = np.concatenate([above, ties[first_by_id(snapshot, docs[ties], k - len(above))]])
    return docs.take(chosen), scores.take(chosen)


def first_by_id(snapshot: Snapshot, docs: np.ndarray, count: int) -> np.ndarray:
    """The places among these documents of each segment's first so many. Only the opened ids can order those."""
    found = [
        at if len(at) <= count else at[segment.stored.ranks[local].argpartition(count)[:count]]
        for segment, at, local in snapshot.by_segment(docs)
    ]
    return np.concatenate(found)
