"""What a field holds over the whole collection, by which to choose how to offer it as a filter."""

from typing import NamedTuple

from cluspr_es.fields.values import Kind
from cluspr_es.index.snapshot import Snapshot
from cluspr_es.search.match.columns import column

_KINDS = {frozenset([Kind.DATE]): "date", frozenset([Kind.NUMBER]): "number"}


class Profile(NamedTuple):
    name: str
    kind: str  # date, number or text
    values: int
    different: int  # one that two segments have counts twice
    is_prose: bool  # most are long

    @property
    def nbytes(self) -> int:
        return 200


def profile(snapshot: Snapshot, name: str) -> Profile:
    """A few stray words among dates or numbers, such as "unknown", do not make a field text."""

    def make() -> Profile:
        rows = column(snapshot, name)
        different, are_text = int(rows.used.sum()), rows.kinds == Kind.TEXT.value
        has_few_words = 10 * int(are_text.sum()) <= different
        kind = _KINDS.get(rows.present - {Kind.TEXT}, "text") if has_few_words else "text"
        return Profile(name, kind, len(rows.numbers), different, 2 * int((rows.cut & rows.used).sum()) > different)

    return snapshot.derived((name, "profile"), make)
