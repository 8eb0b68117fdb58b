"""An Elasticsearch `_source` becomes a document, and comes back as it was sent."""

from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any

from cluspr_es.documents import Document
from cluspr_es.server.protocol import Json, Refusal, Strict, listed

OWN_ID = "_source.id"  # the field that holds a source's `id`, since in a query `id` is the document's


class Selection(Strict):
    includes: str | list[str] = ""
    excludes: str | list[str] = ""
    exclude_vectors: bool = False


Wanted = bool | str | list[str] | Selection


def to_document(id: str, source: Json) -> Document:
    """A `title` or `text` that is empty or no string stays among the fields, where queries still find it."""
    if reserved := source.keys() & {"_id", "_index", "_source", OWN_ID}:
        raise Refusal(f"[{min(reserved)}] is a metadata field and cannot be inside a document.")
    own = {name: value for name in ("title", "text") if (value := source.get(name)) and isinstance(value, str)}
    fields = {OWN_ID if name == "id" else name: value for name, value in source.items() if name not in own}
    return Document(id, own.get("text", ""), own.get("title", ""), fields)


def to_source(document: Document) -> Json:
    own = {name: value for name, value in (("title", document.title), ("text", document.text)) if value}
    return {"id" if name == OWN_ID else name: value for name, value in document.fields.items()} | own


def is_named(name: str, patterns: Sequence[str]) -> bool:
    """Only `*` is special in a pattern."""
    return any(fnmatchcase(name, pattern.replace("[", "[[]").replace("?", "[?]")) for pattern in patterns)


def needs_text(wanted: Wanted) -> bool:
    return bool(select({"text": "any"}, wanted).get("_source"))


def select(source: Json, wanted: Wanted, vectors: Sequence[str] = ()) -> Json:
    """The `_source` entry of a hit, if one is wanted. `vectors` names the fields that hold such."""
    if isinstance(wanted, bool):
        return {"_source": source} if wanted else {}
    wanted = wanted if isinstance(wanted, Selection) else Selection(wanted)
    includes, excludes = (
        [name + inside for name in listed(names) if name for inside in ("", ".*")]
        for names in (wanted.includes, wanted.excludes)
    )
    excludes += vectors if wanted.exclude_vectors else ()
    return {"_source": pruned(source, lambda at: not is_named(at, excludes) and is_named(at, includes or ["*"]))}


def pruned(whole: Json, is_wanted: Callable[[str], bool]) -> Json:
    """With only the values whose dotted paths are wanted, and the objects and lists that lead to them."""
    is_wanted = lru_cache(None)(is_wanted)

    def keeps(path: str, value: Any) -> bool:
        return bool(isinstance(value, dict | list) and value) or is_wanted(path)

    def prune(path: str, value: Any) -> Any:
        if isinstance(value, dict):
            paths = {key: f"{path}.{key}" if path else key for key in value}
            return {key: left for key, at in paths.items() if keeps(at, left := prune(at, value[key]))}
        if isinstance(value, list):
            return [left for item in value if keeps(path, left := prune(path, item))]
        return value

    return prune("", whole)
