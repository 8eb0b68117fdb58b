"""`keys export`, `import`, `protect` and `rotate`."""

import getpass
import os
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument

from cluspr_es.cli.common import Target, app, command, named, on_terminal, standard_input
from cluspr_es.cli.output import say, show
from cluspr_es.errors import UsageError

keys = typer.Typer(help="Back up, restore, protect and replace the key.", no_args_is_help=True, rich_markup_mode=None)
app.add_typer(keys, name="keys")

_MAX_KEY_FILE = 4096


def _done(target: Target, path: Path, store: str | None, message: str) -> None:
    target.report({"key_file": str(path), "collection": target.collection, "store": store}, lambda: show(message))


@command(keys, "export")
def export_key(
    target: Target, file: Annotated[Path, Argument(help="A new file, or - to print it.")] = Path("-")
) -> None:
    """Copy the collection's key. One with a passphrase stays under it."""
    from cluspr_es.edge.keyring import save

    location = target.locate()
    key = location.keyring.load(location.key_id())[1]
    if str(file) == "-":
        sys.stdout.buffer.write(key.encode())
        say(f"That is the key of {location}.")
    else:
        save(file, key)
        _done(target, file, location.address, f"Wrote the key of {location} to {file}. Keep it apart from the store.")


@command(keys, "import")
def import_key(
    target: Target, file: Annotated[Path, Argument(help="An exported key, or - to read it.")] = Path("-")
) -> None:
    """Add a key to this machine, for this collection. No key that is here is replaced."""
    from cluspr_es.crypto.keyfile import KeyFile
    from cluspr_es.edge.home import Home, check_name
    from cluspr_es.edge.keyring import Keyring

    with standard_input().buffer if str(file) == "-" else file.open("rb") as stream:
        key = KeyFile.parse(stream.read(_MAX_KEY_FILE), str(file))
    if not key.argon2id:
        key.unwrap()
    path = Keyring(Home(target.home), check_name(target.collection)).add(key)
    _done(target, path, None, f"The key is in {path}. It opens only a collection called {target.collection!r}.")


@command(keys)
def protect(target: Target) -> None:
    """Put the key under a passphrase: CLUSPR_NEW_PASSPHRASE, else the usual one, else one asked for."""
    location = target.locate()
    id = location.key_id()
    passphrase = os.environ.get("CLUSPR_NEW_PASSPHRASE") or location.keyring.passphrase
    if not passphrase:
        if not on_terminal():
            raise UsageError("Set CLUSPR_PASSPHRASE, or run this in a terminal.")
        passphrase = getpass.getpass("New passphrase: ")
        if passphrase != getpass.getpass("Once more: "):
            raise UsageError("The two passphrases differ. Nothing was changed.")
    path = location.keyring.protect(id, passphrase)
    message = f"{path}, the key of {location}, is now under the passphrase. Earlier copies and keys are not."
    _done(target, path, location.address, message)


@command(keys)
def rotate(target: Target) -> None:
    """Reseal everything under a new key. If it is interrupted, run it again."""
    with target.open() as docs:
        path = docs.rotate_key()
    say("Back up the new key, and import it on every other machine. The old one now opens only old backups.")
    _done(target, path, docs.location, f"The new key of {named(docs)} is {path}.")
