"""Loading a table when it is first needed."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class lazy(Generic[T]):
    """`cached_property` without Python 3.11's lock, which would make every thread wait for one thread's request."""

    def __init__(self, load: Callable[[Any], T]) -> None:
        self._load = load

    def __get__(self, instance: Any, owner: type | None = None) -> T:
        return instance.__dict__.setdefault(self._load.__name__, self._load(instance))
