"""When to cluster again: the paper's χ² test, and the two changes that it cannot see."""

from typing import NamedTuple

from cluspr_es.clustering import SHIFT_THRESHOLD, due, how_many, subject_shift
from cluspr_es.commit.manifest import Clustering
from cluspr_es.index.snapshot import Snapshot
from cluspr_es.topics.sample import Sample, draw

STREAM = 10  # fewer first documents than this have no statistics to speak of, so their topics grow word by word
_HEAVY_DELETION = 0.3
_NOTICEABLE = 0.1  # of the clustered documents, and at least _ENOUGH, must arrive before subjects are compared
_ENOUGH = 25
_SAMPLE = 2000


class Verdict(NamedTuple):
    recluster: bool
    reason: str
    compared: int = 0


def decide(view: Snapshot, state: Clustering) -> Verdict:
    if not state.topics:
        if view.documents < STREAM and view.settings.model:
            return Verdict(False, "too few documents for statistics, so topics were started from the words' meanings")
        return Verdict(True, "the collection had no topics yet")
    growth = f"{state.new_tokens:,} new tokens against {state.tokens:,} clustered"
    if due(state.new_tokens, state.tokens):
        return Verdict(True, f"the χ² test found {growth}")
    if state.removed and state.removed >= _HEAVY_DELETION * state.documents:
        return Verdict(True, f"{state.removed:,} documents were deleted, against {state.documents:,} clustered")
    if view.documents >= STREAM > state.documents:
        return Verdict(True, "there are now enough documents for statistics")
    if view.settings.method == "refined" and _has_outgrown(view, state):
        return Verdict(True, f"the collection has grown from {state.documents:,} documents, and can have more topics")
    if state.added - state.compared < max(_ENOUGH, _NOTICEABLE * state.documents):
        return Verdict(False, f"{growth}, and too few new documents to judge their subject", state.compared)
    if view.documents - state.added < _ENOUGH:
        return Verdict(True, "nearly all documents are new since the last clustering")
    shift = _shift(view, state)
    measure = f"shift {shift:.2f}, limit {SHIFT_THRESHOLD:.2f}"
    if shift > SHIFT_THRESHOLD:
        return Verdict(True, f"the new documents are on another subject ({measure})")
    return Verdict(False, f"{growth}, and the new documents keep to the subject ({measure})", state.added)


def _has_outgrown(view: Snapshot, state: Clustering) -> bool:
    before, now = (how_many(size, view.settings.max_topics) for size in (state.documents, view.documents))
    return view.documents >= max(2 * state.documents, _ENOUGH) and now > before


def _shift(view: Snapshot, state: Clustering) -> float:
    """Segments stay in order of arrival, so the latest documents are the last."""
    live = view.live()
    old = draw(view, live[: -state.added], _SAMPLE).documents
    sample = Sample(view.analyzer, old + draw(view, live[state.compared - state.added :], _SAMPLE).documents)
    counts = sample.counts[:, sample.eligible]
    return subject_shift(counts[: len(old)], counts[len(old) :])
