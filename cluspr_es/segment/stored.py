"""What never changes in a segment: its text and the tables made from it. Each is fetched when first needed."""

from bisect import bisect_left, bisect_right
from functools import cached_property, partial

import msgspec
import numpy as np

from cluspr_es.fields.flat import Leaf
from cluspr_es.pages.arrays import from_planes, ranges
from cluspr_es.pages.bundle import BundleReader, Table
from cluspr_es.pages.reader import FileReader
from cluspr_es.segment.columns import ROWS, TYPES
from cluspr_es.segment.info import SegmentInfo
from cluspr_es.segment.origins import Origin
from cluspr_es.segment.positions import PositionReader
from cluspr_es.segment.stretches import STRETCHES, Stretches
from cluspr_es.segment.text import TextReader
from cluspr_es.segment.vectors import Vectors

IDENTITY = np.dtype([("key", "<u8"), ("check", "<u2")])
IDS = np.dtype([("key", "<u8"), ("check", "<u2"), ("digest", "V6"), ("number", "<i4")])


def padded_parts(parts: int) -> int:
    """Whole blocks of any size that ranking uses, so that a lone segment's lengths need not be copied."""
    return -(-parts // 256) * 256


def long_documents(sizes: np.ndarray) -> np.ndarray:
    """`Stored.long`, from each document's count of parts."""
    at = np.flatnonzero(sizes > 1)
    later = sizes[at] - 1
    return np.array([at + later.cumsum() - later, sizes[at]], "<i4")


class Stored:
    """A document's number is that of its first part. Deleted documents are still here."""

    def __init__(self, files: FileReader, info: SegmentInfo) -> None:
        self.layout = BundleReader(files, info.layout)
        self.tables = BundleReader(files, info.tables)
        self.has_long_documents = info.parts > info.documents
        self._files = files
        self._text = info.text
        self._positions = info.positions
        self._vectors = info.vectors
        self._field_vectors = info.field_vectors
        self._parts = info.parts

    @cached_property
    def text(self) -> TextReader:
        return TextReader(self._text, self.layout)

    @cached_property
    def long(self) -> np.ndarray:
        """Two rows: the numbers of the documents that have several parts, and how many."""
        if "long" in self.layout.directory.blobs:
            return self.layout.array("long", "<i4").reshape(2, -1)
        return long_documents(self.layout.array("sizes", "<i4"))  # format 1 has every document's count of parts

    @cached_property
    def long_parts(self) -> np.ndarray:
        """Two rows: every part of those documents, and its document's number."""
        return np.array([ranges(*self.long), self.long[0].repeat(self.long[1])], np.int32)

    @cached_property
    def characters(self) -> np.ndarray:
        """Of text, in each of `long_parts`."""
        return self.tables.array("characters", "<u4")

    @cached_property
    def positions(self) -> PositionReader:
        assert self._positions
        sizes, endings = self.tables.blobs(["chunks", "endings"])
        return PositionReader(self._files, self._positions, from_planes(sizes, "<u4"), msgspec.json.decode(endings))

    @cached_property
    def stretches(self) -> Stretches:
        rows, names = self.tables.blobs(["stretches", "fields"])
        return Stretches(from_planes(rows, STRETCHES), msgspec.json.decode(names), self.is_head())

    def is_head(self) -> np.ndarray:
        is_head = np.ones(self._parts, bool)
        is_head[self.long_parts[0]] = self.long_parts[0] == self.long_parts[1]
        return is_head

    @cached_property
    def heads(self) -> np.ndarray:
        """Every document's number, deleted ones too."""
        return np.flatnonzero(self.is_head()).astype(np.int32)

    def _by_part(self, values: np.ndarray) -> np.ndarray:
        if not self.has_long_documents:
            return values
        spread = np.zeros(self._parts, values.dtype)
        spread[self.is_head()] = values
        return spread

    @cached_property
    def lengths(self) -> np.ndarray:
        """Terms in each document, by its number; then zeros, up to `padded_parts`."""
        [data] = self.tables.blobs(["lengths"])
        return np.frombuffer(data, f"<u{len(data) // padded_parts(self._parts)}")

    @cached_property
    def ranks(self) -> np.ndarray:
        """Each document's place in the order of ids, by its number."""
        return self._by_part(self.tables.array("ranks", "<i4").cumsum(dtype=np.int32))

    @cached_property
    def passages(self) -> np.ndarray:
        """For each part and the end, its first row of vectors."""
        return np.concatenate([[0], np.cumsum(self.tables.array("passages", "<u4"), dtype=np.int64)])

    @cached_property
    def vectors(self) -> Vectors:
        """Of the passages."""
        assert self._vectors
        return Vectors(self._files, self._vectors, self.tables, "vectors", int(self.passages[-1]))

    @cached_property
    def passage_owners(self) -> tuple[np.ndarray, np.ndarray]:
        """By passage, its part and its document."""
        parts = np.arange(self._parts, dtype=np.int32).repeat(np.diff(self.passages))
        return parts, self.heads.take(self.heads.searchsorted(parts, "right") - 1)

    @cached_property
    def field_vectors(self) -> dict[str, tuple[Vectors, np.ndarray]]:
        """By field: its vectors, and each one's document."""
        found = {}
        for name, file in self._field_vectors:
            owners = self.tables.array(f"vectors:{name}/owners", "<i4")
            found[name] = Vectors(self._files, file, self.tables, f"vectors:{name}", len(owners)), owners
        return found

    def origins(self) -> tuple[list[Origin], np.ndarray]:
        """The distinct origins, and by number each document's."""
        [names] = self.layout.cached(["origins"], partial(msgspec.json.decode, type=list[Origin]), swell=4)
        return names, self._by_part(self.layout.array("origin", "<u4"))

    def names(self) -> list[str]:
        """Documents' ids from a list kept apart from the text, so that a damaged document can be named."""
        return [name for block in self.tables.strings("names") for name in block]

    def id_table(self) -> Table:
        return Table(self._files, self.tables, "ids", IDS)

    def words(self, prefix: str) -> list[str]:
        """The words written in this segment that start with `prefix`."""
        fences, end = self.tables.directory.fences["words"], prefix + "\U0010ffff"
        blocks = self.tables.strings("words", range(max(0, bisect_right(fences, prefix) - 1), bisect_left(fences, end)))
        return [word for block in blocks for word in block[bisect_left(block, prefix) : bisect_left(block, end)]]

    @cached_property
    def fields(self) -> set[str]:
        return {name[6:] for name in self.tables.directory.blobs if name.startswith("field/")}

    def column(self, field: str) -> tuple[np.ndarray, np.ndarray]:
        """Its rows, and the type of each of its values."""
        rows, types = self.tables.blobs([f"field/{field}", f"types/{field}"]) if field in self.fields else (b"", b"")
        return from_planes(rows, ROWS), from_planes(types, TYPES)

    def values(self, field: str, ordinals: np.ndarray) -> list[Leaf]:
        """As the column has them, so a long one is `abridged`."""
        return self.tables.strings_at(f"values/{field}", ordinals)
