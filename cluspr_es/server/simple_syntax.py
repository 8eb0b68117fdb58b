"""`simple_query_string`, as Lucene reads it: from left to right, with no precedence, and nothing is an error."""

import re
from collections.abc import Callable, Iterator
from functools import partial

from cluspr_es.query.names import Field
from cluspr_es.query.tree import ALL, MAX_DEPTH, NOTHING, ONE, Bool, Query, Words, too_deep
from cluspr_es.server import leaves
from cluspr_es.text.analysis import words

_TOKEN = re.compile(r'"(?P<phrase>(?:\\.|[^"\\])*)"(?:~(?P<slop>\d{1,4}))?|[-+|() ]|(?P<word>(?:\\.|[^\s"|+()\\])+)')

Across = Callable[[Callable[[Field | None], Query]], Query]


class SimpleSyntax:
    def __init__(self, across: Across, every_word: bool) -> None:
        """`across` puts a clause in each of the query's fields."""
        self._across = across
        self._every_word = every_word

    def parse(self, text: str) -> Query:
        return self._row(_TOKEN.finditer(text), 0) or NOTHING

    def _row(self, tokens: Iterator[re.Match[str]], depth: int) -> Query | None:
        if depth > MAX_DEPTH:
            raise too_deep()
        row: list[Query] = []
        operator, joined_by, negated, nesting = "", "", False, depth
        for token in tokens:
            if token[0] == ")" and depth:
                break
            if token[0] in ("+", "|"):
                operator = operator or token[0] * bool(row)
            elif clause := self._row(tokens, nesting + 1) if token[0] == "(" else self._leaf(token):
                operator = operator or ("+" if self._every_word else "|")
                if len(row) > 1 and operator != joined_by:
                    row, nesting = [_joined(row, joined_by)], nesting + 1
                    if nesting > MAX_DEPTH:
                        raise too_deep()
                row.append(Bool(must_not=(clause,)) if negated else clause)
                operator, joined_by = "", operator
            negated = token[0] == "-" and not negated
        return _joined(row, joined_by) if row else None

    def _leaf(self, token: re.Match[str]) -> Query | None:
        typed = token["phrase"] or token["word"] or ""
        if token["word"] == "*":
            return Bool()
        if not words(text := re.sub(r"\\(.)", r"\1", typed)):
            return None
        if token["phrase"]:
            return self._across(partial(leaves.phrase, text, slop=int(token["slop"] or 0)))
        if typed.endswith("*") and not typed.endswith("\\*"):
            return self._across(partial(leaves.phrase, text[:-1], prefix=True))
        near = re.fullmatch(r"(.+)~(\d?)", text)
        edits = min(int(near[2] or 2), 2) if near else 0
        sought = Words(near[1] if near else text, None, ALL if self._every_word else ONE, edits)
        return self._across(partial(leaves.in_field, sought))


def _joined(row: list[Query], operator: str) -> Query:
    if len(row) == 1:
        return row[0]
    return Bool(must=tuple(row)) if operator == "+" else Bool(should=tuple(row), minimum=1)
