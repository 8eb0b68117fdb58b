"""The one way into search, for the command, the library and the service."""

from collections.abc import Iterator, Sequence, Set
from dataclasses import replace
from operator import itemgetter

import numpy as np

from cluspr_es.commit.manifest import ABSTRACT
from cluspr_es.commit.settings import Settings
from cluspr_es.commit.team import Team
from cluspr_es.documents import Document, Hit, Results, Routing
from cluspr_es.errors import NotFoundError
from cluspr_es.fields.computed import TOPIC
from cluspr_es.index.originals import origins_of
from cluspr_es.index.snapshot import Snapshot
from cluspr_es.pages.context import ReadContext
from cluspr_es.query.names import FieldNames
from cluspr_es.query.syntax import Syntax
from cluspr_es.query.tree import EVERYTHING, Bool, Exact, Purpose, Query, Range, Value, Words
from cluspr_es.reports import Topic
from cluspr_es.search import duplicates, emptiness, similar, topic_map
from cluspr_es.search.bookmarks import Bookmarks
from cluspr_es.search.lists.postings import NONE
from cluspr_es.search.lists.sets import Numbers, listed
from cluspr_es.search.match.clauses import Inputs
from cluspr_es.search.match.ranges import Rules
from cluspr_es.search.match.spelling import suggest
from cluspr_es.search.options import COUNTED, SearchOptions
from cluspr_es.search.paging import Found, Matches, Page
from cluspr_es.search.planner import make_plan
from cluspr_es.search.present.snippets import Snippet
from cluspr_es.search.reading import Reading
from cluspr_es.search.retrieval import Retrieval
from cluspr_es.search.semantic import knn
from cluspr_es.search.showing import Display
from cluspr_es.search.similar import Limits
from cluspr_es.search.values import facets, sorting
from cluspr_es.search.values.distinct import Values
from cluspr_es.search.values.facets import Counted
from cluspr_es.search.values.profiles import Profile, profile
from cluspr_es.text.analysis import Word, pairs

__all__ = [
    "Bookmarks",
    "Counted",
    "Found",
    "Limits",
    "Matches",
    "Page",
    "Profile",
    "ReadContext",
    "Reading",
    "SearchOptions",
    "Searcher",
    "Settings",
    "Snippet",
    "Values",
]

_TYPICAL_WORDS = 20
_LISTING = SearchOptions(None, mode="lexical", all=True)


class Searcher:
    """Everything that it answers comes from one commit."""

    def __init__(self, snapshot: Snapshot, context: ReadContext | None = None, elasticsearch: bool = False) -> None:
        self._snapshot = snapshot
        self._context = context or ReadContext()
        self._elasticsearch = elasticsearch
        self._names = FieldNames(lambda: snapshot.fields)

    def as_elasticsearch(self) -> Searcher:
        """The same, but days are UTC's and a reversed range is only empty."""
        return Searcher(self._snapshot, self._context, elasticsearch=True)

    @property
    def fields(self) -> Set[str]:
        return self._snapshot.fields

    @property
    def settings(self) -> Settings:
        return self._snapshot.settings

    @property
    def team(self) -> Team:
        return self._snapshot.manifest.team

    @property
    def commit(self) -> str:
        return self._snapshot.manifest.generation

    @property
    def name(self) -> str:
        return self._snapshot.manifest.name

    def topics(self) -> list[Topic]:
        snapshot = self._snapshot
        homes = [np.empty(0, np.intp), *(segment.lexicon.homes[segment.alive] for segment in snapshot.segments)]
        documents = np.bincount(np.concatenate(homes), minlength=len(snapshot.topics)).tolist()
        found = enumerate(zip(snapshot.topics, snapshot.manifest.topic_sizes(), documents, strict=True))
        return [Topic(id, size, list(own.words[:ABSTRACT]), list(own.words), count) for id, (own, size, count) in found]

    def topic(self, id: int) -> Topic:
        if not 0 <= id < len(topics := self.topics()):
            raise NotFoundError(f"There is no topic {id}: the collection has {len(topics)}, numbered from 0.")
        return topics[id]

    def map_of(self, topics: list[Topic]) -> topic_map.Map:
        return topic_map.draw(self._snapshot, self._context, topics)

    def abstracts(self) -> list[list[str]]:
        return [list(topic.words[:ABSTRACT]) for topic in self._snapshot.topics]

    def typical(self, topic: Topic, limit: int, passages: bool = False) -> list[Hit]:
        own = (Value(TOPIC, str(topic.id)),)
        options = SearchOptions(limit, mode="lexical", routing="exact", filters=own, passages=passages)
        return self.search(self.words_of(topic.id), options).hits

    def words_of(self, topic: int) -> Words:
        """What its typical documents match best."""
        return Words(" ".join(self._snapshot.topics[topic].words[:_TYPICAL_WORDS]))

    def topics_of(self, words: list[str]) -> np.ndarray:
        """The topic that holds each folded word's postings, or -1."""
        return self._snapshot.lookup(self._snapshot.analyzer.stems(words)).topics

    @property
    def size(self) -> int:
        return self._snapshot.documents

    def tree(self, query: str | Query, options: SearchOptions) -> Query:
        """The query with its filters. Beside a document to resemble, it is one more of them."""
        if (
            isinstance(query, str)
            and not query.strip()
            and (options.filters or options.like or options.sort or options.facets)
        ):
            query = EVERYTHING
        tree = self._parsed(query, options.purpose)
        filters = tuple(self._parsed(each, Purpose.LIST) for each in options.filters)
        if options.like is not None:
            filters = filters if tree == EVERYTHING else (tree, *filters)
            tree = similar.like(self._snapshot, self.number(options.like), self._context)
        return _filtered(tree, filters) if filters else tree

    def _parsed(self, query: str | Query, purpose: Purpose) -> Query:
        return Syntax(self._names, purpose).parse(query) if isinstance(query, str) else query

    def _start(self, tree: Query, options: SearchOptions, purpose: Purpose) -> Retrieval:
        sort = [self._names.with_option(each, sorting.DIRECTIONS) for each in options.sort]
        plan = make_plan(self._snapshot, tree, Rules(purpose, self._elasticsearch), self._context)
        return Retrieval(self._snapshot, self._context, plan, options, sort)

    def search(self, query: str | Query, options: SearchOptions) -> Results:
        """Hits with their snippets, and how they were found. Text is read as the query syntax."""
        tree = self.tree(query, options)
        search = self._start(tree, options, options.purpose)
        return self._results(query, tree, search, self.size if options.all else COUNTED)

    def survey(self, query: str | Query, options: SearchOptions) -> tuple[Results, int]:
        """The same with an exact total, and how many more documents only related words find."""
        tree = self.tree(query, options)
        search = self._start(tree, options, options.purpose)
        results = self._results(query, tree, search, self.size)
        return results, search.count(self.size, related=True) - results.total

    def facets(self, query: str | Query, options: SearchOptions) -> dict[str, Counted]:
        return self._facets(self._start(self.tree(query, options), replace(options, mode="lexical"), options.purpose))

    def profile(self, field: str) -> Profile:
        return profile(self._snapshot, field)

    def reading(self, id: str, query: str | Query, options: SearchOptions) -> Reading:
        """A document as that search shows it, even if it does not find it."""
        number, tree = self.number(id), self.tree(query, options)
        search = self._start(_filtered(tree, (Exact("id", (id,)),)), options, options.purpose)
        found = search.leading(1, _as_typed(query)) or search.opened(np.array([number], np.int32), np.zeros(1))
        return Reading(search, tree, found[0])

    def original_name(self, id: str) -> str | None:
        [origin] = origins_of(self._snapshot, np.array([self.number(id)]))
        return origin.name if origin.original else None

    def _results(self, query: str | Query, tree: Query, search: Retrieval, limit: int) -> Results:
        options, text = search.options, _as_typed(query)
        counted, total = self._facets(search), search.count(limit)
        hits = _hits(search, "" if options.like else text)
        plan, fetched = search.plan, search.inputs.fetched
        searched = sorted(set().union(*(postings.topics for postings in fetched.values())))
        unknown = [word for word, name in plan.words.items() if name in fetched and not len(fetched[name])]
        unknown = [] if options.like else unknown
        typo = suggest(self._snapshot, text, unknown, self._context) if unknown and isinstance(query, str) else None
        return Results(
            query=text,
            hits=hits,
            topics=Routing(searched, len(self._snapshot.topics), search.route.topics),
            words=[*plan.words, *plan.patterns],
            added=list(search.added),
            total=min(total, limit),
            more=total > limit,
            facets={name: each.buckets for name, each in counted.items()},
            facets_cut={name: each.left_out for name, each in counted.items() if each.left_out},
            why_empty=None if total or hits or not self.size else emptiness.explain(tree, self.count),
            pages_read=self._context.pages,
            suggestion=typo,
            unknown=[] if self._snapshot.settings.policy.keywords_only else [w for w in unknown if not pairs(w)],
        )

    def _facets(self, search: Retrieval) -> dict[str, Counted]:
        """By field as it was typed; a field that is counted again goes by its interval too."""
        asked = {typed: self._names.with_option(typed, facets.INTERVALS) for typed in search.options.facets}
        found: dict[str, Counted] = {}
        docs = listed(search.matched.docs) if asked else NONE
        for typed, facet in asked.items():
            name = typed.strip()[: -len(facet.option) - 1] if facet.option else typed.strip()
            key = name if name not in found else f"{name}:{facet.option or 'value'}"
            found[key] = facets.count(search.inputs, docs, facet, search.options.buckets)
        return found

    def page(self, query: Query, options: SearchOptions) -> Page:
        """The same hits, for a caller who chooses what to show of each."""
        search = self._start(query, options, Purpose.RANK)
        end = options.offset + options.limit if options.limit else 0
        return Page(search, search.leading(end, _as_typed(query))[options.offset :])

    def select(self, query: Query, mode: str = "lexical", purpose: Purpose = Purpose.RANK) -> Matches:
        return Matches(self._start(query, SearchOptions(mode=mode, routing="exact"), purpose))

    def values(self, name: str, whole: bool) -> Values:
        return Values(Inputs(self._snapshot, self._context, {}), name, whole)

    def has_any(self, field: str) -> bool:
        return self.count(Range(field)) > 0

    def neighbours(
        self, field: str, vector: Sequence[float], count: int, filter: str | Query | None, candidates: int = 0
    ) -> knn.Neighbours:
        """Among the documents that pass the filter. More `candidates` make it surer and slower."""
        among = None if filter is None else self._matches(filter, Purpose.LIST)
        return knn.neighbours(Inputs(self._snapshot, self._context, {}), field, vector, count, among, candidates)

    def telling_words(self, text: str, limits: Limits) -> list[Word]:
        return [word for word, _ in similar.telling_words(self._snapshot, text, limits)]

    def bookmark(self, docs: np.ndarray) -> Bookmarks:
        return Bookmarks(self._snapshot, docs)

    def find_again(self, bookmarks: Bookmarks, which: slice) -> np.ndarray:
        return bookmarks.numbers(self._snapshot, which)

    def ids(self, docs: np.ndarray) -> list[str]:
        return self._snapshot.ids(docs)

    def each(self, docs: np.ndarray) -> Iterator[Document]:
        return (document for some in self._snapshot.batches(docs) for document in self._snapshot.read(some))

    def check(self) -> None:
        """Raises once the search's time is up."""
        self._context.check()

    def _matches(self, query: str | Query, purpose: Purpose) -> Numbers:
        return self._start(self._parsed(query, purpose), _LISTING, purpose).matched.docs

    def count(self, query: str | Query) -> int:
        """How many documents match the query's own words."""
        return len(self._matches(query, Purpose.LIST))

    def matches(self, query: str | Query, purpose: Purpose = Purpose.LIST) -> np.ndarray:
        """Those documents' numbers."""
        return listed(self._matches(query, purpose))

    def exist(self, ids: Sequence[str]) -> list[bool]:
        return list((self._snapshot.find(ids) >= 0).tolist())

    def number(self, id: str) -> int:
        if (number := int(self._snapshot.find([id])[0])) < 0:
            raise NotFoundError(f"There is no document {id!r} in {self.name!r}.")
        return number

    def document(self, id: str) -> Document:
        return self._snapshot.read(np.array([self.number(id)]), self._context)[0]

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


def _filtered(tree: Query, filters: tuple[Query, ...]) -> Bool:
    root = tree if isinstance(tree, Bool) else Bool(should=(tree,), minimum=1)
    return replace(root, filter=root.filter + filters)


def _hits(search: Retrieval, sentence: str) -> list[Hit]:
    options, display = search.options, Display(search)
    end = len(search.matched.docs) if options.limit is None else options.offset + options.limit if options.limit else 0
    if options.collapse:
        groups = duplicates.fold(search, end, sentence)[options.offset :]
        hits = display.hits([group.first for group in groups])
        for hit, group in zip(hits, groups, strict=True):
            hit.duplicates = group.others
        return hits
    if options.limit is not None:
        return display.hits(search.leading(end, sentence)[options.offset :])
    found = [
        pair
        for some in search.in_batches(end)
        for pair in zip(map(search.order, some), display.hits(some), strict=True)
    ]
    return [hit for _, hit in sorted(found, key=itemgetter(0))][options.offset :]


def _as_typed(query: str | Query) -> str:
    return query if isinstance(query, str) else query.text if isinstance(query, Words) else ""
