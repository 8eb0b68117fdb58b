"""What is shown of a search's candidates: hits with snippets, and fragments of chosen fields."""

from collections.abc import Sequence

import numpy as np

from cluspr_es.documents import Hit
from cluspr_es.fields.flat import flatten
from cluspr_es.search.plan import Marked
from cluspr_es.search.present.snippets import LENGTH, Snippet, Snippets, Wanted
from cluspr_es.search.rank.bm25 import Weighted
from cluspr_es.search.rank.candidates import Candidate, part_merits
from cluspr_es.search.retrieval import Retrieval
from cluspr_es.segment.lazy import lazy

_WHOLE = 1 << 31  # characters


class Display:
    def __init__(self, search: Retrieval) -> None:
        self._search = search
        self._cutters: dict[tuple[str | None, int], Snippets] = {}

    @lazy
    def _for_hits(self) -> Snippets:
        return self._snippets(self._search.plan.marked, self._search.own + self._search.related, LENGTH)

    def _snippets(self, marked: Sequence[Marked], lists: list[Weighted], length: int) -> Snippets:
        search, terms = self._search, dict[str, Wanted]()
        for postings, weight in lists:
            own = search.plan.needed.get(postings.term)
            terms |= dict.fromkeys(own or [postings.term], Wanted(postings.idf * weight, own is None))
        typed = {each.word: each.name for each in marked if each.name in terms}
        return Snippets(search.inputs.snapshot.analyzer, terms, search.added | typed, length)

    def hits(self, candidates: list[Candidate]) -> list[Hit]:
        snippets = self._for_hits
        texts = [
            each.text or each.head.title or " · ".join(value for _, value in flatten(each.head.fields))
            for each in candidates
        ]
        bodies = [_body(text, each.head.title) for text, each in zip(texts, candidates, strict=True)]
        cut = snippets.one_each(bodies)
        # The title is repeated only if nothing else matches.
        if bare := [at for at, (_, marked) in enumerate(cut) if not marked and bodies[at] is not texts[at]]:
            for at, snippet in zip(bare, snippets.one_each([texts[at] for at in bare]), strict=True):
                cut[at] = snippet
        return [
            Hit(each.head.id, each.score, each.head.title, snippet, each.head.fields, highlights)
            for each, (snippet, highlights) in zip(candidates, cut, strict=True)
        ]

    def _sought_in(self, field: str | None) -> tuple[list[Marked], list[Weighted]]:
        fetched = self._search.inputs.fetched
        marked = [each for each in self._search.plan.marked if field is None or each.field in (None, field)]
        own = [(fetched[name], 1.0) for name in dict.fromkeys(each.name for each in marked) if name in fetched]
        return marked, (own + self._search.related) if marked else []

    def fragments(self, values: list[str], field: str | None, length: int | None, count: int | None) -> list[Snippet]:
        """The best stretches of some values, for what was sought in a field or, with None, anywhere.

        With no `length`, a stretch is a whole value. With no `count`, all that have a mark are given.
        """
        key = field, min(length or _WHOLE, _WHOLE)
        if key not in self._cutters:
            self._cutters[key] = self._snippets(*self._sought_in(field), key[1])
        return self._cutters[key].best(values, count)

    def text_for(self, candidate: Candidate, field: str | None, count: int) -> list[str]:
        """As little of a document's text as holds its best `count` fragments: of a long one, as many parts."""
        snapshot, context = self._search.inputs.snapshot, self._search.inputs.context
        [extent] = snapshot.extents(np.array([candidate.number])).tolist()
        if extent == 1:
            return [candidate.text]
        parts = np.arange(candidate.number, candidate.number + extent, dtype=np.int32)
        merits = part_merits(parts, self._sought_in(field)[1])
        merits[candidate.part - candidate.number] = np.inf  # where a phrase was found
        best = np.argsort(-merits, kind="stable")[:count]
        return [part.text for part in snapshot.parts(np.sort(parts[best[merits[best] > 0]]), context)]


def _body(text: str, title: str) -> str:
    """A text without a first line that is its title."""
    body = text.lstrip("# ").removeprefix(title) if title else ""
    return body if body[:1] in ("\n", "\r") else text
