"""`get` and `export`."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from cluspr_es.cli.common import SOME_SKIPPED, Target, command, named
from cluspr_es.cli.output import counted, one_line, say, show, show_json
from cluspr_es.documents import Document
from cluspr_es.errors import IntegrityError, UsageError

if TYPE_CHECKING:
    from cluspr_es.collection import Collection


@command()
def get(
    target: Target,
    id: Annotated[str, Argument(help="The document's id.")],
    original: Annotated[bool, Option("--original", help="The bytes of its file or message instead.")] = False,
) -> None:
    """Print one document."""
    if original and target.json:
        raise UsageError("--original prints a file's bytes, so it cannot be combined with --json.")
    with target.open() as docs:
        if original:
            pieces = docs.original(id).pieces
            _require_redirection("an original")
            sys.stdout.buffer.writelines(pieces)
            return
        document = docs.get(id)
    header = [("id", document.id), ("title", document.title), *document.fields.items()]
    lines = [one_line(f"{name}: {value}") for name, value in header if value != ""]
    target.report(document, lambda: show("\n".join([*lines, "", document.text])))


def _require_redirection(what: str) -> None:
    if sys.stdout.isatty():
        raise UsageError(f"A terminal might obey the bytes of {what}. Send them to a file or a pipe, as with `> FILE`.")


@command()
def export(
    target: Target,
    query: Annotated[str | None, Option(help="Only the documents that match.")] = None,
    format: Annotated[str | None, Option(help="jsonl, which `index` takes back, or csv for a spreadsheet.")] = None,
    originals: Annotated[Path | None, Option(help="Write their originals into this new folder instead.")] = None,
) -> None:
    """Print documents, or write out their originals."""
    from cluspr_es.exporting.table import as_csv, columns
    from cluspr_es.sources import to_record

    if format not in (None, "jsonl", "csv") or (format and originals):
        raise UsageError("--format is jsonl or csv, and does not go with --originals.")
    exported = 0

    def counting(documents: Iterable[Document]) -> Iterator[Document]:
        nonlocal exported
        for document in documents:
            exported += 1
            yield document

    with target.open() as docs:
        if originals:
            _export_originals(target, docs, originals, query)
            return
        if format == "csv":
            _require_redirection("a table")
            sys.stdout.buffer.writelines(as_csv(columns(_undamaged(docs, query)), counting(docs.export(query))))
        else:
            for document in counting(docs.export(query)):
                show_json(to_record(document))
    say(f"Exported {counted(exported, 'document')} of {named(docs)}, unencrypted.")


def _undamaged(docs: Collection, query: str | None) -> Iterator[Document]:
    with suppress(IntegrityError):  # the pass that prints says so
        yield from docs.export(query)


def _export_originals(target: Target, docs: Collection, folder: Path, query: str | None) -> None:
    done = docs.export_originals(folder, query)
    summary = f"Exported {counted(done.files, 'original')} of {named(docs)} into {folder}, unencrypted."
    target.report(done, lambda: show(one_line(summary)))
    if done.lacking:
        say(one_line(f"No original is kept of {counted(len(done.lacking), 'document')}, such as {done.lacking[0]}."))
        raise typer.Exit(SOME_SKIPPED)
