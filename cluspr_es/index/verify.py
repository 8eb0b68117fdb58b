"""Opening every page that the manifest names, and checking the structures against each other."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from cluspr_es.commit.manifest import Pack
from cluspr_es.crypto.keys import PAYLOAD
from cluspr_es.errors import IntegrityError
from cluspr_es.index.originals import ENTRY, entries_of
from cluspr_es.index.snapshot import Snapshot
from cluspr_es.index.sources import Source, read_sources
from cluspr_es.pages.arrays import ranges
from cluspr_es.pages.file import File
from cluspr_es.pages.reader import FileReader
from cluspr_es.reports import Damage, Verification
from cluspr_es.segment.positions import CHUNK
from cluspr_es.segment.reader import Segment
from cluspr_es.segment.stored import IDENTITY

_AT_ONCE = 2048
_MISFIT = (ValueError, LookupError)  # what authentic files raise when they do not belong together
_UNREADABLE = (IntegrityError, *_MISFIT)


class Inspection:
    def __init__(self, snapshot: Snapshot) -> None:
        self.files = FileReader(snapshot.files.store, snapshot.files.keys)  # nothing may come from an earlier cache
        self.readable: dict[int, np.ndarray] = {}  # for each damaged segment, the live documents that survive
        self.unplaced: set[int] = set()  # the segments whose lexicon no longer tells each token's topic
        self.intact: dict[int, np.ndarray] = {}  # for each damaged pack, the entries that survive
        self.sources: dict[str, Source] = {}
        self.bad_pages: dict[File, list[int]] = {}
        self._snapshot = Snapshot(self.files, snapshot.manifest)

    def run(self) -> Verification:
        snapshot = self._snapshot
        damage: list[Damage] = []
        for at, (base, segment) in enumerate(snapshot):
            damage += self._segment(at, base, segment)
        for role, file in snapshot.manifest.notes():
            if bad := self._bad_pages(file):
                lost = role == "erasures" and any(page < file.pages and page + file.pages in bad for page in bad)
                damage.append(Damage(f"the notes on {role}", file.index, len(bad), [], lost))
        for at, pack in enumerate(snapshot.manifest.packs):
            damage += self._pack(at, pack)
        with suppress(IntegrityError):
            self.sources = read_sources(snapshot)
        pages = sum(file.stored_pages for file in snapshot.manifest.live_files())
        return Verification(pages, snapshot.documents, damage)

    def _bad_pages(self, file: File) -> list[int]:
        bad = []
        for start in range(0, file.stored_pages, _AT_ONCE):
            numbers = range(start, min(start + _AT_ONCE, file.stored_pages))
            pages = self.files.fetch([(file, number) for number in numbers])
            bad += [number for number, page in zip(numbers, pages, strict=True) if page is None]
        if bad:
            self.bad_pages[file] = bad
        return bad

    def _pack(self, at: int, pack: Pack) -> Iterator[Damage]:
        bad, in_table = np.array(self._bad_pages(pack.data), np.int64), self._bad_pages(pack.table)
        try:
            entries = entries_of(self.files, pack)
        except _UNREADABLE:
            entries = np.empty(0, ENTRY)
        fits = len(entries) == pack.count and entries["stored"].sum() == pack.data.size
        if fits and not len(bad) and not in_table:
            return
        first, last = entries["offset"] // PAYLOAD, (entries["offset"] + entries["stored"] - 1) // PAYLOAD
        is_hit = (bad.searchsorted(first) < bad.searchsorted(last, "right")) | (not fits)
        self.intact[at] = entries[~is_hit]
        names = self._made_of({key.tobytes().hex() for key in entries["sha256"][is_hit]})
        yield Damage(
            f"the originals of pack {at}", pack.data.index, len(bad) + len(in_table), names, bool(names) or not fits
        )

    def _made_of(self, digests: set[str]) -> list[str]:
        found: list[str] = []
        for segment in self._snapshot.segments if digests else ():
            with suppress(*_UNREADABLE):
                origins, origin_of = segment.stored.origins()
                is_hit = np.array([origin.original in digests for origin in origins])
                found += _names(segment, np.flatnonzero(segment.alive & is_hit[origin_of]))
        return found

    def _segment(self, at: int, base: int, segment: Segment) -> Iterator[Damage]:
        broken = [(role, file, bad) for role, file in segment.info.files() if (bad := self._bad_pages(file))]
        try:
            problem = None if broken else self._disagreement(base, segment)
        except IntegrityError:
            problem = "a page was lost while it was being checked"
        except _MISFIT:
            problem = "its tables do not fit together"
        if not broken and not problem:
            return
        if problem or any(role == "lexicon" for role, _, _ in broken):
            self.unplaced.add(at)
        try:
            alive = np.flatnonzero(segment.alive)
            segment.stored.origins()
            lost = _in_pages(segment, [page for role, _, bad in broken if role == "text" for page in bad])
        except _UNREADABLE:  # both copies of what finds the text, or of what says which documents are deleted
            self.readable[at] = np.empty(0, np.int64)
            names, pages = _names(segment, None), sum(len(bad) for _, _, bad in broken)
            yield Damage(f"the layout or deletions of segment {at}", segment.info.text.index, pages, names, True)
            return
        self.readable[at] = np.setdiff1d(alive, lost) + base
        if problem:
            yield Damage(f"segment {at}: {problem}", segment.info.text.index, 0, _names(segment, alive), False)
        for role, file, bad in broken:
            affected = {"text": lost, "layout": alive[:0], "deletions": alive[:0]}.get(role, alive)
            names = _names(segment, affected)
            yield Damage(f"the {role} of segment {at}", file.index, len(bad), names, role == "text" and len(lost) > 0)

    def _disagreement(self, base: int, segment: Segment) -> str | None:
        info, snapshot = segment.info, self._snapshot
        if not len(segment.stored.heads) == info.documents == segment.alive.sum() + info.deleted:
            return "the numbers of documents disagree"
        if segment.stored.text.firsts[-1] != info.parts or segment.stored.text.offsets[-1] != info.text.size:
            return "the text and its layout disagree"
        ids = segment.stored.id_table().rows()
        ids = ids[np.argsort(ids["number"])]
        stored = [
            document.id for some in snapshot.batches(segment.stored.heads + base) for document in snapshot.read(some)
        ]
        keys = np.frombuffer(self.files.keys.identities(stored), IDENTITY)["key"]
        if stored != segment.stored.names() or not np.array_equal(ids["key"], keys):
            return "the documents and the table of ids disagree"
        rows, lists = segment.lexicon.all_lists()
        if rows["topic"].max(initial=0) >= len(snapshot.topics) or (rows["key"][1:] < rows["key"][:-1]).any():
            return "the lexicon is out of order or names an unknown topic"
        matrix = lists.decode(info.parts)
        matrix.check_format()  # the product below does not check its bounds
        matrix.data >>= 1
        by_part = matrix @ np.ones(len(rows), np.uint32)
        lengths = np.add.reduceat(by_part.astype(np.int64), segment.stored.heads)
        if not snapshot.settings.policy.keywords_only and not np.array_equal(
            lengths, segment.stored.lengths[segment.stored.heads]
        ):
            return "the postings and the documents' lengths disagree"
        chunks, stretches = segment.stored.tables.array("chunks", "<u4"), segment.stored.stretches
        filled = -(-int(segment.stored.lengths.sum(dtype=np.int64)) // CHUNK)
        if not info.positions or (len(chunks), chunks.sum(dtype=np.int64)) != (filled, info.positions.size):
            return "the positions and the documents' lengths disagree"
        if len(stretches.part_starts) != info.parts + 1:
            return "the stretches and the text disagree"
        return None


def _in_pages(segment: Segment, pages: list[int]) -> np.ndarray:
    """The live documents with text in these pages."""
    text = segment.stored.text
    starts = np.array([page for page in pages if page < segment.info.text.pages], np.int64) * PAYLOAD  # no padding
    first = text.offsets.searchsorted(starts, "right") - 1
    end = text.offsets.searchsorted(starts + PAYLOAD).clip(max=len(text.firsts) - 1)
    parts = ranges(text.firsts[first], text.firsts[end] - text.firsts[first])
    owners = np.unique(segment.stored.heads[segment.stored.heads.searchsorted(parts, "right") - 1])
    return owners[segment.alive[owners]]


def _names(segment: Segment, numbers: np.ndarray | None) -> list[str]:
    """Those documents' ids, or all of the segment's; none if the list of ids is damaged too."""
    try:
        names = segment.stored.names()
        return names if numbers is None else [names[at] for at in segment.stored.heads.searchsorted(numbers).tolist()]
    except _UNREADABLE:
        return []
