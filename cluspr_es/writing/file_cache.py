"""A sealed local cache that lets unchanged files go unread. Deleting it costs only time."""

from contextlib import suppress
from pathlib import Path

import msgspec

from cluspr_es.crypto.keys import Keys
from cluspr_es.edge.home import write_private
from cluspr_es.errors import IntegrityError
from cluspr_es.pages.arrays import compress, decompress

# source → file → its stamp when last read, and the sum of its documents' digests. An entry counts only while the
# collection's own sum agrees, so nothing that another writer does can make it lie.
Stamps = dict[str, dict[str, tuple[str, int]]]


def load_stamps(path: Path, keys: Keys) -> Stamps:
    try:
        return msgspec.msgpack.decode(decompress(keys.open_cache(path.read_bytes())), type=Stamps)
    except OSError, IntegrityError, ValueError:
        return {}


def save_stamps(path: Path, keys: Keys, stamps: Stamps) -> None:
    with suppress(OSError):
        write_private(path, keys.seal_cache(compress(msgspec.msgpack.encode(stamps))))
