"""What the opened text of some candidates says about them and about each other."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cluspr_es.index.snapshot import K1, B
from cluspr_es.kernels import judging
from cluspr_es.search.semantic.word_cache import word_cache
from cluspr_es.text.analysis import Analyzer
from cluspr_es.text.chunks import END
from cluspr_es.text.encoder import cosines, in_bytes
from cluspr_es.text.model import Model

EXCERPT = 2000  # characters of a text that are judged


class QueryWord(NamedTuple):
    """One of the query's own."""

    written: str
    term: str
    share: float  # of the query's weight


class Reading(NamedTuple):
    """One value for each text, then one for each pair of texts."""

    early: np.ndarray  # how well and how soon it matches each word of the query, or a word like it
    covered: np.ndarray  # the same, anywhere in it
    near: np.ndarray  # how close together the query's words are
    same_words: np.ndarray
    same_meaning: np.ndarray  # by word vectors; without a model, by words again


def excerpt(text: str, query: Sequence[QueryWord]) -> str:
    """The stretch of a text that holds most of the query, so that long documents cost no more than short ones."""
    if len(text) <= EXCERPT:
        return text
    half, lowered = EXCERPT // 2, text.lower()
    merits = [0.0] * (len(lowered) // half + 1)
    for word in query:
        root, windows = word.term if word.written.startswith(word.term) else word.written, set()
        at = lowered.find(root)
        while at >= 0:
            windows |= {max(at // half - 1, 0), at // half}
            at = lowered.find(root, (at // half + 1) * half)
        for window in windows:
            merits[window] += word.share
    start = min(merits.index(max(merits)) * half, len(text) - half)
    return text[start : start + EXCERPT]


def alike(rows: np.ndarray) -> np.ndarray:
    """Cosines between rows, once what they all share is taken out: it is only the query's subject."""
    products = (rows @ rows.T).astype(float)
    scale = 1 / np.sqrt(products.diagonal() + 1e-24)
    found = products * scale * scale[:, None]
    shared = np.add.reduce(found) / len(rows)
    found -= shared + shared[:, None] - np.add.reduce(shared) / len(rows)
    scale = 1 / np.sqrt(found.diagonal() + 1e-4)  # copies leave only rounding noise
    return found * scale * scale[:, None]


def read(texts: Sequence[str], query: Sequence[QueryWord], analyzer: Analyzer, model: Model | None) -> Reading:
    known = word_cache(analyzer, model)
    words = known.number(texts)
    run, written = judging.in_columns(words, known.terms)
    damping, shares = _dampings(words), np.array([word.share for word in query], np.float32)
    sought = np.array([known.term_numbers.get(word.term, 0) for word in query])
    own = (sought[:, None] == known.terms.take(written)).argmax(axis=1)  # each one's column, or 0

    bags = _levelled(judging.counts(run, len(texts), len(written)), damping)
    matches = np.zeros((len(query), len(written)), np.float32)
    if model:
        vectors, scales = known.vectors.take(written, axis=0), known.scales.take(written)
        bags *= known.weights.take(written)
        matches = cosines(in_bytes(model.word_vectors([word.written for word in query])), (vectors, scales))
    matches[np.arange(len(query)), own] = 1
    same_words = alike(bags)
    same_meaning = alike(judging.weighted_sums(bags * scales, vectors)) if model else same_words

    word_of = np.full(len(written), -1, np.int32)
    word_of[own] = np.arange(len(own))
    near = _levelled(judging.nearness(run, len(texts), len(query), word_of), damping)
    early, covered = judging.best_matches(run, len(texts), matches)
    return Reading(shares @ early, shares @ covered, near @ shares, same_words, same_meaning)


def _dampings(words: np.ndarray) -> np.ndarray:
    """A column, with BM25's allowance for each text's length."""
    bounds = np.append((words == END).nonzero()[0], len(words))
    relative = (bounds[1:] - bounds[:-1]) * ((len(bounds) - 1) / len(words))
    return (K1 * (1 - B) + K1 * B * relative).astype(np.float32)[:, None]


def _levelled(totals: np.ndarray, damping: np.ndarray) -> np.ndarray:
    """As BM25 levels a frequency off."""
    return totals / (totals + damping)
