"""Open statistics, the paper's trust model: a readable record for each key token, kept in step with the collection."""

from collections.abc import Iterator
from itertools import batched
from typing import Annotated, NamedTuple

import msgspec
import numpy as np
from scipy.sparse import csc_array

from cluspr_es.clustering import METHODS
from cluspr_es.index.snapshot import Snapshot
from cluspr_es.pages.arrays import compress, decompress, from_planes, to_planes
from cluspr_es.pages.writer import Uploader
from cluspr_es.segment.builder import Draft
from cluspr_es.segment.inverted import Placement, write_inverted
from cluspr_es.segment.stored import IDENTITY
from cluspr_es.store.base import STATISTICS, Record
from cluspr_es.topics.sample import Sample

STATE, PROPOSAL = "state", "proposal"  # the ids of the two records that are not tokens
KEYWORDS = np.dtype([("token", "<u8"), ("document", "<u8"), ("number", "<i4"), ("count", "<u2")])


class Statistic(msgspec.Struct):
    token: str
    df: int
    topic: int
    postings: list[tuple[str, int]]  # a keyed hash of the document's id, and the token's frequency there


class Published(msgspec.Struct):
    """Which commit the records describe, and how its owner has it clustered."""

    generation: str
    method: Annotated[str, msgspec.Meta(pattern=f"^({'|'.join(METHODS)})$")]
    max_topics: Annotated[int, msgspec.Meta(ge=1)] | None


def choose_keywords(view: Snapshot, draft: Draft, uploader: Uploader) -> Draft:
    """Store the key tokens of the draft, the view's last segment. The paper's preset ranks by nothing else."""
    column_of = {term: column for column, term in enumerate(draft.terms)}
    tokens = draft.tokens
    df = view.lookup_tokens(tokens).df + np.diff(draft.matrix().indptr)
    pieces, columns = [], []
    for numbers in view.batches(view.segments[-1].stored.heads + view.bases[-1]):
        documents = view.read(numbers)
        sample = Sample(view.analyzer, documents)
        own = np.array([column_of[term] for term in sample.terms], np.intp)
        keys = (sample.keys(view.settings, df[own], view.size).sign() * sample.counts).tocoo()
        identities = np.frombuffer(view.files.keys.identities(document.id for document in documents), IDENTITY)
        columns.append(own[keys.col])
        fields = tokens[columns[-1]], identities["key"][keys.row], numbers[keys.row] - view.bases[-1]
        pieces.append(np.rec.fromarrays([*fields, keys.data.clip(max=0xFFFF)], KEYWORDS).view(np.ndarray))
    rows = np.concatenate(pieces)
    info = msgspec.structs.replace(draft.info, keywords=uploader.file(compress(to_planes(rows))))
    if not view.settings.policy.keywords_only:
        return Draft(info, draft.terms, tokens, draft.firsts, draft.matrix)
    no_topics = np.zeros(len(tokens), np.int32)
    complete = write_inverted(uploader, tokens, draft.encode(), Placement(no_topics, no_topics[:0]), no_topics > 0, 0)
    info = msgspec.structs.replace(info, complete=complete)
    kept, renumbered = np.unique(np.concatenate(columns), return_inverse=True)
    places = rows["number"].copy(), renumbered.astype(np.int32)
    matrix = csc_array((rows["count"].clip(max=0x7FFF) << 1, places), shape=(info.parts, len(kept)))
    return Draft(
        info, [draft.terms[column] for column in kept.tolist()], tokens[kept], draft.firsts[kept], lambda: matrix
    )


class KeyPostings(NamedTuple):
    """The live documents' key tokens, grouped by token."""

    tokens: np.ndarray
    topics: np.ndarray
    starts: np.ndarray
    rows: np.ndarray

    @classmethod
    def of(cls, snapshot: Snapshot) -> KeyPostings:
        pieces = [np.empty(0, KEYWORDS)]
        for segment in snapshot.segments:
            if segment.info.keywords:
                rows = from_planes(decompress(snapshot.files.whole(segment.info.keywords)), KEYWORDS)
                pieces.append(rows[segment.alive[rows["number"]]])
        rows = np.concatenate(pieces)
        rows = rows[np.lexsort((rows["document"], rows["token"]))]
        tokens, starts = np.unique(rows["token"], return_index=True)
        return cls(tokens, snapshot.lookup_tokens(tokens).topics, starts, rows)

    def fingerprints(self) -> dict[str, int]:
        """By record id, a number that changes when the record does."""
        mixed = self.rows["document"] * (self.rows["count"].astype(np.uint64) * 2 + 1)
        sums = np.add.reduceat(mixed, self.starts) + self.topics.astype(np.uint64)
        return dict(zip(map(token_name, self.tokens.tolist()), sums.tolist(), strict=True))

    def record(self, at: int) -> Record:
        rows = self.rows[self.starts[at] : self.starts[at + 1] if at + 1 < len(self.starts) else None]
        postings = [(token_name(document), count) for document, count in rows[["document", "count"]].tolist()]
        name = token_name(int(self.tokens[at]))
        return STATISTICS, name, msgspec.json.encode(Statistic(name, len(rows), int(self.topics[at]), postings))


def token_name(token: int) -> str:
    return token.to_bytes(8, "little").hex()


def _state(snapshot: Snapshot) -> bytes:
    settings = snapshot.settings
    return msgspec.json.encode(Published(snapshot.manifest.generation, settings.method, settings.max_topics))


def catch_up(snapshot: Snapshot) -> dict[str, int]:
    """Finish what an earlier writer left unpublished. Returns the fingerprints of the store's records."""
    [state] = snapshot.files.store.get([(STATISTICS, STATE)])
    return KeyPostings.of(snapshot).fingerprints() if state == _state(snapshot) else publish(snapshot, None)


def publish(snapshot: Snapshot, before: dict[str, int] | None) -> dict[str, int]:
    """Write the records whose fingerprints differ from `before`, or all of them. Returns the new fingerprints."""
    store, postings = snapshot.files.store, KeyPostings.of(snapshot)
    if before is None:
        store.create([STATISTICS])
        before = dict.fromkeys(set(store.ids(STATISTICS)) - {STATE, PROPOSAL}, -1)
    after = postings.fingerprints()
    changed: Iterator[Record] = (
        postings.record(at) for at, (name, fingerprint) in enumerate(after.items()) if before.get(name) != fingerprint
    )
    for some in batched(changed, 5000, strict=False):
        store.put(some)
    store.delete([(STATISTICS, name) for name in before.keys() - after.keys()])
    store.put([(STATISTICS, STATE, _state(snapshot))])
    store.settle()
    return after
