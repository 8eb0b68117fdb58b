"""Key files on disk: finding the right one, and adding to them without ever losing one."""

import getpass
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from cluspr_es.crypto.keyfile import KeyFile, new_secret
from cluspr_es.crypto.keys import Header, Keys, key_id
from cluspr_es.edge.home import Home, write_private
from cluspr_es.errors import UsageError, WrongKeyError


def _read(path: Path) -> KeyFile:
    try:
        return KeyFile.parse(path.read_bytes(), str(path))
    except OSError as error:
        raise WrongKeyError(f"Cannot read the key {path}: {error.strerror}.") from None


def _printed_by(command: str) -> str:
    """It is split into words as a shell would, and run without one. It may ask on the terminal."""
    import shlex
    import subprocess

    try:
        done = subprocess.run(shlex.split(command), stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, check=True)
        passphrase = done.stdout.decode().rstrip("\r\n")
    except subprocess.CalledProcessError as error:
        raise WrongKeyError(f"CLUSPR_PASSPHRASE_COMMAND failed with exit code {error.returncode}.") from None
    except (OSError, ValueError) as error:
        problem = error.strerror if isinstance(error, OSError) else "its quotes or its output are malformed"
        raise WrongKeyError(f"CLUSPR_PASSPHRASE_COMMAND cannot be used: {problem}.") from None
    if not passphrase:
        raise WrongKeyError("CLUSPR_PASSPHRASE_COMMAND printed nothing.")
    return passphrase


def save(path: Path, key: KeyFile, *, replace: bool = False) -> None:
    try:
        write_private(path, key.encode(), replace=replace, durable=True)
    except FileExistsError:
        raise UsageError(f"{path} exists, and a key file is never overwritten.") from None
    except OSError as error:
        raise WrongKeyError(f"Cannot write {path}: {error.strerror}. Check free space and permissions.") from None


class Keyring:
    """A collection's first key is NAME.key, or the given file. Later ones lie beside it, as NAME.ID.key."""

    def __init__(
        self, home: Home, name: str, key_file: str | Path | None = None, passphrase: str | None = None
    ) -> None:
        given = key_file or os.environ.get("CLUSPR_KEY_FILE")
        self.first = Path(given).expanduser().absolute() if given else home.keys / f"{name}.key"
        self._name = name
        self._given = bool(given)
        self._asked = passphrase or os.environ.get("CLUSPR_PASSPHRASE") or None
        self._opened: dict[Header, Keys] = {}

    @property
    def passphrase(self) -> str | None:
        """The command that gives it is run only when it is first needed."""
        if self._asked is None and (command := os.environ.get("CLUSPR_PASSPHRASE_COMMAND", "").strip()):
            self._asked = _printed_by(command)
        return self._asked

    def _later(self, id: str) -> Path:
        return self.first.with_name(f"{self.first.stem}.{id}.key")

    def find(self, id: str) -> tuple[Path, KeyFile] | None:
        """Among this collection's own files only: who holds another collection's key must not get to seal this one."""
        for path in (self._later(id), self.first):
            with suppress(WrongKeyError):
                if (key := _read(path)).id == id:
                    return path, key
        return None

    def _missing(self, id: str) -> WrongKeyError:
        problem = f"There is no key at {self.first}"
        if self.first.exists():
            problem = f"Wrong key: {self.first} is key {_read(self.first).id}"
        cure = f"Add that key with `cluspr keys import FILE --collection {self._name}`, or set CLUSPR_KEY_FILE."
        if path := next(self._copies(id), None):
            cure = (
                f"That is {path}, which was made or imported for another collection. Unless it is meant for "
                f"both, someone who holds it has replaced {self._name!r}. If it is: {cure}"
            )
        return WrongKeyError(f"{problem}, and the collection is sealed under key {id}. {cure}")

    def load(self, id: str) -> tuple[Path, KeyFile]:
        found = self.find(id)
        if found is None:
            raise self._missing(id)
        if os.name == "posix" and found[0].stat().st_mode & 0o077:
            raise WrongKeyError(f"Other users can read or change the key. Run: chmod 600 {found[0]}")
        return found

    def _secret(self, id: str) -> bytes:
        path, key = self.load(id)
        if key.argon2id and self.passphrase is None:
            if not (sys.stdin and sys.stdin.isatty()):
                raise WrongKeyError(
                    f"The key {path} has a passphrase. Set CLUSPR_PASSPHRASE or CLUSPR_PASSPHRASE_COMMAND."
                )
            self._asked = getpass.getpass(f"Passphrase for {path}: ")
        return key.unwrap(self._asked or "")

    def unlock(self, header: Header) -> Keys:
        if header not in self._opened:
            self._opened[header] = Keys(self._secret(header.key), header.collection, header.format)
        return self._opened[header]

    def add(self, key: KeyFile) -> Path:
        """Make a key durable, unless it is here already."""
        if found := self.find(key.id):
            if found[1] != key:
                raise UsageError(f"{found[0]} holds this key in another form. To replace it, move it away first.")
            return found[0]
        try:
            save(self.first, key)
        except UsageError:
            save(self._later(key.id), key)
            return self._later(key.id)
        return self.first

    def create(self, collection: str) -> Keys:
        """The key of a new collection: the given file's if there is one, else a fresh one."""
        if self._given and self.first.exists():
            return self.unlock(Header(collection, _read(self.first).id))
        return self._generate(collection, self.passphrase)

    def successor(self, current: Header, begun: str | None) -> Keys:
        """A key with the same passphrase as the current one: that of an interrupted rotation, or else a fresh one."""
        protected = bool(self.load(current.key)[1].argon2id)
        with suppress(WrongKeyError):
            if begun and bool(self.load(begun)[1].argon2id) == protected:
                return self.unlock(Header(current.collection, begun))
        return self._generate(current.collection, self.passphrase if protected else None)

    def _generate(self, collection: str, passphrase: str | None) -> Keys:
        secret = new_secret()
        self.add(KeyFile.wrap(secret, passphrase))
        return self.unlock(Header(collection, key_id(secret)))

    def _copies(self, id: str) -> Iterator[Path]:
        """The home's files of this key, whichever collection has them."""
        for path in [] if self._given else sorted(self.first.parent.glob("*.key")):
            with suppress(WrongKeyError):
                if _read(path).id == id:
                    yield path

    def protect(self, id: str, passphrase: str) -> Path:
        """Put a key under a new passphrase. The file is replaced in one step, by the same key."""
        if not passphrase:
            raise UsageError("The passphrase is empty.")
        path = self.load(id)[0]
        protected = KeyFile.wrap(self._secret(id), passphrase)
        for copy in [path, *self._copies(id)]:
            save(copy.resolve(), protected, replace=True)
        self._asked = passphrase
        return path
