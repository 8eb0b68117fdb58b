"""Settling what postings leave open, by opening documents."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from cluspr_es.search.lists.sets import without
from cluspr_es.search.match.checks import Inputs, Match, Opened

_AT_ONCE = 500


def open_documents(inputs: Inputs, docs: np.ndarray) -> Iterator[Opened]:
    snapshot, context = inputs.snapshot, inputs.context
    for at in range(0, len(docs), _AT_ONCE):
        some = docs[at : at + _AT_ONCE]
        for each in zip(some.tolist(), snapshot.parts(some, context), snapshot.extents(some).tolist(), strict=True):
            yield Opened(snapshot, context, *each)


def _confirmed(inputs: Inputs, match: Match) -> Iterator[Opened]:
    """The matches that are not `sure`."""
    return filter(match.check, open_documents(inputs, without(match.maybe, match.sure)))


def count_past(inputs: Inputs, match: Match, limit: int) -> int:
    """The number of matches, or some number above `limit`, for which fewer documents are opened."""
    if match.check is None:
        return len(match.maybe)
    return len(match.sure) + sum(1 for _ in islice(_confirmed(inputs, match), max(limit + 1 - len(match.sure), 0)))


def all_matches(inputs: Inputs, match: Match) -> tuple[np.ndarray, dict[int, int]]:
    """Every match; and for those that had to be checked, the part where it succeeded."""
    if match.check is None or len(match.sure) == len(match.maybe):
        return match.maybe, {}
    passed = {doc.number: doc.part for doc in _confirmed(inputs, match)}
    docs = np.sort(np.concatenate([match.sure, np.fromiter(passed, np.int32, len(passed))]))
    return docs, {number: part for number, part in passed.items() if part is not None}
