"""Reading one segment. A document's number is that of its first part; each table is fetched when first needed."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable
from typing import Any, Generic, TypeVar

import msgspec
import numpy as np

from cluspr_es.fields.values import COLUMN
from cluspr_es.pages.arrays import decompress, from_planes, ranges
from cluspr_es.pages.bundle import BundleReader, Table
from cluspr_es.pages.reader import FileReader, Span
from cluspr_es.segment.info import SegmentInfo
from cluspr_es.segment.postings import Lists
from cluspr_es.segment.text import LAYOUT, TextReader

T = TypeVar("T")

Origin = tuple[str, str]  # the source and the file that a document came from
NO_ORIGIN: Origin = ("", "")

IDENTITY = np.dtype([("key", "<u8"), ("check", "<u2")])
IDS = np.dtype([("key", "<u8"), ("check", "<u2"), ("digest", "V6"), ("number", "<i4")])
LEXICON = np.dtype(
    [("key", "<u8"), ("topic", "<u2"), ("df", "<u4"), ("offset", "<u4"), ("size", "<u4"), ("packed", "?")]
)


class lazy(Generic[T]):
    """`cached_property` without Python 3.11's lock, which would make every thread wait for one thread's request."""

    def __init__(self, load: Callable[[Any], T]) -> None:
        self._load = load

    def __get__(self, instance: Any, owner: type | None = None) -> T:
        return instance.__dict__.setdefault(self._load.__name__, self._load(instance))


class Segment:
    _KEPT = ("layout", "tables", "text", "heads", "long", "long_parts", "endings", "lengths", "ranks", "passages")

    def __init__(self, files: FileReader, info: SegmentInfo, earlier: "Segment | None" = None) -> None:
        """`earlier` is the same segment before some deletions or a re-clustering; what it has read is kept."""
        self.files = files
        self.info = info
        self.layout = BundleReader(files, info.layout)
        self.tables = BundleReader(files, info.tables)
        if earlier:
            same_lexicon = ("lexicon", "_lexicon_bundle") if earlier.info.inverted == info.inverted else ()
            loaded = dict(earlier.__dict__)
            self.__dict__.update({name: loaded[name] for name in (*self._KEPT, *same_lexicon) if name in loaded})

    @property
    def has_long_documents(self) -> bool:
        return self.info.parts > self.info.documents

    def directory_spans(self) -> list[Span]:
        """With `search_spans`, lets a first search fetch what it needs of every segment in two requests."""
        return [bundle.directory_span for bundle in (self.layout, self.tables, self._lexicon_bundle)]

    def search_spans(self) -> list[Span]:
        deletions = [(self.info.deletions, 0, self.info.deletions.size)] if self.info.deletions else []
        return self.layout.spans([*LAYOUT, "sizes"]) + self.tables.spans(["lengths"]) + deletions

    @lazy
    def text(self) -> TextReader:
        return TextReader(self.info.text, self.layout)

    @lazy
    def long(self) -> np.ndarray:
        """Two rows: the numbers of the documents that have several parts, and how many."""
        sizes = self.layout.array("sizes", "<i4") if self.has_long_documents else np.empty(0, np.int32)
        at = np.flatnonzero(sizes > 1)
        return np.array([at + np.cumsum(sizes[at] - 1) - (sizes[at] - 1), sizes[at]], np.int32)

    @lazy
    def long_parts(self) -> np.ndarray:
        """Two rows: every part of those documents, and its document's number."""
        return np.array([ranges(*self.long), self.long[0].repeat(self.long[1])], np.int32)

    @lazy
    def endings(self) -> np.ndarray:
        """For each of `long_parts`."""
        return self.tables.array("endings", "<u2")

    def _is_head(self) -> np.ndarray:
        is_head = np.ones(self.info.parts, bool)
        is_head[self.long_parts[0]] = self.long_parts[0] == self.long_parts[1]
        return is_head

    @lazy
    def heads(self) -> np.ndarray:
        """Every document's number, deleted ones too."""
        return np.flatnonzero(self._is_head()).astype(np.int32)

    def _by_part(self, values: np.ndarray) -> np.ndarray:
        if not self.has_long_documents:
            return values
        spread = np.zeros(self.info.parts, values.dtype)
        spread[self._is_head()] = values
        return spread

    @lazy
    def lengths(self) -> np.ndarray:
        """Terms in each document, by its number."""
        lengths = self.tables.array("lengths", "<u4")
        return self._by_part(lengths.astype(np.min_scalar_type(lengths.max())))

    @lazy
    def ranks(self) -> np.ndarray:
        """Each document's place in the order of ids, by its number."""
        return self._by_part(self.tables.array("ranks", "<i4").cumsum(dtype=np.int32))

    @lazy
    def passages(self) -> np.ndarray:
        """For each part and the end, its first row of vectors."""
        return np.concatenate([[0], np.cumsum(self.tables.array("passages", "<u4"), dtype=np.int64)])

    @lazy
    def deleted(self) -> np.ndarray:
        if self.info.deletions is None:
            return np.empty(0, np.int32)
        return from_planes(decompress(self.files.whole(self.info.deletions)), "<i4")

    @lazy
    def alive(self) -> np.ndarray:
        """By number: whether it is a live document's."""
        alive = self._is_head()
        alive[self.deleted] = False
        return alive

    @lazy
    def live_length(self) -> int:
        return int(self.lengths.sum(dtype=np.int64) - self.lengths[self.deleted].sum(dtype=np.int64))

    def origins(self) -> tuple[list[Origin], np.ndarray]:
        """The distinct origins, and by number each document's."""
        names = msgspec.json.decode(self.layout.blobs(["origins"])[0], type=list[Origin])
        return names, self._by_part(self.layout.array("origin", "<u4"))

    def names(self) -> list[str]:
        """Documents' ids from a list kept apart from the text, so that a damaged document can be named."""
        return [name for block in self.tables.strings("names") for name in block]

    def id_table(self) -> Table:
        return Table(self.files, self.tables, "ids", IDS)

    @lazy
    def _lexicon_bundle(self) -> BundleReader:
        assert self.info.inverted
        return BundleReader(self.files, self.info.inverted.lexicon)

    @lazy
    def lexicon(self) -> Table:
        return Table(self.files, self._lexicon_bundle, "lexicon", LEXICON)

    def list_span(self, topic: int, offset: int, size: int) -> Span:
        assert self.info.inverted
        return self.info.inverted.postings[0 if self.info.inverted.central else topic], offset, size

    def all_lists(self) -> tuple[np.ndarray, Lists]:
        """The lexicon's rows, and their posting lists in the same order."""
        assert self.info.inverted
        rows, files = self.lexicon.rows(), self.info.inverted.postings
        starts = np.cumsum([0, *(file.size for file in files)])
        offsets = rows["offset"] + (np.int64(0) if self.info.inverted.central else starts[rows["topic"]])
        data = b"".join(self.files.read([(file, 0, file.size) for file in files]))
        return rows, Lists(data, offsets, rows["size"].astype(np.int64), rows["packed"], rows["df"])

    def words(self, prefix: str) -> list[str]:
        """The words written in this segment that start with `prefix`."""
        fences, end = self.tables.directory.fences["words"], prefix + "\U0010ffff"
        blocks = self.tables.strings("words", range(max(0, bisect_right(fences, prefix) - 1), bisect_left(fences, end)))
        return [word for block in blocks for word in block[bisect_left(block, prefix) : bisect_left(block, end)]]

    @lazy
    def fields(self) -> set[str]:
        return {name[6:] for name in self.tables.directory.blobs if name.startswith("field/")}

    def column(self, field: str) -> np.ndarray:
        if field not in self.fields:
            return np.empty(0, COLUMN)
        return self.tables.cached([f"field/{field}"], lambda data: from_planes(data, COLUMN))[0]
