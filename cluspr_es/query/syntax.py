"""The query syntax, parsed by Lark into the query tree."""

import re
from functools import cache
from typing import Any, NamedTuple

from cluspr_es.errors import QueryError
from cluspr_es.query.tree import (
    MAX_DEPTH,
    MAX_LENGTH,
    Bool,
    Exact,
    Fuzzy,
    Prefix,
    Query,
    Range,
    Text,
    Value,
    Words,
    any_of,
)

_GRAMMAR = r"""
sequence: either+
?either: both (_OR both)*
?both: signed (_AND signed)*
?signed: (_NOT | _MINUS) signed -> negated
       | _PLUS signed -> required
       | atom
       | FIELD (atom | RANGE) -> field
?atom: WORD | PHRASE | "(" sequence ")"

_OR.3: /OR(?![^\s("“„])/
_AND.3: /AND(?![^\s("“„])/
_NOT.3: /NOT(?![^\s("“„])/
_PLUS.3: /\+(?=[\w("“„])/
_MINUS.3: /-(?=[\w("“„])/
FIELD.2: /([^\W\d][\w.@-]*|"[^"]+"):(?![\s:)]|\/\/|$)/
RANGE.2: /[\[{][^\]}]*[\]}]/
PHRASE.1: /["“„](\\.|[^"“”\\])*["“”](~\d*)?/
WORD: /[^\s()"“”„]+/
%ignore /\s+/
"""
_PLAIN = re.compile(r"(?!.*\b(?:AND|OR|NOT)\b)[A-Za-z0-9 ]+")
_BOUND = r'("[^"]*"|\S+)'
_RANGE = re.compile(rf"([\[{{])\s*{_BOUND}\s+TO\s+{_BOUND}\s*([\]}}])", re.IGNORECASE)


class _Clause(NamedTuple):
    """A query, and the role that it takes among clauses typed in a row."""

    query: Query
    role: str = "should"  # or must, must_not, filter

    def alone(self) -> Query:
        return Bool(must_not=(self.query,)) if self.role == "must_not" else self.query


@cache
def _parser() -> Any:
    from lark import Lark

    return Lark(_GRAMMAR, start="sequence", parser="lalr")


def check_text(text: str) -> None:
    if len(text) > MAX_LENGTH:
        raise QueryError(f"The query has {len(text):,} characters; the limit is {MAX_LENGTH:,}.")


def parse(text: str) -> Query:
    check_text(text)
    if not text.strip():
        raise QueryError("The query is empty.")
    if _PLAIN.fullmatch(text):
        return Words(text)
    from lark import UnexpectedInput

    try:
        tree = _parser().parse(text)
    except UnexpectedInput as error:
        raise _unexpected(text, error) from None
    return _row(tree.children, None, 0).query


def _unexpected(text: str, error: Any) -> QueryError:
    ended = getattr(getattr(error, "token", None), "type", "") == "$END"
    at = len(text.rstrip()) if ended else error.pos_in_stream
    if ended:
        problem = "ends too early: a word or a closing bracket is missing"
    else:
        problem = "has a quote that is not closed" if text[at] in '"“”„' else "has something unexpected"
    start = max(0, at - 60)
    excerpt = re.sub(r"\s", " ", text[start : at + 20])
    return QueryError(f"The query {problem} (character {at + 1}):\n  {excerpt}\n  {' ' * (at - start)}^")


def _row(children: list[Any], field: str | None, depth: int) -> _Clause:
    clauses = [_clause(child, field, depth) for child in children]
    roles = {
        role: tuple(c.query for c in clauses if c.role == role) for role in ("must", "should", "must_not", "filter")
    }
    if field:  # field:(a b) is either of them
        roles["should"], roles["filter"] = roles["filter"], ()
    row = Bool(**roles, minimum=int(bool(roles["should"]) and not roles["must"]), loose=not field)
    if field or not (row.must or row.should):
        return _Clause(row, "filter")
    return _Clause(row, "must" if row.must and not row.should else "should")


def _clause(node: Any, field: str | None, depth: int) -> _Clause:
    if depth > MAX_DEPTH:
        raise QueryError(f"The query is nested more than {MAX_DEPTH} deep.")
    if isinstance(node, str):
        return _leaf(node, field)
    if node.data == "sequence":
        return _row(node.children, field, depth + 1)
    if node.data == "field":
        return _clause(node.children[1], node.children[0][:-1].strip('"'), depth)
    inner = [_clause(child, field, depth + (node.data in ("negated", "required"))) for child in node.children]
    if node.data in ("negated", "required"):
        return _Clause(inner[0].alone(), "must_not" if node.data == "negated" else "must")
    role = "filter" if all(clause.role in ("filter", "must_not") for clause in inner) else "should"
    if node.data == "either":
        return _Clause(any_of(*(clause.alone() for clause in inner)), role)
    wanted = tuple(clause.query for clause in inner if clause.role != "must_not")
    return _Clause(Bool(wanted, must_not=tuple(c.query for c in inner if c.role == "must_not")), role)


def _leaf(token: Any, field: str | None) -> _Clause:
    text = str(token)
    if token.type == "RANGE":
        return _Clause(_range(text, field or ""), "filter")
    if token.type == "PHRASE":
        if text[-1] not in '"“”':
            raise QueryError(f"A phrase cannot take a distance: {text}")
        text = re.sub(r"\\(.)", r"\1", text[1:-1])
        return _Clause(Value(field, text, True), "filter") if field else _Clause(Text(text, None, False), "must")
    if field is None:
        return _Clause(_word(text, None))
    return _Clause(Bool(filter=(_field_word(text, field),)), "filter")


def _field_word(text: str, field: str) -> Query:
    if text[0] in "[{":
        raise QueryError(f"The range after {field}: is not closed. Write {field}:[low TO high].")
    if text == "*":
        return Range(field)
    if compared := re.fullmatch(r"([<>])(=?)(.+)", text):
        sign, inclusive, bound = compared[1], bool(compared[2]), compared[3]
        return Range(field, bound, None, inclusive) if sign == ">" else Range(field, None, bound, True, inclusive)
    if field in ("id", "_id") and text.endswith("*"):
        return Exact(field, (text[:-1],), prefix=True)
    word = _word(text, field)
    return Value(field, text) if isinstance(word, Text) else word


def _word(text: str, field: str | None) -> Query:
    if fuzzy := re.fullmatch(r"(.+)~([0-9]?)", text):
        return Fuzzy(fuzzy[1], field, int(fuzzy[2]) if fuzzy[2] else None)
    if re.search(r"\*\w", text):
        raise QueryError(f"* may only end a word: {text}")
    return Prefix(text.rstrip("*"), field) if text.endswith("*") else Text(text, field)


def _range(text: str, field: str) -> Range:
    found = _RANGE.fullmatch(text)
    if not found:
        raise QueryError(f"Write a range as {field}:[low TO high], with * for an open end: {text}")
    low, high = (None if bound == "*" else bound.strip('"') for bound in (found[2], found[3]))
    return Range(field, low, high, found[1] == "[", found[4] == "]")
