"""Turning documents into a segment. Text is uploaded as it comes; the counts wait in memory for their topics."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import count, groupby

import msgspec
import numpy as np
from scipy.sparse import csc_array

from cluspr_es.pages.arrays import sizes_of
from cluspr_es.pages.bundle import BundleWriter
from cluspr_es.pages.writer import FileWriter, Uploader
from cluspr_es.segment import records
from cluspr_es.segment.batch import DocumentBatch
from cluspr_es.segment.columns import by_column
from cluspr_es.segment.info import SegmentInfo
from cluspr_es.segment.origins import Origin
from cluspr_es.segment.postings import Lists
from cluspr_es.segment.stored import long_documents, padded_parts
from cluspr_es.segment.term_counter import TermCounter
from cluspr_es.segment.text import TextWriter
from cluspr_es.text.analysis import Analyzer, words
from cluspr_es.text.model import Model

MAX_WEIGHT = 70_000_000  # about 12 bytes of memory each at the peak
_TAIL = 60  # characters that hold a text's last word, as a rule
_PART_WEIGHT, _WORD_WEIGHT, _VALUE_WEIGHT = 16, 32, 4
_BYTES_A_UNIT = 10  # a record weighs at least so much, however few words it has
_MANY_WORDS = 700_000  # past these, the peak is the vocabulary's and not the postings'


@dataclass(frozen=True)
class Draft:
    """A segment that lacks only its lexicon and postings. Asking for its matrix waits for the thread that makes it."""

    info: SegmentInfo
    terms: list[str]
    tokens: np.ndarray
    matrix: Callable[[], csc_array]  # parts × terms: twice the count, plus one if the title or a field has the term

    def encode(self) -> Lists:
        return Lists.encode(self.matrix())


class Builder:
    def __init__(self, uploader: Uploader, analyzer: Analyzer, model: Model | None, pool: ThreadPoolExecutor) -> None:
        """With a model, the segment stores passage vectors."""
        self.parts = 0
        self._uploader = uploader
        self._analyzer = analyzer
        self._model = model
        self._pool = pool
        self._counter = TermCounter(analyzer)
        self._text = TextWriter(uploader, pool)
        self._vectors = FileWriter(uploader)
        self._passages: list[int] = []
        self._endings = array("H")
        self._ids: list[bytes] = []  # a JSON array for each batch: as objects they would take five times as much
        self._rows: list[np.ndarray] = []
        self._origins: dict[Origin, int] = defaultdict(count().__next__)
        self._origin_of = array("I")
        self._columns: dict[str, list[np.ndarray]] = defaultdict(list)
        self._values = self._bytes = 0

    @property
    def weight(self) -> int:
        words = self._counter.words + 6 * max(self._counter.words - _MANY_WORDS, 0)
        counted = self._counter.postings + words * _WORD_WEIGHT
        counted += self.parts * _PART_WEIGHT + self._values * _VALUE_WEIGHT
        return max(counted, self._bytes // _BYTES_A_UNIT)

    def add(self, batch: DocumentBatch, vectors: Sequence[np.ndarray] | None = None) -> np.ndarray:
        """Returns the documents' numbers. `vectors`, one array for each part, saves computing them again."""
        texts, stored, places = self._in_parts(batch)
        numbers = places + self.parts
        headings = [document.title for document in batch.documents]
        if any(batch.fields):
            columns, headings = by_column(batch.fields, numbers, headings)
            for name, rows in columns.items():
                self._columns[name].append(rows)
                self._values += len(rows)
        by_part = np.full(len(texts), "", object)
        by_part[places] = headings
        if self._model:
            self._add_vectors(self._model.passage_vectors(_titled(stored)) if vectors is None else vectors)
        self._note(batch, numbers)
        self._text.add(stored)
        self._bytes += sum(map(len, stored))
        self._counter.add(texts, by_part.tolist())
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
                self._endings.extend(map(self._ending, pieces))
        return texts, stored, extents.cumsum() - extents

    def _ending(self, text: str) -> int:
        found = words(text[-_TAIL:])[1:] or words(text) or [""]
        return records.ending(self._analyzer.stem(found[-1]))

    def _note(self, batch: DocumentBatch, numbers: np.ndarray) -> None:
        self._rows.append(batch.rows.copy())
        self._rows[-1]["number"] = numbers
        self._ids.append(msgspec.json.encode([document.id for document in batch.documents]))
        for origin, run in groupby(batch.origins):
            self._origin_of += array("I", [self._origins[origin]]) * len(list(run))

    def _add_vectors(self, vectors: Sequence[np.ndarray]) -> None:
        for rows in vectors:
            scale = 127 / np.abs(rows).max(axis=1, keepdims=True).clip(1e-9)
            self._vectors.write(np.rint(rows * scale).astype(np.int8).tobytes())
            self._passages.append(len(rows))

    def finish(self) -> Draft:
        terms, written, lengths = self._counter.finish()
        rows = np.concatenate(self._rows)
        layout = BundleWriter()
        text = self._text.finish(layout)
        layout.array("long", long_documents(np.diff(rows["number"], append=self.parts)).ravel())
        layout.array("origin", np.array(self._origin_of, "<u4"))
        layout.blob("origins", msgspec.json.encode(list(self._origins)))
        info = SegmentInfo(
            documents=len(rows),
            parts=self.parts,
            weight=self.weight,
            text=text,
            layout=layout.finish(self._uploader, mirrored=True),
            tables=self._tables(rows, written, lengths).finish(self._uploader),
            vectors=self._vectors.finish() if self._model else None,
        )
        del self._ids, self._rows, rows, written  # room for the transposition
        matrix = self._pool.submit(self._counter.matrix)
        return Draft(info, terms, np.frombuffer(self._uploader.keys.tokens(terms), "<u8"), matrix.result)

    def _tables(self, rows: np.ndarray, written: list[str], lengths: np.ndarray) -> BundleWriter:
        tables = BundleWriter()
        by_number = np.zeros(padded_parts(self.parts), np.int64)
        by_number[rows["number"]] = np.add.reduceat(lengths, rows["number"])
        tables.blob("lengths", by_number.astype(np.min_scalar_type(by_number.max())).tobytes())
        ids = [id for batch in self._ids for id in msgspec.json.decode(batch)]
        ranks = np.empty(len(rows), "<i4")
        ranks[sorted(range(len(rows)), key=ids.__getitem__)] = np.arange(len(rows))
        tables.array("ranks", np.diff(ranks, prepend=0).astype("<i4"))
        tables.array("passages", np.array(self._passages, "<u4"))
        tables.array("endings", np.array(self._endings, "<u2"))
        tables.table("ids", rows)
        tables.strings("names", ids)
        tables.strings("words", sorted(written))
        for name, pieces in self._columns.items():
            tables.array(f"field/{name}", np.concatenate(pieces))
        return tables


def _titled(stored: list[bytes]) -> list[str]:
    return [f"{part.title}\n{part.text}" if part.title else part.text for part in map(records.decode_part, stored)]
