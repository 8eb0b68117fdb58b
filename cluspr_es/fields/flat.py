"""A document's nested fields as plain pairs of a dotted name and a value."""

from collections.abc import Iterable
from itertools import repeat
from typing import Any

from cluspr_es.errors import UsageError

MAX_DEPTH = 64

Leaf = str | bool | int | float

_SCALARS = frozenset([str, bool, int, float])

SENDERS = ("from", "sender", "author")  # the fields that say whose a document is


def leaves(fields: dict[str, Any]) -> list[tuple[str, Leaf]]:
    """A list gives its name several values. Null and the empty string are no value."""
    found: list[tuple[str, Leaf]] = []
    _collect(fields.items(), found)
    return found


def flatten(fields: dict[str, Any]) -> list[tuple[str, str]]:
    return [(name, as_text(value)) for name, value in leaves(fields)]


def check_depth(values: Iterable[Any], depth: int = 1) -> None:
    for value in values:
        if depth > MAX_DEPTH:
            raise UsageError(f"fields are nested more than {MAX_DEPTH} deep")
        if isinstance(value, dict | list) and (
            depth == MAX_DEPTH or not _SCALARS.issuperset(map(type, _inside(value)))
        ):
            check_depth(_inside(value), depth + 1)


def _inside(value: dict[str, Any] | list[Any]) -> Iterable[Any]:
    return value.values() if isinstance(value, dict) else value


def as_text(value: Leaf) -> str:
    return value if isinstance(value, str) else str(value).lower()


def _collect(named: Iterable[tuple[str, Any]], found: list[tuple[str, Leaf]]) -> None:
    for name, value in named:
        if isinstance(value, dict):
            _collect([(f"{name}.{key}", inner) for key, inner in value.items()], found)
        elif isinstance(value, list):
            _collect(zip(repeat(name), value), found)
        elif value is not None and value != "":
            found.append((name, value))


def by_name(fields: dict[str, Any]) -> dict[str, list[str]]:
    """The values, under names in lower case."""
    values: dict[str, list[str]] = {}
    for name, value in flatten(fields):
        values.setdefault(name.casefold(), []).append(value)
    return values
