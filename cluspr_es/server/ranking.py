"""Scores beyond BM25: boosts, vectors, and the fusion of several rankings."""

from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple

import numpy as np
from msgspec import Meta

from cluspr_es.query.tree import EVERYTHING, Purpose, Query, any_of
from cluspr_es.search.searcher import Matches
from cluspr_es.server.clauses import Clauses
from cluspr_es.server.dsl import Boost, Compiler, Near
from cluspr_es.server.protocol import MAX_WINDOW, Json, Refusal, Strict, convert, listed, only_entry, unsupported
from cluspr_es.server.schema import Schema

MAX_RETRIEVERS = 16


class Fusion(Strict):
    rank_constant: Annotated[int, Meta(ge=1)] = 60
    rank_window_size: Annotated[int, Meta(ge=1, le=MAX_WINDOW)] | None = None


class _Rrf(Fusion, kw_only=True):
    retrievers: Annotated[list[Json], Meta(min_length=1, max_length=MAX_RETRIEVERS)]
    filter: Clauses = []  # noqa: RUF012


class _Standard(Strict):
    query: Json | None = None
    filter: Clauses = []  # noqa: RUF012


class Sought(NamedTuple):
    """A document may match any of the clauses. Its scores for them are added, unless their ranks are fused."""

    clauses: list[Json]
    fusion: Fusion | None = None


def from_retriever(retriever: Json) -> Sought:
    kind, body = only_entry(retriever, "[retriever]")
    if kind != "rrf":
        return Sought([_clause(retriever, [])])
    rrf = convert(body, _Rrf, "[rrf]")
    return Sought([_clause(each, listed(rrf.filter)) for each in rrf.retrievers], rrf)


def _clause(retriever: Json, filters: list[Json]) -> Json:
    kind, body = only_entry(retriever, "[retriever]")
    if kind == "knn":
        own = convert(body, dict, "[knn]")
        return {"knn": own | {"filter": [*listed(own.get("filter") or []), *filters]}}
    if kind != "standard":
        raise unsupported(f"The retriever [{kind}] in this place")
    standard = convert(body, _Standard, "[standard]")
    return {"bool": {"must": standard.query or [], "filter": [*listed(standard.filter), *filters]}}


class Ranking:
    """`is_plain` if the engine's own order of the `query` is the answer."""

    def __init__(self, schema: Schema, sought: Sought, mode: str, purpose: Purpose, size: int) -> None:
        self._searcher, self._mode, self._purpose = schema.searcher, mode, purpose
        self._parts: list[tuple[Query, list[Boost | Near]]] = []
        compiler = Compiler(schema, purpose, size)
        for clause in sought.clauses:
            before = len(compiler.gains)
            self._parts.append((compiler.compile(clause), compiler.gains[before:]))
        self.query = any_of(*(query for query, _ in self._parts)) if self._parts else EVERYTHING
        self.is_plain = not (compiler.gains or sought.fusion)
        self._gains, self._fusion, self._size = compiler.gains, sought.fusion, size

    def _select(self, query: Query) -> Matches:
        return self._searcher.select(query, self._mode, self._purpose)

    def matches(self) -> Matches:
        return self._select(self.query)

    def scored(self, matches: Matches) -> tuple[np.ndarray, np.ndarray]:
        """The documents that may be hits, rising, and their scores."""
        return self._fused(self._fusion) if self._fusion else (matches.docs, self._scores(matches, self._gains))

    def _scores(self, matches: Matches, gains: Sequence[Boost | Near]) -> np.ndarray:
        docs, scores = matches.docs, matches.scores(matches.docs).astype(float)
        for gain in gains:
            self._searcher.check()
            own: Any = gain if isinstance(gain, Near) else self._searcher.select(gain.query, "lexical", self._purpose)
            both, at, own_at = np.intersect1d(docs, own.docs, True, return_indices=True)
            if isinstance(gain, Near):
                scores[at] += gain.scores[own_at]
            else:
                by_words = np.zeros(len(both)) if gain.constant else own.scores(both)
                scores[at] += gain.factor * np.where(by_words > 0, by_words, 1)  # a filter has no words that score
        return scores.clip(0)

    def _fused(self, fusion: Fusion) -> tuple[np.ndarray, np.ndarray]:
        """Reciprocal rank fusion: each ranking gives its first documents 1 / (constant + rank)."""
        if (window := fusion.rank_window_size or max(self._size, 10)) < self._size:
            raise Refusal("[rank_window_size] must be at least [from] + [size].")
        leaders = []
        for query, gains in self._parts:
            matches = self._select(query)
            leaders.append(matches.docs.take(np.argsort(-self._scores(matches, gains), kind="stable")[:window]))
        docs, which = np.unique(np.concatenate(leaders), return_inverse=True)
        ranks = np.concatenate([np.arange(1, len(each) + 1) for each in leaders])
        scores = np.bincount(which, 1 / (fusion.rank_constant + ranks), len(docs))
        best = np.sort(np.argsort(-scores, kind="stable")[:window])
        return docs.take(best), scores.take(best)
