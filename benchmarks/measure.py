"""Clocks, a memory gauge and a slow link."""

import json
import os
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import numpy as np
import psutil

CLUSPR = str(Path(sys.executable).with_name("cluspr"))


def seconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def command(*arguments: object) -> dict[str, float]:
    """Run `cluspr`. Memory is the peak sum over its processes, sampled 20 times a second."""
    started, peak = time.perf_counter(), 0
    process = psutil.Popen([CLUSPR, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    ended: list[tuple[bytes, float]] = []
    waiter = threading.Thread(target=lambda: ended.append((process.communicate()[1], time.perf_counter())))
    waiter.start()
    family, samples = [process], 0
    while waiter.is_alive():
        with suppress(psutil.Error):
            family = family if (samples := samples + 1) % 10 else [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        waiter.join(0.05)
    if process.returncode not in (0, 3):
        raise RuntimeError(ended[0][0].decode())
    return {"s": round(ended[0][1] - started, 2), "MB": round(peak / 1e6)}


@contextmanager
def serving(target: list[str]) -> Iterator[tuple[psutil.Process, dict[str, str]]]:
    environment = os.environ | {"CLUSPR_SERVE_TOKEN": ""}
    arguments = [CLUSPR, "serve", "--port", "0", "--json", *target]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, env=environment) as process:
        try:
            yield psutil.Process(process.pid), json.loads(process.stdout.readline())
        finally:
            process.terminate()


_FIRST_QUERY = """
import sys, time
from cluspr_es import Collection
name, home, store, text, preload = sys.argv[1:]
started = time.perf_counter()
docs = Collection.open(name, home, store, preload=preload == "True")
opened = time.perf_counter()
docs.search(text, mode="lexical", plain=True)
print(opened - started, time.perf_counter() - opened)
"""


def first_query(*arguments: object) -> list[float]:
    """The seconds that a new process takes to open a collection, and then to answer one query."""
    return list(map(float, subprocess.check_output([sys.executable, "-c", _FIRST_QUERY, *map(str, arguments)]).split()))


def summary(times: Sequence[float]) -> dict[str, float]:
    median, p95, worst = (round(float(value) * 1000, 2) for value in np.percentile(times, [50, 95, 100]))
    return {"median ms": median, "p95 ms": p95, "max ms": worst}


def race(engines: Mapping[str, Callable[[str], Any]], queries: Sequence[str]) -> dict[str, dict[str, float]]:
    """Engines take turns of 50 queries, so that all meet the same noise."""
    times: dict[str, list[float]] = {name: [] for name in engines}
    for at in range(0, len(queries), 50):
        for name, engine in engines.items():
            for query in queries[at : at + 50]:
                started = time.perf_counter()
                engine(query)
                times[name].append(time.perf_counter() - started)
    return {name: summary(values) for name, values in times.items()}


def round_trips(requests: Sequence[float], delay: float) -> int:
    """Requests that were on their way together count once."""
    starts: list[float] = []
    for at in requests:
        if not starts or at >= starts[-1] + delay:
            starts.append(at)
    return len(starts)


@contextmanager
def slow_link(url: str, delay: float) -> Iterator[tuple[str, list[float]]]:
    """A loopback proxy that holds each request back. Gives its URL, and a list that gains the time of each request."""
    target, requests = urlsplit(url), list[float]()

    def pump(source: socket.socket, sink: socket.socket, outbound: bool) -> None:
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with suppress(OSError), source:
            while data := source.recv(1 << 20):
                if outbound and data.startswith((b"POST /", b"GET /", b"PUT /")):
                    requests.append(time.monotonic())
                    time.sleep(delay)
                sink.sendall(data)

    def accept() -> None:
        with suppress(OSError):
            while True:
                client, server = listener.accept()[0], socket.create_connection((target.hostname, target.port))
                for ends in ((client, server, True), (server, client, False)):
                    threading.Thread(target=pump, args=ends, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}", requests
