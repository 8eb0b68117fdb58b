"""SD- and FD-ClusPr between clusterings: an unseen token joins the topic whose abstract is nearest, or starts one."""

import numpy as np

from cluspr_es.clustering import how_many
from cluspr_es.clustering.matrices import column_counts
from cluspr_es.commit.manifest import ABSTRACT, TopicWords
from cluspr_es.index.snapshot import Lookup, Snapshot
from cluspr_es.segment.builder import Draft
from cluspr_es.segment.inverted import Placement
from cluspr_es.text.model import Model
from cluspr_es.topics.forming import MAX_TOPICS, Weighted, ranked_words, weights_of
from cluspr_es.topics.labels import settle
from cluspr_es.topics.policy import STREAM
from cluspr_es.topics.sample import Sample, draw

FIRST_THETA = 0.1
_SAMPLE = 5000
_COMPANY = 3  # words of its abstract that make a document a topic's own


def place(view: Snapshot, draft: Draft, known: Lookup) -> tuple[Placement, tuple[TopicWords, ...]]:
    """A topic for each term and document of the draft, the view's last segment; and the topics' words after it."""
    numbers = view.segments[-1].stored.heads + view.bases[-1]
    sample = Sample(view.analyzer, draw(view, numbers, _SAMPLE).documents)
    column_of = {term: column for column, term in enumerate(draft.terms)}
    columns = np.array([column_of.get(term, -1) for term in sample.terms], np.intp)  # -1: not a keyword, so not indexed
    df = np.append(known.df + np.diff(draft.matrix().indptr), np.int64(1))[columns]
    keys = sample.keys(view.settings, df, view.size)
    labels, count = known.topics.copy(), len(view.topics)
    unseen = np.flatnonzero(sample.eligible & (np.append(labels, np.int64(0))[columns] < 0))
    if len(unseen) and (model := view.model):
        unseen = unseen[np.argsort(-sample.counts.sum(axis=0)[unseen], kind="stable")]
        vectors = model.word_vectors([sample.words[at] for at in unseen.tolist()])
        labels[columns[unseen]], count = _by_similarity(
            model, view.topics, vectors, column_counts(keys)[unseen] > 0, _room(view)
        )
    old = (*view.topics, *[TopicWords((), ())] * (max(count, 1) - len(view.topics)))
    labels, homes = settle(view, old, view.segments[-1].stored, draft.tokens, draft.matrix(), labels)
    weights = weights_of(keys, np.append(labels, np.int64(0))[columns], len(numbers))
    gains: list[dict[str, Weighted]] = [{} for _ in old]
    for at in np.flatnonzero(
        (weights > 0) & (columns >= 0) & _in_company(view, sample, np.append(labels, np.int64(0))[columns])
    ).tolist():
        gains[labels[columns[at]]][sample.terms[at]] = sample.words[at], int(weights[at])
    return Placement(labels, homes), tuple(_follow(view, *pair, len(old)) for pair in zip(old, gains, strict=True))


def _room(view: Snapshot) -> int:
    """How many topics there may be. Once they come from statistics, no more than a new clustering would make."""
    cap = view.settings.max_topics or MAX_TOPICS
    is_bound = view.settings.method == "refined" and view.manifest.clustering.documents >= STREAM
    return how_many(view.documents, cap) if is_bound else cap


def _by_similarity(
    model: Model, topics: tuple[TopicWords, ...], vectors: np.ndarray, may_found: np.ndarray, cap: int
) -> tuple[np.ndarray, int]:
    """Words come most frequent first. One that is like no abstract and may not start a topic gets -1."""
    abstracts = [model.word_vectors(topic.words[:ABSTRACT]) for topic in topics]
    cohesion = [(a @ a.T)[np.triu_indices(len(a), 1)].mean() for a in abstracts if len(a) > 1]
    theta = min(cohesion, default=FIRST_THETA)
    best, labels = np.full(len(vectors), theta, np.float32), np.full(len(vectors), -1, np.int32)

    def offer(topic: int, abstract: np.ndarray) -> None:
        similarity = (vectors @ abstract.T).max(axis=1, initial=-1)
        labels[similarity > best] = topic
        np.maximum(best, similarity, out=best)

    for topic, abstract in enumerate(abstracts):
        offer(topic, abstract)
    count, may_found = len(topics), may_found & vectors.any(axis=1)
    while count < cap and len(founders := np.flatnonzero(may_found & (labels < 0))):
        offer(count, vectors[founders[:1]])
        labels[founders[0]] = count
        count += 1
    return labels, count


def _in_company(view: Snapshot, sample: Sample, labels: np.ndarray) -> np.ndarray:
    """Which terms may gain weight in their topic: its abstract's own, and those mostly found in its documents.

    Likeness of meaning places a token well enough, but admitting on that alone would blur the abstracts.
    """
    column_of = {term: column for column, term in enumerate(sample.terms)}
    abstracts = np.zeros((len(labels), max(len(view.topics), labels.max(initial=0) + 1)), np.float32)
    unfinished = np.ones(abstracts.shape[1], bool)
    for at, topic in enumerate(view.topics):
        terms = view.analyzer.stems(list(topic.words[:ABSTRACT]))
        abstracts[[column_of[term] for term in terms if term in column_of], at] = 1
        unfinished[at] = len(terms) < ABSTRACT
    found = (sample.counts > 0).tocoo()
    own = (found.astype(np.float32) @ abstracts >= _COMPANY)[found.row, labels[found.col]]
    mostly = np.bincount(found.col, own - 0.5, len(labels)) >= 0
    return mostly | abstracts.any(axis=1) | unfinished[labels]


def _follow(view: Snapshot, topic: TopicWords, gained: dict[str, Weighted], topics: int) -> TopicWords:
    """An abstract keeps its words until the next clustering; only one that has room takes new ones."""
    if not gained:
        return topic
    terms = view.analyzer.stems(list(topic.words))
    for term, word, weight in zip(terms, topic.words, topic.weights, strict=True):
        gained[term] = word, weight + gained.get(term, ("", 0))[1]
    abstract = [gained.pop(term) for term in terms[:ABSTRACT] if term in gained]
    return ranked_words(abstract, gained.values(), topics)


def without_lost_words(snapshot: Snapshot) -> tuple[TopicWords, ...]:
    """The topics' words, less those that no stored document has any more."""
    topics = []
    for topic in snapshot.topics:
        kept = [
            pair for pair in zip(topic.words, topic.weights, strict=True) if snapshot.words(pair[0])[:1] == [pair[0]]
        ]
        topics.append(TopicWords(tuple(word for word, _ in kept), tuple(weight for _, weight in kept)))
    return tuple(topics)
