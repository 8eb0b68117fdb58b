"""Matches and hits for a caller who chooses their order, and what to show of each."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from cluspr_es.search.lists.sets import listed
from cluspr_es.search.rank.candidates import Candidate
from cluspr_es.search.retrieval import Retrieval
from cluspr_es.search.showing import Display


class Found(NamedTuple):
    """A hit. Its text is read only when it is asked for."""

    id: str
    score: float
    title: str
    fields: dict[str, Any]
    opening: str  # the start of the text


class Page:
    def __init__(self, search: Retrieval, candidates: list[Candidate]) -> None:
        self.hits = [Found(c.head.id, c.score, c.head.title, c.head.fields, c.head.text) for c in candidates]
        self.docs = np.array([candidate.number for candidate in candidates], np.int32)
        self.matches = Matches(search)
        self._search = search
        self._candidates = candidates
        self._display = Display(search)
        self.fragments = self._display.fragments

    def total(self, limit: int) -> int:
        """How many documents the search can find, with related words too; or some number above `limit`."""
        asked = self._search.options
        seen = asked.offset + len(self.hits) if self.hits else 0
        is_last_page = len(self.hits) < (asked.limit or 0) and bool(self.hits or not asked.offset)
        return seen if is_last_page or seen > limit else self._search.count(limit, related=True)

    @cached_property
    def texts(self) -> list[str]:
        """Each hit's whole text. Only the rest of long documents is still to be read."""
        snapshot, context = self._search.inputs.snapshot, self._search.inputs.context
        long = [at for at, candidate in enumerate(self._candidates) if candidate.extent > 1]
        whole = dict(zip(long, snapshot.read(self.docs[long], context) if long else (), strict=True))
        return [whole[at].text if at in whole else hit.opening for at, hit in enumerate(self.hits)]

    def texts_for(self, hits: list[int], field: str | None, fragments: int) -> list[list[str]]:
        return self._display.texts_for([self._candidates[at] for at in hits], field, fragments)


class Matches:
    """Every document that a search can find, by its number in this commit."""

    def __init__(self, search: Retrieval) -> None:
        self._search = search

    @cached_property
    def docs(self) -> np.ndarray:
        return listed(self._search.found.docs)

    def scores(self, docs: np.ndarray) -> np.ndarray:
        """By BM25, of rising documents."""
        return self._search.scores(docs)

    def page(self, docs: np.ndarray, scores: np.ndarray) -> Page:
        """Of any documents, in this order."""
        order = docs.argsort()
        opened = self._search.opened(docs.take(order), scores.take(order)) if len(docs) else []
        return Page(self._search, [opened[at] for at in order.argsort().tolist()])
