"""What the opened text of some candidates says about them and about each other."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cluspr_es.search.lists.postings import K1, B
from cluspr_es.search.semantic.word_cache import WordCache, word_cache
from cluspr_es.text.analysis import Analyzer
from cluspr_es.text.chunks import END
from cluspr_es.text.model import Model

EXCERPT = 2000  # characters of a text that are judged

_EARLY = 25  # a match this many words in counts for half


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
    cosines = products * scale * scale[:, None]
    shared = np.add.reduce(cosines) / len(rows)
    cosines -= shared + shared[:, None] - np.add.reduce(shared) / len(rows)
    scale = 1 / np.sqrt(cosines.diagonal() + 1e-4)  # copies leave only rounding noise
    return cosines * scale * scale[:, None]


class _Tokens:
    """The terms of some texts, stop words left out, in one run. Column 0 opens each text and matches nothing."""

    def __init__(self, texts: Sequence[str], known: WordCache) -> None:
        run = known.number(texts)
        terms = known.terms.take(run)
        opens = run == END
        keep = ((terms > 0) | opens).nonzero()[0]
        terms, places = terms.take(keep), np.arange(len(keep))
        table = np.empty(len(known.terms), np.intp)  # only the entries of these terms are written or read
        table[terms] = len(keep)
        np.minimum.at(table, terms, places)
        firsts = (table.take(terms) == places).nonzero()[0]  # in this order, nothing depends on earlier searches
        self.terms, self.written = terms.take(firsts), run.take(keep.take(firsts))
        table[self.terms] = places[: len(firsts)]
        self.columns = table.take(terms)
        self.starts = (terms == 0).nonzero()[0]
        self.texts = (terms == 0).cumsum() - 1
        bounds = np.concatenate([opens.nonzero()[0], [len(run)]])
        relative = (bounds[1:] - bounds[:-1]) * (len(texts) / len(run))
        self.damping = (K1 * (1 - B) + K1 * B * relative).astype(np.float32)[:, None]

    def saturated(self, cells: np.ndarray, amounts: np.ndarray | None, width: int) -> np.ndarray:
        """Texts × `width` totals, levelled off as BM25 levels a frequency."""
        totals = np.bincount(cells, amounts, len(self.starts) * width).astype(np.float32).reshape(-1, width)
        return totals / (totals + self.damping)


def read(texts: Sequence[str], query: Sequence[QueryWord], analyzer: Analyzer, model: Model | None) -> Reading:
    known = word_cache(analyzer, model)
    tokens = _Tokens(texts, known)
    width, shares = len(tokens.written), np.array([word.share for word in query], np.float32)
    own = (np.array([known.term_numbers.get(word.term, 0) for word in query])[:, None] == tokens.terms).argmax(axis=1)
    bags = tokens.saturated(tokens.texts * width + tokens.columns, None, width)
    bags[:, 0] = 0
    matches = np.zeros((len(query), width), np.float32)
    if model:
        vectors, scales = (
            known.vectors.take(tokens.written, axis=0).astype(np.float32),
            known.scales.take(tokens.written),
        )
        bags *= known.weights.take(tokens.written)
        matches = np.array([vectors @ row for row in model.word_vectors([word.written for word in query])]) * scales
    matches[np.arange(len(query)), own] = 1
    matches[:, 0] = 0
    same_words = alike(bags)
    same_meaning = alike(bags * scales @ vectors) if model else same_words
    early, covered = _best_matches(tokens, matches)
    return Reading(shares @ early, shares @ covered, _near(tokens, own) @ shares, same_words, same_meaning)


def _best_matches(tokens: _Tokens, matches: np.ndarray) -> list[np.ndarray]:
    """Query words × texts: the best match discounted by its distance from the start, and the best of all."""
    places = np.arange(len(tokens.columns)) - tokens.starts[tokens.texts]
    discount, by_place = (_EARLY / (_EARLY + places)).astype(np.float32), matches.take(tokens.columns, axis=1)
    return [np.maximum.reduceat(each, tokens.starts, axis=1) for each in (by_place * discount, by_place)]


def _near(tokens: _Tokens, own: np.ndarray) -> np.ndarray:
    """Texts × query words: two different ones that follow each other earn the inverse square of their distance."""
    word_of = np.full(len(tokens.written), -1)
    word_of[own] = np.arange(len(own))
    word_of[0] = -1
    places = (word_of.take(tokens.columns) >= 0).nonzero()[0]
    found, texts = word_of[tokens.columns[places]], tokens.texts[places]
    earned = ((found[1:] != found[:-1]) & (texts[1:] == texts[:-1])) / (places[1:] - places[:-1]) ** 2
    cells = texts * len(own) + found
    return tokens.saturated(np.concatenate([cells[1:], cells[:-1]]), np.concatenate([earned, earned]), len(own))
