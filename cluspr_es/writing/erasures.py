"""Keeping purged documents out, without keeping anything of them.

Of each there remain three keyed hashes: of its id; of its source and id, for an id that is unique only in its file; and
of its file's name and its text, so that it does not return from a folder that was moved. A document of a file that is
deleted but not yet purged has them too, since a later purge could no longer tell what it had been.
"""

from collections.abc import Sequence, Set
from contextlib import suppress

import numpy as np

from cluspr_es.commit.manifest import Erasures
from cluspr_es.crypto.keys import fingerprints, new_fingerprint_key
from cluspr_es.documents import Document
from cluspr_es.errors import IntegrityError
from cluspr_es.index.snapshot import Snapshot
from cluspr_es.pages.arrays import compress, decompress, from_planes, locate, to_planes
from cluspr_es.pages.file import File
from cluspr_es.pages.reader import FileReader
from cluspr_es.pages.writer import Uploader
from cluspr_es.writing.rebuilding import with_origins

ROW = np.dtype([("id", "<u8"), ("local", "<u8"), ("content", "<u8"), ("purged", "?")])

_HASHES = "id", "local", "content"


def _rows_of(key: bytes, documents: Sequence[Document], sources: Sequence[str]) -> np.ndarray:
    messages = {
        "id": (f"id {one.id}" for one in documents),
        "local": (f"local {source}\0{one.id}" for one, source in zip(documents, sources, strict=True)),
        "content": (
            f"content {one.id.rpartition('/')[2]}\0{one.text or one.fields.get('modified', '')}" for one in documents
        ),
    }
    rows = np.zeros(len(documents), ROW)
    for name, each in messages.items():
        rows[name] = np.frombuffer(fingerprints(key, map(str.encode, each)), "<u8")
    return rows


def _read(reader: FileReader, files: Sequence[File]) -> np.ndarray:
    return np.concatenate([np.empty(0, ROW), *(from_planes(decompress(reader.whole(file)), ROW) for file in files)])


def _write(uploader: Uploader, rows: np.ndarray) -> tuple[File, ...]:
    return (uploader.file(compress(to_planes(np.sort(rows))), mirrored=True),) if len(rows) else ()


def note_deletion(snapshot: Snapshot, uploader: Uploader, numbers: np.ndarray, purge: bool) -> Erasures | None:
    """The erasures once these documents are deleted. A purge makes all that are noted count."""
    before = snapshot.manifest.erasures
    state, new = before or Erasures(new_fingerprint_key()), [np.empty(0, ROW)]
    for batch, origins in with_origins(snapshot, numbers):
        noted = [at for at, origin in enumerate(origins) if purge or origin.source]
        with suppress(IntegrityError):  # damage must not stand in the way of deleting
            documents = snapshot.read(batch[noted]) if noted else []
            new.append(_rows_of(state.key, documents, [origins[at].source for at in noted]))
    rows, kept = np.concatenate(new), list(state.files)
    if not len(rows) and not (purge and before):
        return before
    while kept and (purge or kept[-1].size <= 2 * rows.nbytes):
        rows = np.concatenate([_read(snapshot.files, [kept.pop()]), rows])
    rows["purged"] |= purge
    return Erasures(state.key, (*kept, *_write(uploader, rows)))


def copied(snapshot: Snapshot, uploader: Uploader, skip_damaged: bool = False) -> Erasures | None:
    if not (state := snapshot.manifest.erasures):
        return None
    pieces = [np.empty(0, ROW)]
    for file in state.files:
        with suppress(*[IntegrityError] * skip_damaged):
            pieces.append(_read(snapshot.files, [file]))
    return Erasures(state.key, _write(uploader, np.concatenate(pieces)))


class Gate:
    """Lets through what was not purged. With `forget` it lets all through, and those are purged no longer."""

    def __init__(self, snapshot: Snapshot, forget: bool) -> None:
        self._snapshot = snapshot
        self._forget = forget
        self._state = snapshot.manifest.erasures
        self._rows = _read(snapshot.files, self._state.files if self._state else ())
        purged = self._rows[self._rows["purged"]]
        self._barred = np.sort(np.concatenate([purged[name] for name in _HASHES]))
        self._deleted = np.sort(self._rows["local"][~self._rows["purged"]])
        self._returned = [np.empty(0, np.uint64)]

    def admitted(self, documents: list[Document], source: str, local_ids: Set[str]) -> list[Document]:
        if not self._state or not len(self._rows) or not documents:
            return documents
        rows = _rows_of(self._state.key, documents, [source] * len(documents))
        named = np.where([one.id in local_ids for one in documents], rows["local"], rows["id"])
        self._returned.append(rows["local"][locate(self._deleted, rows["local"])[0]])
        by_name, by_content = locate(self._barred, named)[0], locate(self._barred, rows["content"])[0]
        if self._forget:
            self._returned += named[by_name], rows["content"][by_content]
            return documents
        barred = np.union1d(by_name, by_content)
        if len(barred):  # one that is in the collection, as a copy or because a program put it back, stays up to date
            barred = barred[self._snapshot.find([documents[at].id for at in barred.tolist()]) < 0]
        out = set(barred.tolist())
        return [document for at, document in enumerate(documents) if at not in out]

    def remaining(self, uploader: Uploader) -> Erasures | None:
        """The erasures, less those of the documents that have returned."""
        if not self._state or not len(returned := np.concatenate(self._returned)):
            return self._state
        back = np.logical_or.reduce([np.isin(self._rows[name], returned) for name in _HASHES])
        files = _write(uploader, self._rows[~back if self._forget else ~back | self._rows["purged"]])
        return Erasures(self._state.key, files) if files else None
