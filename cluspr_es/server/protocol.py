"""Elasticsearch's conventions: JSON in and out, options that are refused unless known, and the form of an error."""

import re
import time
from typing import Annotated, Any

import msgspec
from starlette.responses import Response

from cluspr_es.errors import (
    BusyError,
    ClusprError,
    DeadlineError,
    ModelError,
    NotFoundError,
    QueryError,
    StoreError,
    UsageError,
)

Json = dict[str, Any]
Count = Annotated[int, msgspec.Meta(ge=0)]
Scalar = str | bool | int | float

MAX_WINDOW = 10_000

SHARDS = {"total": 1, "successful": 1, "failed": 0}
HEADERS = {"x-elastic-product": "Elasticsearch", "cache-control": "no-store", "x-content-type-options": "nosniff"}

_UNITS = {"nanos": 1e-9, "micros": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600, "d": 86400}
_FAILURES = (
    (QueryError, 400, "query_shard_exception"),
    (NotFoundError, 404, "resource_not_found_exception"),
    (ModelError, 503, "status_exception"),
    (DeadlineError, 504, "search_timeout_exception"),
    (UsageError, 400, "illegal_argument_exception"),
    (BusyError, 429, "es_rejected_execution_exception"),
    (StoreError, 503, "unavailable_shards_exception"),
    (ClusprError, 500, "corrupt_index_exception"),
)


class Strict(msgspec.Struct, forbid_unknown_fields=True):
    """Whatever a subclass does not declare is refused by name."""


class Boosted(Strict, kw_only=True):
    boost: Annotated[float, msgspec.Meta(ge=0, le=1e9)] = 1.0


class Refusal(Exception):
    def __init__(self, reason: str, status: int = 400, type: str = "illegal_argument_exception") -> None:
        super().__init__(reason)
        self.status = status
        self.cause = {"type": type, "reason": reason}

    @classmethod
    def of(cls, error: ClusprError) -> Refusal:
        return next(cls(str(error), status, type) for kind, status, type in _FAILURES if isinstance(error, kind))

    def body(self) -> Json:
        return {"error": {"root_cause": [self.cause], **self.cause}, "status": self.status}

    def response(self) -> Response:
        response = answer(self.body(), self.status)
        if self.status == 401:
            response.headers["www-authenticate"] = "Bearer, ApiKey"  # Basic works too, but would make a browser ask
        return response


def unsupported(what: str) -> Refusal:
    return Refusal(f"{what} is not supported.")


def answer(value: Any, status: int = 200, pretty: bool = False) -> Response:
    data = msgspec.json.encode(value)
    return Response(msgspec.json.format(data) + b"\n" if pretty else data, status, HEADERS, "application/json")


def took(started: float) -> int:
    return int((time.perf_counter() - started) * 1000)


def decode(data: bytes, where: str) -> dict[str, Any]:
    try:
        return msgspec.json.decode(data, type=dict)
    except (ValueError, RecursionError, msgspec.MsgspecError) as error:
        raise Refusal(f"Expected a JSON object in {where}: {error}.", type="parsing_exception") from None


def convert[T](value: Any, shape: type[T], where: str) -> T:
    """Numbers and flags may come as text, as they do in a URL."""
    try:
        return msgspec.convert(value, shape, strict=False)
    except msgspec.ValidationError as error:
        if unknown := re.match(r"Object contains unknown field `(.*?)`", str(error), re.DOTALL):
            raise unsupported(f"[{unknown[1]}] in {where}") from None
        raise Refusal(f"Wrong or unsupported value in {where}: {error}.", type="parsing_exception") from None


def only_entry(value: Any, where: str) -> tuple[str, Any]:
    if not isinstance(value, dict) or len(value) != 1:
        keys = f", not [{', '.join(value)}]" if isinstance(value, dict) else ""
        raise Refusal(f"Expected an object with one key in {where}{keys}.", type="parsing_exception")
    return next(iter(value.items()))


def seconds(value: Any, name: str = "timeout") -> float | None:
    """A time as Elasticsearch spells it. -1 leaves it to the service."""
    if value in (None, -1, "-1"):
        return None
    if not (found := re.fullmatch(rf"(\d{{1,12}}(?:\.\d+)?)({'|'.join(_UNITS)})", str(value))):
        raise Refusal(f"[{name}] takes a number and a unit, such as 500ms or 2m, not [{value}].")
    return float(found[1]) * _UNITS[found[2]]


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
