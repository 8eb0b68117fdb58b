"""The one way into search, for the command, the library and the service."""

from collections.abc import Sequence, Set
from typing import Any, NamedTuple

import numpy as np

from cluspr_es.commit.manifest import ABSTRACT
from cluspr_es.documents import Document, Results, Routing
from cluspr_es.errors import NotFoundError
from cluspr_es.index.snapshot import Snapshot
from cluspr_es.pages.context import ReadContext
from cluspr_es.query.names import FieldNames
from cluspr_es.query.syntax import Syntax
from cluspr_es.query.tree import Purpose, Query, Words
from cluspr_es.reports import Topic
from cluspr_es.search.match.confirming import all_matches
from cluspr_es.search.match.ranges import Rules
from cluspr_es.search.match.spelling import suggest
from cluspr_es.search.options import SearchOptions
from cluspr_es.search.planner import make_plan
from cluspr_es.search.present.snippets import Snippet
from cluspr_es.search.rank.candidates import Candidate
from cluspr_es.search.retrieval import Retrieval
from cluspr_es.search.showing import Display
from cluspr_es.segment.lazy import lazy
from cluspr_es.text.analysis import pairs

__all__ = ["Found", "Page", "ReadContext", "SearchOptions", "Searcher", "Snippet"]

_LISTING = SearchOptions(None, mode="lexical", all=True)


class Searcher:
    """Everything that it answers comes from one commit."""

    def __init__(self, snapshot: Snapshot, context: ReadContext | None = None, elasticsearch: bool = False) -> None:
        self._snapshot = snapshot
        self._context = context or ReadContext()
        self._elasticsearch = elasticsearch

    def as_elasticsearch(self) -> "Searcher":
        """The same, but days are UTC's and a reversed range is only empty."""
        return Searcher(self._snapshot, self._context, elasticsearch=True)

    @property
    def fields(self) -> Set[str]:
        return self._snapshot.fields

    @property
    def name(self) -> str:
        return self._snapshot.manifest.name

    def topics(self) -> list[Topic]:
        pairs = enumerate(zip(self._snapshot.topics, self._snapshot.manifest.topic_sizes(), strict=True))
        return [Topic(id, size, list(topic.words[:ABSTRACT]), list(topic.words)) for id, (topic, size) in pairs]

    @property
    def size(self) -> int:
        return self._snapshot.documents

    def _start(self, query: str | Query, options: SearchOptions, purpose: Purpose) -> Retrieval:
        tree = Syntax(FieldNames(lambda: self.fields), purpose).parse(query) if isinstance(query, str) else query
        plan = make_plan(self._snapshot, tree, Rules(purpose, self._elasticsearch), self._context)
        return Retrieval(self._snapshot, self._context, plan, options)

    def search(self, query: str | Query, options: SearchOptions) -> Results:
        """Hits with their snippets, and how they were found. Text is read as the query syntax."""
        search, text = self._start(query, options, Purpose.LIST if options.all else Purpose.RANK), _as_typed(query)
        display, total = Display(search), None
        if options.all:
            total, batches = search.everything()
            hits = [hit for candidates in batches for hit in display.hits(candidates)]
            hits = sorted(hits, key=lambda hit: (-hit.score, hit.id))[options.offset :][: options.limit]
        else:
            hits = display.hits(search.page(text))
        plan, fetched = search.plan, search.inputs.fetched
        searched = sorted(set().union(*(postings.topics for postings in fetched.values())))
        unknown = [word for word, name in plan.words.items() if name in fetched and not len(fetched[name])]
        typo = suggest(self._snapshot, text, unknown, self._context) if unknown and isinstance(query, str) else None
        return Results(
            query=text,
            hits=hits,
            topics=Routing(searched, len(self._snapshot.topics), search.route.topics),
            words=[*plan.words, *plan.patterns],
            added=list(search.added),
            total=total,
            pages_read=self._context.pages,
            suggestion=typo,
            unknown=[] if self._snapshot.settings.policy.keywords_only else [w for w in unknown if not pairs(w)],
        )

    def page(self, query: Query, options: SearchOptions) -> "Page":
        """The same hits, for a caller who chooses what to show of each."""
        search = self._start(query, options, Purpose.RANK)
        return Page(search, search.page(_as_typed(query)))

    def count(self, query: str | Query) -> int:
        """How many documents match the query's own words."""
        return self._start(query, _LISTING, Purpose.LIST).count(self.size)

    def matches(self, query: str | Query, purpose: Purpose = Purpose.LIST) -> np.ndarray:
        """Those documents' numbers."""
        search = self._start(query, _LISTING, purpose)
        return all_matches(search.inputs, search.plan.match(search.inputs, []))[0]

    def exist(self, ids: Sequence[str]) -> list[bool]:
        return list((self._snapshot.find(ids) >= 0).tolist())

    def document(self, id: str) -> Document:
        if (document := self.documents([id])[0]) is None:
            raise NotFoundError(f"There is no document {id!r} in {self.name!r}.")
        return document

    def documents(self, ids: Sequence[str], text: bool = True) -> list[Document | None]:
        """Without `text`, that is left empty, and of a long document only the first part is read."""
        numbers = self._snapshot.find(ids)
        live = numbers[numbers >= 0]
        if text:
            found = iter(self._snapshot.read(live, self._context))
        else:
            found = (
                Document(part.id, "", part.title, part.fields) for part in self._snapshot.parts(live, self._context)
            )
        return [next(found) if number >= 0 else None for number in numbers.tolist()]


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
        self._search = search
        self._candidates = candidates
        self._display = Display(search)
        self.fragments = self._display.fragments

    def total(self, limit: int) -> int:
        """How many documents the search can find, with related words too; or some number above `limit`."""
        asked = self._search.options
        seen = asked.offset + len(self.hits) if self.hits else 0
        is_last_page = len(self.hits) < (asked.limit or 0) and bool(self.hits or not asked.offset)
        return seen if is_last_page or seen > limit else self._search.count(limit)

    @lazy
    def texts(self) -> list[str]:
        """Each hit's whole text. Only the rest of long documents is still to be read."""
        snapshot, context = self._search.inputs.snapshot, self._search.inputs.context
        numbers = np.array([candidate.number for candidate in self._candidates], np.int64)
        long = (snapshot.extents(numbers) > 1).nonzero()[0]
        whole = dict(zip(long.tolist(), snapshot.read(numbers[long], context) if len(long) else (), strict=True))
        return [whole[at].text if at in whole else hit.opening for at, hit in enumerate(self.hits)]

    def text_for(self, at: int, field: str | None, fragments: int) -> list[str]:
        return self._display.text_for(self._candidates[at], field, fragments)


def _as_typed(query: str | Query) -> str:
    return query if isinstance(query, str) else query.text if isinstance(query, Words) else ""
