"""`serve`."""

import os
import sys
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Annotated

from typer import Option

from cluspr_es.cli import tuning
from cluspr_es.cli.common import Target, command, opened
from cluspr_es.cli.output import say
from cluspr_es.errors import UsageError

_MOST_BY_DEFAULT = 8  # processes; the first cannot keep more busy


@command()
def serve(
    target: Target,
    port: Annotated[int, Option(min=0, max=65535, help="0 takes a free one.")] = 9280,
    host: Annotated[str, Option(help="The address to listen on. Past loopback it needs TLS.")] = "127.0.0.1",
    also: Annotated[list[str] | None, Option(help="Another collection of this home to serve. May be repeated.")] = None,
    allow_host: Annotated[list[str] | None, Option(help="Another name that clients reach the service by.")] = None,
    tls_cert: Annotated[Path | None, Option(help="The service's certificate chain, as PEM.")] = None,
    tls_key: Annotated[Path | None, Option(help="The certificate's key, if it is in another file.")] = None,
    mode: Annotated[str, Option(help="How `_search` ranks: lexical, semantic or neural.")] = "lexical",
    timeout: Annotated[float, Option(min=0.001, help="Seconds for a search that gives no `timeout`.")] = 30.0,
    workers: Annotated[int | None, Option(min=1, max=64, help="Processes that search (one a core, up to 8).")] = None,
    cache_mb: Annotated[int | None, Option(min=0, help="Memory for caches (160 to 1,024, by size).")] = None,
    no_create: Annotated[bool, Option("--no-create", help="Refuse to create the collection.")] = False,
    language: Annotated[str | None, Option(help="The language of a new collection (en).")] = None,
    model: Annotated[str | None, Option(help="The model of a new collection: a name, a folder or none.")] = None,
) -> None:
    """Serve Elasticsearch's search API and a search page. The token is CLUSPR_SERVE_TOKEN, or a new one."""
    from cluspr_es.search.options import SearchOptions
    from cluspr_es.server.app import Service
    from cluspr_es.server.listening import LOOPBACK_NAMES, Listener
    from cluspr_es.server.workers import start
    from cluspr_es.store.base import Patience

    tuning.for_serving()
    SearchOptions(mode=mode)  # refuses an unknown mode now, not at the first search
    listener = Listener.bind(host, port, tls_cert, tls_key)
    brief = Patience(retries=2, silence=4)  # a client can retry for itself, but only once it is answered
    location = target.locate(language=language, model=model, cache_mb=cache_mb, patience=brief)
    with listener.socket, ExitStack() as stack:
        names = [name for name in dict.fromkeys(also or ()) if name != location.name]
        beside = [stack.enter_context(target.open(name=name, cache_mb=cache_mb, patience=brief)) for name in names]
        docs = stack.enter_context(opened(location, create=not no_create))
        if location.created:
            known = f" Other collections: {', '.join(names)}." if (names := location.others()) else ""
            say(f"The collection {docs.name!r} is new and empty.{known}")
        for each in (docs, *beside):
            each.sync()
        others = start(_processes(workers), [docs, *beside], [listener.socket])
        service = stack.enter_context(closing(Service([docs, *beside], listener.token, mode, timeout, others)))
        server = listener.server(service.app([*LOOPBACK_NAMES, host, *(allow_host or ())]), service.stop)
        url, shown = listener.url, listener.token if listener.generated else None
        lines = f"Serving {location} at {url}\nSearch page: {url}/ui\nToken: {shown or 'from CLUSPR_SERVE_TOKEN'}"
        about = {"collection": docs.name, "store": docs.location, "url": url, "token": shown, "new": location.created}
        target.report(about, lambda: say(lines))
        sys.stdout.flush()
        with suppress(KeyboardInterrupt):
            server.run([listener.socket])


def _processes(asked: int | None) -> int:
    if sys.platform == "linux":
        return asked or min(len(os.sched_getaffinity(0)), _MOST_BY_DEFAULT)
    if (asked or 1) > 1:
        raise UsageError("More than one of --workers needs Linux, the only system on which forking is safe.")
    return 1
