"""Fragments of a hit's fields, with the query's words between tags."""

import html
from collections.abc import Iterator
from typing import Annotated, Any, Literal

from msgspec import Meta
from msgspec.structs import asdict

from cluspr_es.fields.values import flatten
from cluspr_es.index.snapshot import Snapshot
from cluspr_es.query.tree import Bool, Fuzzy, Prefix, Query, Text, Value, Words, any_of
from cluspr_es.search.plan import Plan
from cluspr_es.search.present.marking import Marker
from cluspr_es.server.dsl import MAX_FIELDS, stored_name
from cluspr_es.server.protocol import Strict, convert, listed
from cluspr_es.server.source import is_named

Count = Annotated[int, Meta(ge=0)]
Tag = Annotated[str, Meta(max_length=256)]
Tags = Tag | Annotated[list[Tag], Meta(min_length=1, max_length=1)]
Mark = tuple[int, int, int]  # start, end, and which term
Fragment = tuple[str, int, int, list[Mark]]  # a value, a stretch of it, and the marks there


class _Style(Strict):
    pre_tags: Tags = "<em>"
    post_tags: Tags = "</em>"
    fragment_size: Count = 100
    number_of_fragments: Count = 5
    no_match_size: Count = 0
    require_field_match: bool = True
    encoder: Literal["default", "html"] = "default"


class _Request(_Style, kw_only=True):
    fields: Annotated[dict[str, dict[str, Any]], Meta(max_length=MAX_FIELDS)]


def _leaves(query: Query) -> Iterator[Words | Text | Prefix | Fuzzy]:
    if isinstance(query, Bool):
        for clause in (*query.must, *query.should, *query.filter):
            yield from _leaves(clause)
    elif isinstance(query, Value):
        yield Text(query.value, query.field)
    elif isinstance(query, Text) and query.stemmed and query.text.isalnum():
        yield Words(query.text, query.field)  # so that a stop word is not marked
    elif isinstance(query, Words | Text | Prefix | Fuzzy):
        yield query


class Highlighter:
    def __init__(self, snapshot: Snapshot, request: dict[str, Any], query: Query, added: list[str]) -> None:
        """`added` are the related words that the search brought in."""
        common = asdict(convert(request, _Request, "[highlight]"))
        fields = common.pop("fields")
        self._styles = {name: convert(common | own, _Style, "[highlight]") for name, own in fields.items()}
        self._snapshot = snapshot
        self._leaves = list(_leaves(query))
        self._added = dict(zip(added, snapshot.analyzer.stems(added), strict=True))
        self._markers: dict[str | None, Marker] = {}

    def _marker(self, field: str | None) -> Marker:
        if field not in self._markers:
            leaves = [leaf for leaf in self._leaves if field is None or leaf.field in (None, field)]
            plan = Plan(self._snapshot, any_of(*leaves))
            terms = [*plan.weights, *(term for found in plan.expansions.values() for term in found.values())]
            wanted = [*terms, *self._added.values()] if leaves else []
            self._markers[field] = Marker(self._snapshot.analyzer, wanted, self._added | plan.words)
        return self._markers[field]

    def entry(self, source: dict[str, Any]) -> dict[str, Any]:
        """The `highlight` entry of a hit, if anything is marked."""
        values: dict[str, list[str]] = {}
        for name, value in flatten(source):
            values.setdefault(name, []).append(value)
        found = {
            name: fragments
            for pattern, style in self._styles.items()
            for name in values
            if is_named(name, [pattern]) and (fragments := self._fragments(name, values[name], style))
        }
        return {"highlight": found} if found else {}

    def _fragments(self, name: str, values: list[str], style: _Style) -> list[str]:
        marker = self._marker(stored_name(self._snapshot, name) if style.require_field_match else None)
        size = style.fragment_size if style.number_of_fragments else 0
        found: list[Fragment] = []
        for value in values:
            marks = zip(*(column.tolist() for column in marker.marks(value)), strict=True)
            found += _cut(value, list(marks), size or len(value))
        if not found and style.no_match_size:
            found = [(values[0], 0, style.no_match_size, [])]
        richest = sorted(range(len(found)), key=lambda at: -len({term for _, _, term in found[at][3]}))
        return [_tagged(found[at], style) for at in sorted(richest[: style.number_of_fragments or None])]


def _cut(value: str, marks: list[Mark], size: int) -> Iterator[Fragment]:
    """Stretches of about `size` characters that hold all the marks, cut at spaces where there are any."""
    at = end = 0
    while at < len(marks):
        first, last = at, marks[at][1]
        start = max(end, min(marks[at][0] - size // 4, len(value) - size))
        if start > end:
            start = value.find(" ", start - 1, marks[at][0]) + 1 or start
        while at < len(marks) and (at == first or marks[at][1] <= start + size):
            at, last = at + 1, marks[at][1]
        end = min(max(last, start + size), marks[at][0] if at < len(marks) else len(value))
        if end < len(value) and (space := value.rfind(" ", last, end + 1)) > 0:
            end = space
        yield value, start, end, marks[first:at]


def _tagged(fragment: Fragment, style: _Style) -> str:
    value, at, end, marks = fragment
    encode = html.escape if style.encoder == "html" else str
    before, after, pieces = listed(style.pre_tags)[0], listed(style.post_tags)[0], []
    for start, stop, _ in marks:
        pieces += [encode(value[at:start]), before, encode(value[start:stop]), after]
        at = stop
    return "".join([*pieces, encode(value[at:end])]).strip()
