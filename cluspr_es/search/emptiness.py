"""Which of a query's clauses left it with no match."""

from collections.abc import Callable

from cluspr_es.query.spelling import spelt
from cluspr_es.query.tree import EVERYTHING, Bool, Query, any_of

_MOST_CLAUSES = 16


def explain(query: Query, count: Callable[[Query], int]) -> str:
    """A sentence that names the first clause which matches nothing by itself, or else the one that took the last."""
    clauses = [clause for clause in _required(query) if clause != EVERYTHING]
    if not 1 < len(clauses) <= _MOST_CLAUSES:
        return f"Nothing matches {spelt(clauses[0] if len(clauses) == 1 else query)}."
    if barren := next((clause for clause in clauses if not count(clause)), None):
        return f"Nothing matches {spelt(barren)}."
    left = count(clauses[0])
    for at in range(1, len(clauses)):
        if not (still := count(Bool(filter=tuple(clauses[: at + 1])))):
            before, verb = (
                " AND ".join(map(spelt, clauses[:at])),
                "document matches" if left == 1 else "documents match",
            )
            return f"{left:,} {verb} {before}, but {spelt(clauses[at])} leaves none."
        left = still
    return "The topics that were searched have no match. Try --routing exact."


def _required(query: Query) -> list[Query]:
    """Clauses that all must match just if the query does: its words first, then its filters and negations."""
    if not isinstance(query, Bool) or query.minimum > min(len(query.should), 1):
        return [query]
    words = query.should if query.minimum else ()
    found = _required(words[0]) if len(words) == 1 else [any_of(*words)] if words else []
    found += [each for clause in query.must + query.filter for each in _required(clause)]
    return found + [Bool(must_not=(clause,)) for clause in query.must_not]
