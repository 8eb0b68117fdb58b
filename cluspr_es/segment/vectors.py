"""A segment's vectors, grouped into **cells** of like ones, so that a search reads only the cells nearest to it.

A vector is a signed byte for each dimension, scaled to a peak of 127, and its length is kept beside it. Vectors are
numbered as they came, and lie in the file cell after cell.

    number   0  1  2  3  4        the file has   1 4 | 0 2 3      `order`
    cell     b  a  b  b  a                       a     b          `cells` has their sizes, 2 and 3
"""

import math
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from cluspr_es.pages.arrays import ranges
from cluspr_es.pages.bundle import BundleReader, BundleWriter
from cluspr_es.pages.context import ReadContext
from cluspr_es.pages.file import File
from cluspr_es.pages.reader import FileReader, Span
from cluspr_es.pages.writer import FileWriter, Uploader

_FEW = 8192  # vectors, which a search reads whole
_CELL = 256  # vectors in each cell of so few
_SHARE = 0.15  # of more, that a search reads
_TRAINING, _ROUNDS = 48, 6  # vectors for each cell
_AT_ONCE = 16384


def _as_bytes(rows: np.ndarray) -> np.ndarray:
    return np.rint(rows * (127 / np.abs(rows).max(axis=1, keepdims=True).clip(1e-30))).astype(np.int8)


class VectorsWriter:
    def __init__(self) -> None:
        self.size = 0  # bytes
        self._rows: list[np.ndarray] = []
        self._lengths: list[np.ndarray] = []

    def add(self, rows: np.ndarray) -> None:
        self._rows.append(_as_bytes(rows))
        self._lengths.append(np.linalg.norm(rows, axis=1).astype("<f4"))
        self.size += rows.size

    def finish(self, uploader: Uploader, tables: BundleWriter, name: str) -> File:
        rows, self._rows = np.concatenate(self._rows), []
        centres, cells = _grouped(rows)
        order, file = cells.argsort(kind="stable").astype("<i4"), FileWriter(uploader)
        for start in range(0, len(rows), _AT_ONCE):
            file.write(rows.take(order[start : start + _AT_ONCE], axis=0).tobytes())
        tables.blob(f"{name}/centres", centres.tobytes())
        tables.array(f"{name}/cells", np.bincount(cells, minlength=len(centres)).astype("<i4"))
        tables.array(f"{name}/order", order)
        tables.array(f"{name}/lengths", np.concatenate(self._lengths).take(order))
        return file.finish()


def _grouped(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The cells' centres, and each row's cell."""
    from cluspr_es.clustering.k_means import moved, unit

    if len(rows) <= _FEW:
        return rows[::_CELL], np.arange(len(rows)) // _CELL
    count = 2 * math.isqrt(len(rows))
    sample = unit(rows[np.random.default_rng(0).permutation(len(rows))[: count * _TRAINING]].astype(np.float32))
    centres = moved(sample, sample[:count], _ROUNDS)
    pieces = (rows[start : start + _AT_ONCE].astype(np.float32) for start in range(0, len(rows), _AT_ONCE))
    return _as_bytes(centres), np.concatenate([(piece @ centres.T).argmax(axis=1) for piece in pieces])


class Near(NamedTuple):
    numbers: np.ndarray
    cosines: np.ndarray
    lengths: np.ndarray


class Vectors:
    def __init__(self, files: FileReader, file: File, tables: BundleReader, name: str, count: int) -> None:
        self.width = file.size // count
        self._files = files
        self._file = file
        self._tables = tables
        self._name = name
        self._count = count

    @cached_property
    def order(self) -> np.ndarray:
        """By place in the file, each one's number. Format 1 has them as they came."""
        name = f"{self._name}/order"
        return self._tables.array(name, "<i4") if name in self._tables.directory.blobs else np.arange(self._count)

    @cached_property
    def _places(self) -> np.ndarray:
        places = np.empty_like(self.order)
        places[self.order] = np.arange(self._count)
        return places

    @cached_property
    def _cells(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Their centres, where each starts and the last ends, and by place each vector's length."""
        centres = np.frombuffer(self._tables.blobs([f"{self._name}/centres"])[0], np.int8).reshape(-1, self.width)
        bounds = np.concatenate([[0], self._tables.array(f"{self._name}/cells", "<i4").cumsum()])
        return centres, bounds, self._tables.array(f"{self._name}/lengths", "<f4")

    def _span(self, start: int, end: int) -> Span:
        return self._file, start * self.width, (end - start) * self.width

    def rows(self, numbers: np.ndarray, context: ReadContext | None) -> np.ndarray:
        """At length 1."""
        data = self._files.read([self._span(at, at + 1) for at in self._places.take(numbers).tolist()], context)
        rows = np.frombuffer(b"".join(data), np.int8).reshape(-1, self.width).astype(np.float32)
        return rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-9)

    def near(self, query: np.ndarray, allowed: np.ndarray | None, least: int, context: ReadContext) -> Near:
        """The allowed vectors of the nearest cells. `allowed` goes by place; the fewer, the more cells are read."""
        centres, bounds, lengths = self._cells
        wanted = _as_bytes(query[None])
        sizes = np.diff(bounds if allowed is None else np.concatenate([[0], allowed.cumsum(dtype=np.int32)])[bounds])
        nearest = np.argsort(-_cosines(wanted, [centres]), kind="stable")
        enough = sizes.take(nearest).cumsum().searchsorted(max(least, _FEW, _SHARE * sizes.sum())) + 1
        cells = np.sort(nearest[:enough].compress(sizes.take(nearest[:enough]) > 0))
        places = ranges(bounds.take(cells), np.diff(bounds).take(cells))
        cosines = _cosines(wanted, self._read(cells.tolist(), context))
        if allowed is not None:
            places, cosines = places.compress(kept := allowed.take(places)), cosines.compress(kept)
        return Near(self.order.take(places), cosines, lengths.take(places))

    def _read(self, cells: list[int], context: ReadContext) -> list[np.ndarray]:
        cache, bounds = self._files.vectors, self._cells[1]
        found = [cache.get((self._file.id, cell)) for cell in cells]
        if missing := [at for at, rows in enumerate(found) if rows is None]:
            spans = [self._span(*bounds[cells[at] : cells[at] + 2].tolist()) for at in missing]
            for at, data in zip(missing, self._files.read(spans, context), strict=True):
                rows = np.frombuffer(data, np.int8).reshape(-1, self.width)
                found[at] = cache.put((self._file.id, cells[at]), rows, len(data))
        return found


def _cosines(wanted: np.ndarray, matrices: list[np.ndarray]) -> np.ndarray:
    from simsimd import cosine

    bounds = list(accumulate(map(len, matrices), initial=0))
    distances = np.empty(bounds[-1], np.float32)
    for rows, (start, end) in zip(matrices, pairwise(bounds), strict=True):
        cosine(wanted, rows, out=distances[start:end])
    return 1 - distances
