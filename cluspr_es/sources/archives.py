"""The members of a ZIP or tar archive. All its names and sizes are checked before any member is read."""

import re
import stat
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import IO, Any, NamedTuple

from cluspr_es.sources.folders import is_clutter, printable
from cluspr_es.sources.model import MAX_BYTES, MAX_MEMBERS, MB, Allowance, BombError, UnreadableError, too_large

_MAX_DIRECTORY = 24 * MB  # of a ZIP's list of members, which is read whole
_OUTSIDE = re.compile(r"^(?:[A-Za-z]:)?/|(?:^|/)\.\.(?:/|$)")
_UTF8, _ENCRYPTED = 0x800, 0x1


class Member(NamedTuple):
    name: str
    read: Callable[[], bytes]  # raises if it cannot be


def members(kind: str, stream: IO[bytes], allowance: Allowance) -> Iterator[Member]:
    """Its files in order, less what a folder would leave out."""
    try:
        listed = _of_zip(stream, allowance) if kind == "zip" else _of_tar(stream, allowance)
    except zipfile.BadZipFile, tarfile.TarError, NotImplementedError, ValueError:
        raise UnreadableError(f"corrupt or cut short: not a whole {kind} archive") from None
    named = [(printable(name.replace("\\", "/")), read) for name, read in listed]
    if outside := next((name for name, _ in named if _OUTSIDE.search(name)), None):
        raise BombError(f"it names a path outside itself: {outside[:200]}")
    for name, read in named:
        steps = [step for step in name.split("/") if step not in ("", ".")]
        if steps and not any(map(is_clutter, steps)):
            yield Member("/".join(steps), read)


def open_zip(stream: IO[bytes], allowance: Allowance) -> zipfile.ZipFile:
    """No member gives more than the size that it states."""
    guarded = _Guarded(stream)
    archive = zipfile.ZipFile(guarded)
    guarded.limit = None
    allowance.spend(sum(entry.file_size for entry in archive.infolist()), len(archive.infolist()))
    return archive


def read_zipped(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes:
    if entry.flag_bits & _ENCRYPTED:
        raise UnreadableError("password-protected")
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # the others cannot be held to a size
        raise UnreadableError("compressed by a method other than Deflate; pack it again")
    if stat.S_ISLNK(entry.external_attr >> 16):
        raise UnreadableError("a link, which is not followed")
    if entry.file_size > MAX_BYTES:
        raise too_large("it holds")
    with archive.open(entry) as member:
        return b"".join(iter(partial(member.read, MB), b""))


class _Guarded:
    def __init__(self, stream: IO[bytes]) -> None:
        self.limit: int | None = _MAX_DIRECTORY
        self._stream = stream

    def read(self, size: int = -1) -> bytes:
        if self.limit and size > self.limit:
            raise BombError(f"too large: it has more than {MAX_MEMBERS:,} members, or very long names")
        return self._stream.read(size)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def _of_zip(stream: IO[bytes], allowance: Allowance) -> list[Member]:
    archive = open_zip(stream, allowance)
    entries = [entry for entry in archive.infolist() if not entry.is_dir()]
    return [Member(_name_in_zip(entry), partial(read_zipped, archive, entry)) for entry in entries]


def _name_in_zip(entry: zipfile.ZipInfo) -> str:
    """macOS writes UTF-8 without saying so."""
    with suppress(UnicodeError):
        return entry.filename if entry.flag_bits & _UTF8 else entry.filename.encode("cp437").decode()
    return entry.filename


def _of_tar(stream: IO[bytes], allowance: Allowance) -> list[Member]:
    archive, found = tarfile.TarFile(fileobj=stream), []
    try:
        for entry in archive:
            allowance.spend(entry.size if entry.issparse() else 0, 1)
            if not entry.isdir():
                found.append(Member(entry.name, partial(_read_tarred, archive, entry)))
        stream.seek(archive.offset)
        is_whole = not stream.read(tarfile.BLOCKSIZE).strip(b"\0")  # else it stopped at a damaged header
    except tarfile.TarError, EOFError:
        is_whole = False
    return found if is_whole else [*found, Member("…", _cut_short)]


def _cut_short() -> bytes:
    raise UnreadableError("the archive is corrupt or cut short from here on")


def _read_tarred(archive: tarfile.TarFile, entry: tarfile.TarInfo) -> bytes:
    if entry.size > MAX_BYTES:
        raise too_large("it holds")
    if not (member := entry.isfile() and archive.extractfile(entry)):
        raise UnreadableError("a link or a device, which is not followed")
    return member.read()
