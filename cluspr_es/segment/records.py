"""A document as it is stored: one JSON record, or several for a long one."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import chain
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np

from cluspr_es.documents import Document
from cluspr_es.errors import UsageError
from cluspr_es.fields.flat import check_depth

PART = 4000  # characters of text in a record, and on to the end of the word
MAX_ID = 4096

_BREAK = re.compile(r"[\x00-/:-@\[-`{-\x7f、。，]")
_FLAT = str, int, float, type(None)
_FAULTS = UsageError, TypeError, ValueError, RecursionError
_row = attrgetter("id", "title", "text", "fields")
_encode = msgspec.json.Encoder().encode
_unopened = msgspec.json.Decoder(tuple[msgspec.Raw, msgspec.Raw, msgspec.Raw, dict[str, msgspec.Raw]]).decode


class Part(msgspec.Struct, array_like=True, gc=False):
    """The first part of a document has its id, title and fields. Later parts have only text."""

    id: str
    title: str
    text: str
    fields: dict[str, Any]
    packed: dict[str, bytes] | None = None  # only as stored


_decode = msgspec.json.Decoder(Part).decode


def decode_part(record: bytes | msgspec.Raw) -> Part:
    if (part := _decode(record)).packed:
        part.fields |= {name: np.frombuffer(data, "<f4").tolist() for name, data in part.packed.items()}
        part.packed = None
    return part


def with_packed(head: bytes, vectors: dict[str, list[Any]]) -> bytes:
    """The record with these fields in four bytes a number, if that loses nothing. JSON takes about twenty."""
    packed = {}
    for name, values in vectors.items():
        if _all_are(float, values) and (narrow := np.array(values, "<f4")).tolist() == values:
            packed[name] = narrow.tobytes()
    if not packed:
        return head
    id, title, text, fields = _unopened(head)
    return _encode((id, title, text, fields | dict.fromkeys(packed), packed))


def encode(documents: Sequence[Document]) -> list[bytes]:
    """Each document as one record. Raises `UsageError` for one that could not be stored and read back."""
    with suppress(*_FAULTS):
        return _encoded(documents)
    return [_encode_one(document) for document in documents]  # slower, but it names the culprit


def _encoded(documents: Sequence[Document]) -> list[bytes]:
    if not _all_are(Document, documents):
        raise UsageError("it is not a Document")
    rows = list(map(_row, documents))
    ids, titles, texts, fields = zip(*rows, strict=True) if rows else [()] * 4
    if not (_all_are(str, ids) and all(ids) and max(map(len, ids), default=0) <= MAX_ID):
        raise UsageError(f"its id must be text of 1 to {MAX_ID} characters")
    if not (_all_are(str, titles + texts) and _all_are(dict, fields)):
        raise UsageError("its title and text must be text, and its fields a dict")
    if not _all_are(_FLAT, chain.from_iterable(map(dict.values, filter(None, fields)))):
        for each in fields:
            check_depth(each.values())
    return list(map(_encode, rows))


def _all_are(kind: type | tuple[type, ...], values: Iterable[object]) -> bool:
    return all(issubclass(each, kind) for each in set(map(type, values)))


def _encode_one(document: Document) -> bytes:
    if not isinstance(document, Document):
        raise UsageError(f"Expected a Document, not {type(document).__name__}.")
    try:
        return _encoded([document])[0]
    except _FAULTS as error:
        raise UsageError(f"Cannot index the document {str(document.id)[:200]!r}: {error}.") from None


def split(document: Document) -> tuple[list[str], list[bytes]]:
    """A long document's parts, as text and as records. No word is cut."""
    text, pieces, start = document.text, [], 0
    while start < len(text):
        found = _BREAK.search(text, start + PART)
        end = found.end() if found else len(text)
        pieces.append(text[start:end])
        start = end
    head = _encode((document.id, document.title, pieces[0], document.fields))
    return pieces, [head, *(_encode(("", "", piece, {})) for piece in pieces[1:])]


def join(parts: Sequence[Part]) -> Document:
    head = parts[0]
    return Document(head.id, "".join([part.text for part in parts]), head.title, head.fields)
