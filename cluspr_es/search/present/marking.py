"""Where a query's terms stand in a text. Only words that start like a term, or are not ASCII, are looked at singly."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from cluspr_es.text.analysis import CHUNK_TABLE, Analyzer, spans

_OTHER = 128  # stands for any character past ASCII


class Marks(NamedTuple):
    """In order of place."""

    starts: np.ndarray
    ends: np.ndarray
    terms: np.ndarray  # positions in the marker's terms


class Marker(dict[str, int]):
    """Maps each folded word that it has met to its term's position, or to -1."""

    def __init__(self, analyzer: Analyzer, terms: Iterable[str], typed: Mapping[str, str]) -> None:
        """`typed` maps words to their terms; it finds the few, like "dying", that do not start as their stems do."""
        self._stem = analyzer.stem
        self._positions = {term: at for at, term in enumerate(terms)}
        starts = [term[:-1] if len(term) > 3 else term for term in self._positions]
        starts += [word for word, term in typed.items() if not word.startswith(term[:-1])]
        edges, self._initials = [0], np.zeros(256, bool)
        for start in sorted([start.encode()[:8] for start in starts]):
            if (low := int.from_bytes(start.ljust(8, b"\0"))) > edges[-1]:
                edges += low - 1, int.from_bytes(start.ljust(8, b"\xff"))
                self._initials[start[0]] = True
        self._edges = np.array(edges[1:], np.uint64)  # of the ranges in which a word's first eight bytes may lie

    def __missing__(self, word: str) -> int:
        position = self[word] = self._positions.get(self._stem(word), -1)
        return position

    def marks(self, text: str) -> Marks:
        if plain := text.isascii():
            data = text.encode()
        else:
            data = np.frombuffer(text.encode("utf-32-le", "replace"), "<u4").clip(max=_OTHER).astype(np.uint8).tobytes()
        data = b" %b        " % data.translate(CHUNK_TABLE)
        characters = np.frombuffer(data, np.uint8, len(text) + 2)
        gaps = (characters == 32).nonzero()[0]  # each is the place in the text of the chunk that follows it
        likely = self._initials.take(characters.take(gaps[:-1] + 1))
        if not plain:
            others = np.unique(gaps.searchsorted((characters == _OTHER).nonzero()[0]) - 1)
            likely[others] = False
        at = likely.nonzero()[0]
        heads = np.ndarray(len(text) + 1, ">u8", data, 1, (1,))[gaps.take(at)]
        at = at.compress(self._edges.searchsorted(heads.astype(np.uint64)) & 1)
        starts, ends = gaps.take(at), gaps.take(at + 1) - 1
        folded = data[1:].decode("latin-1")
        terms = np.array(
            [self[folded[start:end]] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)], np.intp
        )
        at = (terms >= 0).nonzero()[0]
        marks = Marks(starts.take(at), ends.take(at), terms.take(at))
        if plain:
            return marks
        found = np.concatenate([marks, self._in_chunks(text, gaps.take(others), gaps.take(others + 1) - 1)], axis=1)
        return Marks(*found.take(found[0].argsort(), axis=1))

    def _in_chunks(self, text: str, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        known: dict[str, list[tuple[int, int, int]]] = {}
        found = []
        for start, end in zip(starts.tolist(), ends.tolist(), strict=True):
            if (chunk := text[start:end]) not in known:
                known[chunk] = [(left, right, at) for left, right, word in spans(chunk) if (at := self[word]) >= 0]
            found += [(start + left, start + right, at) for left, right, at in known[chunk]]
        return np.array(found, np.intp).reshape(-1, 3).T
