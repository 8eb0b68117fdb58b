"""What a client declares of an index. Whatever would change an answer, and is not honoured, is refused."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any, Literal, NamedTuple

import msgspec

from cluspr_es.fields.flat import as_text, check_depth, leaves
from cluspr_es.fields.vectors import VectorField
from cluspr_es.server.protocol import Json, Refusal, Strict, convert, only_entry, unsupported
from cluspr_es.server.source import is_named

MAX_DECLARED = 1000
MAX_BYTES = 256 << 10
TYPES = {
    **dict.fromkeys(["text", "match_only_text"], "text"),
    **dict.fromkeys(["long", "integer", "short", "byte"], "long"),
    **dict.fromkeys(["double", "float"], "double"),
    **{name: name for name in ("keyword", "date", "boolean", "dense_vector")},
}

_ISO_FORMATS = {"strict_date_optional_time", "date_optional_time", "epoch_millis"}
_IDLE_SETTINGS = """number_of_* auto_expand_replicas refresh_interval codec routing.allocation.* mapping.*.limit
    translog.* similarity.* replication.type uuid creation_date provided_name version.*""".split()

Analyzer = Literal["standard", "snowball", "english"]


class _Property(Strict):
    type: str = "object"
    properties: dict[str, Json] = {}  # noqa: RUF012
    fields: dict[str, Json] = {}  # noqa: RUF012
    analyzer: Analyzer = "standard"
    search_analyzer: Analyzer = "standard"
    format: str = "strict_date_optional_time"
    dims: int | None = None
    element_type: Literal["float"] = "float"
    similarity: str = "cosine"
    store: bool = False
    # These say how Lucene should store a field.
    index: bool = True
    doc_values: bool = True
    norms: bool = True
    eager_global_ordinals: bool = False
    ignore_above: int = 0
    term_vector: str = ""
    index_options: Any = None
    meta: Any = None


class _Template(Strict):
    match_mapping_type: Literal["string"]
    mapping: Json
    match: Literal["*"] = "*"
    path_match: Literal["*"] = "*"


class _Tree(Strict):
    properties: dict[str, Json] = {}  # noqa: RUF012
    dynamic: bool | Literal["true", "false", "strict"] = True
    dynamic_templates: list[Json] = []  # noqa: RUF012
    meta: Any = msgspec.field(default=None, name="_meta")


class Declared(NamedTuple):
    path: str  # in the source; a multi-field has its parent's
    type: str  # one of the values of TYPES
    dimensions: int | None = None
    similarity: str = "cosine"


class Mapping:
    def __init__(self, tree: Json, settings: dict[str, str]) -> None:
        check_depth(tree.values())
        parsed = convert(tree, _Tree, "the mapping")
        self.tree, self.settings = tree, settings
        self.fields = dict(_declarations(parsed.properties, ""))
        self.dynamic = as_text(parsed.dynamic)
        self.strings_are_keywords = bool(list(map(_check_template, parsed.dynamic_templates)))

    def extended(self, tree: Json, settings: Json) -> Mapping:
        check_depth([tree, settings])
        after = Mapping(merged(self.tree, tree), self.settings | _flat_settings(settings))
        for name, before in self.fields.items():
            if (now := after.fields.get(name)) != before and not (now and now._replace(dimensions=None) == before):
                raise Refusal(f"mapper [{name}] cannot be changed from type [{before.type}], or in its vectors.")
        if len(after.fields) > MAX_DECLARED or len(after.encoded()) > MAX_BYTES:
            raise Refusal(f"A mapping may have at most {MAX_DECLARED:,} fields and {MAX_BYTES >> 10} KiB.")
        return after

    def encoded(self) -> str:
        return msgspec.json.encode([self.tree, self.settings]).decode() if self.tree or self.settings else ""


@lru_cache(64)
def decode_mapping(encoded: str) -> Mapping:
    return Mapping(*msgspec.json.decode(encoded)) if encoded else Mapping({}, {})


def merged(old: Json, new: Json) -> Json:
    """Objects are merged, and any other value is replaced."""
    both = [key for key in old.keys() & new.keys() if isinstance(old[key], dict) and isinstance(new[key], dict)]
    return old | new | {key: merged(old[key], new[key]) for key in both}


def _declarations(properties: dict[str, Json], within: str) -> Iterator[tuple[str, Declared]]:
    for key, body in properties.items():
        own = _property(name := within + key, body)
        if own.type == "object":
            yield from _declarations(own.properties, f"{name}.")
            continue
        if own.type == "dense_vector":
            if "." in name or own.fields:
                raise unsupported(f"The vector [{name}], which is inside an object or has multi-fields,")
            VectorField(name, 1 if own.dims is None else own.dims, own.similarity)
            yield name, Declared(name, own.type, own.dims, own.similarity)
            continue
        yield name, Declared(name, TYPES[own.type])
        for suffix, inner in own.fields.items():
            if (kind := TYPES.get(_property(f"{name}.{suffix}", inner).type)) not in ("text", "keyword"):
                raise unsupported(f"The multi-field [{name}.{suffix}], which is neither text nor a keyword,")
            yield f"{name}.{suffix}", Declared(name, kind)


def _property(name: str, body: Json) -> _Property:
    if (kind := body.get("type", "object")) not in (*TYPES, "object"):
        raise Refusal(f"The type [{kind}] of [{name}] is not supported. Use one of: {', '.join(TYPES)}, object.")
    own = convert(body, _Property, f"the mapping of [{name}]")
    if own.store or (own.properties and kind != "object"):
        raise unsupported(f"[{'store' if own.store else 'properties'}] in the mapping of [{name}]")
    if not _ISO_FORMATS.issuperset(own.format.split("||")):
        raise unsupported(f"The format [{own.format}] of [{name}]")
    return own


def _check_template(named: Json) -> None:
    name, body = only_entry(named, "[dynamic_templates]")
    own = _property(name, convert(body, _Template, f"the dynamic template [{name}]").mapping)
    if own.type != "keyword" or own.fields:
        raise unsupported(f"The dynamic template [{name}], which does not make every string a keyword,")


def _flat_settings(settings: Json) -> dict[str, str]:
    """They are kept to be shown again. None of them has anything to act on."""
    flat = {name.removeprefix("index."): as_text(value) for name, value in leaves(settings)}
    for name, value in flat.items():
        is_other_similarity = is_named(name, ["similarity.*.type"]) and value != "BM25"
        if is_other_similarity or not is_named(name, _IDLE_SETTINGS):
            raise unsupported(f"The setting [index.{name}] of [{value}]")
    return flat
