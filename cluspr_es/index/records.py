"""A document as it is stored: one JSON record, or several for a long one."""

import re
import zlib
from collections.abc import Sequence
from typing import Any

import msgspec

from cluspr_es.documents import Document
from cluspr_es.errors import UsageError
from cluspr_es.index.fields import flatten

PART = 4000  # characters of text in a record, and on to the end of the word
MAX_ID = 4096

_BREAK = re.compile(r"[\x00-/:-@\[-`{-\x7f、。，]")
_FLAT = frozenset([str, int, float, bool, type(None)])
_encode = msgspec.json.Encoder().encode


class Part(msgspec.Struct, array_like=True, gc=False):
    """The first part of a document has its id, title and fields. Later parts have only text."""

    id: str
    title: str
    text: str
    fields: dict[str, Any]


decode_part = msgspec.json.Decoder(Part).decode


def encode(documents: Sequence[Document]) -> list[bytes]:
    """Each document as one record. Raises `UsageError` for one that could not be stored and read back."""
    return [_encode_one(document) for document in documents]


def _encode_one(document: Document) -> bytes:
    if not isinstance(document, Document):
        raise UsageError(f"Expected a Document, not {type(document).__name__}.")
    id, title, text, fields = document.id, document.title, document.text, document.fields
    try:
        if not (isinstance(id, str) and 0 < len(id) <= MAX_ID):
            raise UsageError(f"its id must be text of 1 to {MAX_ID} characters")
        if not (isinstance(title, str) and isinstance(text, str) and isinstance(fields, dict)):
            raise UsageError("its title and text must be text, and its fields a dict")
        if fields and not _FLAT.issuperset(map(type, fields.values())):
            flatten(fields)
        return _encode((id, title, text, fields))
    except (UsageError, TypeError, ValueError, RecursionError) as error:
        raise UsageError(f"Cannot index the document {str(id)[:200]!r}: {error}.") from None


def content(document: Document, record: bytes, origin: tuple[str, str]) -> bytes:
    """What decides whether a document has changed: not the order of its fields, nor its file's time.

    Readers put a file's time first among the fields. A record's own `modified` comes later, and counts.
    """
    if not document.fields:
        return record
    fields = decode_part(record).fields
    if next(iter(fields)) == "modified" and origin[1] and document.id.startswith(origin[1]):
        del fields["modified"]
    return msgspec.json.encode((document.id, document.title, document.text, fields), order="sorted")


def split(document: Document) -> list[tuple[str, bytes]]:
    """A long document's parts, as text and as records. No word is cut."""
    text, pieces, start = document.text, [], 0
    while start < len(text):
        found = _BREAK.search(text, start + PART)
        end = found.end() if found else len(text)
        pieces.append(text[start:end])
        start = end
    head = pieces[0], _encode((document.id, document.title, pieces[0], document.fields))
    return [head, *((piece, _encode(("", "", piece, {}))) for piece in pieces[1:])]


def ending(term: str) -> int:
    """Stands for a part's last term, which tells whether a phrase can run on into the next part."""
    return zlib.crc32(term.encode()) & 0xFFFF


def join(parts: Sequence[Part]) -> Document:
    head = parts[0]
    return Document(head.id, "".join([part.text for part in parts]), head.title, head.fields)
