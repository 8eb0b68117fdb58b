"""What is shown of a search's candidates: hits with snippets, and fragments of chosen fields."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from cluspr_es.documents import Highlight, Hit, MatchedField, Passage
from cluspr_es.fields.flat import flatten
from cluspr_es.fields.vectors import without
from cluspr_es.search.plan import Marked
from cluspr_es.search.present import passages
from cluspr_es.search.present.marking import word_offset
from cluspr_es.search.present.snippets import LENGTH, Snippet, Snippets, Wanted
from cluspr_es.search.rank.bm25 import Weighted
from cluspr_es.search.rank.candidates import Candidate, part_merits
from cluspr_es.search.retrieval import Retrieval
from cluspr_es.text.analysis import compounds

_WHOLE = 1 << 31  # characters


class Display:
    def __init__(self, search: Retrieval) -> None:
        self._search = search
        self._cutters: dict[tuple[str | None, int], Snippets] = {}

    @cached_property
    def _for_hits(self) -> Snippets:
        return self._in_text(LENGTH)

    def _in_text(self, length: int) -> Snippets:
        """It marks the words that score, and not those of filters."""
        return self._snippets(self._search.plan.marked, self._search.own + self._search.related, length)

    def _snippets(self, marked: Sequence[Marked], lists: list[Weighted], length: int) -> Snippets:
        search, terms = self._search, dict[str, Wanted]()
        for postings, weight in lists:
            own = search.plan.terms.get(postings.term)
            terms |= dict.fromkeys(own or [postings.term], Wanted(postings.idf * weight, own is None))
        typed = {each.word: each.name for each in marked if each.name in terms}
        return Snippets(search.inputs.snapshot.analyzer, terms, search.added | typed, length)

    def hits(self, candidates: list[Candidate]) -> list[Hit]:
        found = zip(candidates, self._cut(candidates), self._search.are_related(candidates), strict=True)
        hits = [
            Hit(each.head.id, each.score, each.head.title, snippet, each.head.fields, highlights, related=related)
            for each, (snippet, highlights), related in found
        ]
        self._mark_titles([hit for hit in hits if hit.title])
        self._show_fields([hit for hit in hits if hit.fields and not _has_own_mark(hit)])
        if self._search.options.passages:
            for hit, passage in zip(hits, self._passages(candidates), strict=True):
                hit.passage = passage
        return hits

    def _cut(self, candidates: list[Candidate]) -> list[Snippet]:
        snippets = self._for_hits
        texts = [
            each.text or each.head.title or " · ".join(value for _, value in self._values(each.head.fields))
            for each in candidates
        ]
        bodies = [
            text if each.word is not None else _body(text, each.head.title)
            for text, each in zip(texts, candidates, strict=True)
        ]
        cut = snippets.one_each(bodies, [each.word for each in candidates])
        # The title is repeated only if nothing else matches.
        if bare := [at for at, (_, marked) in enumerate(cut) if not marked and bodies[at] is not texts[at]]:
            for at, snippet in zip(bare, snippets.one_each([texts[at] for at in bare]), strict=True):
                cut[at] = snippet
        return cut

    def _values(self, fields: dict[str, Any]) -> list[tuple[str, str]]:
        return flatten(without(fields, self._search.inputs.snapshot.settings.vector_fields))

    def _mark_titles(self, hits: list[Hit]) -> None:
        for hit, highlights in zip(hits, self.marks([hit.title for hit in hits], "title"), strict=True):
            hit.title_highlights = highlights

    def marks(self, values: list[str], field: str) -> list[list[Highlight]]:
        """Every word in each value that was sought in this field."""
        is_sought = values and self._is_sought_in(field)
        return self._cutter(field, LENGTH).highlights(values) if is_sought else [[] for _ in values]

    def best_start(self, candidate: Candidate) -> int:
        """Where in its best part the first mark of its snippet is."""
        known = None if candidate.word is None else word_offset(candidate.text, candidate.word)
        return self._for_hits.stretches([candidate.text], [known])[0][0]

    def _show_fields(self, hits: list[Hit], take_apart: bool = False) -> None:
        """Give each the field that has most of the query's words, or for want of any mark most of the related ones."""
        by_field: dict[str, dict[int, list[str]]] = defaultdict(lambda: defaultdict(list))
        for at, hit in enumerate(hits if self._search.plan.marked else ()):
            for name, value in self._values(hit.fields):
                by_field[name][at] += compounds(value) if take_apart else [value]
        most = [(0, len(hit.highlights + hit.title_highlights) * _WHOLE) for hit in hits]
        for name, values in by_field.items():
            texts = [", ".join(each) for each in values.values()]
            cut = self._cutter(name, LENGTH).one_each(texts) if self._is_sought_in(name) else []
            for at, (snippet, highlights) in zip(values, cut, strict=False):
                own = len({snippet[start:end].lower() for start, end, related in highlights if not related})
                if (merit := (own, 0 if own else len(highlights))) > most[at]:
                    most[at], hits[at].matched_field = merit, MatchedField(name, snippet, highlights)
        unexplained = [hit for hit in hits if not (hit.related or hit.matched_field)]
        if unexplained and not take_apart:  # the word may be a part of a file's name
            self._show_fields(unexplained, take_apart=True)

    def _passages(self, candidates: list[Candidate]) -> list[Passage]:
        """Of a long document, the best part is read with its neighbours, since a passage may run over."""
        snapshot, context = self._search.inputs.snapshot, self._search.inputs.context
        texts, known, offsets = [], [], []
        for each in candidates:
            parts = np.arange(max(each.part - 1, each.number), min(each.part + 2, each.number + each.extent))
            pieces = [part.text for part in snapshot.parts(parts, context)] if each.extent > 1 else [each.text]
            before = len(pieces[0]) if each.part > each.number else 0
            texts.append("".join(pieces))
            known.append(None if each.word is None else before + word_offset(each.text, each.word))
            offsets.append(snapshot.text_offset(each.number, int(parts[0])))
        cutter = self._in_text(passages.LENGTH)
        bounds = [passages.around(text, *at) for text, at in zip(texts, cutter.stretches(texts, known), strict=True)]
        return [
            Passage(offset + start, offset + end, text[start:end])
            for text, offset, (start, end) in zip(texts, offsets, bounds, strict=True)
        ]

    def _is_sought_in(self, field: str) -> bool:
        return any(each.field in (None, field) for each in self._search.plan.marked)

    def _cutter(self, field: str | None, length: int) -> Snippets:
        """For what was sought in a field. Most queries name none, and so need only one."""
        if field and all(each.field is None for each in self._search.plan.marked):
            field = None
        if (field, length) not in self._cutters:
            self._cutters[field, length] = self._snippets(*self.sought_in(field), length)
        return self._cutters[field, length]

    def sought_in(self, field: str | None) -> tuple[list[Marked], list[Weighted]]:
        fetched = self._search.inputs.fetched
        marked = [each for each in self._search.plan.marked if field is None or each.field in (None, field)]
        own = [(fetched[name], 1.0) for name in dict.fromkeys(each.name for each in marked) if name in fetched]
        return marked, (own + self._search.related) if marked else []

    def fragments(
        self, groups: list[list[str]], field: str | None, length: int | None, count: int | None
    ) -> list[list[Snippet]]:
        """The best stretches of each group of values, for what was sought in a field or, with None, anywhere.

        With no `length`, a stretch is a whole value. With no `count`, all that have a mark are given.
        """
        return self._cutter(field, min(length or _WHOLE, _WHOLE)).best(groups, count)

    def texts_for(self, candidates: list[Candidate], field: str | None, count: int) -> list[list[str]]:
        """As little of each one's text as holds its best `count` fragments: of a long one, as many parts."""
        return [[each.text] if each.extent == 1 else self._best_parts(each, field, count) for each in candidates]

    def _best_parts(self, candidate: Candidate, field: str | None, count: int) -> list[str]:
        snapshot, context = self._search.inputs.snapshot, self._search.inputs.context
        parts = np.arange(candidate.number, candidate.number + candidate.extent, dtype=np.int32)
        merits = part_merits(parts, self.sought_in(field)[1])
        merits[candidate.part - candidate.number] = np.inf  # where a phrase was found
        best = np.argsort(-merits, kind="stable")[:count]
        return [part.text for part in snapshot.parts(np.sort(parts[best[merits[best] > 0]]), context)]


def _has_own_mark(hit: Hit) -> bool:
    return any(not related for _, _, related in hit.highlights + hit.title_highlights)


def _body(text: str, title: str) -> str:
    """A text without a first line that is its title."""
    body = text.lstrip("# ").removeprefix(title) if title else ""
    return body if body[:1] in ("\n", "\r") else text
