"""Which topics a query goes to, the related words that they supply, and how much each word counts."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from cluspr_es.commit.manifest import ABSTRACT, TopicWords
from cluspr_es.index.snapshot import Snapshot
from cluspr_es.search.lists.postings import Postings
from cluspr_es.search.rank.bm25 import Weighted
from cluspr_es.text.analysis import Analyzer
from cluspr_es.text.encoder import cosines, in_bytes
from cluspr_es.text.model import Model

ROUTED_TOPICS = 3

_RELATED = 0.5  # the least cosine between a word and a related one
_PER_WORD = 3
_ENDING = 5  # letters, at most
_RELATED_WEIGHT = 0.3
_ALL_RELATED_WEIGHT = 0.6  # together, a word's relatives count for less than it does
_MOST_REPEATS = 8


class Related(NamedTuple):
    source: str  # the query's term that it stands in for
    weight: float


class Route(NamedTuple):
    topics: list[int]  # chosen by their words
    related: dict[str, Related]  # words to add


class _Offer(NamedTuple):
    """Every topic's best words, one topic after another."""

    words: list[str]
    places: dict[str, int]  # by term
    topics: np.ndarray
    in_abstract: np.ndarray
    likeness: Callable[[str], np.ndarray]  # a word's cosine with each
    relatives: Callable[[str], tuple[list[int], np.ndarray]]  # the places of a word's relatives, and those cosines


@lru_cache(maxsize=2)
def _offer(topics: tuple[TopicWords, ...], analyzer: Analyzer, model: Model | None) -> _Offer:
    words = [word for topic in topics for word in topic.words]
    vectors = in_bytes(model.word_vectors(words)) if model and words else None

    def likeness(word: str) -> np.ndarray:
        if model and vectors is not None and analyzer.is_content(word):
            return cosines(in_bytes(model.word_vectors([word])), vectors)[0]
        return np.zeros(len(words), np.float32)

    @lru_cache(4096)
    def is_known(word: str) -> bool:
        """Whether the model has the word whole, or another form of it that it starts with."""
        forms = (word[:end] for end in range(len(word), max(len(word) - _ENDING, 2) - 1, -1))
        return model is not None and any(
            model.knows(form) and analyzer.stem(form) == analyzer.stem(word) for form in forms
        )

    @lru_cache(8192)
    def relatives(word: str) -> tuple[list[int], np.ndarray]:
        """A word that the model only spells out has none: it is near what looks like it, as bitcoin is to henin."""
        alike = likeness(word) if is_known(word) else np.zeros(0, np.float32)
        close = [place for place in (alike > _RELATED).nonzero()[0].tolist() if is_known(words[place])]
        return close, alike[close]

    return _Offer(
        words,
        {term: place for place, term in enumerate(analyzer.stems(words))},
        np.repeat(np.arange(len(topics)), [len(topic.words) for topic in topics]),
        np.array([rank < ABSTRACT for topic in topics for rank in range(len(topic.words))], bool),
        likeness,
        relatives,
    )


def route(snapshot: Snapshot, words: Mapping[str, str], count: int, expand: bool, pruned: bool) -> Route:
    """`words` maps the query's words to their terms.

    A pruned search goes to the topics whose abstracts are most like the query. Any other finds the query's own words
    wherever they are, so it goes to the topics that have the closest words to add.
    """
    offer = _offer(snapshot.topics, snapshot.analyzer, snapshot.model)
    if not (pruned or any(offer.relatives(word)[0] for word in words)):
        return Route([], {})
    rows = [row for row, term in enumerate(words.values()) if term in offer.places]
    own = [offer.places[term] for term in words.values() if term in offer.places]
    votes = loose = np.zeros((len(words), len(offer.words)), np.float32)
    for row, (places, alike) in enumerate(map(offer.relatives, words)):
        loose[row, places] = alike
    loose[:, own] = 0
    if pruned:
        votes = np.array([offer.likeness(word) for word in words], np.float32)
        votes[rows, own] = 1
        votes *= offer.in_abstract
    topics = _best_topics(votes, offer.topics, len(snapshot.topics), count)
    if not expand:
        return Route(topics, {})
    chosen = np.zeros(len(snapshot.topics), bool)
    chosen[topics] = True
    return Route(topics, _related(loose * chosen.take(offer.topics), offer.words, list(words.values())))


def _best_topics(alike: np.ndarray, topic_of: np.ndarray, total: int, count: int) -> list[int]:
    """Each word of the query votes for a topic as strongly as it resembles the closest word there."""
    rows, columns = np.divmod(np.flatnonzero(alike > 0), alike.shape[1])
    closest = np.zeros((len(alike), total), np.float32)
    np.maximum.at(closest, (rows, topic_of[columns]), alike[rows, columns])
    votes = (closest**2).sum(axis=0)
    return [topic for topic in np.argsort(-votes, kind="stable")[:count].tolist() if votes[topic] > 0]


def _related(loose: np.ndarray, offered: list[str], terms: list[str]) -> dict[str, Related]:
    related: dict[str, Related] = {}
    for term, row in zip(terms, loose, strict=True):
        found = sorted((row > 0).nonzero()[0].tolist(), key=row.__getitem__, reverse=True)[:_PER_WORD]
        if found:
            share = min(_RELATED_WEIGHT, _ALL_RELATED_WEIGHT / float(row[found].sum()))
            for place in found:
                related.setdefault(offered[place], Related(term, share * float(row[place])))
    return related


def weigh_related(related: Related, postings: Postings, fetched: Mapping[str, Postings]) -> Weighted:
    """However rare an added word is, it counts as no rarer than the word that it stands in for."""
    source = fetched.get(related.source, postings)
    return postings, related.weight * min(1.0, source.idf / postings.idf)


def emphasise(snapshot: Snapshot, terms: list[Weighted], words: Mapping[str, str]) -> list[Weighted]:
    """Shift weight to the words that carry a subject: those that documents repeat, and that the language uses least."""
    model, written = snapshot.model, {term: word for word, term in words.items()}
    if len(terms) < 2:
        return terms
    stress = [
        min(postings.repeats, _MOST_REPEATS) ** 0.6
        * (model.rarity(written.get(postings.term, postings.term)) ** 0.7 if model else 1)
        for postings, _ in terms
    ]
    mean = sum(stress) / len(stress)
    return [(postings, weight * each / mean) for (postings, weight), each in zip(terms, stress, strict=True)]
