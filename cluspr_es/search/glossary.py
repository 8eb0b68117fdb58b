"""What re-ranking needs to know of each word that it has met, in arrays, so that a word is worked out only once."""

import threading
from collections.abc import Sequence
from itertools import count, repeat

import numpy as np

from cluspr_es.text.analysis import CHUNK_TABLE, Analyzer, pairs, words
from cluspr_es.text.model import Model

OPENING = 0  # the number of the mark before each text

_MARK = b"\xff"  # UTF-8 never contains it
_FULL = 60_000


class Glossary:
    """Numbers words. Stop words and the opening mark have term 0."""

    def __init__(self, analyzer: Analyzer, model: Model | None) -> None:
        self.numbers = {_MARK: OPENING}
        self.term_numbers = {"": 0}
        self.terms = np.zeros(_FULL, np.intp)
        self.weights, self.scales = np.zeros((2, _FULL), np.float32)
        self.vectors = np.zeros((_FULL, model.dimensions if model else 0), np.int8)
        self._analyzer, self._model = analyzer, model
        self._lock = threading.Lock()

    def number(self, texts: Sequence[str]) -> np.ndarray:
        """The words of the texts in one run."""
        spaced = [
            text.encode().translate(CHUNK_TABLE) if text.isascii() else " ".join(words(text) + pairs(text)).encode()
            for text in texts
        ]
        run = b" \xff ".join([b"", *spaced]).split()
        numbers = np.fromiter(map(self.numbers.get, run, repeat(-1)), np.intp, len(run))
        if len(unknown := (numbers < 0).nonzero()[0]):
            new = [run[at] for at in unknown.tolist()]
            with self._lock:
                self._learn([word for word in dict.fromkeys(new) if word not in self.numbers])
            numbers[unknown] = [self.numbers[word] for word in new]
        return numbers

    def _learn(self, new: list[bytes]) -> None:
        rows, found = slice(len(self.numbers), len(self.numbers) + len(new)), [word.decode() for word in new]
        if rows.stop > len(self.terms):
            size = 2 * rows.stop
            self.weights, self.scales = np.resize(self.weights, size), np.resize(self.scales, size)
            self.terms, self.vectors = (
                np.resize(self.terms, size),
                np.resize(self.vectors, (size, self.vectors.shape[1])),
            )
        stop, terms = self._analyzer.stop_words, self.term_numbers
        stems = ["" if word in stop else stem for word, stem in zip(found, self._analyzer.stems(found), strict=True)]
        self.terms[rows] = [terms.setdefault(stem, len(terms)) for stem in stems]
        if self._model:
            vectors = self._model.word_vectors(found)
            self.weights[rows] = [self._model.rarity(word) ** 2 for word in found]
            self.scales[rows] = np.maximum.reduce(np.abs(vectors), axis=1, initial=1e-9) / 127
            self.vectors[rows] = np.rint(vectors / self.scales[rows, None])
        self.numbers.update(zip(new, count(rows.start), strict=False))  # last: no thread may meet an unfinished row


_current: dict[tuple[Analyzer, Model | None], Glossary] = {}


def glossary(analyzer: Analyzer, model: Model | None) -> Glossary:
    """A full one is given up for an empty one."""
    found = _current.get((analyzer, model))
    if found is None or len(found.numbers) > _FULL * 0.9:
        found = _current[analyzer, model] = Glossary(analyzer, model)
    return found
