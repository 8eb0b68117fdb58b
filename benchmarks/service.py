"""Time `cluspr serve` against the library. Then scroll it, and let 16 clients search it, while it is written to.

The corpus is JSON Lines of {"_id", "text"} or a folder of .txt files; the query file is JSON Lines with "text".
"""

import argparse
import http.client
import json
import os
import random
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from threading import Event
from typing import Any

import psutil
from clients import CLIENTS, Client
from measure import command, race, serving, summary

from cluspr_es import Collection

BATCH = 50


def megabytes(service: psutil.Process) -> int:
    """With its workers."""
    return round(sum(each.memory_info().rss for each in [service, *service.children()]) / 1e6)


def latency(docs: Collection, client: Client, queries: list[str]) -> dict[str, Any]:
    """Ten lexical hits, warm, for unseen queries. The service also counts the matches and returns whole documents."""
    engines = {
        "library": lambda text: docs.search(text, 10, "lexical", plain=True),
        "service": client.search,
        "service, no total or source": partial(client.search, track_total_hits=False, _source=False),
    }
    engines["service, one field"] = partial(client.search, field="text")
    race(engines, queries[: len(queries) // 2])
    unseen = queries[len(queries) // 2 :]  # the service has one cache, so each way of asking it gets its own queries
    return {
        name: race({"": engine}, unseen[at :: len(engines)])[""] for at, (name, engine) in enumerate(engines.items())
    }


def keep_searching(client: Client, queries: list[str], end: float, errors: Counter[str]) -> list[float]:
    times = []
    while (started := time.monotonic()) < end:
        try:
            client.search(random.choice(queries))
            times.append(time.monotonic() - started)
        except (RuntimeError, OSError, http.client.HTTPException) as error:
            errors[str(error)] += 1
    return times


def keep_writing(client: Client, texts: list[str], target: list[str], delay: float, stop: Event) -> dict[str, Any]:
    """A bulk request a second. After the delay, another process re-clusters."""
    due, figures = time.monotonic() + delay, {"documents written": 0}
    lines = cycle(line for text in texts for line in ({"index": {}}, {"text": text}))
    while not stop.is_set():
        if (started := time.monotonic()) > due and "re-clustering" not in figures:
            figures["re-clustering"] = command("cluster", *target)
        if json.loads(client.post("/_bulk", *islice(lines, 2 * BATCH)))["errors"]:
            raise RuntimeError("A bulk item failed.")
        figures["documents written"] += BATCH
        time.sleep(max(0.0, started + 1 - time.monotonic()))
    return figures


def scroll(
    service: psutil.Process, announced: dict[str, str], target: list[str], texts: list[str], size: int
) -> dict[str, Any]:
    started, stop, seen, memory = time.monotonic(), Event(), Counter[str](), []
    with ThreadPoolExecutor(1) as pool:
        pages = Client(announced).scroll()
        seen.update(next(pages))
        writer = pool.submit(keep_writing, Client(announced), texts, target, 3, stop)
        try:
            for ids in pages:
                seen.update(ids)
                memory.append(round(service.memory_info().rss / 1e6))  # no worker scrolls
        finally:
            stop.set()
    counts = {"documents": size, "hits": seen.total(), "different": len(seen), "s": round(time.monotonic() - started)}
    return counts | writer.result() | {"service MB": memory[:: len(memory) // 12 + 1]}


def load(
    service: psutil.Process,
    announced: dict[str, str],
    target: list[str],
    texts: list[str],
    queries: list[str],
    duration: int,
) -> dict[str, Any]:
    end, stop, errors, memory = time.monotonic() + duration, Event(), Counter[str](), []
    with ThreadPoolExecutor(CLIENTS + 1) as pool:
        writer = pool.submit(keep_writing, Client(announced), texts, target, duration / 3, stop)
        clients = [pool.submit(keep_searching, Client(announced), queries, end, errors) for _ in range(CLIENTS)]
        for _ in range(12):
            time.sleep(duration / 12)
            memory.append(megabytes(service))
        stop.set()
    times = [each for client in clients for each in client.result()]
    return {"searches": len(times), "errors": errors, **summary(times), **writer.result(), "service MB": memory}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("queries", type=Path)
    parser.add_argument("--store", help="a server's URL; by default the embedded store")
    parser.add_argument("--seconds", type=int, default=60, help="of load; 0 leaves it out")
    options = parser.parse_args()
    queries = [json.loads(line)["text"] for line in options.queries.read_text().splitlines()]
    with tempfile.TemporaryDirectory() as home:
        name, store = f"bench-{os.urandom(4).hex()}", options.store or f"{home}/store.db"
        target = ["--home", home, "--collection", name, "--store", store]
        with Collection.open(name, home, store, create=True) as docs:
            try:
                docs.index(options.corpus)
                with serving(target) as (service, announced):
                    print("latency:", json.dumps(latency(docs, Client(announced), queries)), flush=True)
                    texts = [document.text for document in islice(docs.export(), 5000)]
                    scrolled = scroll(service, announced, target, texts, docs.status().documents)
                    print("scroll:", json.dumps(scrolled), flush=True)
                    if options.seconds:
                        print("load:", json.dumps(load(service, announced, target, texts, queries, options.seconds)))
            finally:
                docs.drop()


if __name__ == "__main__":
    main()
