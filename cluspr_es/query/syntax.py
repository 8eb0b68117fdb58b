"""The query syntax: how clauses that are typed in a row, or joined by operators, make one query."""

import re
from typing import Any, Literal, NamedTuple

from cluspr_es.errors import QueryError
from cluspr_es.query.grammar import syntax_tree
from cluspr_es.query.leaves import distance_of, is_question, leaf
from cluspr_es.query.names import FieldNames
from cluspr_es.query.tree import (
    EVERYTHING,
    MAX_DEPTH,
    Bool,
    Fuzzy,
    Near,
    Purpose,
    Query,
    Side,
    Text,
    Wildcard,
    Words,
    any_of,
    check_text,
    too_deep,
)
from cluspr_es.text.analysis import pairs, words

Role = Literal["must", "should", "must_not", "filter"]

_PLAIN = re.compile(r"(?!.*\b(?:AND|OR|NOT|XOR|O?NEAR\d*|ADJ\d*)\b)[A-Za-z0-9 ]+")
_OPERATOR = re.compile(r"[-+]|[^\W\d][\w.]*:|(?:AND|OR|NOT)$")
_UNSPACED_WORD = 4  # characters; a longer run without spaces is taken for a sentence, when ranking


class Clause(NamedTuple):
    """A query, and the role that it takes among clauses typed in a row."""

    query: Query
    role: Role = "should"

    def alone(self) -> Query:
        return Bool(must_not=(self.query,)) if self.role == "must_not" else self.query


class Syntax:
    """Reads queries for one collection's fields. A `field` below is the name that a group stands under."""

    def __init__(self, names: FieldNames, purpose: Purpose) -> None:
        self._names = names
        self._purpose = purpose

    def parse(self, text: str) -> Query:
        check_text(text)
        if not text.strip():
            raise QueryError("The query is empty.")
        if self._purpose is not Purpose.DESTROY and _PLAIN.fullmatch(text):
            return self._running_text([text], beside_others=False)
        return self._row(syntax_tree(text, self._names).children, None, 0).query

    def _running_text(self, typed: list[str], beside_others: bool) -> Query:
        return Words(" ".join(typed), beside_others=beside_others)

    def _is_bare(self, node: Any) -> bool:
        """Whether it is a word of running text: no operator, wildcard, or word of several parts."""
        if getattr(node, "type", "") != "WORD" or not isinstance(found := leaf(node, None, self._purpose), Text):
            return False
        count = len(words(found.text))
        is_sentence = self._purpose is Purpose.RANK and count > _UNSPACED_WORD and bool(pairs(found.text))
        return found.stemmed and (count <= 1 or is_sentence)

    def _row(self, children: list[Any], field: str | None, depth: int) -> Clause:
        if field:
            return self._values(children, field, depth)
        bare, clauses = list[str](), list[Clause]()
        for child in self._without_question_marks(children):
            if self._is_bare(child):
                bare.append(str(child))
            else:
                clauses.append(self._clause(child, None, depth))
        must, should = _having("must", clauses), _having("should", clauses)
        bare = [word for word in bare if words(word)] or ([] if must or should else bare)
        if EVERYTHING in should and len(bare) + len(should) + len(must) > 1:
            raise QueryError("* stands for every document, so it cannot stand beside words.")
        self._refuse_alternatives(len(bare) + len(should), len(must))
        if bare:
            should = (self._running_text(bare, beside_others=bool(must or should)), *should)
        minimum = int(bool(should) and not must)
        row = Bool(must, should, _having("must_not", clauses), _having("filter", clauses), minimum)
        return Clause(row, "should" if should else "must" if must else "filter")

    def _without_question_marks(self, children: list[Any]) -> list[Any]:
        """Among other words, a `?` that ends one is punctuation."""
        stripped = [
            child.update(value=child.rstrip("?") or child) if hasattr(child, "type") and is_question(child) else child
            for child in children
        ]
        is_sentence = self._purpose is not Purpose.DESTROY and stripped != children
        return stripped if is_sentence and sum(map(self._is_bare, stripped)) > 1 else children

    def _values(self, children: list[Any], field: str, depth: int) -> Clause:
        """`field:(a b)` is either of them."""
        clauses = [self._clause(child, field, depth) for child in children]
        must, should = _having("must", clauses), _having("should", clauses) + _having("filter", clauses)
        self._refuse_alternatives(len(should), len(must))
        return Clause(Bool(must, should, _having("must_not", clauses), (), int(bool(should) and not must)), "filter")

    def _refuse_alternatives(self, optional: int, required: int) -> None:
        if self._purpose is Purpose.DESTROY and optional and optional + required > 1:
            raise QueryError(
                "Words in a row are ambiguous here: they could mean any of them, all, or the phrase. "
                'Join them with AND or OR, or put them in "quotes".'
            )

    def _clause(self, node: Any, field: str | None, depth: int) -> Clause:
        if depth > MAX_DEPTH:
            raise too_deep()
        if isinstance(node, str):
            return self._leaf(node, field)
        if node.data == "sequence":
            return self._row(node.children, field, depth + 1)
        if node.data == "field":
            return self._clause(node.children[1], node.children[0][:-1].strip('"'), depth)
        if node.data == "near":
            return self._near(node.children, field, depth)
        if node.data == "required":
            return Clause(self._clause(node.children[0], field, depth + 1).alone(), "must")
        if node.data == "minus" and field and re.match(r"\d", str(node.children[0])):
            value = node.children[0]
            raise QueryError(
                f'Under {field}:, -{value} could be a number or an exclusion. Write "-{value}" or NOT {value}.'
            )
        if node.data in ("negated", "minus"):
            return Clause(self._clause(node.children[0], field, depth + 1).alone(), "must_not")
        inner = [self._clause(child, field, depth) for child in node.children]
        role: Role = "filter" if all(clause.role in ("filter", "must_not") for clause in inner) else "should"
        if node.data == "either":
            return Clause(any_of(*(clause.alone() for clause in inner)), role)
        wanted = tuple(clause.query for clause in inner if clause.role != "must_not")
        return Clause(Bool(wanted, must_not=_having("must_not", inner)), role)

    def _near(self, children: list[Any], field: str | None, depth: int) -> Clause:
        """It is required, as a phrase is."""
        sides = tuple(self._alternatives(child, depth) for child in children[::2])
        distances = tuple(distance_of(operator.partition("/")[2]) for operator in children[1::2])
        if not all(distances):
            raise QueryError("Neighbours are 1 apart, so a distance is at least 1.")
        if field is None:
            return Clause(Near(sides, distances), "must")
        each = [Near(sides, distances, found.name) for found in self._names.require(field)]
        return Clause(Bool(filter=(any_of(*each),)), "filter")

    def _alternatives(self, node: Any, depth: int) -> tuple[Side, ...]:
        if depth > MAX_DEPTH:
            raise too_deep()
        if not isinstance(node, str):
            if node.data == "either" or (node.data == "sequence" and len(node.children) == 1):
                return tuple(side for child in node.children for side in self._alternatives(child, depth + 1))
        elif not _OPERATOR.match(node):
            found = _worded(leaf(node, None, self._purpose), node)
            if isinstance(found, Fuzzy) or (isinstance(found, Text | Wildcard) and not found.slop):
                return (found,)
        raise QueryError("Each side of NEAR is a word, a phrase without slop, or several of them in (a OR b).")

    def _leaf(self, token: Any, field: str | None) -> Clause:
        if field is None:
            return Clause(
                _worded(leaf(token, None, self._purpose), token), "must" if token.type == "PHRASE" else "should"
            )
        each = [_worded(leaf(token, found, self._purpose), token) for found in self._names.require(field)]
        return Clause(Bool(filter=(any_of(*each),)), "filter")


def _having(role: Role, clauses: list[Clause]) -> tuple[Query, ...]:
    return tuple(clause.query for clause in clauses if clause.role == role)


def _worded(query: Query, typed: str) -> Query:
    is_blank = isinstance(query, Wildcard) and not any(map(words, query.patterns))
    if is_blank or (isinstance(query, Text | Fuzzy) and not words(query.text)):
        raise QueryError(
            f"There is no word to exclude or to search for in {typed}: only letters and digits are indexed."
        )
    return query
