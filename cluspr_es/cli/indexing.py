"""`index` and `delete`."""

from __future__ import annotations

import gc
import logging
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from cluspr_es.cli.common import SOME_SKIPPED, Target, command
from cluspr_es.cli.output import counted, say_skipped, show
from cluspr_es.errors import NotFoundError, UsageError
from cluspr_es.reports import Report

if TYPE_CHECKING:
    from cluspr_es.collection import Collection

_STREAM_WAIT = 600.0  # seconds; lines that were read from a pipe cannot be asked for again


@command()
def index(
    target: Target,
    paths: Annotated[list[str], Argument(help="Files and folders, or - for JSON Lines on standard input.")],
    source: Annotated[str | None, Option(help="Name these paths; the name scopes --delete.")] = None,
    delete: Annotated[bool, Option("--delete", help="Also remove what has gone from the source.")] = False,
    force: Annotated[bool, Option("--force", help="Allow a large deletion, or a source's move.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only report what would change.")] = False,
    no_create: Annotated[bool, Option("--no-create", help="Fail if the collection does not exist.")] = False,
    exclude: Annotated[list[str] | None, Option(help="Leave out names or paths that match this glob.")] = None,
    encoding: Annotated[str | None, Option(help="The encoding of text files, if not detected.")] = None,
    id_field: Annotated[str | None, Option(help="The column that holds a record's id.")] = None,
    title_field: Annotated[str | None, Option(help="The column that holds a record's title.")] = None,
    text_field: Annotated[str | None, Option(help="The column that holds a record's text.")] = None,
    vectors: Annotated[bool, Option("--vectors", help="Store vectors, so that neural search is fast.")] = False,
    language: Annotated[str | None, Option(help="At creation: the language's code (en).")] = None,
    model: Annotated[str | None, Option(help="At creation: a hub name, a folder, or none.")] = None,
    statistics: Annotated[str | None, Option(help="At creation: sealed (the default) or open.")] = None,
    preset: Annotated[str | None, Option(help="At creation: paper, for the system as published.")] = None,
    max_topics: Annotated[int | None, Option(help="At creation: at most this many topics (64).")] = None,
    shards: Annotated[int, Option(min=1, max=1024, help="At creation: shards of the central index.")] = 1,
) -> None:
    """Add and update documents. The first run creates the key and the collection."""
    from cluspr_es.segment.allocator import keep_free_memory
    from cluspr_es.sources import ReadOptions
    from cluspr_es.writing.listing import list_sources

    keep_free_memory()
    gc.set_threshold(50_000)  # a batch of documents is many objects and no cycles
    streaming = "-" in paths
    if streaming and (len(paths) > 1 or delete or source):
        raise UsageError("- stands alone: a stream cannot be combined with other paths, --source or --delete.")
    reading = {"id_field": id_field, "title_field": title_field, "text_field": text_field, "encoding": encoding}
    options = ReadOptions(**reading)
    listings = [] if streaming else list_sources(paths, source, exclude or (), target.place().own_paths)
    for listing in () if force and delete else listings:
        listing.require_files()
    fixed = {"language": language, "model": model, "statistics": statistics, "preset": preset}
    sizes = {"max_topics": max_topics, "shards": shards}
    waiting = {"wait": _STREAM_WAIT} if streaming else {}
    with _opened(target, not no_create, dry_run, fixed | sizes | waiting) as docs:
        if vectors and not dry_run:
            docs.store_vectors()
        if streaming:
            report = _stream(docs, options, dry_run)
        else:
            with _progress_bar() as progress:
                report = docs.ingest(
                    listings, delete=delete, force=force, dry_run=dry_run, progress=progress, **reading
                )
            say_skipped(report.skipped)
    report.store = target.place().location
    counts = [f"{report.added:,} added", f"{report.updated:,} updated", f"{report.unchanged:,} unchanged"]
    counts += [f"{report.removed:,} removed"] * delete + [f"{len(report.skipped):,} skipped"] * bool(report.skipped)
    kept = f" {counted(report.missing, 'document')} gone from the source: kept, without --delete." * bool(
        report.missing
    )
    _finish(target, report, f"{'Dry run: ' * dry_run}{', '.join(counts)}.{kept}")


@contextmanager
def _opened(target: Target, create: bool, dry_run: bool, options: dict[str, Any]) -> Iterator[Collection]:
    with ExitStack() as stack:
        try:
            docs = target.open(create=create and not dry_run, **options)
        except NotFoundError:
            if not create:
                raise
            from cluspr_es.collection import Collection

            home = Path(stack.enter_context(tempfile.TemporaryDirectory()))  # an empty collection to compare with
            logging.getLogger("cluspr_es").setLevel(logging.WARNING)
            docs = Collection.open(target.collection, home, home / "db", True, key_file=home / "key", model="none")
        yield stack.enter_context(docs)


def _stream(docs: Collection, options: Any, dry_run: bool) -> Report:
    from cluspr_es.sources import read_stream
    from cluspr_es.writing.update import sift

    report = Report(docs.name, docs.location)
    for documents, skipped in read_stream(sys.stdin.buffer, options):
        documents, refused = sift(documents, "stdin")
        say_skipped(skipped + refused)  # now, as a stream may never end
        report.include(Report(skipped=skipped + refused))
        if documents:
            report.include(docs.add(documents, dry_run=dry_run))
    return report


@contextmanager
def _progress_bar() -> Iterator[Callable[[int, int], None] | None]:
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import DownloadColumn, Progress

    with Progress(
        *Progress.get_default_columns(), DownloadColumn(), console=Console(stderr=True), transient=True
    ) as bar:
        task = bar.add_task("Reading")

        def advance(done: int, total: int) -> None:
            bar.update(task, completed=done, total=total, description="Reading" if done < total else "Clustering")

        yield advance


def _finish(target: Target, report: Report, summary: str) -> None:
    target.report(report, lambda: show(f"{summary}\n{report.decision}".strip()))
    if report.skipped:
        raise typer.Exit(SOME_SKIPPED)


@command()
def delete(
    target: Target,
    ids: Annotated[list[str] | None, Argument(help="The documents' ids.")] = None,
    query: Annotated[str | None, Option(help="Delete every document that matches.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only count.")] = False,
    purge: Annotated[bool, Option("--purge", help="Rewrite now, so that nothing of them is left.")] = False,
) -> None:
    """Remove documents."""
    if (ids and query is not None) or not (ids or query is not None or purge):
        raise UsageError("Give either ids or --query.")
    with target.open() as docs:
        report = docs.delete(ids or (), query=query, purge=purge, dry_run=dry_run)
    say_skipped(report.skipped)
    _finish(target, report, f"{'Would remove' if dry_run else 'Removed'} {counted(report.removed, 'document')}.")
