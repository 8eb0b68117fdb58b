"""`copy`, `list` and `use`: the stores that a collection is in, and which one its name means on this machine."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cluspr_es.cli.common import Target, command
from cluspr_es.cli.output import counted, one_line, show, show_table
from cluspr_es.cli.progress import progress_bar


@command()
def copy(
    target: Target,
    to: Annotated[str, Option(metavar="STORE", help="A URL, or an SQLite file.")],
    to_ca_cert: Annotated[Path | None, Option(help="That server's private CA.")] = None,
    shards: Annotated[int, Option(min=1, max=1024, help="Shards of the copy's central index.")] = 1,
    replicas: Annotated[int | None, Option(min=0, help="So many replicas of each of its shards.")] = None,
) -> None:
    """Make a sealed copy in another store, or bring an earlier one up to date. It resumes if interrupted."""
    with target.open() as docs, progress_bar("Copying", "Finishing") as progress:
        done = docs.copy(to, ca_cert=to_ca_cert, shards=shards, replicas=replicas, progress=progress)
    lines = [
        f"Copied {counted(done.documents, 'document')} of {done.collection!r} from {done.store} to {done.to}.",
        f"Sent {done.sent:,} of {counted(done.pages, 'page')}. The same key opens the copy.",
        f"To work with it from now on: cluspr use {done.to}",
    ]
    target.report(done, lambda: show("\n".join(map(one_line, lines))))


@command(name="list")
def list_collections(target: Target) -> None:
    """Show this machine's collections, each with its store."""
    from cluspr_es.edge.home import Home

    home = Home(target.home)
    rows = [
        {"collection": name, "store": store, "in_use": store == home.chosen(name)}
        for name in home.collections()
        for store in home.stores(name)
    ]
    shown = [row | {"in_use": "yes" if row["in_use"] else "no"} for row in rows]
    target.report({"collections": rows}, lambda: show_table(shown) if rows else show("No collections yet."))


@command()
def use(target: Target, where: Annotated[str, Argument(metavar="STORE", help="A URL, or an SQLite file.")]) -> None:
    """Choose the store that the collection's name means when --store is not given."""
    location = replace(target, store=where).locate()
    if not location.watermark.recall():
        location.open()
    location.home.choose(location.name, location.address)
    message = one_line(f"On this machine, {location.name!r} now means the collection in {location.address}.")
    target.report({"collection": location.name, "store": location.address}, lambda: show(message))
