"""A record (a JSON object or a row of a table) becomes a document, and back."""

import hashlib
from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import Any

import msgspec

from cluspr_es.documents import Document
from cluspr_es.errors import UsageError
from cluspr_es.sources.model import ReadOptions

_NESTED = "_fields"  # holds the fields whose names a record uses for something else
_RESERVED = ("_id", "title", "text", _NESTED)
_DEFAULTS = ReadOptions()


def from_record(record: dict[str, Any], options: ReadOptions = _DEFAULTS) -> Document:
    """The document for one JSON object, which is left as it was."""
    try:
        copy = msgspec.json.decode(msgspec.json.encode(record))
    except TypeError, ValueError, RecursionError, msgspec.MsgspecError:
        raise UsageError("a record must hold only JSON values and valid Unicode") from None
    if isinstance(record, dict):
        require_columns([str(name) for name in record], options)
    return adopt(copy, options, [])


def to_record(document: Document) -> dict[str, Any]:
    """The JSON object that `from_record` turns back into this document."""
    record = {"_id": document.id, "title": document.title, "text": document.text}
    nested = {name: value for name, value in document.fields.items() if name in _RESERVED}
    flat = {name: value for name, value in document.fields.items() if name not in _RESERVED}
    return record | flat | ({_NESTED: nested} if nested else {})


def adopt(record: Any, options: ReadOptions, local_ids: list[str]) -> Document:
    """`from_record` for freshly decoded JSON, without the copy: what is left of `record` becomes the fields.

    An id from any column but `_id` is added to `local_ids`.
    """
    if type(record) is not dict or not record:
        raise UsageError('a record must be a JSON object such as {"id": "a", "text": "..."}')
    id_key, title_key, text_key = roles(tuple(record), options.id_field, options.title_field, options.text_field)
    name, title, text = record.get(id_key), record.get(title_key, ""), record.get(text_key)
    is_local = id_key != "_id" and name is not None and name != ""
    if type(name) is not str or not name:
        name = _id(name, record, options)
    if is_local:
        local_ids.append(name)
    record.pop(id_key, None)
    record.pop(title_key, None)
    record.pop(text_key, None)
    if record and type(record.get(_NESTED)) is dict:
        record.update(record.pop(_NESTED))
    if type(text) is not str:
        text = " | ".join(_values(record)) if text is None else "\n".join(_values(text))
    return Document(name, text, title if type(title) is str else " ".join(_values(title)), record)


def require_columns(columns: Collection[str], options: ReadOptions) -> None:
    """Refuse input that lacks a column which an option names."""
    for option, wanted in options.mapped.items():
        if find_column(columns, wanted) is None:
            known = ", ".join(sorted(columns)[:30])
            raise UsageError(f"there is no column {wanted!r} for {option}; the columns are: {known}")


def find_column(columns: Collection[str], *wanted: str) -> str | None:
    """The first of `wanted` that is there: as written, or else apart from letter case and spaces around it."""
    exact = (name for name in wanted if name in columns)
    loose = (column for name in wanted for column in columns if column.strip().casefold() == name.strip().casefold())
    return next(exact, None) or next(loose, None)


@lru_cache(maxsize=256)
def roles(columns: tuple[str, ...], name: str | None, title: str | None, text: str | None) -> tuple[str | None, ...]:
    """The columns that give the id, the title and the text."""
    return (
        find_column(columns, name) if name else find_column(columns, "_id", "id"),
        find_column(columns, title or "title"),
        find_column(columns, text or "text"),
    )


def _id(value: Any, record: dict[str, Any], options: ReadOptions) -> str:
    if value is not None and value != "":
        return "/".join(_values(value)) or str(value)
    if options.id_field:
        raise UsageError(f"the record has no value in {options.id_field!r}, which --id-field names")
    content = {name.casefold(): value for name, value in record.items()}
    whole = content if len(content) == len(record) else record
    return hashlib.sha256(msgspec.json.encode(whole, order="sorted")).hexdigest()[:24]


def _values(value: Any) -> Iterator[str]:
    """The strings and numbers in a JSON value."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _values(item)
    elif value is not None and value != "":
        yield str(value)
