"""Fragments of a hit's fields, with the query's words between tags."""

import html
from collections.abc import Iterator
from itertools import product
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

_AT_ONCE = 50  # hits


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

    def entries(self) -> list[dict[str, list[str]]]:
        """For each hit, the fragments of each field that has any. A field is worked on for many hits at once."""
        found: list[dict[str, list[str]]] = [{} for _ in self._page.hits]
        for start in range(0, len(found), _AT_ONCE):
            by_field = self._values(range(start, min(start + _AT_ONCE, len(found))))
            for (pattern, style), (name, values) in product(self._styles.items(), by_field.items()):
                if is_named(name, [pattern]):
                    for at, fragments in self._fragments(name, values, style):
                        found[at][name] = [_tagged(fragment, style) for fragment in fragments]
        return found

    def _values(self, hits: range) -> dict[str, dict[int, list[str]]]:
        by_field: dict[str, dict[int, list[str]]] = {}
        vectors = list(self._names.vectors.values())
        for at in hits:
            hit = self._page.hits[at]
            for name, value in flatten(
                to_source(Document(hit.id, hit.opening, hit.title, without(hit.fields, vectors)))
            ):
                by_field.setdefault(name, {}).setdefault(at, []).append(value)
        return by_field

    def _fragments(self, name: str, values: dict[int, list[str]], style: _Style) -> Iterator[tuple[int, list[Snippet]]]:
        page, count, unmarked = self._page, style.number_of_fragments, style.no_match_size
        field = next((each.name for each in self._names.find(name)), name) if style.require_field_match else None
        size = style.fragment_size if count else 0
        in_parts = [at for at in values if name == "text" and page.hits[at].opening]
        texts = page.texts_for(in_parts, field, count) if size else [[page.texts[at]] for at in in_parts]
        groups = values | dict(zip(in_parts, texts, strict=True))
        for at, found in zip(
            groups, page.fragments(list(groups.values()), field, size or None, count or None), strict=True
        ):
            if found:
                yield at, found
            elif unmarked:
                start = page.texts[at] if at in in_parts and unmarked > len(values[at][0]) else values[at][0]
                yield at, [(start[:unmarked], [])]


def _tagged(fragment: Snippet, style: _Style) -> str:
    text, marks = fragment
    encode = html.escape if style.encoder == "html" else str
    before, after, pieces, at = listed(style.pre_tags)[0], listed(style.post_tags)[0], [], 0
    for start, stop, _ in marks:
        pieces += [encode(text[at:start]), before, encode(text[start:stop]), after]
        at = stop
    return "".join([*pieces, encode(text[at:])]).strip()
