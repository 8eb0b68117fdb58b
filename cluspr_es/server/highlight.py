"""Fragments of a hit's fields, with the query's words between tags."""

import html
from typing import Annotated, Any, Literal

from msgspec import Meta
from msgspec.structs import asdict

from cluspr_es.documents import Document
from cluspr_es.fields.flat import flatten
from cluspr_es.fields.vectors import without
from cluspr_es.search.searcher import Page, Snippet
from cluspr_es.server.dsl import MAX_FIELDS
from cluspr_es.server.protocol import Count, Strict, convert, listed
from cluspr_es.server.schema import Schema
from cluspr_es.server.source import is_named, to_source

Tag = Annotated[str, Meta(max_length=256)]
Tags = Tag | Annotated[list[Tag], Meta(min_length=1, max_length=1)]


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


class Highlighter:
    def __init__(self, schema: Schema, page: Page, request: dict[str, Any]) -> None:
        common = asdict(convert(request, _Request, "[highlight]"))
        fields = common.pop("fields")
        self._styles = {name: convert(common | own, _Style, "[highlight]") for name, own in fields.items()}
        self._names = schema
        self._page = page

    def entry(self, at: int) -> dict[str, Any]:
        """The `highlight` entry of a hit, if anything is marked."""
        hit, values = self._page.hits[at], dict[str, list[str]]()
        worded = without(hit.fields, list(self._names.vectors.values()))
        for name, value in flatten(to_source(Document(hit.id, hit.opening, hit.title, worded))):
            values.setdefault(name, []).append(value)
        found = {
            name: [_tagged(fragment, style) for fragment in fragments]
            for pattern, style in self._styles.items()
            for name in values
            if is_named(name, [pattern]) and (fragments := self._fragments(at, name, values[name], style))
        }
        return {"highlight": found} if found else {}

    def _fragments(self, at: int, name: str, values: list[str], style: _Style) -> list[Snippet]:
        page, count = self._page, style.number_of_fragments
        field = next((each.name for each in self._names.find(name)), name) if style.require_field_match else None
        size = style.fragment_size if count else 0
        start = values[0]
        if name == "text" and page.hits[at].opening:
            values = page.text_for(at, field, count) if size else [page.texts[at]]
            start = page.texts[at] if style.no_match_size > len(start) else start
        found = page.fragments(values, field, size or None, count or None)
        return found or ([(start[: style.no_match_size], [])] if style.no_match_size else [])


def _tagged(fragment: Snippet, style: _Style) -> str:
    text, marks = fragment
    encode = html.escape if style.encoder == "html" else str
    before, after, pieces, at = listed(style.pre_tags)[0], listed(style.post_tags)[0], [], 0
    for start, stop, _ in marks:
        pieces += [encode(text[at:start]), before, encode(text[start:stop]), after]
        at = stop
    return "".join([*pieces, encode(text[at:])]).strip()
