"""A page of one document, with its fields as headers."""

import msgspec

from cluspr_es.fields.flat import SENDERS, flatten
from cluspr_es.fields.threads import THREAD, THREAD_ID
from cluspr_es.fields.vectors import without
from cluspr_es.search.searcher import Reading, Searcher
from cluspr_es.server.page.asking import Search, options_of, query_of
from cluspr_es.server.page.pieces import pieces
from cluspr_es.server.protocol import Count, Json, Strict

_FIRST = (*SENDERS, "to", "cc", "bcc", "date", "attachments")
_DETAILS = ("path", "type", "modified", "message_id", "in_reply_to", "references", THREAD)
_TITLE, _VALUE = 1000, 100_000  # characters


class Opening(Strict):
    id: str
    search: Search = msgspec.field(default_factory=Search)
    page: Count | None = None


def document(searcher: Searcher, asked: Opening) -> Json:
    reading = searcher.reading(asked.id, query_of(searcher, asked.search), options_of(searcher, asked.search))
    page, title = reading.page(asked.page), reading.head.title
    headers, thread = _headers(searcher, reading), reading.head.fields.get(THREAD)
    details = [each for each in headers if each["name"] in _DETAILS and not each["is_marked"]]
    original = searcher.original_name(asked.id)
    return {
        "id": asked.id,
        "title": pieces(title, reading.marks([title], "title")[0], _TITLE),
        "fields": [each for each in headers if each not in details],
        "more_fields": details,
        "text": pieces(page.text, page.highlights),
        "page": page.number,
        "pages": reading.pages,
        **{key: getattr(page, key) for key in ("best", "previous", "next")},
        "original": original and original.rpartition("/")[2],
        "thread": thread if isinstance(thread, str) and THREAD_ID.fullmatch(thread) else None,
    }


def _headers(searcher: Searcher, reading: Reading) -> list[Json]:
    values: dict[str, list[str]] = {name: [] for name in _FIRST}
    for name, value in flatten(without(reading.head.fields, searcher.settings.vector_fields)):
        values.setdefault(name, []).append(value)
    headers = []
    for name, own in values.items():
        marks = reading.marks(own, name)
        shown = [pieces(value, highlights, _VALUE) for value, highlights in zip(own, marks, strict=True)]
        headers += [{"name": name, "values": shown, "is_marked": any(marks)}] * bool(own)
    return headers
