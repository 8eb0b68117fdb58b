"""Originals as files in a folder. Their names come from strangers, so each is made safe for every file system."""

import os
import re
import unicodedata
from collections.abc import Iterator
from itertools import chain, count, islice
from pathlib import Path
from typing import IO

import msgspec

from cluspr_es.documents import Original
from cluspr_es.errors import IntegrityError, NotFoundError, UsageError
from cluspr_es.reports import Exported

INDEX = "index.jsonl"

_UNSAFE = re.compile('[\x00-\x1f\x7f-\x9f<>:"/\\\\|?*\u200e\u200f\u202a-\u202e\u2066-\u2069]|^[-. ]|[. ]$')
_DEVICE = re.compile(r"(?i)(con|prn|aux|nul|com\d|lpt\d) *(\.|$)")
_NAME, _PATH = 200, 800  # bytes at most


def safe_name(name: str) -> str:
    """One step of a path, which no system takes for an option, a device or a hidden file."""
    name = "_" * bool(_DEVICE.match(name)) + name
    stem, extension = os.path.splitext(name)
    if len(name.encode()) > _NAME:
        name = stem.encode()[: _NAME - 40].decode(errors="ignore") + extension[:10]
    return _UNSAFE.sub("_", name) or "_"


def write_folder(folder: Path, originals: Iterator[Original], lacking: list[str]) -> Exported:
    """If some are damaged, the others are written and then `IntegrityError` is raised."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UsageError(f"{folder} exists and is not an empty folder. Nothing is overwritten; name a new one.")
    first = list(islice(originals, 1))  # a bad query must leave no folder
    folder.mkdir(0o700, parents=True, exist_ok=True)
    done, paths, damaged = Exported(), _Paths(folder), 0
    with _created(folder / INDEX) as index:
        for original in chain(first, originals):
            path = paths.new(original.name)
            try:
                _write(folder / path, original)
            except (IntegrityError, NotFoundError) as error:
                damaged += isinstance(error, IntegrityError)
                lacking += original.ids
                continue
            done.files, done.bytes = done.files + 1, done.bytes + original.size
            row = {"file": path, "name": original.name, "size": original.size, "sha256": original.sha256}
            index.write(msgspec.json.Encoder().encode_lines([{"id": id} | row for id in original.ids]))
        index.write(msgspec.json.Encoder().encode_lines([{"id": id, "file": None} for id in lacking]))
    if damaged:
        raise IntegrityError(f"{damaged:,} damaged originals were left out. `cluspr verify` names them.")
    done.lacking = lacking
    return done


def _created(path: Path) -> IO[bytes]:
    return open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600))


def _write(path: Path, original: Original) -> None:
    with _created(path) as file:
        try:
            file.writelines(original.pieces)
            file.flush()
        except BaseException:
            path.unlink()  # a part of it must not pass for the whole
            raise


class _Paths:
    """A mailbox or an archive becomes a folder. Names that differ only in letter case or accents are kept apart."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._taken = {INDEX: count(2)}
        self._folders: dict[tuple[str, ...], str] = {(): ""}

    def new(self, name: str) -> str:
        *steps, last = re.split(r"/|(?<=\.[A-Za-z]{2})#|(?<=\.\w{3})#|(?<=mbox)#", name)
        while len("/".join(steps).encode()) > _PATH:
            steps.pop()
        for depth in range(1, len(steps) + 1):
            if (key := tuple(steps[:depth])) not in self._folders:
                self._folders[key] = self._free(self._folders[key[:-1]], key[-1]) + "/"
                (self._root / self._folders[key]).mkdir(0o700)
        return self._free(self._folders[tuple(steps)], last)

    def _free(self, parent: str, name: str) -> str:
        path = parent + safe_name(name)
        stem, extension = os.path.splitext(path)
        numbers = self._taken.get(_folded(path))
        while numbers and _folded(path) in self._taken:
            path = f"{stem} ({next(numbers)}){extension}"
        self._taken[_folded(path)] = count(2)
        return path


def _folded(path: str) -> str:
    return unicodedata.normalize("NFKD", path).casefold()
