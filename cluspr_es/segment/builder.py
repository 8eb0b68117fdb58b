"""Turning documents into a segment. Text is uploaded as it comes; the counts wait in memory for their topics."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import count, groupby

import msgspec
import numpy as np
from scipy.sparse import csc_array

from cluspr_es.fields.vectors import VectorField, without
from cluspr_es.pages.arrays import narrowed, sizes_of
from cluspr_es.pages.bundle import BundleWriter
from cluspr_es.pages.file import File
from cluspr_es.pages.writer import FileWriter, Uploader
from cluspr_es.segment import records
from cluspr_es.segment.batch import DocumentBatch, Fields
from cluspr_es.segment.columns import ColumnsWriter, Headings
from cluspr_es.segment.info import SegmentInfo
from cluspr_es.segment.origins import Origin
from cluspr_es.segment.postings import Lists
from cluspr_es.segment.stored import long_documents, padded_parts
from cluspr_es.segment.stretches import STRETCHES
from cluspr_es.segment.term_counter import Counted, TermCounter
from cluspr_es.segment.text import TextWriter
from cluspr_es.segment.vectors import VectorsWriter
from cluspr_es.text.analysis import Analyzer
from cluspr_es.text.model import Model

MAX_WEIGHT = 70_000_000  # about 12 bytes of memory each at the peak
_PART_WEIGHT, _WORD_WEIGHT = 16, 32
_BYTES_A_UNIT = 10  # a record weighs at least so much, however few words it has
_CHUNKS_AT_ONCE = 256
_MANY_WORDS = 700_000  # past these, the peak is the vocabulary's and not the postings'


@dataclass(frozen=True)
class Draft:
    """A segment that lacks only its lexicon and postings. Asking for its matrix waits for the thread that makes it."""

    info: SegmentInfo
    terms: list[str]
    tokens: np.ndarray
    firsts: np.ndarray  # by term, where its positions start
    matrix: Callable[[], csc_array]  # parts × terms: twice the count, plus one if the title or a field has the term

    def encode(self) -> Lists:
        return Lists.encode(self.matrix(), self.firsts)


class Builder:
    def __init__(
        self,
        uploader: Uploader,
        analyzer: Analyzer,
        model: Model | None,
        pool: ThreadPoolExecutor,
        vector_fields: Sequence[VectorField],
    ) -> None:
        """With a model, the segment stores passage vectors."""
        self.parts = 0
        self._uploader = uploader
        self._analyzer = analyzer
        self._model = model
        self._pool = pool
        self._counter = TermCounter(analyzer)
        self._text = TextWriter(uploader, pool)
        self._vectors = VectorsWriter()
        self._vector_fields = vector_fields
        self._supplied = [(field, VectorsWriter(), array("i")) for field in vector_fields]  # with their documents
        self._passages: list[int] = []
        self._characters = array("I")
        self._ids: list[bytes] = []  # a JSON array for each batch: as objects they would take five times as much
        self._rows: list[np.ndarray] = []
        self._origins: dict[Origin, int] = defaultdict(count().__next__)
        self._origin_of = array("I")
        self._columns = ColumnsWriter()
        self._fields: list[np.ndarray] = []  # of each stretch
        self._bytes = 0

    @property
    def weight(self) -> int:
        postings, occurrences, words = self._counter.progress
        words += 6 * max(words - _MANY_WORDS, 0)
        counted = postings + words * _WORD_WEIGHT + self.parts * _PART_WEIGHT + self._columns.weight
        return max(counted, occurrences * 2 // 3, (self._bytes + 2 * self._vectors.size) // _BYTES_A_UNIT)

    def add(self, batch: DocumentBatch, vectors: Sequence[np.ndarray] | None = None) -> np.ndarray:
        """Returns the documents' numbers. `vectors`, one array for each part, saves computing them again."""
        texts, stored, places = self._in_parts(batch)
        numbers = places + self.parts
        fields = batch.fields
        if self._supplied:
            fields = self._take_vectors(batch.fields, numbers)  # first, since it refuses what is no vector
            for place, each in zip(places.tolist(), batch.fields, strict=True):
                stored[place] = records.with_packed(stored[place], self._vectors_in(each))
        headings = self._columns.add([document.title for document in batch.documents], fields, numbers)
        if self._model:
            self._add_vectors(self._model.passage_vectors(_titled(stored)) if vectors is None else vectors)
        self._note(batch, numbers)
        self._text.add(stored)
        self._bytes += sum(map(len, stored))
        self._count(texts, headings)
        self.parts += len(texts)
        return self._rows[-1]["number"]

    def _in_parts(self, batch: DocumentBatch) -> tuple[list[str], list[bytes], np.ndarray]:
        """Every part's text and record, and where each document starts among them."""
        texts, stored = [document.text for document in batch.documents], list(batch.records)
        extents = np.ones(len(texts), np.int64)
        for at in np.flatnonzero(sizes_of(texts) > records.PART).tolist():
            place = at + len(texts) - len(extents)
            pieces, stored[place : place + 1] = records.split(batch.documents[at])
            texts[place : place + 1], extents[at] = pieces, len(pieces)
            if len(pieces) > 1:
                self._characters.extend(map(len, pieces))
        return texts, stored, extents.cumsum() - extents

    def _count(self, texts: list[str], headings: list[Headings]) -> None:
        """A document's title and values come before its text, so that the text runs on from part to part."""
        fields = np.zeros(len(texts), np.int32)
        if headings:
            own = Headings(np.arange(self.parts, self.parts + len(texts)), fields, np.array(texts, object))
            numbers, fields, stretches = map(np.concatenate, zip(*headings, own, strict=True))
            order = numbers.argsort(kind="stable")
            fields, texts = fields.take(order), stretches.take(order).tolist()
        self._fields.append(narrowed(fields))
        self._counter.add(texts, fields == 0)

    def _note(self, batch: DocumentBatch, numbers: np.ndarray) -> None:
        self._rows.append(batch.rows.copy())
        self._rows[-1]["number"] = numbers
        self._ids.append(msgspec.json.encode([document.id for document in batch.documents]))
        for origin, run in groupby(batch.origins):
            self._origin_of += array("I", [self._origins[origin]]) * len(list(run))

    def _take_vectors(self, fields: Sequence[Fields], numbers: np.ndarray) -> list[Fields]:
        """Returns the other fields."""
        for field, writer, owners in self._supplied:
            if places := [at for at, each in enumerate(fields) if each.get(field.name) is not None]:
                writer.add(field.rows([fields[at][field.name] for at in places]))
                owners.extend(numbers[places].tolist())
        return [without(each, self._vector_fields) for each in fields]

    def _vectors_in(self, fields: Fields) -> Fields:
        return {each.name: fields[each.name] for each in self._vector_fields if fields.get(each.name)}

    def _finish_vectors(self, tables: BundleWriter) -> Iterator[tuple[str, File]]:
        for field, writer, owners in self._supplied:
            if owners:
                tables.array(f"vectors:{field.name}/owners", np.array(owners, "<i4"))
                yield field.name, writer.finish(self._uploader, tables, f"vectors:{field.name}")

    def _add_vectors(self, vectors: Sequence[np.ndarray]) -> None:
        self._vectors.add(np.concatenate(vectors))
        self._passages += map(len, vectors)

    def finish(self) -> Draft:
        counted = self._counter.finish()
        chunks = self._pool.submit(self._counter.positions)
        rows = np.concatenate(self._rows)
        layout = BundleWriter()
        text = self._text.finish(layout)
        layout.array("long", long_documents(np.diff(rows["number"], append=self.parts)).ravel())
        layout.array("origin", np.array(self._origin_of, "<u4"))
        layout.blob("origins", msgspec.json.encode(list(self._origins)))
        tables = self._tables(rows, counted)
        positions = FileWriter(self._uploader)
        for start in range(0, len(chunks.result()), _CHUNKS_AT_ONCE):
            positions.write(b"".join(chunks.result()[start : start + _CHUNKS_AT_ONCE]))
        tables.array("chunks", sizes_of(chunks.result()).astype("<u4"))
        vectors = self._vectors.finish(self._uploader, tables, "vectors") if self._model else None
        field_vectors = tuple(self._finish_vectors(tables))
        info = SegmentInfo(
            documents=len(rows),
            parts=self.parts,
            weight=self.weight,
            text=text,
            layout=layout.finish(self._uploader, mirrored=True),
            tables=tables.finish(self._uploader),
            positions=positions.finish(),
            vectors=vectors,
            field_vectors=field_vectors,
        )
        terms, firsts = counted.terms, counted.firsts
        del self._ids, self._rows, self._columns, rows, counted, chunks  # room for joining the postings
        matrix = self._pool.submit(self._counter.matrix)
        return Draft(info, terms, np.frombuffer(self._uploader.keys.tokens(terms), "<u8"), firsts, matrix.result)

    def _tables(self, rows: np.ndarray, counted: Counted) -> BundleWriter:
        tables = BundleWriter()
        by_number = np.zeros(padded_parts(self.parts), np.int64)
        by_number[rows["number"]] = np.add.reduceat(counted.lengths, rows["number"])
        tables.blob("lengths", narrowed(by_number).tobytes())
        ids = [id for batch in self._ids for id in msgspec.json.decode(batch)]
        ranks = np.empty(len(rows), "<i4")
        ranks[sorted(range(len(rows)), key=ids.__getitem__)] = np.arange(len(rows))
        tables.array("ranks", np.diff(ranks, prepend=0).astype("<i4"))
        tables.array("passages", np.array(self._passages, "<u4"))
        tables.array("characters", np.array(self._characters, "<u4"))
        tables.table("ids", rows)
        tables.strings("names", ids)
        tables.strings("words", sorted(counted.words))
        tables.blob("endings", msgspec.json.encode(counted.endings))
        tables.blob("fields", msgspec.json.encode(self._columns.names))
        stretches = np.rec.fromarrays([counted.widths, np.concatenate(self._fields)], STRETCHES)
        tables.array("stretches", stretches.view(np.ndarray))
        self._columns.write(tables)
        return tables


def _titled(stored: list[bytes]) -> list[str]:
    return [f"{part.title}\n{part.text}" if part.title else part.text for part in map(records.decode_part, stored)]
