"""A second look at the best candidates, from their opened text."""

from cluspr_es.index.snapshot import Snapshot
from cluspr_es.search.candidates import Candidate
from cluspr_es.search.ranking import Weighted

DEPTH = {"lexical": 0, "semantic": 0, "neural": 0}


def rerank(
    snapshot: Snapshot, mode: str, text: str, terms: list[Weighted], candidates: list[Candidate]
) -> list[Candidate]:
    return candidates
