"""The same syntax as Elasticsearch's `query_string` reads it.

There a phrase or a filter is as optional as a word, and operators have no precedence: AND makes both its neighbours
required and, where words are required by default, OR makes both optional.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from cluspr_es.query.names import FieldNames
from cluspr_es.query.syntax import Clause, Role, Syntax
from cluspr_es.query.tree import ALL, ONE, Bool, Purpose, Query, Words

_SIGNS: dict[str, Role] = {"required": "must", "negated": "must_not", "minus": "must_not"}


@dataclass
class _Item:
    node: Any
    role: Role
    joined: bool  # to a neighbour, by an operator


class LuceneSyntax(Syntax):
    def __init__(self, names: FieldNames, purpose: Purpose, every_word: bool) -> None:
        super().__init__(names, purpose)
        self._every_word = every_word

    def _running_text(self, typed: list[str], beside_others: bool) -> Query:
        return Words(" ".join(typed), minimum=ALL if self._every_word else ONE, beside_others=beside_others)

    def _row(self, children: list[Any], field: str | None, depth: int) -> Clause:
        items = self._items(children)
        roles: dict[Role, list[Query]] = {"must": [], "should": [], "must_not": []}
        others = any(item.role != "must_not" and not self._is_running(item, field) for item in items)
        for is_running, run in groupby(items, lambda item: self._is_running(item, field)):
            if is_running:
                typed = list(run)
                roles[typed[0].role].append(self._running_text([str(item.node) for item in typed], others))
                continue
            for item in run:
                roles[item.role].append(self._clause(item.node, field, depth).query)
        must, should, must_not = (tuple(roles[role]) for role in roles)
        if len(items) == len(must) + len(should) == 1:
            return Clause((must + should)[0])
        return Clause(Bool(must, should, must_not, minimum=int(bool(should) and not must)))

    def _is_running(self, item: _Item, field: str | None) -> bool:
        return not field and not item.joined and self._is_bare(item.node)

    def _items(self, children: list[Any]) -> list[_Item]:
        items: list[_Item] = []
        for operator, node in (pair for child in children for pair in _flattened("", child)):
            role: Role = "must" if operator == "both" or (self._every_word and not operator) else "should"
            if operator:
                items[-1].joined = True
                if items[-1].role != "must_not" and (operator == "both" or self._every_word):
                    items[-1].role = role
            sign = _SIGNS.get(getattr(node, "data", ""))
            ignored = sign == "must" and self._every_word  # there the operator alone decides
            items.append(_Item(node, sign if sign and not ignored else role, bool(operator)))
        return items


def _flattened(operator: str, node: Any) -> Iterator[tuple[str, Any]]:
    """Each operand in the order typed, with the operator before it."""
    if getattr(node, "data", "") not in ("either", "both"):
        yield operator, node
        return
    for at, child in enumerate(node.children):
        yield from _flattened(node.data if at else operator, child)
