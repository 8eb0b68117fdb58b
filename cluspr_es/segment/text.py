"""A segment's records, in small blocks that share one compression dictionary, so that a hit costs a page or two."""

import threading
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import pairwise
from typing import Any

import msgspec
import numpy as np
import zstandard

from cluspr_es.pages.arrays import sizes_of
from cluspr_es.pages.bundle import BundleReader, BundleWriter
from cluspr_es.pages.file import File
from cluspr_es.pages.reader import Span
from cluspr_es.pages.writer import FileWriter, Uploader

BLOCK = 3072
BLOCKS = np.dtype([("parts", "<u4"), ("size", "<u4")])
LAYOUT = ("dictionary", "blocks")

_BATCH = 8 << 20
_DICTIONARY = 256 << 10
_split = msgspec.json.Decoder(list[msgspec.Raw]).decode


class TextWriter:
    def __init__(self, uploader: Uploader, pool: ThreadPoolExecutor) -> None:
        self._file = FileWriter(uploader)
        self._pool = pool
        self._records: list[bytes] = []
        self._lengths: list[np.ndarray] = []
        self._waiting = 0
        self._dictionary: bytes | None = None
        self._compressor = zstandard.ZstdCompressor(level=3)
        self._running: Future[Any] | None = None
        self._parts: list[int] = []
        self._sizes: list[int] = []

    def add(self, records: list[bytes]) -> None:
        self._records += records
        self._lengths.append(lengths := sizes_of(records))
        self._waiting += int(lengths.sum())
        if self._waiting >= _BATCH:
            self._compress()

    def _compress(self) -> None:
        records, block_of = self._records, np.concatenate(self._lengths).cumsum() // BLOCK
        self._records, self._lengths, self._waiting = [], [], 0
        bounds = [0, *(np.flatnonzero(np.diff(block_of)) + 1).tolist(), len(records)]
        blocks: list[Any] = [b"[%b]" % b",".join(records[start:end]) for start, end in pairwise(bounds)]
        self._parts += np.diff(bounds).tolist()
        if self._dictionary is None:
            self._train(blocks)
        self._collect()
        self._running = self._pool.submit(self._compressor.multi_compress_to_buffer, blocks)

    def _train(self, blocks: list[Any]) -> None:
        self._dictionary = b""
        sample = [block[: 4 * BLOCK] for block in blocks[:: 1 + len(blocks) // 3000]]
        if len(sample) >= 128:
            trained = zstandard.train_dictionary(min(_DICTIONARY, len(sample) * 192), sample, k=1024, d=8)
            self._dictionary = trained.as_bytes()
            self._compressor = zstandard.ZstdCompressor(level=3, dict_data=trained, write_dict_id=False)

    def _collect(self) -> None:
        if self._running:
            packed = [segment.tobytes() for segment in self._running.result()]
            self._sizes += map(len, packed)
            self._file.write(b"".join(packed))
            self._running = None

    def finish(self, layout: BundleWriter) -> File:
        if self._records:
            self._compress()
        self._collect()
        layout.blob("dictionary", self._dictionary or b"")
        layout.array("blocks", np.rec.fromarrays([self._parts, self._sizes], BLOCKS).view(np.ndarray))
        return self._file.finish()


class TextReader:
    def __init__(self, file: File, layout: BundleReader) -> None:
        self._file = file
        dictionary, table = layout.blobs(LAYOUT)
        self._dictionary = zstandard.ZstdCompressionDict(dictionary) if dictionary else None
        self._local = threading.local()
        parts, sizes = np.frombuffer(table, np.uint8).reshape(2, 4, -1)
        self.firsts = _running_total(parts, np.int32)
        self.offsets = _running_total(sizes, np.int32 if file.size < 2**31 else np.int64)

    def blocks_of(self, numbers: np.ndarray) -> np.ndarray:
        return self.firsts.searchsorted(numbers.astype(np.int32), "right") - 1

    def spans(self, blocks: np.ndarray) -> list[Span]:
        bounds = zip(self.offsets[blocks].tolist(), self.offsets[blocks + 1].tolist(), strict=True)
        return [(self._file, start, end - start) for start, end in bounds]

    def open(self, data: bytes) -> list[msgspec.Raw]:
        if not hasattr(self._local, "zstd"):
            self._local.zstd = zstandard.ZstdDecompressor(self._dictionary)
        return _split(self._local.zstd.decompress(data))


def _running_total(planes: np.ndarray, dtype: type) -> np.ndarray:
    """From 0, of numbers given as planes. It is made in place, since a process's first search waits for it."""
    total = np.zeros(planes.shape[1] + 1, dtype)
    for plane in planes[: 1 + max((at for at, plane in enumerate(planes) if plane.any()), default=0)][::-1]:
        total <<= 8
        total[1:] |= plane
    return np.add.accumulate(total, dtype=dtype, out=total)
