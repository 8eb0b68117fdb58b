"""Which files a folder holds, and what each is called."""

import fnmatch
import os
import re
import stat
from collections.abc import Iterator, Sequence
from operator import attrgetter
from pathlib import Path

from cluspr_es.documents import Skipped
from cluspr_es.errors import UsageError
from cluspr_es.sources.model import SourceFile, reason

# Hidden things, the lock files and backups of editors, and what Windows and macOS leave in folders.
_CLUTTER = re.compile(
    r"\.|~\$|~.*\.tmp$|#.*#$|.*(~|\.lock|\.lck|\.laccdb)$"
    r"|(thumbs\.db|desktop\.ini|__macosx|\$recycle\.bin|system volume information|lost\+found|@eadir)$",
    re.IGNORECASE,
)
_SQLITE_SUFFIXES = ("", "-wal", "-shm", "-journal", "-lock", "-reserve")


def walk(
    root: Path, source: str, exclude: Sequence[str] = (), never: Sequence[Path] = ()
) -> Iterator[SourceFile | Skipped]:
    """The files under `root`, or `root` itself, in order of name.

    `exclude` holds globs for names or for paths below `root`. Nothing at or under a path in `never` is listed.
    """
    real = os.path.realpath(root)
    own = {os.path.realpath(path) + suffix for path in never for suffix in _SQLITE_SUFFIXES}
    shown = printable(str(root))
    try:
        status = os.stat(real)
        if real in own:
            raise UsageError(f"{shown} is cluspr's own key, store or home, which is never indexed")
        if stat.S_ISDIR(status.st_mode):
            return _Tree(real, printable(source), exclude, own).files(_listing(real))
        if not stat.S_ISREG(status.st_mode):
            raise UsageError(f"{shown} is not a file or a folder; to read JSON Lines from a pipe, give -")
        open(real, "rb").close()
    except OSError as error:
        raise UsageError(f"{shown} {reason(error)}") from None
    return iter([_file(real, printable(root.name), status, lone=True)])


def is_clutter(name: str) -> bool:
    return bool(_CLUTTER.match(name))


def _is_mail_folder(entry: os.DirEntry[str]) -> bool:
    """A Maildir's folders, such as .Sent, are hidden."""
    return entry.name[0] == "." and all(os.path.isdir(os.path.join(entry.path, each)) for each in ("cur", "new"))


def printable(name: str) -> str:
    r"""Valid Unicode that differs for different names: a byte that is not UTF-8 is written `\xe9`."""
    if "\\x" not in name and (name.isascii() or not re.search("[\ud800-\udfff]", name)):
        return name
    return os.fsencode(name.replace("\\", r"\x5c")).decode(errors="backslashreplace")


def _listing(folder: str) -> list[os.DirEntry[str]]:
    """Last name first, to be used as a stack."""
    with os.scandir(folder) as entries:
        return sorted(entries, key=attrgetter("name"), reverse=True)


def has_changed(file: SourceFile) -> bool:
    """Since it was listed."""
    try:
        return _file(file.path, file.name, os.stat(file.path)).stamp != file.stamp
    except OSError:
        return True


def _file(path: str, name: str, status: os.stat_result, lone: bool = False) -> SourceFile:
    stamp = f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}:{status.st_ino}"
    return SourceFile(path, name, stamp, status.st_size, lone, status.st_dev)


class _Tree:
    def __init__(self, root: str, source: str, exclude: Sequence[str], own: set[str]) -> None:
        self._root = os.path.join(root, "")
        self._source = source
        self._own = own
        globs = [fnmatch.translate(glob.removeprefix("./").rstrip("/")) for glob in exclude]
        self._exclude = re.compile("|".join(globs), re.IGNORECASE) if globs else None

    def files(self, stack: list[os.DirEntry[str]]) -> Iterator[SourceFile | Skipped]:
        while stack:
            entry = stack.pop()
            relative = entry.path[len(self._root) :].replace(os.sep, "/")
            is_left_out = is_clutter(entry.name) and not _is_mail_folder(entry)
            if is_left_out or entry.path in self._own or self._excluded(entry.name, relative):
                continue
            name = f"{self._source}/{printable(relative)}"
            try:
                if entry.is_symlink():
                    yield from self._link(entry, name)
                elif entry.is_dir():
                    stack += _listing(entry.path)
                elif entry.is_file():
                    yield _file(entry.path, name, entry.stat())
                else:
                    yield Skipped(name, "not a regular file: a pipe, a socket or a device")
            except OSError as error:
                yield Skipped(name, reason(error))

    def _excluded(self, name: str, relative: str) -> bool:
        if self._exclude is None:
            return False
        return any(map(self._exclude.match, (name, relative, f"/{relative}", f"{self._source}/{relative}")))

    def _link(self, entry: os.DirEntry[str], name: str) -> Iterator[SourceFile | Skipped]:
        """A link to a folder is never followed: inside the root, its files are listed under their real names."""
        target = Path(os.path.realpath(entry.path, strict=True))
        if any(target.is_relative_to(path) for path in self._own if not Path(self._root).is_relative_to(path)):
            return
        if not target.is_relative_to(self._root):
            yield Skipped(name, "a link that leads out of the folder; index its target, or --exclude it")
        elif target.is_file():
            yield _file(str(target), name, target.stat())
