"""Page stores: an embedded SQLite file, or an Elasticsearch or OpenSearch server."""

from pathlib import Path
from urllib.parse import urlsplit

from cluspr_es.errors import UsageError
from cluspr_es.store.base import PageStore, ServerOptions


def is_server(location: str) -> bool:
    return "://" in location


def canonical(location: str | Path) -> str:
    """One spelling for each store, safe to print and to save."""
    location = str(location)
    if not is_server(location):
        if location.rpartition(":")[2].rstrip("/").isdigit() and ":" in location:
            raise UsageError("A server's address starts with https:// or http://.")
        return str(Path(location).expanduser().resolve())
    if any(mark in location for mark in "@?#"):
        raise UsageError(
            "The store's URL may not hold credentials or a query. "
            "Set CLUSPR_API_KEY, or CLUSPR_USERNAME and CLUSPR_PASSWORD."
        )
    return ",".join(_node(url.strip()) for url in location.split(","))


def _node(url: str) -> str:
    try:
        parts = urlsplit(url)
        port = parts.port or {"http": 80, "https": 443}.get(parts.scheme)
    except ValueError as error:
        raise UsageError(f"The store's URL is malformed: {error}.") from None
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise UsageError("A store is a file, or a URL like https://host:9200.")
    host = f"[{parts.hostname}]" if ":" in parts.hostname else parts.hostname
    return f"{parts.scheme}://{host}:{port}{parts.path.rstrip('/')}"


def open_store(location: str, collection: str, options: ServerOptions | None = None) -> PageStore:
    if is_server(location):
        from cluspr_es.store.elastic import ElasticStore

        return ElasticStore(location, collection, options or ServerOptions())
    from cluspr_es.store.sqlite import SqliteStore

    return SqliteStore(location, collection)
