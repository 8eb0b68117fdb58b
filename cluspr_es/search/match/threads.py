"""Which mail belongs to one conversation.

A message's `thread` names the earliest message that it refers to. Many programs name only its parent, so that one
conversation has several. Each message that is here joins the thread which it would begin to the one that it is in.
"""

from collections import defaultdict
from itertools import count

import numpy as np

from cluspr_es.fields.threads import MESSAGE_ID, THREAD, THREAD_ID, thread_of
from cluspr_es.index.snapshot import Snapshot
from cluspr_es.search.lists.postings import NONE
from cluspr_es.search.match.clauses import Inputs, Match
from cluspr_es.search.match.columns import column


class Conversations:
    def __init__(self, snapshot: Snapshot) -> None:
        self._nodes: dict[str, int] = defaultdict(count().__next__)
        threads, ids = column(snapshot, THREAD), column(snapshot, MESSAGE_ID)
        values = map(str, threads.abridged(snapshot, np.arange(len(threads.kinds))))
        by_entry = [self._nodes[value] if THREAD_ID.fullmatch(value) else -1 for value in values]
        node_of = np.full(snapshot.slots, -1, np.int32)
        node_of[threads.numbers] = np.array(by_entry, np.int32).take(threads.entries)
        begun = [self._nodes.get(thread_of(str(id)), -1) for id in ids.abridged(snapshot, np.arange(len(ids.kinds)))]
        links = np.array([np.array(begun, np.int32).take(ids.entries), node_of.take(ids.numbers)])
        self._roots = _lowest_connected(len(self._nodes), links[:, links.min(axis=0) >= 0])
        self.by_number = np.append(self._roots, np.int64(-1)).take(node_of)  # -1 for a document that is in none
        self.nbytes = self.by_number.nbytes + 150 * len(self._nodes)

    def documents(self, thread: str) -> np.ndarray:
        if thread not in self._nodes:
            return NONE
        return (self.by_number == self._roots[self._nodes[thread]]).nonzero()[0].astype(np.int32)


def _lowest_connected(size: int, links: np.ndarray) -> np.ndarray:
    """For each node, the lowest that it is linked with. Roots hook onto lower ones, and then paths are halved."""
    roots = np.arange(size, dtype=np.int32)
    while ((ends := roots.take(links))[0] != ends[1]).any():
        np.minimum.at(roots, ends.max(axis=0), ends.min(axis=0))
        while ((higher := roots.take(roots)) != roots).any():
            roots = higher
    return roots


def conversations(snapshot: Snapshot) -> Conversations | None:
    """None unless the collection has mail."""
    if THREAD not in snapshot.fields:
        return None
    return snapshot.derived("conversations", lambda: Conversations(snapshot))


def in_conversation(inputs: Inputs, thread: str) -> Match:
    found = conversations(inputs.snapshot)
    return Match(found.documents(thread) if found else NONE)
