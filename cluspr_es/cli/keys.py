"""`keys export`, `import`, `protect` and `rotate`."""

import getpass
import os
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument

from cluspr_es.cli.common import Target, app, command
from cluspr_es.cli.output import say, show
from cluspr_es.errors import UsageError

keys = typer.Typer(help="Back up, restore, protect and replace the key.", no_args_is_help=True, rich_markup_mode=None)
app.add_typer(keys, name="keys")

_MAX_KEY_FILE = 4096


def _done(target: Target, path: Path, message: str) -> None:
    target.report({"key_file": str(path)}, lambda: show(message))


@command(keys, "export")
def export_key(
    target: Target, file: Annotated[Path, Argument(help="A new file, or - to print it.")] = Path("-")
) -> None:
    """Copy the collection's key. One with a passphrase stays under it."""
    from cluspr_es.edge.keyring import save

    place = target.place()
    key = place.keyring.load(place.key_id(target.accept_rollback))[1]
    if str(file) == "-":
        sys.stdout.buffer.write(key.encode())
    else:
        save(file, key)
        _done(target, file, f"Wrote the key to {file}. Keep it apart from the store.")


@command(keys, "import")
def import_key(
    target: Target, file: Annotated[Path, Argument(help="An exported key, or - to read it.")] = Path("-")
) -> None:
    """Add a key to this machine. No key that is here is replaced."""
    from cluspr_es.crypto.keyfile import KeyFile
    from cluspr_es.edge.home import Home, check_name
    from cluspr_es.edge.keyring import Keyring

    with sys.stdin.buffer if str(file) == "-" else file.open("rb") as stream:
        key = KeyFile.parse(stream.read(_MAX_KEY_FILE), str(file))
    if not key.argon2id:
        key.unwrap()
    path = Keyring(Home(target.home), check_name(target.collection)).add(key)
    _done(target, path, f"The key is in {path}.")


@command(keys)
def protect(target: Target) -> None:
    """Put the key under a passphrase: CLUSPR_NEW_PASSPHRASE, else CLUSPR_PASSPHRASE, else one asked for."""
    place = target.place()
    id = place.key_id(target.accept_rollback)
    passphrase = os.environ.get("CLUSPR_NEW_PASSPHRASE") or os.environ.get("CLUSPR_PASSPHRASE")
    if not passphrase:
        if not sys.stdin.isatty():
            raise UsageError("Set CLUSPR_PASSPHRASE, or run this in a terminal.")
        passphrase = getpass.getpass("New passphrase: ")
        if passphrase != getpass.getpass("Once more: "):
            raise UsageError("The two passphrases differ. Nothing was changed.")
    path = place.keyring.protect(id, passphrase)
    _done(target, path, f"{path} is now under the passphrase. Earlier copies, and earlier keys, are not.")


@command(keys)
def rotate(target: Target) -> None:
    """Reseal everything under a new key. If it is interrupted, run it again."""
    with target.open() as docs:
        path = docs.rotate_key()
    say("Back up the new key, and import it on every other machine. The old one now opens only old backups.")
    _done(target, path, f"The new key is {path}.")
