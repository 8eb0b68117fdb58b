"""`search`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
from typer import Argument, Option

from cluspr_es.cli.common import Target, command, standard_input
from cluspr_es.cli.hits import show_results
from cluspr_es.cli.output import say, show, show_json
from cluspr_es.documents import Results
from cluspr_es.errors import UsageError

if TYPE_CHECKING:
    from cluspr_es.collection import Collection

_BUCKETS_SHOWN = 10


class _Line(msgspec.Struct):
    text: str
    id: str | int | None = msgspec.field(default=None, name="_id")


@command(context_settings={"ignore_unknown_options": True})  # a query may start with a minus
def search(
    target: Target,
    query: Annotated[list[str] | None, Argument(help="Words, phrases and filters.")] = None,
    limit: Annotated[int | None, Option(help="How many hits (10).")] = None,
    offset: Annotated[int, Option(help="How many hits to pass over.")] = 0,
    mode: Annotated[str, Option(help="lexical, semantic or neural.")] = "semantic",
    explain: Annotated[bool, Option("--explain", help="Show topics, added words and pages read.")] = False,
    all: Annotated[bool, Option("--all", help="Every match of the query's own words, and their total.")] = False,
    filter: Annotated[list[str] | None, Option(help="A query that narrows, and never scores. Repeatable.")] = None,
    sort: Annotated[list[str] | None, Option(help="FIELD or FIELD:desc, in place of the score. Repeatable.")] = None,
    facet: Annotated[list[str] | None, Option(help="Count by FIELD, or FIELD:year|month|day. Repeatable.")] = None,
    buckets: Annotated[int | None, Option(help="How many values of a facet (10; 100 with --json).")] = None,
    like: Annotated[str | None, Option(help="Documents like the one with this id.")] = None,
    collapse: Annotated[bool, Option("--collapse", help="One hit for near-duplicates, or for a thread.")] = False,
    passages: Annotated[bool, Option("--passages", help="Each hit's best passage, with its offsets.")] = False,
    queries: Annotated[Path | None, Option(help='JSON Lines of {"_id", "text"}, taken as plain words.')] = None,
    routing: Annotated[str | None, Option(help="exact, or abstracts for the paper's lossy pruning.")] = None,
    topics: Annotated[int | None, Option(help="How many topics the abstracts choose.")] = None,
) -> None:
    """Search the collection."""
    if unknown := [word for word in query or () if word.startswith("--") and word[2:3].isalpha() and " " not in word]:
        raise UsageError(f"No such option: {unknown[0]}. See `cluspr search --help`.")
    if (query and queries) or not (query or queries or filter or like or sort or facet):
        raise UsageError("Give either a query or --queries.")
    options: dict[str, Any] = {"offset": offset, "all": all, "routing": routing, "topics": topics}
    options |= {"filter": filter or (), "sort": sort or (), "facets": facet or (), "like": like}
    options |= {"collapse": collapse, "passages": passages}
    if buckets is not None or not (target.json or queries):
        options["buckets"] = _BUCKETS_SHOWN if buckets is None else buckets
    lines = list(_read_queries(queries)) if queries else []
    if mode != "lexical" and not (all or sort):
        from cluspr_es.text.model import warm_up

        warm_up()
    with target.open() as docs:
        for line in lines:
            show_json(_as_json(docs.search(line.text, limit, mode, plain=True, **options), line.id))
        if queries:
            return
        results = docs.search(" ".join(query or ()), limit, mode, **options)
        if not target.json:
            _name_topics(docs, results)
        target.report(_as_json(results, None), lambda: show_results(results, offset + 1, sort or ()))
        if explain:
            (say if target.json else show)(_explanation(results, [topic.abstract for topic in docs.topics()]))


def _name_topics(docs: Collection, results: Results) -> None:
    """People want a topic's words beside its number."""
    for name in results.facets.keys() & {"topic", "_topic"}:
        if not docs.read(lambda searcher: name in map(str.casefold, searcher.fields)):  # noqa: B023
            abstracts = {str(topic.id): " ".join(topic.abstract[:6]) for topic in docs.topics()}
            for bucket in results.facets[name]:
                bucket.value = f"{bucket.value:>2} {abstracts.get(bucket.value, '')}"


def _read_queries(path: Path) -> Iterator[_Line]:
    data = standard_input().buffer.read() if str(path) == "-" else path.read_bytes()
    for number, line in enumerate(data.removeprefix(b"\xef\xbb\xbf").splitlines(), 1):
        try:
            if line.strip():
                yield msgspec.json.decode(line, type=_Line)
        except (ValueError, RecursionError) as error:
            raise UsageError(f"{path}, line {number}: {error}.") from None


def _as_json(results: Results, query_id: str | int | None) -> dict[str, Any]:
    return {"query_id": query_id} | {name: getattr(results, name) for name in Results.__slots__}


def _explanation(results: Results, abstracts: list[list[str]]) -> str:
    routing = results.topics
    chosen = sorted({*routing.searched, *routing.matched} & set(range(len(abstracts))))
    lines = [f"\nWords: {' '.join(results.words)}", f"Words added: {' '.join(results.added) or 'none'}"]
    lines.append(f"Topics searched: {len(routing.searched)} of {routing.total}")
    for topic in chosen:
        why = "abstract matched" if topic in routing.matched else "holds a word"
        lines.append(
            f"  {topic:>3}  {why}{'' if topic in routing.searched else ', not read'}: {' '.join(abstracts[topic])}"
        )
    skipped = " ".join(str(topic) for topic in range(routing.total) if topic not in routing.searched)
    return "\n".join([*lines, f"Topics skipped: {skipped or 'none'}", f"Pages read: {results.pages_read}"])
