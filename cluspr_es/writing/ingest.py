"""Bringing a collection into line with files and folders."""

import os
import time
from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from cluspr_es.documents import Document, Skipped
from cluspr_es.index.snapshot import Snapshot
from cluspr_es.index.sources import Source, read_sources, write_sources
from cluspr_es.reports import Report
from cluspr_es.segment.reader import Origin
from cluspr_es.sources import ReadOptions, SourceFile, read_files
from cluspr_es.writing.file_cache import load_stamps, save_stamps
from cluspr_es.writing.id_tracker import SEEN
from cluspr_es.writing.listing import Listing, check_folder, check_lone_file, former_names, lone_files
from cluspr_es.writing.session import Session
from cluspr_es.writing.update import BATCH_CHARACTERS, BATCH_DOCUMENTS, Update, sift

GUARD_SHARE, GUARD_COUNT = 0.1, 10
_SETTLED = 50_000_000  # nanoseconds; a file changed later than this could change again under the same stamp
_COARSE = 2_000_000_000  # the same, where the file system keeps whole seconds
_MAX_REPEATS = 20

Progress = Callable[[int, int], None]  # bytes done, bytes in all


@dataclass
class Rules:
    options: dict[str, str | None] = field(default_factory=dict)  # of ReadOptions; None keeps what is remembered
    delete: bool = False
    force: bool = False
    progress: Progress | None = None


class Ingest:
    def __init__(self, snapshot: Snapshot, session: Session | None, stamps: Path, rules: Rules) -> None:
        self.refusal = ""
        self._session = session
        self._rules = rules
        self._update = Update(snapshot, session)
        self._before = read_sources(snapshot)
        self._sources = dict(self._before)
        self._lone = {} if rules.force else lone_files(self._before)
        self._stamps_path = stamps
        self._stamps = load_stamps(stamps, snapshot.files.keys)
        self._documents: list[Document] = []
        self._origins: list[Origin] = []
        self._runs: list[tuple[Origin, int]] = []
        self._size = 0
        self._incomplete: set[Origin] = set()  # files whose unread parts may hold documents
        self._sums: Counter[Origin] = Counter()
        self._arrived = array("q")  # hashes of the texts in new files
        self._done = self._total = 0

    def run(self, listings: Sequence[Listing]) -> Report:
        rules, report = self._rules, self._update.report
        for listing in listings:
            if not (rules.force and rules.delete and listing.name in self._before):
                listing.require_files()
            if not rules.force:
                check_folder(listing, self._before.get(listing.name, Source()))
        self._total = sum(file.size for listing in listings for file in listing.files)
        held = [self._read(listing) for listing in listings]
        self._flush()
        for listing, numbers in zip(listings, held, strict=True):
            self._settle(listing, numbers)
        self._report_repeats()
        report.skipped += [entry for listing in listings for entry in self._sources[listing.name].skipped]
        if self._session:
            changes: dict[str, Any] = {}
            if self._sources != self._before:
                changes["sources"] = write_sources(self._session.uploader, self._sources)
            self._update.finish(**changes)
            save_stamps(self._stamps_path, self._update.snapshot.files.keys, self._stamps)
        return report

    def _advance(self, size: int) -> None:
        self._done += size
        if self._rules.progress:
            self._rules.progress(self._done, self._total)

    def _read(self, listing: Listing) -> dict[str, np.ndarray]:
        """Index a source's changed files. Returns the documents that each of its files had before."""
        name = listing.name
        given = {key: value for key, value in self._rules.options.items() if value is not None}
        options = {key: value for key, value in (self._before.get(name, Source()).options | given).items() if value}
        roots = [os.fsencode(root) for root in listing.roots]
        source = self._sources[name] = Source(roots, listing.identity, options, list(listing.skipped))
        held = self._update.ids.holdings(name)
        settled, how = time.time_ns(), repr(sorted(options.items()))
        changed = self._changed(listing, held, how)
        for file, documents, skipped, done, complete in read_files(changed, ReadOptions(**options)):
            if file.lone and documents and documents[0].id.startswith(file.name):
                check_lone_file(file, self._lone)
            documents, refused = sift(documents, file.name)
            source.skipped += skipped + refused
            if refused or not complete:
                self._incomplete.add((name, file.name))
            if self._rules.delete and file.name not in held:
                self._arrived.extend([hash(document.text) for document in documents])
            self._queue((name, file.name), documents)
            self._advance(done)
        self._flush()
        troubled = {entry.path for entry in source.skipped}
        for file in changed:
            if file.name not in troubled and _is_settled(file, settled):
                self._stamps[name][file.name] = file.stamp + how, self._sums[name, file.name] % 2**64
        return {file: numbers for file, (numbers, _) in held.items()}

    def _changed(self, listing: Listing, held: dict[str, tuple[np.ndarray, int]], how: str) -> list[SourceFile]:
        old, changed, kept = self._stamps.get(listing.name, {}), [], [np.empty(0, np.int64)]
        stamps = self._stamps[listing.name] = {}
        for file in listing.files:
            if file.name in held and old.get(file.name) == (file.stamp + how, held[file.name][1]):
                stamps[file.name] = old[file.name]
                kept.append(held[file.name][0])
            else:
                changed.append(file)
        numbers, marks = np.concatenate(kept), self._update.ids.marks
        if marks[numbers].any():  # this run has met some of their ids already, so order matters: read them all
            return listing.files
        marks[numbers] = SEEN
        self._update.report.unchanged += len(numbers)
        self._advance(sum(file.size for file in listing.files) - sum(file.size for file in changed))
        return changed

    def _queue(self, origin: Origin, documents: list[Document]) -> None:
        if documents:
            self._runs.append((origin, len(self._documents)))
            self._documents += documents
            self._origins += [origin] * len(documents)
            self._size += sum([len(document.text) for document in documents])
        if len(self._documents) >= BATCH_DOCUMENTS or self._size >= BATCH_CHARACTERS:
            self._flush()

    def _flush(self) -> None:
        if self._documents:
            sums = np.add.reduceat(self._update.add(self._documents, self._origins), [at for _, at in self._runs])
            for (origin, _), value in zip(self._runs, sums.tolist(), strict=True):
                self._sums[origin] += value
        self._documents, self._origins, self._runs, self._size = [], [], [], 0

    def _report_repeats(self) -> None:
        told: Counter[Origin] = Counter()
        for id, origin in dict.fromkeys(self._update.repeated):
            told[origin] += 1
            self._stamps[origin[0]].pop(origin[1], None)
            if told[origin] <= _MAX_REPEATS:
                reason = f"the id {id!r} came with two different contents; the later one was kept"
                self._sources[origin[0]].skipped.append(Skipped(origin[1], reason))
        for (source, file), count in told.items():
            if count > _MAX_REPEATS:
                self._sources[source].skipped.append(Skipped(file, f"and {count - _MAX_REPEATS:,} more repeated ids"))

    def _settle(self, listing: Listing, held: dict[str, np.ndarray]) -> None:
        """Count or remove what has gone. A file or folder that could not be read keeps its documents."""
        update, rules = self._update, self._rules
        troubled = {entry.path for entry in listing.skipped}
        troubled |= {file for source, file in self._incomplete if source == listing.name}
        folders = tuple(f"{entry.path}/" for entry in listing.skipped)
        found = [numbers for file, numbers in held.items() if file not in troubled and not file.startswith(folders)]
        former = self._former(listing, held) if rules.delete else {}
        gone = self._marked([*found, *former.values()], 0)
        size = sum(map(len, [*held.values(), *former.values()]))
        allowed = max(GUARD_COUNT, GUARD_SHARE * size)
        if rules.delete and not rules.force and len(gone) > allowed and (lost := self._unmoved(gone)) > allowed:
            self.refusal = (
                f"{lost:,} of the {size:,} documents of the source {listing.name!r} have gone from it. "
                "None was removed. If that is intended, add --force."
            )
        elif rules.delete:
            update.remove(gone)
            self._sources = {name: source for name, source in self._sources.items() if name not in former}
            return
        update.report.missing += len(gone)

    def _former(self, listing: Listing, held: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        """What this folder held under earlier names. Inodes are reused, so most of that must be in it still."""
        former = {}
        for name in former_names(listing, self._sources):
            numbers = self._marked([numbers for numbers, _ in self._update.ids.holdings(name).values()], 0)
            if self._unmoved(numbers, self._texts(self._marked(held.values(), SEEN))) * 2 < len(numbers):
                former[name] = numbers
        return former

    def _marked(self, groups: Iterable[np.ndarray], mark: int) -> np.ndarray:
        numbers = np.concatenate([np.empty(0, np.int64), *groups])
        return np.sort(numbers[self._update.ids.marks[numbers] == mark])

    def _texts(self, numbers: np.ndarray) -> Iterator[int]:
        snapshot = self._update.snapshot
        return (hash(document.text) for some in snapshot.batches(numbers) for document in snapshot.read(some))

    def _unmoved(self, gone: np.ndarray, others: Iterable[int] = ()) -> int:
        """How many of these documents have a text that is neither in a new file nor among the `others`."""
        return (Counter(self._texts(gone)) - Counter(chain(self._arrived, others))).total()


def _is_settled(file: SourceFile, now: int) -> bool:
    changed = int(file.stamp.split(":")[2])
    return now - changed > (_SETTLED if changed % 1_000_000_000 else _COARSE)
