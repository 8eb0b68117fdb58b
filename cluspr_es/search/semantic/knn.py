"""The documents whose own vectors are nearest to a given one.

Rounded vectors choose a few more than are wanted. Those are opened, and ranked by the vectors as they were given.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cluspr_es.errors import QueryError
from cluspr_es.pages.arrays import highest
from cluspr_es.search.lists.postings import NONE
from cluspr_es.search.lists.sets import Numbers, masked
from cluspr_es.search.match.clauses import Inputs
from cluspr_es.segment.records import Part

MAX_NEIGHBOURS = 10_000

_SPARE = 6
_READ = 100  # vectors are compared for each of the candidates that were asked for


class Neighbours(NamedTuple):
    """Nearest first."""

    docs: np.ndarray
    scores: np.ndarray
    heads: list[Part]


def neighbours(
    inputs: Inputs, name: str, vector: Sequence[float], count: int, among: Numbers | None, candidates: int
) -> Neighbours:
    snapshot = inputs.snapshot
    if not (field := next((each for each in snapshot.settings.vector_fields if each.name == name), None)):
        raise QueryError(f"{name!r} is no vector field.")
    if not 1 <= count <= MAX_NEIGHBOURS:
        raise QueryError(f"A search takes 1 to {MAX_NEIGHBOURS:,} neighbours.")
    [query], kept = field.rows([vector]), count + _SPARE + count // 8
    length, found = float(np.linalg.norm(query)), [(NONE, np.empty(0))]
    wanted = snapshot.alive if among is None else masked(snapshot, among)
    for base, segment in snapshot:
        if name in segment.stored.field_vectors:
            vectors, owners = segment.stored.field_vectors[name]
            is_limited = among is not None or segment.info.deleted
            allowed = wanted[base:].take(owners).take(vectors.order) if is_limited else None
            numbers, cosines, lengths = vectors.near(query, allowed, candidates * _READ, inputs.context)
            best = highest(rough := field.scores(cosines, lengths, length), kept)
            found.append((owners.take(numbers.take(best)) + base, rough.take(best)))
    docs, rough = map(np.concatenate, zip(*found, strict=True))
    if not len(docs := np.sort(docs.take(highest(rough, kept)))):
        return Neighbours(docs, rough, [])
    heads = snapshot.parts(docs, inputs.context)
    rows = np.array([head.fields[name] for head in heads], float)
    lengths = np.linalg.norm(rows, axis=1)
    scores = field.scores(rows @ query / (lengths * length).clip(1e-30), lengths, length)
    order = np.argsort(-scores, kind="stable")[:count]
    return Neighbours(docs[order], scores[order], [heads[at] for at in order.tolist()])
