"""The fields of one commit as Elasticsearch would see them: typed as declared, or else by their values."""

from typing import Any, NamedTuple

from msgspec.structs import replace

from cluspr_es.fields.computed import TOPIC
from cluspr_es.fields.values import Kind
from cluspr_es.fields.vectors import VectorField
from cluspr_es.query.names import BUILT_IN, KEYWORD, Field, FieldNames
from cluspr_es.search.searcher import Searcher, Settings
from cluspr_es.server.mappings import Declared, Mapping, decode_mapping, merged
from cluspr_es.server.protocol import Json, Refusal
from cluspr_es.server.source import OWN_ID

WORDED = ("title", "text")

_DYNAMIC_TEXT = {"type": "text", "fields": {"keyword": {"type": "keyword"}}}


class Typed(NamedTuple):
    field: Field
    type: str


def stored_as(path: str) -> str:
    return OWN_ID if path == "id" else path


class Schema(FieldNames):
    """Letter case matters, and a field that no document has matches nothing."""

    def __init__(self, searcher: Searcher) -> None:
        super().__init__(lambda: searcher.fields)
        self.searcher = searcher
        self.mapping = decode_mapping(searcher.settings.mapping)
        self.vectors = {each.name: each for each in searcher.settings.vector_fields}
        self.declared = {name: Declared(name, "dense_vector") for name in self.vectors} | self.mapping.fields

    def _called(self, name: str) -> list[str]:
        if name in ("id", "_id"):
            return [OWN_ID if name == "id" and OWN_ID in self.stored() else "id"]
        return [name] if name in (*BUILT_IN, TOPIC) or name in self.stored() else []

    def introduces_value(self, name: str) -> bool:
        return True

    def require(self, name: str) -> list[Field]:
        return self.find(name)

    def find(self, name: str) -> list[Field]:
        if declared := self.declared.get(name):
            return [Field(stored_as(declared.path), declared.type == "keyword")]
        if name != "_id" and (self.mapping.dynamic != "true" or name.removesuffix(KEYWORD) in self.declared):
            return []
        found = super().find(name)
        if self.mapping.strings_are_keywords and name not in ("_id", "text"):
            return [Field(each.name, self._inferred(each.name) == "text") for each in found if not each.whole]
        return found

    def typed(self, name: str) -> Typed | None:
        for field in self.find(name):
            declared = self.declared.get(name)
            return Typed(field, declared.type if declared else "keyword" if field.whole else self._inferred(field.name))
        return None

    def _inferred(self, stored: str) -> str:
        if stored in (*BUILT_IN, TOPIC):
            return "long" if stored == TOPIC else "text"
        values = self.searcher.values(stored, False)
        if values.kinds == {Kind.DATE}:
            return "date"
        given = set(map(type, values.some()))
        if values.kinds == {Kind.NUMBER} and given & {int, float}:
            return "long" if values.are_whole_numbers() and int in given else "double"
        return "boolean" if given == {bool} and len(values) <= 2 else "text"

    def paths(self) -> set[str]:
        """Every field that a query without fields searches."""
        found = {"id" if name == OWN_ID else name for name in (*WORDED, *self.stored())}
        named = {name for name, declared in self.declared.items() if declared.type != "dense_vector"}
        return named | found if self.mapping.dynamic == "true" else named

    @property
    def is_all_words(self) -> bool:
        """Whether a word may be sought in every field at once."""
        has_keywords = any(each.type == "keyword" and each.path == name for name, each in self.declared.items())
        return self.mapping.dynamic == "true" and not (has_keywords or self.mapping.strings_are_keywords)

    def described(self) -> Json:
        """The mapping as declared, with the fields that documents have added."""
        found: Json = {}
        for name in sorted(self.paths() - self.declared.keys()):
            if (typed := self.typed(name)) and (name not in WORDED or self.searcher.has_any(name)):
                body: Json = _DYNAMIC_TEXT if typed.type == "text" else {"type": typed.type.replace("double", "float")}
                found = merged(found, _nested(name, body))
        for name, vector in self.vectors.items():
            body = {"type": "dense_vector", "dims": vector.dimensions, "similarity": vector.similarity}
            found = merged(found, _nested(name, body))
        return merged(found, self.mapping.tree)

    def settings_for(self, mapping: Mapping) -> Settings:
        """Refused if the documents that are there do not fit it."""
        settings = self.searcher.settings
        if mapping.strings_are_keywords != self.mapping.strings_are_keywords and self.searcher.size:
            raise Refusal("[dynamic_templates] can be changed only while an index is empty.")
        for name, declared in mapping.fields.items():
            if declared.dimensions:
                vector = VectorField(name, declared.dimensions, declared.similarity)
                settings = settings.with_vector_field(vector, self.stored())
            elif name not in self.mapping.fields and name == declared.path:
                self._check_fit(name, declared.type)
        return replace(settings, mapping=mapping.encoded())

    def _check_fit(self, name: str, wanted: str) -> None:
        if name in self.vectors:
            held = "dense_vector"
        elif name in WORDED or stored_as(name) in self.stored():
            held = self._inferred(stored_as(name))
        else:
            return
        fits = [held] if held == "dense_vector" else [held, "text", "keyword", *["double"] * (held == "long")]
        if wanted not in fits:
            raise Refusal(f"mapper [{name}] cannot be changed from type [{held}] to [{wanted}].")


def _nested(name: str, body: Any) -> Json:
    for key in reversed(name.split(".")):
        body = {"properties": {key: body}}
    return body
