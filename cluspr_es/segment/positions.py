"""The positions codec: where each occurrence of a term stands in its part, and how it is spelt there.

Occurrences are in the order of the postings, term after term, so the postings already say which part each is in.
What is left is a **step**, from the part's start or from the occurrence before, and the number of an `ending`.

    part 7    the lease says leases end        postings of leas    7: twice      9: once
    part 9    a new lease                      steps               1  2          2
                                               endings             e  es         e

All of a segment's occurrences are cut into chunks of a fixed count, whatever their terms. So the lexicon needs one
number to find a term's, and writing takes no step for each term. A chunk is compressed in planes, as long postings are.
"""

from collections.abc import Iterator

import numpy as np

from cluspr_es.pages.arrays import compress_apart, decompress, join_planes, narrow_planes
from cluspr_es.pages.context import ReadContext
from cluspr_es.pages.file import File
from cluspr_es.pages.reader import FileReader

CHUNK = 16_384


def encode_chunks(steps: np.ndarray, endings: np.ndarray) -> Iterator[bytes]:
    for start in range(0, len(steps), CHUNK):
        step_planes, ending_planes = (narrow_planes(each[start : start + CHUNK]) for each in (steps, endings))
        yield bytes([len(step_planes) * 16 + len(ending_planes)]) + compress_apart(step_planes + ending_planes)


class PositionReader:
    def __init__(self, files: FileReader, file: File, chunk_sizes: np.ndarray, endings: list[str]) -> None:
        self.endings = {ending: number for number, ending in enumerate(endings)}
        self.shortening = [(each.count("-"), each.lstrip("-")) for each in endings if each.startswith("-")]
        self._files = files
        self._file = file
        self._offsets: list[int] = [0, *chunk_sizes.cumsum(dtype=np.int64).tolist()]

    def read(self, runs: list[tuple[int, int]], context: ReadContext) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The steps and endings of each run, given as its first occurrence and its count. Give them in order."""
        wanted = sorted({chunk for run in runs for chunk in _chunks_of(*run)})
        spans = [(self._file, self._offsets[at], self._offsets[at + 1] - self._offsets[at]) for at in wanted]
        stored = dict(zip(wanted, self._files.read(spans, context), strict=True))
        opened, planes = -1, np.empty((0, 0), np.uint8)
        for first, count in runs:
            steps, endings = [], []
            for chunk in _chunks_of(first, count):
                wide, narrow = divmod(stored[chunk][0], 16)
                if chunk != opened:
                    opened = chunk
                    planes = np.frombuffer(decompress(stored[chunk][1:]), np.uint8).reshape(wide + narrow, -1)
                own = planes[:, max(first - chunk * CHUNK, 0) : first + count - chunk * CHUNK]
                steps.append(join_planes(own[:wide]))
                endings.append(join_planes(own[wide:]))
            yield np.concatenate(steps, dtype=np.int32), np.concatenate(endings)


def _chunks_of(first: int, count: int) -> range:
    return range(first // CHUNK, (first + count - 1) // CHUNK + 1)
