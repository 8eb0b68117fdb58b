"""What the collection remembers of its sources."""

import msgspec

from cluspr_es.documents import Skipped
from cluspr_es.index.snapshot import Snapshot
from cluspr_es.pages.arrays import compress, decompress
from cluspr_es.pages.file import File
from cluspr_es.pages.writer import Uploader


class Source(msgspec.Struct):
    roots: list[bytes] = []  # paths, as the file system spells them
    identity: tuple[int, int] | None = None  # a folder's device and inode, which a rename keeps
    options: dict[str, str] = {}
    skipped: list[Skipped] = []
    exclude: list[str] = []


def read_sources(snapshot: Snapshot) -> dict[str, Source]:
    file = snapshot.manifest.sources
    return msgspec.json.decode(decompress(snapshot.files.whole(file)), type=dict[str, Source]) if file else {}


def write_sources(uploader: Uploader, sources: dict[str, Source]) -> File | None:
    return uploader.file(compress(msgspec.json.encode(sources)), mirrored=True) if sources else None
