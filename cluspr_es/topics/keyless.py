"""Clustering from open statistics on a machine with no key, and the edge's check of what that proposes."""

from collections import defaultdict
from itertools import count

import msgspec
import numpy as np
from scipy.sparse import csr_array

from cluspr_es.clustering import MAX_SAMPLE, cluster
from cluspr_es.errors import IntegrityError, UsageError
from cluspr_es.index.snapshot import Snapshot
from cluspr_es.store.base import STATISTICS, PageStore
from cluspr_es.topics.forming import MAX_TOPICS, check_choices
from cluspr_es.topics.labels import Labels
from cluspr_es.topics.statistics import PROPOSAL, STATE, KeyPostings, Published, Statistic, token_name


class Proposal(msgspec.Struct):
    generation: str
    topics: list[list[str]]


def _read[T](store: PageStore, ids: list[str], kind: type[T]) -> list[T]:
    values = store.get([(STATISTICS, id) for id in ids])
    try:
        return [msgspec.json.decode(value, type=kind) for value in values if value is not None]
    except (ValueError, RecursionError) as error:
        raise IntegrityError(f"A {kind.__name__.lower()} record in the store is malformed: {error}.") from None


def propose(store: PageStore, method: str | None, max_topics: int | None) -> Proposal:
    """Cluster the readable records, and leave the result beside them."""
    check_choices(method, max_topics)
    state = next(iter(_read(store, [STATE], Published)), None)
    if state is None:
        raise UsageError(f"{store.location} has no open statistics of this collection. They need --statistics open.")
    names = sorted(set(store.ids(STATISTICS)) - {STATE, PROPOSAL})
    documents: dict[str, int] = defaultdict(count().__next__)
    tokens: list[str] = []
    entries = [np.empty((0, 3), np.int32)]
    for at in range(0, len(names), 1000):
        for record in _read(store, names[at : at + 1000], Statistic):
            rows = [(documents[document], len(tokens), min(max(n, 1), 0xFFFF)) for document, n in record.postings]
            entries.append(np.array(rows, np.int32).reshape(-1, 3))
            tokens.append(record.token)
    if not documents:
        raise UsageError("The collection has no key tokens to cluster.")
    row, column, frequency = np.concatenate(entries).T.copy()
    keys = csr_array((frequency, (row, column)), shape=(len(documents), len(tokens)))
    labels = cluster(keys[:: -(-len(documents) // MAX_SAMPLE)], method or state.method, max_topics or state.max_topics)
    topics = [[tokens[at] for at in np.flatnonzero(labels == topic).tolist()] for topic in range(labels.max() + 1)]
    proposal = Proposal(state.generation, topics)
    store.put([(STATISTICS, PROPOSAL, msgspec.json.encode(proposal))])
    return proposal


def forget_proposal(snapshot: Snapshot) -> None:
    if snapshot.settings.open_statistics:
        snapshot.files.store.delete([(STATISTICS, PROPOSAL)])


def check_proposal(snapshot: Snapshot) -> Labels:
    """A proposal can only make topics better or worse: it moves postings, and never changes them."""
    proposal = next(iter(_read(snapshot.files.store, [PROPOSAL], Proposal)), None)
    if proposal is None:
        raise UsageError("There is no proposal to adopt. Make one with `cluspr cluster --keyless`.")
    if proposal.generation != snapshot.manifest.generation:
        raise UsageError(
            "The proposal is out of date: the collection has changed. Run `cluspr cluster --keyless` again."
        )
    cap = snapshot.settings.max_topics or MAX_TOPICS
    if len(proposal.topics) > cap:
        raise UsageError(f"The proposal has {len(proposal.topics)} topics, and the limit is {cap}. See --max-topics.")
    ours = {token_name(token): token for token in KeyPostings.of(snapshot).tokens.tolist()}
    names = [name for topic in proposal.topics for name in topic]
    if not (names and all(proposal.topics) and len(set(names)) == len(names) and ours.keys() >= set(names)):
        raise IntegrityError("The proposal is malformed: it has an empty topic, or a repeated or unknown token.")
    if len(names) < len(ours) and snapshot.documents <= MAX_SAMPLE:
        raise IntegrityError("The proposal is malformed: it leaves out some key tokens.")
    topics = np.repeat(np.arange(len(proposal.topics), dtype=np.int32), list(map(len, proposal.topics)))
    return Labels.of(np.array([ours[name] for name in names], np.uint64), topics)
