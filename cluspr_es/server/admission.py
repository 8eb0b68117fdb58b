"""Checking documents against their index's mapping, so that a bad one fails alone."""

import re
from collections.abc import Callable

from cluspr_es.collection import check_documents
from cluspr_es.documents import Document
from cluspr_es.errors import UsageError
from cluspr_es.fields.flat import Leaf, as_text, leaves
from cluspr_es.fields.values import read_moment
from cluspr_es.fields.vectors import MAX_DIMENSIONS, VectorField, without
from cluspr_es.search.searcher import Searcher
from cluspr_es.server.protocol import Json, Refusal
from cluspr_es.server.schema import Schema
from cluspr_es.server.source import to_document

_LEAST_VECTOR = 128  # floats in a list, from which Elasticsearch takes it for a vector unasked
_TAKES: dict[str, tuple[str, Callable[[str], object]]] = {
    "long": ("whole numbers", re.compile(r"-?\d{1,19}(\.0)?").fullmatch),
    "double": ("numbers", re.compile(r"-?\d{1,400}(\.\d{1,400})?([eE][-+]?\d{1,3})?").fullmatch),
    "boolean": ("true or false", {"true", "false"}.__contains__),
    "date": ("ISO 8601 dates, such as 2024-12-31 or 2024-12-31T09:30:00Z", read_moment),
}


class Admission:
    """`settings` are the commit's, with the vector fields that the admitted documents have brought."""

    def __init__(self, searcher: Searcher) -> None:
        self._schema = Schema(searcher)
        self._seen: set[str] = set()  # the other fields of the admitted documents
        self.settings = searcher.settings

    def admit(self, id: str, source: Json) -> Document:
        try:
            check_documents([document := to_document(id, source)])
            vectors = [vector for name, value in source.items() if (vector := self._vector_field(name, value))]
            for vector in vectors:
                if source[vector.name] is not None:
                    vector.rows([source[vector.name]])
            others = without(source, vectors)
            for name, value in leaves(others) if self._schema.mapping.tree else ():
                self._check(name, value)
            for vector in vectors:
                self.settings = self.settings.with_vector_field(vector, self._schema.stored())
        except UsageError as error:
            raise Refusal(str(error), type="document_parsing_exception") from None
        self._seen.update(others)
        return document

    def _vector_field(self, name: str, value: object) -> VectorField | None:
        if known := next((each for each in self.settings.vector_fields if each.name == name), None):
            return known
        if declared := self._schema.declared.get(name):
            if declared.type != "dense_vector" or value is None:
                return None
            return VectorField(name, len(value) if isinstance(value, list) else 1, declared.similarity)
        is_long_list = isinstance(value, list) and _LEAST_VECTOR <= len(value) <= MAX_DIMENSIONS
        if not is_long_list or self._schema.mapping.dynamic != "true" or self._schema.find(name) or name in self._seen:
            return None
        assert isinstance(value, list)
        return VectorField(name, len(value)) if isinstance(value[0], float) and any(value) else None

    def _check(self, name: str, value: Leaf) -> None:
        mapping = self._schema.mapping
        if not (declared := mapping.fields.get(name)):
            if (outer := name.rpartition(".")[0]) in mapping.fields:
                raise UsageError(f"The field [{outer}] is of type [{mapping.fields[outer].type}], and takes no object.")
            if mapping.dynamic == "strict":
                reason = f"mapping set to strict, dynamic introduction of [{name}] is not allowed"
                raise Refusal(reason, type="strict_dynamic_mapping_exception")
        elif declared.type in _TAKES and not _TAKES[declared.type][1](as_text(value)):
            raise UsageError(f"The field [{name}] is of type [{declared.type}], and takes {_TAKES[declared.type][0]}.")
