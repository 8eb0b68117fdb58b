"""The answer to one of the page's searches, and the map of the topics."""

from msgspec.structs import replace

from cluspr_es.documents import Hit
from cluspr_es.fields.flat import SENDERS, by_name
from cluspr_es.fields.vectors import without
from cluspr_es.search.searcher import Searcher
from cluspr_es.server.page.asking import Search, options_of, query_of
from cluspr_es.server.page.offers import Offers
from cluspr_es.server.page.pieces import pieces
from cluspr_es.server.protocol import Json

_TITLE, _VALUE = 200, 100  # characters
_LABEL = 3  # words that name a topic


def search(searcher: Searcher, asked: Search) -> Json:
    offers = Offers(searcher, asked)
    if asked.is_blank and asked.topic is None and not asked.sort and offers.dates:
        asked = replace(asked, sort=f"{offers.dates}:desc")
    results, related = searcher.survey(query_of(searcher, asked), options_of(searcher, asked))
    hits = [_shown(searcher, hit, offers.dates, asked.sort.rpartition(":")[0]) for hit in results.hits]
    if asked.only_hits:
        return {"hits": hits}
    words = [] if asked.is_blank or asked.like is not None else results.words + results.added
    [like] = [None] if asked.like is None else searcher.documents([asked.like], text=False)
    seen = asked.offset + len(hits) + sum(len(hit.duplicates) for hit in results.hits)
    return {
        "hits": hits,
        "more": len(hits) == asked.size > 0 and seen < results.total + related,
        "documents": searcher.size,
        "total": results.total,
        "related": related,
        **{key: getattr(results, key) for key in ("words", "added", "suggestion", "why_empty")},
        "unknown": [] if asked.is_blank else results.unknown,
        "like": like and (like.title[:_TITLE] or like.id),
        "order": asked.sort,
        "topics": [", ".join(words[:_LABEL]) for words in searcher.abstracts()],
        "searched": sorted(set(searcher.topics_of(words).tolist()) - {-1}),
        "fields": [{"name": name, "kind": kind} for name, kind in offers.kinds.items()],
        "facets": offers.facets(),
        "histogram": offers.histogram(),
        "has_model": bool(searcher.settings.model),
    }


def _shown(searcher: Searcher, hit: Hit, dates: str | None, sorted_by: str) -> Json:
    values = by_name(without(hit.fields, searcher.settings.vector_fields))

    def first(*names: str | None) -> str:
        return next(
            (", ".join(values[name.casefold()])[:_VALUE] for name in names if name and name.casefold() in values), ""
        )

    sender, date = first(*SENDERS), first("date", dates, "modified")
    about = [("to", first("to")) if sender else ("", first("path") or hit.id[:_VALUE] * bool(hit.title))]
    about += [("attachments", first("attachments")), (sorted_by, first(sorted_by))]
    reason, untitled = hit.matched_field, (first("path").rpartition("/")[2] or hit.id)[:_TITLE]
    return {
        "id": hit.id,
        "title": pieces(hit.title, hit.title_highlights, _TITLE) if hit.title.strip() else [(untitled, "")],
        "snippet": pieces(hit.snippet, hit.highlights),
        "sender": sender,
        "date": date,
        "about": [(name, value) for name, value in dict.fromkeys(about) if value not in ("", sender, date)],
        "reason": reason and {"field": reason.name, "value": pieces(reason.snippet, reason.highlights)},
        "related": hit.related,
        "duplicates": hit.duplicates,
    }


def topic_map(searcher: Searcher) -> Json:
    drawn = searcher.map_of([topic for topic in searcher.topics() if topic.documents])
    return drawn._asdict() | {"circles": [circle._asdict() for circle in drawn.circles]}
