"""The documents whose passages are nearest in meaning to a query, whatever their words."""

from typing import NamedTuple

import numpy as np

from cluspr_es.pages.arrays import highest
from cluspr_es.search.lists.postings import NONE
from cluspr_es.search.lists.sets import Numbers, masked
from cluspr_es.search.match.clauses import Inputs

_PASSAGES = 8  # looked at for each document that is wanted, since one may have many that are near


class Nearest(NamedTuple):
    docs: np.ndarray
    parts: np.ndarray  # that have those passages
    depths: np.ndarray  # how far into its part each begins, from 0 to 1
    cosines: np.ndarray


def nearest(inputs: Inputs, query: np.ndarray, count: int, among: Numbers | None) -> Nearest:
    """Nearest first, from the segments that store vectors."""
    snapshot, found = inputs.snapshot, [Nearest(NONE, NONE, np.empty(0), np.empty(0))]
    wanted = snapshot.alive if among is None else masked(snapshot, among)
    for base, segment in snapshot:
        if segment.info.vectors:
            vectors, (parts, docs) = segment.stored.vectors, segment.stored.passage_owners
            is_limited = among is not None or segment.info.deleted
            allowed = wanted[base:].take(docs).take(vectors.order) if is_limited else None
            numbers, cosines, _ = vectors.near(query, allowed, 0, inputs.context)
            best = highest(cosines, count * _PASSAGES)
            own, firsts = numbers[best], segment.stored.passages
            depths = (own - firsts[parts[own]]) / (firsts[parts[own] + 1] - firsts[parts[own]])
            found.append(Nearest(docs[own] + base, parts[own] + base, depths, cosines[best]))
    docs, parts, depths, cosines = map(np.concatenate, zip(*found, strict=True))
    order = np.lexsort((parts, -cosines))
    order = order[np.sort(np.unique(docs[order], return_index=True)[1])[:count]]
    return Nearest(docs[order], parts[order], depths[order], cosines[order])
