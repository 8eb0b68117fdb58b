"""What re-ranking needs to know of each word that it has met, in arrays, so that a word is worked out only once."""

import threading
from collections.abc import Sequence
from itertools import repeat

import numpy as np

from cluspr_es.text.analysis import Analyzer
from cluspr_es.text.model import Model

_FULL = 60_000


class Glossary(dict[str, int]):
    """Numbers words. Stop words and the empty word have term 0."""

    def __init__(self, analyzer: Analyzer, model: Model | None) -> None:
        self.term_numbers = {"": 0}
        self.rows = np.zeros(_FULL, [("term", "i4"), ("weight", "f4"), ("scale", "f4")])
        self.vectors = np.zeros((_FULL, model.dimensions if model else 0), np.int8)
        self._analyzer, self._model = analyzer, model
        self._lock = threading.Lock()

    def number(self, words: Sequence[str]) -> np.ndarray:
        numbers = np.fromiter(map(self.get, words, repeat(-1)), np.intp, len(words))
        if len(unknown := (numbers < 0).nonzero()[0]):
            new = [words[at] for at in unknown.tolist()]
            with self._lock:
                self._learn([word for word in dict.fromkeys(new) if word not in self])
            numbers[unknown] = [self[word] for word in new]
        return numbers

    def _learn(self, words: list[str]) -> None:
        start, end = len(self), len(self) + len(words)
        if end > len(self.rows):
            self.rows = np.resize(self.rows, 2 * end)
            self.vectors = np.resize(self.vectors, (2 * end, self.vectors.shape[1]))
        stop, terms, rows = self._analyzer.stop_words, self.term_numbers, self.rows[start:end]
        stems = ["" if word in stop else stem for word, stem in zip(words, self._analyzer.stems(words), strict=True)]
        rows["term"] = [terms.setdefault(stem, len(terms)) for stem in stems]
        if self._model:
            vectors = self._model.word_vectors(words)
            rows["weight"] = [self._model.rarity(word) ** 2 for word in words]
            rows["scale"] = np.abs(vectors).max(axis=1, initial=1e-9) / 127
            self.vectors[start:end] = np.rint(vectors / rows["scale"][:, None])
        self.update(zip(words, range(start, end), strict=True))  # last, so that no thread meets an unfinished row


_current: dict[tuple[Analyzer, Model | None], Glossary] = {}


def glossary(analyzer: Analyzer, model: Model | None) -> Glossary:
    """A full one is given up for an empty one."""
    found = _current.get((analyzer, model))
    if found is None or len(found) > _FULL * 0.9:
        found = _current[analyzer, model] = Glossary(analyzer, model)
    return found
