"""What a migration needs of format 1: its documents, where they came from, their vectors and their tokens' topics.

Today's readers serve for them all; `Stored.long` and `Lexicon` know the tables that differ. Whoever changes the
layout of any of them again must leave its old reader here.
"""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
from msgspec.structs import replace

from cluspr_es.documents import Document
from cluspr_es.errors import IntegrityError
from cluspr_es.index.snapshot import Snapshot
from cluspr_es.segment.origins import Origin
from cluspr_es.writing.rebuilding import ReadBack, live_in, stored_vectors, with_origins


def documents(old: Snapshot, at: int) -> Iterator[ReadBack | int]:
    """A segment's live documents. A number stands for so many whose text is lost."""
    try:
        batches = list(with_origins(old, live_in(old, range(at, at + 1))))
    except IntegrityError:
        yield old.segments[at].info.live
        return
    for numbers, origins in batches:
        yield from _readable(old, numbers, origins)


def _readable(old: Snapshot, numbers: np.ndarray, origins: list[Origin]) -> Iterator[ReadBack | int]:
    try:
        found = old.read(numbers)
    except IntegrityError:
        if half := len(numbers) // 2:
            yield from _readable(old, numbers[:half], origins[:half])
            yield from _readable(old, numbers[half:], origins[half:])
        else:
            yield 1
        return
    vectors = None
    with suppress(IntegrityError):  # they can be computed again
        vectors = stored_vectors(old, numbers)
    yield ReadBack(found, list(map(_origin, found, origins, strict=False)), vectors)


def _origin(document: Document, origin: Origin) -> Origin:
    """Format 1 told a file's time from a record's own `modified` by putting it first among the fields."""
    is_first = next(iter(document.fields), None) == "modified"
    return origin._replace(file_time=is_first and bool(origin.file) and document.id.startswith(origin.file))


def with_sound_lexicons(old: Snapshot) -> Snapshot:
    sound = []
    for segment in old.segments:
        with suppress(IntegrityError):
            segment.lexicon.rows()
            sound.append(segment.info)
    return Snapshot(old.files, replace(old.manifest, segments=tuple(sound)), old)
