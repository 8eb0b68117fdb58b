"""`status`, `sync`, `verify`, `compact`, `drop` and `migrate`."""

from dataclasses import asdict
from typing import Annotated

from typer import Option

from cluspr_es.cli.common import Target, command, confirm, named
from cluspr_es.cli.output import counted, one_line, show
from cluspr_es.errors import IntegrityError, UsageError
from cluspr_es.reports import Damage, ReplicaStatus, Status

_NAMED = 20


def _replica(replica: ReplicaStatus) -> str:
    return f"{replica.bytes / 1e6:,.1f} MB at commit {replica.commit}, in {replica.path}"


def _show_status(status: Status) -> None:
    values = asdict(status) | {"sources": ", ".join(status.sources), "skipped": len(status.skipped)}
    values["exclusions"] = "; ".join(f"{name}: {' '.join(globs)}" for name, globs in status.exclusions.items())
    values["replica"] = status.replica and _replica(status.replica)
    for name, value in values.items():
        show(one_line(f"{name.replace('_', ' '):<24}{'none' if value in (None, '') else value}"))
    for entry in status.skipped:
        show(one_line(f"  {entry.path}: {entry.reason}"))


@command()
def status(target: Target) -> None:
    """Show the collection's size, settings, last clustering decision and skipped files."""
    with target.open() as docs:
        found = docs.status()
    target.report(found, lambda: _show_status(found))


@command()
def sync(target: Target) -> None:
    """Bring this machine's replica up to date now."""
    with target.open() as docs:
        docs.sync()
        found = docs.status()
    if replica := found.replica:
        summary = f"Fetched {replica.fetched / 1e6:,.1f} MB. The replica of {named(docs)} has {_replica(replica)}."
    else:
        summary = f"{named(docs)} is read by pages, so it has no replica."
    target.report(found, lambda: show(one_line(summary)))


def _show_damage(damage: list[Damage], verb: str) -> None:
    for entry in damage:
        show(f"{verb}: {entry.what}, {counted(entry.pages, 'page')} in the index {entry.index}.")
        if entry.documents:
            more = f" and {len(entry.documents) - _NAMED:,} more (see --json)" if len(entry.documents) > _NAMED else ""
            fate = "Unreadable" if entry.lost else "Text intact, search affected"
            show(one_line(f"  {fate}: {', '.join(entry.documents[:_NAMED])}{more}"))


@command()
def verify(
    target: Target,
    repair: Annotated[bool, Option("--repair", help="Rebuild what is damaged from the stored text.")] = False,
    force: Annotated[bool, Option("--force", help="With --repair: give up documents whose text is lost.")] = False,
) -> None:
    """Open every page, and check the structures against each other."""
    if force and not repair:
        raise UsageError("--force goes with --repair.")
    with target.open() as docs:
        repaired = docs.repair(force) if repair else []
        found = docs.verify()
    if not target.json:
        _show_damage(repaired, "Repaired")
    sound = f"Sound: {counted(found.pages, 'page')}, {counted(found.documents, 'document')}.\nCollection {named(docs)}"
    target.report(
        asdict(found) | {"repaired": repaired, "collection": docs.name, "store": docs.location},
        lambda: _show_damage(found.damage, "Damaged") if found.damage else show(sound),
    )
    if found.damage:
        raise IntegrityError("The collection is damaged. Restore a backup, or run `cluspr verify --repair`.")


@command()
def compact(target: Target) -> None:
    """Merge segments, and free the space of deleted documents."""
    with target.open() as docs:
        docs.compact()
        found = docs.status()
    summary = f"{counted(found.documents, 'document')} in {counted(found.segments, 'segment')}, {found.pages:,} pages."
    target.report(found, lambda: show(f"{summary}\nCollection {named(docs)}"))


@command()
def drop(
    target: Target,
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask.")] = False,
    force: Annotated[bool, Option("--force", help="Also without the key, or with a damaged manifest.")] = False,
) -> None:
    """Delete the collection from its store. The key is kept."""
    location = target.locate()
    if not yes:
        confirm(f"Delete {location.name!r} and all its documents from {location.address}?", "Nothing was dropped.")
    location.drop(force)
    dropped = {"collection": location.name, "store": location.address, "dropped": True}
    target.report(dropped, lambda: show(one_line(f"Dropped {location}.")))


@command()
def migrate(
    target: Target,
    force: Annotated[bool, Option("--force", help="Give up documents whose text is lost.")] = False,
) -> None:
    """Bring a collection of an earlier format up to date. Any command that may write does so by itself."""
    from cluspr_es.crypto.keys import FORMAT
    from cluspr_es.lifecycle import migration

    location = target.locate()
    before = location.open().keys.header.format
    if before < FORMAT:
        migration.migrate(location, force)
    done = {"collection": location.name, "store": location.address, "format": FORMAT, "migrated": before < FORMAT}
    target.report(done, lambda: show(one_line(f"{location} has format {FORMAT}.")))
