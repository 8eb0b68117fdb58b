"""Which stored fields a name in a query stands for."""

import difflib
from collections.abc import Callable, Collection, Set
from typing import NamedTuple

from cluspr_es.errors import QueryError
from cluspr_es.fields.computed import TOPIC

BUILT_IN = ("id", "title", "text")
KEYWORD = ".keyword"


class Field(NamedTuple):
    name: str
    whole: bool = False  # it was named as NAME.keyword: its values count whole, and as text


class Named(NamedTuple):
    """A field to sort or to count by, as `NAME` or `NAME:OPTION`."""

    names: tuple[str, ...]  # its spellings
    whole: bool
    option: str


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
        wanted = {"id" if name == "_id" else name.casefold()}
        if "subject" in wanted and "from" in self.stored():  # a mail's is its title
            wanted.add("title")
        found = sorted({each for each in (*BUILT_IN, *self.stored()) if each.casefold() in wanted})
        return found or [TOPIC] * bool(wanted & {"topic", TOPIC})

    def introduces_value(self, name: str) -> bool:
        """Whether `name: word`, with a space, is a filter."""
        return self.find(name) not in ([], [Field(TOPIC)])

    def with_option(self, typed: str, options: Collection[str]) -> Named:
        name, _, option = typed.strip().rpartition(":")
        if not name or self.find(typed.strip()):
            name, option = typed.strip(), ""
        elif option.lower() not in options and self.find(name):
            raise QueryError(f"After {name}: comes one of {', '.join(options)}, not {option!r}.")
        found = self.find(name) or self._refuse(name, "")
        return Named(tuple(each.name for each in found), found[0].whole, option.lower())

    def require(self, name: str) -> list[Field]:
        return self.find(name) or self._refuse(name, " To search for it as text, quote it.")

    def _refuse(self, name: str, advice: str) -> list[Field]:
        known = {*BUILT_IN, *self.stored()}
        shown = ", ".join(sorted(known if len(known) <= 50 else difflib.get_close_matches(name, known, 50, 0)))
        raise QueryError(f"Unknown field {name!r}. Known fields: {shown}.{advice}")
