"""Documents on their way in, a batch at a time."""

from collections.abc import Iterable, Iterator
from itertools import chain
from operator import attrgetter

from cluspr_es.documents import Document, Skipped
from cluspr_es.errors import UsageError
from cluspr_es.segment import records

BATCH_DOCUMENTS, BATCH_CHARACTERS = 8192, 4 << 20


def in_batches(documents: Iterable[Document]) -> Iterator[list[Document]]:
    batch: list[Document] = []
    size = 0
    for document in documents:
        batch.append(document)
        size += len(text) if isinstance(text := getattr(document, "text", None), str) else 0
        if len(batch) >= BATCH_DOCUMENTS or size >= BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def sift(documents: list[Document], path: str) -> tuple[list[Document], list[Skipped]]:
    """Set aside the records of an input that cannot be stored, so that one of them does not stop a run."""
    refused: dict[int, Skipped] = {}
    for at, document in enumerate(documents if _may_be_refused(documents) else ()):
        if _may_be_refused([document]):
            try:
                records.encode([document])
            except UsageError as error:
                refused[at] = Skipped(path, str(error))
    kept = [document for at, document in enumerate(documents) if at not in refused] if refused else documents
    return kept, list(refused.values())


def _may_be_refused(documents: list[Document]) -> bool:
    values = chain.from_iterable(map(dict.values, map(attrgetter("fields"), documents)))
    is_flat = {dict, list}.isdisjoint(map(type, values))
    return not is_flat or max(map(len, map(attrgetter("id"), documents)), default=0) > records.MAX_ID
