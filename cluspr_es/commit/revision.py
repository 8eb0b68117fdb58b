"""A change that was decided on from the current commit."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from cluspr_es.commit.settings import Settings
from cluspr_es.documents import Document


class Revision(NamedTuple):
    written: Iterable[Document] = ()
    amended: Iterable[Document] = ()  # each of which exists
    deleted: Sequence[str] = ()
    settings: Settings | None = None
