"""The collection as one manifest names it. Parts are numbered on from one segment to the next."""

from bisect import bisect_right
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cache, cached_property
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from cluspr_es.commit.manifest import Manifest
from cluspr_es.documents import Document
from cluspr_es.pages.arrays import locate, ranges
from cluspr_es.pages.context import ReadContext
from cluspr_es.pages.reader import FileReader, Span
from cluspr_es.segment import records
from cluspr_es.segment.reader import Segment
from cluspr_es.segment.records import Part
from cluspr_es.segment.stored import IDENTITY
from cluspr_es.text.analysis import Analyzer
from cluspr_es.text.model import Model, load_model

K1, B = 1.2, 0.75  # BM25's

_analyzer = cache(Analyzer)
_FEW_TOKENS = 32
_SCAN = 4 << 20  # characters read at a time, roughly


class Lookup(NamedTuple):
    """What the lexicons say of some terms. `df` counts parts, deleted ones too; an unknown term's topic is -1."""

    df: np.ndarray
    topics: np.ndarray


class Snapshot:
    def __init__(self, files: FileReader, manifest: Manifest, earlier: Snapshot | None = None) -> None:
        self.files = files
        self.manifest = manifest
        self.settings = manifest.settings
        self.analyzer = _analyzer(manifest.settings.language, manifest.settings.stop_words)
        old = {s.info.text.id: s for s in earlier.segments} if earlier and earlier.files is files else {}
        self.segments: list[Segment] = []
        for info in manifest.segments:
            known = old.get(info.text.id)
            self.segments.append(known if known and known.info == info else Segment(files, info, known))
        *self.bases, self.size = accumulate((info.parts for info in manifest.segments), initial=0)
        self.block_bits = min(max(self.size.bit_length() // 2 - 5, 4), 8)  # 32 documents a block, in a million
        self.slots = -(-self.size >> self.block_bits) << self.block_bits  # the numbers, up to the end of a block
        self.documents = manifest.documents
        self.topics = manifest.clustering.topics

    @cached_property
    def model(self) -> Model | None:
        settings = self.settings
        return load_model(settings.model, settings.model_digest, settings.model_revision) if settings.model else None

    def prepare(self, tokens: np.ndarray, context: ReadContext) -> None:
        """Fetch what a search for these tokens needs of every segment, so that none makes requests of its own."""
        if self.files.replica:
            return
        if cold := [segment for segment in self.segments if not segment.prepared]:
            self.files.read([span for segment in cold for span in segment.directory_spans()], context)
        spans = [span for segment in cold for span in segment.search_spans()]
        if spans := spans + [span for each in self.segments for span in each.lexicon.missing(tokens[:_FEW_TOKENS])]:
            self.files.read(spans, context)
        for segment in cold:
            segment.prepared = True

    def preload(self) -> None:
        """Read the tables that a search needs whatever its query."""
        for segment in self.segments:
            _ = segment.stored.text, segment.kinds, segment.lexicon.bundle.directory
        _ = self.dampings

    @cached_property
    def dampings(self) -> np.ndarray:
        """By slot, what BM25 adds to a count before it divides the count by the sum. It grows with the length."""
        mean = sum(segment.live_length for segment in self.segments) / max(self.documents, 1) or 1.0
        found = np.zeros(self.slots, np.float32)
        for base, segment in self:
            found[base : base + segment.info.parts] = segment.stored.lengths[: segment.info.parts]
        found *= K1 * B / mean
        found += K1 * (1 - B)
        return found

    def __iter__(self) -> Iterator[tuple[int, Segment]]:
        return zip(self.bases, self.segments, strict=True)

    def by_segment(self, numbers: np.ndarray) -> Iterator[tuple[Segment, np.ndarray, np.ndarray]]:
        """Each segment that has some of these numbers, their positions, and the numbers within the segment."""
        if len(self.segments) == 1:
            yield self.segments[0], np.arange(len(numbers)), numbers
            return
        which = np.searchsorted(self.bases, numbers, "right") - 1
        for index in set(which.tolist()) if len(which) < 64 else np.bincount(which).nonzero()[0].tolist():
            at = (which == index).nonzero()[0]
            yield self.segments[index], at, numbers[at] - self.bases[index]

    def live(self) -> np.ndarray:
        """Every live document's number, oldest first."""
        if self.documents == self.size:
            return np.arange(self.size, dtype=np.int32)
        found = [np.flatnonzero(segment.alive).astype(np.int32) + base for base, segment in self]
        return np.concatenate([np.empty(0, np.int32), *found])

    @cached_property
    def alive(self) -> np.ndarray:
        """By slot: whether it is a live document's number."""
        return np.concatenate([*(segment.alive for segment in self.segments), np.zeros(self.slots - self.size, bool)])

    @cached_property
    def first_positions(self) -> np.ndarray:
        """Of each segment, and then the end. Every array of positions has this one's type."""
        firsts = np.cumsum([0, *(int(segment.stored.stretches.bounds[-1]) for segment in self.segments)])
        return firsts.astype(np.int32) if firsts[-1] < 2**31 - 2**16 else firsts  # with room to add a distance

    def derived[T](self, key: Hashable, make: Callable[[], T]) -> T:
        """Something worked out from this commit, and cached while there is room. It tells its size in `nbytes`."""
        if (found := self.files.lists.get((self.manifest.generation, key))) is None:
            found = make()
            self.files.lists.put((self.manifest.generation, key), found, found.nbytes)  # type: ignore[attr-defined]
        return found

    def tokens(self, terms: Sequence[str]) -> np.ndarray:
        return np.frombuffer(self.files.keys.tokens(terms), "<u8")

    def lookup(self, terms: Sequence[str]) -> Lookup:
        return self.lookup_tokens(self.tokens(terms) if self.segments else np.zeros(len(terms), np.uint64))

    def lookup_tokens(self, tokens: np.ndarray) -> Lookup:
        df, topics = np.zeros(len(tokens), np.int64), np.full(len(tokens), -1, np.int32)
        order = tokens.argsort()  # many are found several times faster in order
        for found, rows in self.entries(tokens.take(order)):
            df[order.take(found)] += rows["df"]
            topics[order.take(found)] = rows["topic"]
        return Lookup(df, topics)

    def entries(self, tokens: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each segment that has a lexicon, the positions in `tokens` of those that it has, and their rows."""
        return [segment.lexicon.find(tokens) for segment in self.segments if segment.info.inverted]

    def words(self, prefix: str) -> list[str]:
        """The words as written, folded, that start with `prefix`. Some may be in deleted documents only."""
        lists = [segment.stored.words(prefix) for segment in self.segments]
        return lists[0] if len(lists) == 1 else sorted({word for words in lists for word in words})

    @cached_property
    def fields(self) -> set[str]:
        return {name for segment in self.segments for name in segment.stored.fields}

    def find(self, ids: Sequence[str]) -> np.ndarray:
        """The number of each live document, or -1."""
        wanted = np.frombuffer(self.files.keys.identities(ids), IDENTITY)
        numbers = np.full(len(ids), -1, np.int32)
        for base, segment in self:
            found, rows = segment.stored.id_table().find(np.ascontiguousarray(wanted["key"]))
            live = (rows["check"] == wanted["check"][found]) & segment.alive[rows["number"]]
            numbers[found[live]] = rows["number"][live] + base
        return numbers

    @cached_property
    def _long(self) -> np.ndarray:
        found = [np.add(segment.stored.long, [[base], [0]]) for base, segment in self]
        return np.concatenate([np.empty((2, 0), np.int64), *found], axis=1)

    def extents(self, numbers: np.ndarray) -> np.ndarray:
        """How many parts each document has."""
        sizes = np.ones(len(numbers), np.int64)
        found, at = locate(self._long[0], numbers)
        sizes[found] = self._long[1].take(at)
        return sizes

    def text_offset(self, number: int, part: int) -> int:
        """The characters of a document's text that come before one of its parts."""
        segment = self.segments[at := bisect_right(self.bases, number) - 1]
        start = segment.stored.long_parts[0].searchsorted(np.int32(number - self.bases[at]))
        return int(segment.stored.characters[start : start + part - number].sum()) if part > number else 0

    def parts(self, numbers: np.ndarray, context: ReadContext | None = None) -> list[Part]:
        """Stored parts, in one request."""
        spans: dict[Span, tuple[Segment, list[tuple[int, int]]]] = {}
        for segment, at, local in self.by_segment(numbers):
            blocks = segment.stored.text.blocks_of(local)
            places = zip(at.tolist(), (local - segment.stored.text.firsts[blocks]).tolist(), strict=True)
            for span, place in zip(segment.stored.text.spans(blocks), places, strict=True):
                spans.setdefault(span, (segment, []))[1].append(place)
        found: dict[int, Part] = {}
        stored = self.files.read(list(spans), context)
        for data, (segment, wanted) in zip(stored, spans.values(), strict=True):
            block = segment.stored.text.open(data)
            for position, row in wanted:
                found[position] = records.decode_part(block[row])
        return [found[position] for position in range(len(numbers))]

    def read(self, numbers: np.ndarray, context: ReadContext | None = None) -> list[Document]:
        """Whole documents."""
        sizes = self.extents(numbers)
        parts = self.parts(ranges(numbers, sizes), context)
        ends = np.cumsum(sizes).tolist()
        return [records.join(parts[end - size : end]) for end, size in zip(ends, sizes.tolist(), strict=True)]

    def ids(self, numbers: np.ndarray) -> list[str]:
        return [part.id for some in self.batches(numbers) for part in self.parts(some)]

    def batches(self, numbers: np.ndarray) -> list[np.ndarray]:
        """The numbers in runs whose documents are small enough to hold together."""
        cost = np.zeros(len(numbers), np.int64)
        for segment, at, local in self.by_segment(numbers):
            blocks, text = segment.stored.text.blocks_of(local), segment.stored.text
            share = (text.offsets[blocks + 1] - text.offsets[blocks]) // (text.firsts[blocks + 1] - text.firsts[blocks])
            cost[at] = 3 * share + 200
        cost += (self.extents(numbers) - 1) * records.PART
        return np.split(numbers, np.flatnonzero(np.diff(np.cumsum(cost) // _SCAN)) + 1) if len(numbers) else []

    def vectors(self, parts: np.ndarray, context: ReadContext | None = None) -> list[np.ndarray | None]:
        """For each part, its passages' stored vectors as unit rows; None where a segment has none."""
        found: list[np.ndarray | None] = [None] * len(parts)
        for segment, at, local in self.by_segment(parts):
            if segment.info.vectors and len(at):
                starts = segment.stored.passages[local]
                sizes = segment.stored.passages[local + 1] - starts
                rows = segment.stored.vectors.rows(ranges(starts, sizes), context)
                for position, own in zip(at.tolist(), np.split(rows, sizes.cumsum()[:-1]), strict=True):
                    found[position] = own
        return found
