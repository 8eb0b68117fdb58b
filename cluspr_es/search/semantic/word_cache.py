"""What re-ranking needs to know of each word that it has met, in arrays, so that a word is worked out only once."""

import threading
from collections.abc import Sequence

import numpy as np

from cluspr_es.text.analysis import Analyzer, pairs, words
from cluspr_es.text.chunks import Chunks
from cluspr_es.text.encoder import in_bytes
from cluspr_es.text.model import Model

_FULL = 60_000


class WordCache:
    """Numbers words. Stop words and `END` have term 0."""

    def __init__(self, analyzer: Analyzer, model: Model | None) -> None:
        self.size = 1
        self.term_numbers = {"": 0}
        self.terms = np.zeros(_FULL, np.int32)
        self.weights, self.scales = np.zeros((2, _FULL), np.float32)
        self.vectors = np.zeros((_FULL, model.dimensions if model else 0), np.int8)
        self._analyzer, self._model = analyzer, model
        self._chunks = Chunks()
        self._lock = threading.Lock()

    def number(self, texts: Sequence[str]) -> np.ndarray:
        """The words of the texts in one run, with `END` before each text."""
        folded = [text if text.isascii() else " ".join(words(text) + pairs(text)) for text in texts]
        with self._lock:
            run = self._chunks.number(["", *folded])[:-1]
            if new := len(self._chunks) - self.size:
                self._learn([word.decode() for word in self._chunks.latest(new)])
        return run

    def _learn(self, found: list[str]) -> None:
        rows = slice(self.size, self.size + len(found))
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
            vectors, rarities = self._model.describe(found)
            self.vectors[rows], self.scales[rows] = in_bytes(vectors)
            self.weights[rows] = np.square(rarities)
        self.size = rows.stop


_current: dict[tuple[Analyzer, Model | None], WordCache] = {}


def word_cache(analyzer: Analyzer, model: Model | None) -> WordCache:
    """A full one is given up for an empty one."""
    found = _current.get((analyzer, model))
    if found is None or found.size > _FULL * 0.9:
        found = _current[analyzer, model] = WordCache(analyzer, model)
    return found
