"""`list` and `use`: which store a collection's name means on this machine."""

from dataclasses import replace
from typing import Annotated

from typer import Argument

from cluspr_es.cli.common import Target, command
from cluspr_es.cli.output import one_line, show, show_table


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
