"""`cluster` and `topics`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cluspr_es.cli.common import Target, command, named
from cluspr_es.cli.hits import show_hits
from cluspr_es.cli.output import counted, say, show, show_table
from cluspr_es.errors import UsageError
from cluspr_es.reports import Topic


def _list(target: Target, found: list[Topic]) -> None:
    rows = [
        {"topic": t.id, "documents": t.documents, "tokens": t.tokens, "abstract": " ".join(t.abstract)} for t in found
    ]
    brief = [{"id": t.id, "documents": t.documents, "tokens": t.tokens, "abstract": t.abstract} for t in found]
    target.report({"topics": brief}, lambda: show_table(rows) if rows else show("No topics yet."))


@command()
def cluster(
    target: Target,
    method: Annotated[str | None, Option(help="refined or s-cluspr. Remembered; at first, refined.")] = None,
    max_topics: Annotated[int | None, Option(help="At most this many. Remembered; at first, 64.")] = None,
    keyless: Annotated[bool, Option("--keyless", help="From open statistics, with no key: leave a proposal.")] = False,
    adopt: Annotated[bool, Option("--adopt", help="Check the proposal and commit it.")] = False,
) -> None:
    """Cluster the collection again now."""
    if keyless and adopt:
        raise UsageError("--keyless proposes and --adopt commits; run them one after the other.")
    if keyless:
        from cluspr_es.topics.keyless import propose

        location = target.locate()
        sizes = [len(topic) for topic in propose(location.store, method, max_topics).topics]
        summary = f"Proposed {counted(len(sizes), 'topic')} for {location}. On the edge, run `cluspr cluster --adopt`."
        target.report({"topics": [{"id": id, "tokens": size} for id, size in enumerate(sizes)]}, lambda: show(summary))
        return
    with target.open() as docs:
        _list(target, docs.cluster(method, max_topics, adopt=adopt))
    say(f"Clustered {named(docs)}.")


@command()
def topics(
    target: Target,
    number: Annotated[int | None, Argument(help="List this topic's words and documents.")] = None,
    html: Annotated[Path | None, Option(help="Draw the topics on one page, which holds plaintext.")] = None,
) -> None:
    """Show each topic's documents, tokens and abstract."""
    with target.open() as docs:
        if html:
            from cluspr_es.cli.topic_map import render
            from cluspr_es.edge.home import write_private

            write_private(html, render(docs).encode())
            say(f"Wrote the topics of {named(docs)} to {html}. It is not encrypted.")
        if number is not None:
            hits, topic = docs.typical(number), docs.topics()[number]
            if not target.json:
                show(f"Topic {number}, {counted(topic.documents, 'document')}: {' '.join(topic.words)}\n")
            target.report({"topics": [asdict(topic) | {"hits": hits}]}, lambda: show_hits(hits))
        elif target.json or not html:
            _list(target, docs.topics())
