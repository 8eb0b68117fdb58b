"""Documents made ready to store: their records, their rows of the id table, and where each came from."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np

from cluspr_es.crypto.keys import Keys
from cluspr_es.documents import Document
from cluspr_es.segment import records
from cluspr_es.segment.origins import Origin
from cluspr_es.segment.stored import IDENTITY, IDS

Fields = dict[str, Any]

_sorted = msgspec.json.Encoder(order="sorted").encode


class DocumentBatch(NamedTuple):
    documents: Sequence[Document]
    records: Sequence[bytes]
    fields: Sequence[Fields]  # as they will be read back
    origins: Sequence[Origin]
    rows: np.ndarray

    @classmethod
    def prepare(cls, documents: Sequence[Document], origins: Sequence[Origin], keys: Keys) -> DocumentBatch:
        contents = encoded = records.encode(documents)
        fields = [document.fields for document in documents]
        if any(fields):
            fields = msgspec.json.decode(msgspec.json.encode(fields))
            contents = list(map(_content, documents, encoded, fields, origins, strict=False))
        rows = np.zeros(len(documents), IDS)
        identities = np.frombuffer(keys.identities([document.id for document in documents]), IDENTITY)
        rows["key"], rows["check"] = identities["key"], identities["check"]
        rows["digest"] = np.frombuffer(keys.digests(contents), "V6")
        return cls(documents, encoded, fields, origins, rows)

    def select(self, chosen: np.ndarray) -> DocumentBatch:
        if len(chosen) == len(self.rows):
            return self
        positions = chosen.tolist()

        def some[T](items: Sequence[T]) -> list[T]:
            return [items[at] for at in positions]

        return DocumentBatch(
            some(self.documents), some(self.records), some(self.fields), some(self.origins), self.rows[chosen]
        )


def _content(document: Document, record: bytes, fields: Fields, origin: Origin) -> bytes:
    """What decides whether a document has changed: not the order of its fields, nor its file's time."""
    if not fields:
        return record
    if origin.file_time:
        fields = fields.copy()
        del fields["modified"]
    return _sorted((document.id, document.title, document.text, fields))
