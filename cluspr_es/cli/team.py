"""`users add`, `list` and `remove`, and `audit`."""

from datetime import UTC, datetime
from typing import Annotated

import msgspec
import typer
from typer import Argument, Option

from cluspr_es.cli.common import Target, app, command, named
from cluspr_es.cli.output import counted, one_line, say, show, show_json, show_table
from cluspr_es.errors import UsageError

users = typer.Typer(help="Who may use the collection through the service.", no_args_is_help=True, rich_markup_mode=None)
app.add_typer(users, name="users")

Name = Annotated[str, Argument(help="The user's name.")]

_IDS, _REQUEST = 3, 200  # shown of an entry: ids, and characters


@command(users)
def add(target: Target, name: Name, role: Annotated[str, Option(help="reader or writer.")] = "reader") -> None:
    """Add a user, and print their token. It is not shown again."""
    with target.open() as docs:
        token = docs.add_user(name, role)
    say(f"{name} is now a {role} of {named(docs)}. Only a hash of this token is kept.")
    target.report({"name": name, "role": role, "token": token}, lambda: show(token))


@command(users, "list")
def list_users(target: Target) -> None:
    """Show the users and their roles."""
    with target.open() as docs:
        rows = [{"name": user.name, "role": user.role} for user in docs.users()]
    target.report({"users": rows}, lambda: show_table(rows) if rows else show("No users yet."))


@command(users)
def remove(target: Target, name: Name) -> None:
    """Remove a user. Every service refuses their next request."""
    with target.open() as docs:
        docs.remove_user(name)
    target.report({"name": name, "removed": True}, lambda: show(f"Removed {name} from {named(docs)}."))


@command()
def audit(
    target: Target,
    user: Annotated[str | None, Option(help="Only this user's entries.")] = None,
    since: Annotated[str | None, Option(help="From this day or time on, in ISO 8601; UTC unless it says.")] = None,
) -> None:
    """Show who searched, opened, exported or changed what through this machine's service. With --json, one a line."""
    from cluspr_es.edge.audit import read_trail
    from cluspr_es.edge.home import Home, check_name
    from cluspr_es.edge.keyring import Keyring

    home, name, shown = Home(target.home), check_name(target.collection), 0
    for entry in read_trail(home, name, Keyring(home, name).unlock, _in_utc(since) if since else ""):
        if user not in (None, entry.user):
            continue
        shown += 1
        if target.json:
            show_json({key: getattr(entry, key) for key in ("time", "user", "action", "request", "ids")})
            continue
        request = msgspec.json.encode(entry.request).decode()[:_REQUEST] if entry.request else ""
        ids = f"{counted(len(entry.ids), 'document')}: {', '.join(entry.ids[:_IDS])}{', …' * (len(entry.ids) > _IDS)}"
        show(one_line("  ".join(filter(None, [entry.time, entry.user, entry.action, request, ids * bool(entry.ids)]))))
    if not shown:
        say(f"No such entries for {name!r} in {home.audit}.")


def _in_utc(typed: str) -> str:
    try:
        moment = datetime.fromisoformat(typed)
    except ValueError:
        raise UsageError(
            f"--since takes a day or a time such as 2026-03-15 or 2026-03-15T09:30, not {typed!r}."
        ) from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC).isoformat(timespec="milliseconds")
