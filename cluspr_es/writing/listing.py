"""Which paths make up which source, and that no two different things get one name."""

import os
from collections.abc import Sequence, Set
from dataclasses import dataclass, field
from pathlib import Path

from cluspr_es.documents import Skipped
from cluspr_es.errors import UsageError
from cluspr_es.index.sources import Source
from cluspr_es.sources import SourceFile, walk
from cluspr_es.sources.folders import printable


@dataclass
class Listing:
    """A source as it is on disk now. Its files are known once it has been walked."""

    name: str
    roots: list[Path]
    never: Sequence[Path]
    files: list[SourceFile] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    exclude: Sequence[str] = ()  # as it was last walked
    tried: Set[SourceFile] = frozenset()  # files to leave alone even if they could not be read

    @property
    def identity(self) -> tuple[int, int] | None:
        status = next((root.stat() for root in self.roots if root.is_dir()), None)
        return status and (status.st_dev, status.st_ino)

    def walk(self, exclude: Sequence[str], first_only: bool = False) -> None:
        self.files, self.skipped, self.exclude = [], [], exclude
        for found in (found for root in self.roots for found in walk(root, self.name, exclude, self.never)):
            if isinstance(found, Skipped):
                self.skipped.append(found)
            else:
                self.files.append(found)
                if first_only:
                    break

    def require_files(self) -> None:
        if not self.files:
            why = f" ({self.skipped[0].path}: {self.skipped[0].reason})" if self.skipped else ""
            raise UsageError(f"{self.roots[0]} has no files to index{why}. Nothing was changed.")


def list_sources(paths: Sequence[str | Path], source: str | None, never: Sequence[Path]) -> list[Listing]:
    if source is not None and not source.strip():
        raise UsageError("The source's name is empty.")
    listings: dict[str, Listing] = {}
    for path in dict.fromkeys(Path(os.path.abspath(path)) for path in paths):
        name = printable(source or path.name or "root")
        listing = listings.setdefault(name, Listing(name, [], never))
        for other in listing.roots:
            if other.name == path.name or (other.is_dir() and path.is_dir()):
                raise UsageError(
                    f"{other} and {path} would share the source name {name!r}, and their ids would collide. "
                    "Index the folder above them, or each with its own --source."
                )
        walk(path, name, (), never)  # refuses a path that cannot be read, before any file is listed
        listing.roots.append(path)
    return list(listings.values())


def remembered_exclusions(listing: Listing, sources: dict[str, Source]) -> list[str]:
    """Those of the source of this name, and of any other name that this folder was indexed under."""
    folders, former = {os.fsencode(root) for root in listing.roots if root.is_dir()}, former_names(listing, sources)
    same = [one for name, one in sources.items() if name in (listing.name, *former) or folders.intersection(one.roots)]
    return [glob for source in same for glob in source.exclude]


def _elsewhere(known: bytes, root: Path) -> bool:
    """A path that no longer exists was moved, or belongs to another machine, and its name is free."""
    return os.path.exists(known) and not os.path.samefile(known, root)


def check_folder(listing: Listing, known: Source) -> None:
    for root in filter(Path.is_dir, listing.roots):
        for old in filter(os.path.isdir, known.roots):
            if _elsewhere(old, root):
                raise UsageError(
                    f"The source {listing.name!r} is already the folder {os.fsdecode(old)}. "
                    f"Give {root} another name with --source, or use --force if it replaces that folder."
                )


def lone_files(sources: dict[str, Source]) -> dict[str, bytes]:
    roots = (root for source in sources.values() for root in source.roots if not os.path.isdir(root))
    return {printable(os.fsdecode(os.path.basename(root))): root for root in roots}


def check_lone_file(file: SourceFile, known: dict[str, bytes]) -> None:
    if file.name in known and _elsewhere(known[file.name], Path(file.path)):
        raise UsageError(
            f"The id {file.name!r} already belongs to {os.fsdecode(known[file.name])}. "
            f"Index the folder of {file.path} instead, or use --force if it replaces that file."
        )


def former_names(listing: Listing, sources: dict[str, Source]) -> list[str]:
    """The sources that this folder may have been before it was renamed."""
    identity = listing.identity
    return [
        name
        for name, source in sources.items()
        if name != listing.name and identity and source.identity == identity
        if not any(map(os.path.exists, source.roots))
    ]
