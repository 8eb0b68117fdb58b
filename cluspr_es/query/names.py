"""Which stored fields a name in a query stands for."""

import difflib
from collections.abc import Callable, Set
from typing import NamedTuple

from cluspr_es.errors import QueryError

BUILT_IN = ("id", "title", "text")
KEYWORD = ".keyword"


class Field(NamedTuple):
    name: str
    whole: bool = False  # it was named as NAME.keyword: its values count whole, and as text


class FieldNames:
    def __init__(self, stored: Callable[[], Set[str]]) -> None:
        """The names are asked for only if a query may have one."""
        self.stored = stored

    def find(self, name: str) -> list[Field]:
        if found := self._called(name):
            return [Field(each) for each in found]
        return [Field(each, True) for each in self._called(name.removesuffix(KEYWORD))]

    def _called(self, name: str) -> list[str]:
        """Every field of that name, in any letter case."""
        wanted = "id" if name == "_id" else name.casefold()
        return sorted({each for each in (*BUILT_IN, *self.stored()) if each.casefold() == wanted})

    def introduces_value(self, name: str) -> bool:
        """Whether `name: word`, with a space, is a filter."""
        return bool(self.find(name))

    def require(self, name: str) -> list[Field]:
        if found := self.find(name):
            return found
        known = {*BUILT_IN, *self.stored()}
        shown = ", ".join(sorted(known if len(known) <= 50 else difflib.get_close_matches(name, known, 50, 0)))
        raise QueryError(f"Unknown field {name!r}. Known fields: {shown}. To search for it as text, quote it.")
