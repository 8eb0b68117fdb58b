"""`index`."""

import signal
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Annotated, Any, BinaryIO

from typer import Argument, Option

from cluspr_es.cli import tuning
from cluspr_es.cli.common import Target, command, finish, named, opened, standard_input
from cluspr_es.cli.output import counted, say, say_skipped, show
from cluspr_es.cli.progress import progress_bar
from cluspr_es.errors import NotFoundError, UsageError
from cluspr_es.reports import Report

if TYPE_CHECKING:
    from cluspr_es.collection import Collection
    from cluspr_es.lifecycle.location import Location
    from cluspr_es.sources import ReadOptions

_STREAM_WAIT = 600.0  # seconds; lines that were read from a pipe cannot be asked for again


@command()
def index(
    target: Target,
    paths: Annotated[list[str], Argument(help="Files and folders, or - for JSON Lines on standard input.")],
    source: Annotated[str | None, Option(help="Name these paths; the name scopes --delete.")] = None,
    delete: Annotated[bool, Option("--delete", help="Also remove what has gone from the source.")] = False,
    force: Annotated[bool, Option("--force", help="Allow a large deletion, or a takeover.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only report what would change.")] = False,
    no_create: Annotated[bool, Option("--no-create", help="Fail if the collection does not exist.")] = False,
    exclude: Annotated[list[str] | None, Option(help="Leave out what matches this glob. Remembered.")] = None,
    include: Annotated[list[str] | None, Option(help="Lift this remembered exclusion.")] = None,
    forget_erasures: Annotated[bool, Option("--forget-erasures", help="Let purged documents in again.")] = False,
    encoding: Annotated[str | None, Option(help="The encoding of text files, if not detected.")] = None,
    id_field: Annotated[str | None, Option(help="The column that holds a record's id.")] = None,
    title_field: Annotated[str | None, Option(help="The column that holds a record's title.")] = None,
    text_field: Annotated[str | None, Option(help="The column that holds a record's text.")] = None,
    originals: Annotated[bool, Option("--originals", help="Also keep each file itself. Remembered.")] = False,
    watch: Annotated[bool, Option("--watch", help="Go on, and commit changes as files change.")] = False,
    no_ocr: Annotated[bool, Option("--no-ocr", help="Only report pictures and scanned pages.")] = False,
    vectors: Annotated[bool, Option("--vectors", help="Store vectors, so that neural search is fast.")] = False,
    language: Annotated[str | None, Option(help="At creation: the language's code (en).")] = None,
    model: Annotated[str | None, Option(help="At creation: a hub name, a folder, or none.")] = None,
    statistics: Annotated[str | None, Option(help="At creation: sealed (the default) or open.")] = None,
    preset: Annotated[str | None, Option(help="At creation: paper, for the system as published.")] = None,
    max_topics: Annotated[int | None, Option(help="At creation: at most this many topics (64).")] = None,
    shards: Annotated[int, Option(min=1, max=1024, help="At creation: shards of the central index.")] = 1,
    replicas: Annotated[int | None, Option(min=0, help="At creation: so many replicas of each shard.")] = None,
) -> None:
    """Add and update documents. The first run creates the key and the collection."""
    from cluspr_es.sources import ReadOptions

    tuning.for_indexing()
    streaming = "-" in paths
    if streaming and (len(paths) > 1 or delete or source or originals):
        raise UsageError(
            "- stands alone: a stream cannot be combined with other paths, --source, --delete or --originals."
        )
    if watch and (streaming or dry_run):
        raise UsageError("--watch follows files and folders, so it goes with neither - nor --dry-run.")
    stream = standard_input().buffer if streaming else None
    reading = ReadOptions(id_field, title_field, text_field, encoding)
    columns = {"id_field": id_field, "title_field": title_field, "text_field": text_field, "encoding": encoding}
    fixed = {"language": language, "model": model, "statistics": statistics, "preset": preset}
    sizes = {"max_topics": max_topics, "shards": shards, "replicas": replicas}
    location = target.locate(**fixed, **sizes, **({"wait": _STREAM_WAIT} if streaming else {}), migrate=not dry_run)
    if not streaming:
        _check_paths(location, paths, source, exclude or [], may_be_empty=force and delete)
    rules = {"force": force, "forget_erasures": forget_erasures, "dry_run": dry_run}
    chosen: dict[str, Any] = {"source": source, "delete": delete, "ocr": not no_ocr}
    chosen |= {"exclude": exclude or (), "include": include or (), **rules, **columns}
    with _opened(location, not no_create, dry_run) as docs:
        if vectors and not dry_run:
            docs.store_vectors()
        if originals and not dry_run:
            docs.keep_originals()
        if stream:
            report = _stream(docs, stream, reading, rules)
        elif watch:
            _watch(target, docs, paths, chosen)
            return
        else:
            with progress_bar("Reading", "Clustering") as progress:
                report = docs.index(paths, progress=progress, **chosen)
            say_skipped(report.skipped)
    report.store = location.address
    finish(target, report, f"{'Dry run: ' * dry_run}{_summary(report, delete)}")


def _watch(target: Target, docs: Collection, paths: list[str], options: dict[str, Any]) -> None:
    """SIGTERM ends it once the run in progress is committed."""
    stop = Event()
    for number, report in enumerate(docs.watch(paths, stop=stop, **options)):
        say_skipped(report.skipped)
        target.report(report, partial(show, _summary(report, options["delete"])))
        sys.stdout.flush()
        if not number:
            signal.signal(signal.SIGTERM, lambda *_: stop.set())
            say(f"Watching for changes, for {named(docs)}. Ctrl-C ends it.")


def _summary(report: Report, delete: bool) -> str:
    counts = [f"{report.added:,} added", f"{report.updated:,} updated", f"{report.unchanged:,} unchanged"]
    counts += [f"{report.removed:,} removed"] * delete + [f"{len(report.skipped):,} skipped"] * bool(report.skipped)
    sentences = [f"{', '.join(counts)}."]
    if report.missing:
        sentences.append(f"{counted(report.missing, 'document')} gone from the source: kept, without --delete.")
    if report.erased:
        sentences.append(f"{counted(report.erased, 'document')} purged earlier: left out, without --forget-erasures.")
    return " ".join(sentences)


def _check_paths(
    location: Location, paths: list[str], source: str | None, exclude: list[str], may_be_empty: bool
) -> None:
    """Before the collection is opened, so that a wrong path creates nothing."""
    from cluspr_es.writing.listing import list_sources

    for listing in list_sources(paths, source, location.own_paths):
        if not may_be_empty:
            listing.walk(exclude, first_only=True)
            listing.require_files()


@contextmanager
def _opened(location: Location, create: bool, dry_run: bool) -> Iterator[Collection]:
    with ExitStack() as stack:
        try:
            docs = opened(location, create and not dry_run)
        except NotFoundError:
            if not create:
                raise
            from cluspr_es.collection import Collection

            home = Path(stack.enter_context(tempfile.TemporaryDirectory()))  # an empty collection to compare with
            docs = Collection.open(location.name, home, home / "db", True, key_file=home / "key", model="none")
        yield stack.enter_context(docs)


def _stream(docs: Collection, stream: BinaryIO, reading: ReadOptions, rules: dict[str, bool]) -> Report:
    from cluspr_es.sources import read_stream

    report = Report(docs.name, docs.location)
    for arrived in read_stream(stream, reading):
        done = docs.index_arrived(arrived, **rules) if arrived.documents else Report()
        done.skipped[:0] = arrived.skipped
        say_skipped(done.skipped)  # now, as a stream may never end
        report.include(done)
    return report
