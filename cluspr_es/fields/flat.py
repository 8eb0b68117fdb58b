"""A document's nested fields as plain pairs of a dotted name and a value."""

from collections.abc import Iterable
from itertools import repeat
from typing import Any

from cluspr_es.errors import UsageError

MAX_DEPTH = 64

Leaf = str | bool | int | float


def leaves(fields: dict[str, Any]) -> list[tuple[str, Leaf]]:
    """A list gives its name several values. Null and the empty string are no value."""
    found: list[tuple[str, Leaf]] = []
    _collect(fields.items(), 1, found)
    return found


def flatten(fields: dict[str, Any]) -> list[tuple[str, str]]:
    return [(name, as_text(value)) for name, value in leaves(fields)]


def as_text(value: Leaf) -> str:
    return value if isinstance(value, str) else str(value).lower()


def _collect(named: Iterable[tuple[str, Any]], depth: int, found: list[tuple[str, Leaf]]) -> None:
    for name, value in named:
        if depth > MAX_DEPTH:
            raise UsageError(f"fields are nested more than {MAX_DEPTH} deep")
        if isinstance(value, dict):
            _collect([(f"{name}.{key}", inner) for key, inner in value.items()], depth + 1, found)
        elif isinstance(value, list):
            _collect(zip(repeat(name), value), depth + 1, found)
        elif value is not None and value != "":
            found.append((name, value))
