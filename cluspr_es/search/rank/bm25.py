"""Block-max ranking: the exact best by BM25, although most documents are never scored.

Each list knows its best score in each block of neighbouring documents. Summed over the query's terms, those give a
**bound** that no document of the block can pass. Blocks are scored in a few rounds, the highest bounds first. The
k-th best score so far is the **bar**, and once no bound reaches it, no other block can hold a better document.

    block   peak of "lease"   peak of "rent"   bound   k = 1
      0           2.0              1.5          3.5    scored: its best document has 2.9, which is now the bar
      1           1.8              1.4          3.2    reaches the bar, so it is scored: 3.0
      2           2.1              0            2.1    under the bar: never read

Sums run in one fixed order, so a score never depends on the path taken.
"""

from collections.abc import Iterable

import numpy as np

from cluspr_es.index.snapshot import Snapshot
from cluspr_es.kernels.blocks import contenders
from cluspr_es.search.lists.postings import NONE, Postings
from cluspr_es.search.lists.sets import Numbers, listed, masked

Weighted = tuple[Postings, float]

_FEW = 5000  # documents that are quicker to score than to prune


def _ordered(terms: Iterable[Weighted]) -> list[Weighted]:
    return sorted([t for t in terms if len(t[0]) and t[1] > 0], key=lambda t: (t[0].term, t[1]))


def by_term(snapshot: Snapshot, terms: list[Weighted], docs: np.ndarray) -> np.ndarray:
    """Terms × a few documents, in any order: what each term adds to each score."""
    table, docs = np.zeros((len(terms), len(docs))), docs.astype(np.int32, copy=False)
    for row, (postings, weight) in zip(table, terms, strict=True):
        postings.add_scores(docs, postings.idf * weight, row)
    return table


def scores_of(snapshot: Snapshot, terms: Iterable[Weighted], docs: np.ndarray) -> np.ndarray:
    """Of these documents, which rise."""
    scores, docs = np.zeros(len(docs)), docs.astype(np.int32, copy=False)
    for postings, weight in _ordered(terms):
        postings.add_scores(docs, postings.idf * weight, scores)
    return scores


def best(
    snapshot: Snapshot, terms: Iterable[Weighted], k: int, among: Numbers | None = None, scoring: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """The `leaders` of the documents that have a term; or of those `among`, and with `scoring` have one."""
    ordered = _ordered(terms)
    if among is None or (len(ordered) == 1 and ordered[0][0] is among):
        return leaders(snapshot, *_pruned(snapshot, ordered, k, None), k)
    if len(among) > max(_FEW, 16 * k):
        docs, scores = _pruned(snapshot, ordered, k, masked(snapshot, among))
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
    weights = np.array([postings.idf * weight for postings, weight in terms], np.float32)
    return contenders([postings for postings, _ in terms], weights, min(k, snapshot.size), allowed)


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
