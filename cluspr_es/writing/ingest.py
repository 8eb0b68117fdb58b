"""Bringing a collection into line with files and folders."""

import os
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from cluspr_es.documents import Document, Skipped
from cluspr_es.errors import UsageError
from cluspr_es.index.snapshot import Snapshot
from cluspr_es.index.sources import Source, read_sources, write_sources
from cluspr_es.reports import Report
from cluspr_es.segment.origins import Origin
from cluspr_es.sources import Batch, ReadOptions, SourceFile, read_files
from cluspr_es.writing import batching
from cluspr_es.writing.batching import sift
from cluspr_es.writing.departures import Departures
from cluspr_es.writing.erasures import Gate
from cluspr_es.writing.file_cache import load_stamps, save_stamps
from cluspr_es.writing.id_tracker import SEEN
from cluspr_es.writing.intake import Intake
from cluspr_es.writing.listing import (
    Listing,
    check_folder,
    check_lone_file,
    lone_files,
    remembered_exclusions,
)
from cluspr_es.writing.session import Session
from cluspr_es.writing.update import Update

_SETTLED = 50_000_000  # nanoseconds; a file changed later than this could change again under the same stamp
_COARSE = 2_000_000_000  # the same, where the file system keeps whole seconds
_MAX_REPEATS = 20
_READERS = 2  # raised when they get more out of the same file, so that each is read again
_REMEMBERED = ("id_field", "title_field", "text_field", "encoding")

Progress = Callable[[int, int], None]  # bytes done, bytes in all
FileName = tuple[str, str]  # a source, and a file of it


@dataclass(frozen=True)
class IndexOptions:
    exclude: Sequence[str] = ()
    include: Sequence[str] = ()  # remembered exclusions to lift
    delete: bool = False
    force: bool = False
    forget_erasures: bool = False
    dry_run: bool = False
    id_field: str | None = None  # for this and the next three, None keeps what is remembered
    title_field: str | None = None
    text_field: str | None = None
    encoding: str | None = None
    ocr: bool = True
    progress: Progress | None = None


class Ingest:
    def __init__(self, snapshot: Snapshot, session: Session | None, stamps: Path, options: IndexOptions) -> None:
        self.refusal = ""
        self._session = session
        self._options = options
        self._update = Update(snapshot, session)
        self._gate = Gate(snapshot, options.forget_erasures)
        self._before = read_sources(snapshot)
        self._sources = dict(self._before)
        self._lone = {} if options.force else lone_files(self._before)
        self._stamps_path = stamps
        self._stamps = load_stamps(stamps, snapshot.files.keys)
        self._documents: list[Document] = []
        self._origins: list[Origin] = []
        self._local_ids: set[str] = set()
        self._runs: list[tuple[FileName, int]] = []
        self._size = 0
        self._incomplete: set[FileName] = set()  # files whose unread parts may hold documents
        self._unstamped: set[FileName] = set()  # files to read again next time, though they have not changed
        self._sums: Counter[FileName] = Counter()
        self._departures = Departures(self._update)
        self._done = self._total = 0

    def run(self, listings: Sequence[Listing]) -> Report:
        report = self._update.report
        exclusions = [self._list(listing) for listing in listings]
        self._keep_exclusions(listings, exclusions)
        self._total = sum(file.size for listing in listings for file in listing.files)
        held = [self._read(listing, exclude) for listing, exclude in zip(listings, exclusions, strict=True)]
        for listing, numbers in zip(listings, held, strict=True):
            self._settle(listing, numbers)
        self._report_repeats()
        report.skipped += [entry for listing in listings for entry in self._sources[listing.name].skipped]
        if self._session:
            if self._sources != self._before:
                self._update.sources = write_sources(self._session.uploader, self._sources)
            self._update.erasures = self._gate.remaining(self._session.uploader)
            self._update.finish()
            save_stamps(self._stamps_path, self._update.snapshot.files.keys, self._stamps)
        return report

    def _list(self, listing: Listing) -> list[str]:
        """Walk a source, and return what was left out of it."""
        options, remembered = self._options, remembered_exclusions(listing, self._before)
        exclude = [glob for glob in dict.fromkeys([*remembered, *options.exclude]) if glob not in options.include]
        listing.walk(exclude)
        if not (options.force and options.delete and listing.name in self._before):
            listing.require_files()
        if not options.force:
            check_folder(listing, self._before.get(listing.name, Source()))
        return exclude

    def _keep_exclusions(self, listings: Sequence[Listing], exclusions: list[list[str]]) -> None:
        """New ones are committed first, so that they also bind the run that resumes an interrupted one."""
        sources = dict(self._before)
        for listing, exclude in zip(listings, exclusions, strict=True):
            known = sources.get(listing.name, Source())
            if new := [glob for glob in exclude if glob not in known.exclude]:
                sources[listing.name] = replace(known, exclude=known.exclude + new)
        known_globs = {glob for listing in listings for glob in remembered_exclusions(listing, self._before)}
        if unknown := [glob for glob in self._options.include if glob not in known_globs]:
            listed = ", ".join(sorted(known_globs)) or "none"
            raise UsageError(f"--include lifts a remembered exclusion, and {unknown[0]!r} is none. They are: {listed}.")
        if self._session and sources != self._before:
            self._update.sources = write_sources(self._session.uploader, sources)
            self._session.commit(replace(self._session.contents, sources=self._update.sources))
            self._before = sources

    def _advance(self, size: int) -> None:
        self._done += size
        if self._options.progress:
            self._options.progress(self._done, self._total)

    def _read(self, listing: Listing, exclude: list[str]) -> dict[str, np.ndarray]:
        """Index a source's changed files. Returns the documents that each of its files had before."""
        name = listing.name
        given = {key: value for key in _REMEMBERED if (value := getattr(self._options, key)) is not None}
        options = {key: value for key, value in (self._before.get(name, Source()).options | given).items() if value}
        roots = [os.fsencode(root) for root in listing.roots]
        source = self._sources[name] = Source(roots, listing.identity, options, list(listing.skipped), exclude)
        held = self._update.ids.holdings(name)
        settings, keeper = self._update.snapshot.settings, self._update.keeper
        originals = self._update.snapshot.manifest.originals
        reading = ReadOptions(**options, ocr=self._options.ocr, language=settings.language, originals=bool(keeper))
        settled, how = time.time_ns(), repr((_READERS, originals and originals.losses, sorted(options.items())))
        changed = self._changed(listing, held, how)
        for file, batches in groupby(read_files(changed, reading), attrgetter("file")):
            intake = Intake(keeper, name, file) if keeper else None
            for batch in batches:
                documents = self._take(name, self._apart(batch) if batch.stand_in else batch, intake)
                if self._options.delete and file.name not in held:
                    self._departures.note_arrivals(documents)
                self._advance(batch.done)
            if intake:
                source.skipped += intake.finish()
                if self._update.is_overdue:  # large originals may bring few documents
                    self._flush()
                    self._update.checkpoint()
        self._flush()
        troubled = {entry.path for entry in source.skipped}
        for file in changed:
            if file.name not in troubled and (name, file.name) not in self._unstamped and _is_settled(file, settled):
                self._stamps[name][file.name] = file.stamp + how, self._sums[name, file.name] % 2**64
        return {file: numbers for file, (numbers, _) in held.items()}

    def _apart(self, batch: Batch) -> Batch:
        """A file that can no longer be read keeps its earlier document, so its stand-in takes another id."""
        [stand_in], snapshot = batch.documents, self._update.snapshot
        numbers = snapshot.find([stand_in.id])
        if numbers[0] >= 0 and snapshot.parts(numbers)[0].text:
            stand_in.id += "#unread"
        return batch

    def _take(self, source: str, batch: Batch, intake: Intake | None) -> list[Document]:
        """Queue those of a file's documents that may be indexed, and return them."""
        file, local_ids = batch.file, set(batch.local_ids)
        if file.lone and batch.documents and batch.documents[0].id.startswith(file.name):
            check_lone_file(file, self._lone)
        elif local_ids and not self._options.force:
            check_lone_file(file, lone_files({source: self._before.get(source, Source())}))
        storable, refused = sift(batch.documents, file.name)
        self._sources[source].skipped += batch.skipped + refused
        if refused or not batch.complete:
            self._incomplete.add((source, file.name))
        documents = self._gate.admitted(storable, source, local_ids)
        if len(documents) < len(storable):
            self._update.report.erased += len(storable) - len(documents)
            self._unstamped.add((source, file.name))
        if local_ids and self._runs and self._runs[-1][0] != (source, file.name):
            self._flush()  # so that a clash with the file before is seen as one
        if batch.stand_in and documents and (notes := self._sources[source].skipped) and notes[-1].path == file.name:
            notes[-1] = Skipped(file.name, f"{notes[-1].reason} (its original is kept)")
        origins = (
            _origins(intake, batch, storable, documents) if intake else [Origin(source, file.name)] * len(documents)
        )
        self._queue(origins, batch.modified, documents, set() if self._options.force else local_ids)
        return documents

    def _changed(self, listing: Listing, held: dict[str, tuple[np.ndarray, int]], how: str) -> list[SourceFile]:
        old, changed, kept = self._stamps.get(listing.name, {}), [], [np.empty(0, np.int64)]
        stamps = self._stamps[listing.name] = {}
        passed_over = self._pass_over_tried(listing)
        for file in listing.files:
            if file.name in held and old.get(file.name) == (file.stamp + how, held[file.name][1]):
                stamps[file.name] = old[file.name]
                kept.append(held[file.name][0])
            elif file.name not in passed_over:
                changed.append(file)
        numbers, marks = np.concatenate(kept), self._update.ids.marks
        if marks[numbers].any():  # this run has met some of their ids already, so order matters: read them all
            return listing.files
        marks[numbers] = SEEN
        self._update.report.unchanged += len(numbers)
        self._advance(sum(file.size for file in listing.files) - sum(file.size for file in changed))
        return changed

    def _pass_over_tried(self, listing: Listing) -> set[str]:
        """Files that had problems and are not read again keep their notes, and their documents."""
        tried = {file.name for file in listing.files if file in listing.tried}
        notes = [note for note in self._before.get(listing.name, Source()).skipped if note.path in tried]
        self._sources[listing.name].skipped += notes
        self._incomplete.update((listing.name, note.path) for note in notes)
        return {note.path for note in notes}

    def _queue(self, origins: list[Origin], modified: str, documents: list[Document], local_ids: set[str]) -> None:
        if documents:
            self._runs.append(((origins[0].source, origins[0].file), len(self._documents)))
            self._documents += documents
            self._local_ids |= local_ids
            self._size += sum([len(document.text) for document in documents])
            if modified:
                timed = {origin: origin._replace(file_time=True) for origin in set(origins)}
                pairs = zip(documents, origins, strict=True)
                origins = [timed[origin] if one.fields["modified"] == modified else origin for one, origin in pairs]
            self._origins += origins
        if len(self._documents) >= batching.BATCH_DOCUMENTS or self._size >= batching.BATCH_CHARACTERS:
            self._flush()

    def _flush(self) -> None:
        if self._documents:
            digests, clashes = self._update.add(self._documents, self._origins, self._local_ids)
            if clashes:
                raise UsageError(
                    f"{self._runs[-1][0][1]}: {clashes[0]}, and nothing was replaced. To keep both, index the folder "
                    "that holds the file, which puts its name into each id. To replace such records, add --force, "
                    "or call the column _id."
                )
            sums = np.add.reduceat(digests, [at for _, at in self._runs])
            for (file, _), value in zip(self._runs, sums.tolist(), strict=True):
                self._sums[file] += value
        self._documents, self._origins, self._local_ids, self._runs, self._size = [], [], set(), [], 0

    def _report_repeats(self) -> None:
        told: Counter[FileName] = Counter()
        for id, source, file in dict.fromkeys((id, origin.source, origin.file) for id, origin in self._update.repeated):
            told[source, file] += 1
            self._stamps[source].pop(file, None)
            if told[source, file] <= _MAX_REPEATS:
                reason = f"the id {id!r} came with two different contents; the later one was kept"
                self._sources[source].skipped.append(Skipped(file, reason))
        for (source, file), count in told.items():
            if count > _MAX_REPEATS:
                self._sources[source].skipped.append(Skipped(file, f"and {count - _MAX_REPEATS:,} more repeated ids"))

    def _settle(self, listing: Listing, held: dict[str, np.ndarray]) -> None:
        """Count or remove what has gone. A file or folder that could not be read keeps its documents."""
        update, options = self._update, self._options
        troubled = {entry.path for entry in listing.skipped}
        troubled |= {file for source, file in self._incomplete if source == listing.name}
        folders = tuple(f"{entry.path}/" for entry in listing.skipped)
        found = [numbers for file, numbers in held.items() if file not in troubled and not file.startswith(folders)]
        former = self._departures.under_former_names(listing, held, self._sources) if options.delete else {}
        gone = self._departures.unseen([*found, *former.values()])
        if options.delete and not options.force:
            size = sum(map(len, [*held.values(), *former.values()]))
            if refusal := self._departures.too_many(gone, size, listing.name):
                self.refusal, update.report.missing = refusal, update.report.missing + len(gone)
                return
        if options.delete:
            update.remove(gone)
            self._sources = {name: source for name, source in self._sources.items() if name not in former}
        else:
            update.report.missing += len(gone)


def _origins(intake: Intake, batch: Batch, storable: list[Document], admitted: list[Document]) -> list[Origin]:
    made_of = dict(zip(map(id, batch.documents), batch.originals, strict=True))
    erased = set(map(id, storable)).difference(map(id, admitted))
    return intake.origins([made_of[id(one)] for one in admitted], [made_of[each] for each in erased])


def _is_settled(file: SourceFile, now: int) -> bool:
    changed = int(file.stamp.split(":")[2])
    return now - changed > (_SETTLED if changed % 1_000_000_000 else _COARSE)
