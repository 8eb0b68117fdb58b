"""An Elasticsearch `_source` becomes a document, and comes back as it was sent."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Any

from cluspr_es.documents import Document
from cluspr_es.query.names import BUILT_IN, Field, FieldNames
from cluspr_es.server.protocol import Refusal, Strict, listed

OWN_ID = "_source.id"  # the field that holds a source's `id`, since in a query `id` is the document's


class Selection(Strict):
    includes: str | list[str] = ""
    excludes: str | list[str] = ""


class SourceNames(FieldNames):
    """As in Elasticsearch, letter case matters, and a field that no document has matches nothing."""

    def _called(self, name: str) -> list[str]:
        if name in ("id", "_id"):
            return [OWN_ID if name == "id" and OWN_ID in self.stored() else "id"]
        return [name] if name in BUILT_IN or name in self.stored() else []

    def introduces_value(self, name: str) -> bool:
        return True

    def require(self, name: str) -> list[Field]:
        return self.find(name)


def to_document(id: str, source: dict[str, Any]) -> Document:
    """A `title` or `text` that is empty or no string stays among the fields, where queries still find it."""
    if reserved := source.keys() & {"_id", "_index", "_source", OWN_ID}:
        raise Refusal(f"[{min(reserved)}] is a metadata field and cannot be inside a document.")
    own = {name: value for name in ("title", "text") if (value := source.get(name)) and isinstance(value, str)}
    fields = {OWN_ID if name == "id" else name: value for name, value in source.items() if name not in own}
    return Document(id, own.get("text", ""), own.get("title", ""), fields)


def to_source(document: Document) -> dict[str, Any]:
    own = {name: value for name, value in (("title", document.title), ("text", document.text)) if value}
    return {"id" if name == OWN_ID else name: value for name, value in document.fields.items()} | own


def is_named(name: str, patterns: Sequence[str]) -> bool:
    """Only `*` is special in a pattern."""
    return any(fnmatchcase(name, pattern.replace("[", "[[]").replace("?", "[?]")) for pattern in patterns)


def needs_text(wanted: bool | str | list[str] | Selection) -> bool:
    return bool(select({"text": "any"}, wanted).get("_source"))


def select(source: dict[str, Any], wanted: bool | str | list[str] | Selection) -> dict[str, Any]:
    """The `_source` entry of a hit, if one is wanted."""
    if isinstance(wanted, bool):
        return {"_source": source} if wanted else {}
    wanted = wanted if isinstance(wanted, Selection) else Selection(wanted)
    includes, excludes = (
        [name + inside for name in listed(names) if name for inside in ("", ".*")]
        for names in (wanted.includes, wanted.excludes)
    )

    def keeps(path: str, value: Any) -> bool:
        if isinstance(value, dict | list) and value:
            return True
        return not is_named(path, excludes) and (not includes or is_named(path, includes))

    def prune(path: str, value: Any) -> Any:
        if isinstance(value, dict):
            paths = {key: f"{path}.{key}" if path else key for key in value}
            return {key: left for key, at in paths.items() if keeps(at, left := prune(at, value[key]))}
        if isinstance(value, list):
            return [left for item in value if keeps(path, left := prune(path, item))]
        return value

    return {"_source": prune("", source)}
