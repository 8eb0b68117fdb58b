"""Results for people. On a terminal, matched words are bold and related ones underlined; elsewhere, *so* and _so_."""

import os
import sys
from collections.abc import Iterable, Sequence
from textwrap import indent

from cluspr_es.cli.output import counted, one_line, show
from cluspr_es.documents import Bucket, Highlight, Hit, Results
from cluspr_es.fields.flat import SENDERS, by_name

_TITLE, _VALUE, _BAR = 200, 100, 30  # characters
_DUPLICATES = 3


def show_results(results: Results, first: int, sort: Sequence[str]) -> None:
    show_hits(results.hits, first, [name.rpartition(":")[0] or name for name in sort])
    for name, buckets in results.facets.items():
        _show_facet(name, buckets, results.facets_cut.get(name, 0))
    show(("\n" if results.facets else "") + _total(results))
    if results.unknown and results.topics.total:
        show(f"No document has: {one_line(', '.join(results.unknown))}")
    if results.suggestion:
        show(f"Did you mean: {one_line(results.suggestion)}")


def _total(results: Results) -> str:
    if not results.total and not results.hits:
        return one_line(f"No hits. {results.why_empty}" if results.why_empty else "No hits: the collection is empty.")
    total = f"{'More than ' if results.more else ''}{counted(results.total, 'document')} in all"
    related = sum(hit.related for hit in results.hits)
    return f"{total}, besides {counted(related, 'hit')} above with only related words." if related else f"{total}."


def show_hits(hits: Iterable[Hit], first: int = 1, fields: Sequence[str] = ()) -> None:
    """`fields` are shown besides the sender and the date."""
    for rank, hit in enumerate(hits, first):
        name = (
            f"{_marked(hit.title[:_TITLE], hit.title_highlights)}  [{one_line(hit.id)}]"
            if hit.title
            else one_line(hit.id)
        )
        print(f"{rank:>2}. {name}{f'  {hit.score:.2f}' if hit.score else ''}")
        for line in _about(hit, fields):
            print(f"    {line}")
        if passage := hit.passage:
            show(indent(f"characters {passage.start}-{passage.end}:\n{indent(passage.text, '| ', bool)}", "    "))
        else:
            print(f"    {_marked(hit.snippet, hit.highlights)}")
        if others := hit.duplicates:
            listed = ", ".join(others[:_DUPLICATES]) + ", …" * (len(others) > _DUPLICATES)
            print(f"    and {len(others):,} like it: {one_line(listed)}")


def _about(hit: Hit, fields: Sequence[str]) -> list[str]:
    """A line for its sender, its date and these fields; and one for the field that matched, if that is another."""
    values = by_name(hit.fields)
    sender = next((name for name in SENDERS if name in values), "")
    labels = {name.casefold(): f"{name}: " for name in (sender, "date", *fields)} | {sender: "", "date": ""}
    shown = {
        name: one_line(label + ", ".join(values[name])[:_VALUE]) for name, label in labels.items() if name in values
    }
    own_line = ""
    if field := hit.matched_field:
        own_line = f"{one_line(field.name)}: {_marked(field.snippet, field.highlights)}"
        if field.name.casefold() in shown:
            shown[field.name.casefold()], own_line = own_line, ""
    return list(filter(None, [" · ".join(shown.values()), own_line]))


def _marked(text: str, highlights: list[Highlight]) -> str:
    styled = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    marks = (("\x1b[1m", "\x1b[0m"), ("\x1b[4m", "\x1b[0m")) if styled else (("*", "*"), ("_", "_"))
    pieces, at = [], 0
    for start, end, related in highlights:
        if start < len(text):
            pieces += [one_line(text[at:start]), one_line(text[start:end]).join(marks[related])]
            at = end
    return "".join([*pieces, one_line(text[at:])])


def _show_facet(name: str, buckets: list[Bucket], left_out: int) -> None:
    show(f"\n{one_line(name)}{'' if buckets else ': no values'}")
    labels = [one_line(bucket.value[:_VALUE]) for bucket in buckets]
    width, most = max(map(len, labels), default=0), max((bucket.count for bucket in buckets), default=1)
    for label, bucket in zip(labels, buckets, strict=True):
        print(f"  {label:<{width}}  {bucket.count:>{len(f'{most:,}')},}  {'#' * -(-bucket.count * _BAR // most)}")
    if left_out:
        show(f"  and {counted(left_out, 'other value')}; --buckets shows more")
