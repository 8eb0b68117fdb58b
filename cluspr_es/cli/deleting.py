"""`delete`."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from cluspr_es.cli.common import Target, command, confirm, finish, named, on_terminal
from cluspr_es.cli.output import counted, one_line, say, say_skipped
from cluspr_es.errors import UsageError

if TYPE_CHECKING:
    from cluspr_es.collection import Collection

_SAMPLE = 10


@command()
def delete(
    target: Target,
    ids: Annotated[list[str] | None, Argument(help="The documents' ids.")] = None,
    query: Annotated[str | None, Option(help="Delete every document that matches. A terminal asks first.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only list them.")] = False,
    purge: Annotated[bool, Option("--purge", help="Leave nothing of them, and keep them out.")] = False,
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask.")] = False,
) -> None:
    """Remove documents."""
    if (ids and query is not None) or not (ids or query is not None or purge):
        raise UsageError("Give either ids or --query.")
    with target.open(migrate=not dry_run) as docs:
        agreed = _ask(docs, query) if query is not None and on_terminal() and not (yes or dry_run) else None
        report = docs.delete(ids or (), query=query, among=agreed, purge=purge, dry_run=dry_run)
    say_skipped(report.skipped)
    for name in report.destroyed:
        verb = "would be" if dry_run else "was"
        say(
            one_line(f"The original {name} {verb} destroyed, as it holds a deleted document. Its other documents stay.")
        )
    finish(target, report, f"{'Would remove' if dry_run else 'Removed'} {counted(report.removed, 'document')}.")


def _ask(docs: Collection, query: str) -> list[str]:
    """The ids that the user agreed to. What comes to match while they read is not among them."""
    ids = docs.delete(query=query, dry_run=True).ids
    sample = ids[:: -(-len(ids) // _SAMPLE) or 1]
    for document in filter(None, docs.read(lambda searcher: searcher.documents(sample, text=False))):
        say(one_line(f"  {document.id}  {document.title[:100]}"))
    if len(ids) > len(sample):
        say(f"  and {len(ids) - len(sample):,} more; --dry-run lists them all")
    if ids:
        confirm(f"Delete {counted(len(ids), 'document')} from {named(docs)}?", "Nothing was deleted.")
    return ids
