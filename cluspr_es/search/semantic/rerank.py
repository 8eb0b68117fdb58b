"""A second look at the best candidates, from their opened text.

The same number are looked at whatever page is asked for, so pages are slices of one list.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from cluspr_es.index.snapshot import Snapshot
from cluspr_es.search.match.clauses import Inputs
from cluspr_es.search.rank import bm25
from cluspr_es.search.rank.bm25 import Weighted
from cluspr_es.search.rank.candidates import Candidate, in_order
from cluspr_es.search.semantic import signals
from cluspr_es.search.semantic.signals import QueryWord, Reading
from cluspr_es.text.model import Model

DEPTH = {"lexical": 0, "semantic": 32, "neural": 50}

_RARE = 3  # a word in no more documents than this is taken for a name or a code
_QUERY_WORDS = 64  # the weightiest are looked for in the text
_TITLE = 300
_LEADERS = 0.15  # the temperature at which scores become shares of the feedback


class Weights(NamedTuple):
    """Beside BM25, whose best score counts 1. From 1 up, `neighbours` would make two lone candidates change places."""

    early: float
    near: float
    feedback: float
    neighbours: float
    passage: float = 0.0
    covered: float = 0.0


WEIGHTS = {"semantic": Weights(1.3, 0.4, 0.8, 0.9), "neural": Weights(1.4, 0.3, 1.1, 0.8, 3.4, 2.1)}


class Evidence(NamedTuple):
    retrieval: np.ndarray
    reading: Reading
    passage: np.ndarray  # the cosine between the query and the best passage
    exact: np.ndarray  # those that stay on top


class Asked(NamedTuple):
    words: Mapping[str, str]  # each with its term
    typed: list[Weighted]  # the query's own terms, as lexical search weighs them
    emphasised: list[Weighted]
    vector: np.ndarray | None  # of the text, if the model is to read passages


def rerank(
    inputs: Inputs, mode: str, asked: Asked, candidates: list[Candidate], near: Sequence[Candidate] = ()
) -> list[Candidate]:
    """`near` are those that their vectors bring in. They join the first candidates."""
    pool = list({each.number: each for each in [*near, *candidates[: DEPTH[mode]]]}.values())
    rest = [each for each in candidates[DEPTH[mode] :] if all(each.number != other.number for other in near)]
    best = max((each.score for each in pool), default=0)
    if (len(pool) < 2 or best <= 0 or not asked.typed) and not near:
        return candidates
    pool = in_order(pool)
    merits = blend(weigh(inputs, mode, asked, pool), WEIGHTS[mode]) if len(pool) > 1 else np.zeros(1)
    floor = candidates[: DEPTH[mode]][-1].score if candidates else 0.0
    scores = floor + (best or 1.0) * (merits - merits.min()).astype(float).round(4)
    scored = zip(pool, scores.tolist(), strict=True)
    return in_order([replace(old, score=score) for old, score in scored]) + rest


def weigh(inputs: Inputs, mode: str, asked: Asked, pool: list[Candidate]) -> Evidence:
    snapshot = inputs.snapshot
    query, model = _query(asked), snapshot.model
    texts = [f"{each.head.title[:_TITLE]}\n{signals.excerpt(each.text, query)}" for each in pool]
    reading, passage = signals.read(texts, query, snapshot.analyzer, model), np.zeros(len(pool))
    if model and asked.vector is not None:
        passage, vectors = _best_passages(inputs, model, asked.vector, pool, texts)
        reading = reading._replace(same_meaning=(reading.same_meaning + 2 * signals.alike(vectors)) / 3)
    retrieval = np.array([candidate.score for candidate in pool]) / (pool[0].score or 1)
    return Evidence(retrieval, reading, passage, _exact(snapshot, asked.typed, pool))


def blend(evidence: Evidence, weights: Weights) -> np.ndarray:
    """Each candidate's own merit, raised if it resembles the leaders and if those most like it have merit too."""
    early, covered, near, same_words, same_meaning = evidence.reading
    own = evidence.retrieval + weights.early * early + weights.near * near
    own += weights.passage * evidence.passage + weights.covered * covered
    leaders = np.exp((own - own.max()) / _LEADERS)
    ties = np.exp(4 * same_meaning + 8 * same_words)
    np.fill_diagonal(ties, 0)
    merits = own + weights.feedback * same_meaning @ leaders / leaders.sum()
    merits += weights.neighbours * ties @ own / ties.sum(axis=1)
    return merits + evidence.exact * (np.ptp(merits) + 0.01)


def _query(asked: Asked) -> list[QueryWord]:
    written = {term: word for word, term in asked.words.items()}
    found = sorted(((weight * postings.idf, postings.term) for postings, weight in asked.emphasised), reverse=True)
    total = sum(weight for weight, _ in found[:_QUERY_WORDS])
    return [QueryWord(written.get(term, term), term, weight / total) for weight, term in found[:_QUERY_WORDS]]


def _exact(snapshot: Snapshot, terms: list[Weighted], pool: list[Candidate]) -> np.ndarray:
    """The head of the lexical ranking, for as long as each document has a rare word of the query or all its words."""
    scores = bm25.by_term(snapshot, terms, np.array([candidate.number for candidate in pool]))
    has = scores > 0
    exact = np.asarray(has.all(axis=0) | has[[len(postings) <= _RARE for postings, _ in terms]].any(axis=0))
    if exact.any():
        order = np.lexsort((~exact, -scores.sum(axis=0, dtype=float)))
        exact[order] = np.logical_and.accumulate(exact[order])
    return exact


def _best_passages(
    inputs: Inputs, model: Model, wanted: np.ndarray, pool: list[Candidate], texts: list[str]
) -> tuple[np.ndarray, np.ndarray]:
    """For each candidate, its best passage's cosine with the query, and that passage's vector."""
    stored = inputs.snapshot.vectors(np.array([candidate.part for candidate in pool]), inputs.context)
    fresh = iter(model.passage_vectors([text for text, rows in zip(texts, stored, strict=True) if rows is None]))
    passages = (next(fresh) if rows is None else rows for rows in stored)
    best = np.array([rows[(rows @ wanted).argmax()] for rows in passages])
    return best @ wanted, best
