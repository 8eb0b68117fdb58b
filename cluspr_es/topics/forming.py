"""Topics and their abstracts from a sample of the collection."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
from scipy.sparse import csc_array, csr_array

from cluspr_es.clustering import MAX_SAMPLE, METHODS, cluster
from cluspr_es.clustering.abstracts import Abstracts
from cluspr_es.clustering.matrices import column_counts, entry_rows, membership, tf_idf
from cluspr_es.commit.manifest import ABSTRACT, TopicWords
from cluspr_es.errors import UsageError
from cluspr_es.index.snapshot import Snapshot
from cluspr_es.text.model import Model
from cluspr_es.topics.labels import Labels
from cluspr_es.topics.sample import Sample, draw

MAX_TOPICS = 900  # each is a shard, and a node allows 1,000

Weighted = tuple[str, int]
Occurrences = Callable[[np.ndarray, np.ndarray], csc_array]  # for some tokens and documents' numbers, who has which

_ALL_WORDS = 2560  # kept of all topics together, for related words and for documents' main topics
_CANDIDATES = 50  # for an abstract
_SLIGHT = 50
_ELSEWHERE = 0.01


def check_choices(method: str | None, max_topics: int | None) -> None:
    if method not in (None, *METHODS):
        raise UsageError(f"The method is one of: {', '.join(METHODS)}.")
    if max_topics is not None and not 1 <= max_topics <= MAX_TOPICS:
        raise UsageError(f"The number of topics is between 1 and {MAX_TOPICS}.")


def ranked_words(abstract: Iterable[Weighted], others: Iterable[Weighted], topics: int) -> TopicWords:
    """The abstract's first. If it has room, the best of the others move up."""

    def by_weight(pairs: Iterable[Weighted]) -> list[Weighted]:
        return sorted(pairs, key=lambda pair: (-pair[1], pair[0]))

    ranked = by_weight(abstract) + by_weight(others)
    best = by_weight(ranked[:ABSTRACT]) + ranked[ABSTRACT : _words_of_each(topics)]
    return TopicWords(tuple(word for word, _ in best), tuple(weight for _, weight in best))


def _words_of_each(topics: int) -> int:
    return min(max(_ALL_WORDS // topics, _CANDIDATES), 100)


def weights_of(keys: csr_array, labels: np.ndarray, documents: int) -> np.ndarray:
    """By token, its tf-idf summed over its own topic's documents; in hundredths, were there so many documents."""
    rows = tf_idf(keys)
    homes = (rows @ membership(labels, labels.max(initial=0) + 1)).toarray().argmax(axis=1)
    say = np.where(homes[entry_rows(rows)] == labels[rows.indices], 1, _ELSEWHERE)
    return np.ceil(np.bincount(rows.indices, rows.data * say, len(labels)) * 100 * documents / keys.shape[0]).astype(
        int
    )


def form_topics(
    snapshot: Snapshot, occurrences: Occurrences, proposed: Labels | None = None
) -> tuple[Labels, tuple[TopicWords, ...]]:
    """Cluster the key tokens, or take a proposal's topics for them, and describe each topic."""
    settings, drawn = snapshot.settings, draw(snapshot, snapshot.live(), MAX_SAMPLE)
    sample = Sample(snapshot.analyzer, drawn.documents)
    keys = sample.keys(settings)
    columns = np.flatnonzero(column_counts(keys))
    keys, words = keys[:, columns], [sample.words[column] for column in columns.tolist()]
    tokens = snapshot.tokens([sample.terms[column] for column in columns.tolist()])
    limit = settings.max_topics or MAX_TOPICS
    labels = proposed.find(tokens) if proposed else cluster(keys, settings.method, limit, snapshot.documents)
    count = (proposed.topics if proposed else labels).max(initial=0) + 1
    is_published = settings.method == "s-cluspr"  # the paper's abstract is the most frequent tokens
    weights = column_counts(keys) * 100 if is_published else weights_of(keys, labels, snapshot.documents)
    if not proposed and len(labels):
        labels = np.argsort(np.argsort(-np.bincount(labels, weights), kind="stable"))[labels].astype(np.int32)
    order = np.argsort(-weights, kind="stable")
    members = [order[labels[order] == topic][: _words_of_each(count)] for topic in range(count)]
    if is_published or not len(labels):
        abstracts = [each[:ABSTRACT] for each in members]
    else:
        candidates = [_candidates(each, weights * keys.shape[0] / snapshot.documents) for each in members]
        found = occurrences(tokens[np.concatenate(candidates)], drawn.numbers)
        abstracts = list(_abstracts(candidates, found, words, weights, snapshot.model))

    def weighted(some: np.ndarray) -> list[Weighted]:
        return [(words[at], int(weights[at])) for at in some.tolist()]

    pairs = zip(abstracts, members, strict=True)
    topics = tuple(ranked_words(weighted(own), weighted(np.setdiff1d(all, own)), count) for own, all in pairs)
    return proposed or Labels.of(tokens, labels), topics


def _candidates(members: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """A word that weighs far less than the first few is there by chance, however well it goes with them."""
    own = weights[members[:_CANDIDATES]]
    return members[: np.count_nonzero(own >= min(_SLIGHT, own[:ABSTRACT].min(initial=_SLIGHT)))]


def _abstracts(
    candidates: list[np.ndarray], occurrences: csc_array, words: list[str], weights: np.ndarray, model: Model | None
) -> Iterator[np.ndarray]:
    """`occurrences` has a column for each candidate, topic after topic."""
    chooser, start = Abstracts(occurrences, len(candidates)), 0
    for each in candidates:
        vectors = model.word_vectors([words[at] for at in each.tolist()]) if model else np.zeros((len(each), 0))
        columns, start = np.arange(start, start + len(each)), start + len(each)
        yield each[chooser.choose(columns, weights[each], vectors @ vectors.T, ABSTRACT)]
