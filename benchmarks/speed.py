"""Time cluspr-es beside plaintext OpenSearch and tantivy, in one run. docs/performance.md explains the figures.

The corpus is JSON Lines of {"_id", "text"} or a folder of .txt files; query files are JSON Lines with "text".
"""

import argparse
import json
import os
import re
import shutil
import statistics
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from clients import serve_all
from kinds import ON_FIELDS, ON_TEXT, Kind, every_word, write_with_fields
from measure import command, first_query, race, round_trips, seconds, serving, slow_link, summary
from peers import FRAGMENT, Plaintext, Tantivy, records

from cluspr_es import Collection, Document, QueryError

DELAY = 0.02
PARTS = ("queries", "cold", "delay", "kinds", "service", "filters", "upkeep", "commits")

_COMPARED = {"s": "", "stored MB": ", stored bytes", "median ms": "", "ms a search": ""}
_PEERS = {
    "server": ("plaintext", ""),
    "server lexical": ("plaintext", ", lexical"),
    "server semantic": ("plaintext", ", semantic"),
    "embedded lexical": ("tantivy", ", embedded ÷ tantivy"),
}


class Run:
    def __init__(
        self, corpus: Path, query_files: list[Path], url: str, scratch: Path, embedded: bool, label: str = ""
    ) -> None:
        self.corpus, self.url, self.scratch, self.label = corpus, url, scratch, label
        self.name = f"bench-{os.urandom(4).hex()}"
        self.stores = {"server": url} | ({"embedded": str(scratch / "store.db")} if embedded else {})
        self.plaintext = Plaintext(url, f"plain-{self.name}")
        self.tantivy = Tantivy(scratch / "tantivy") if embedded else None
        self.query_files = query_files
        queries = {
            path.stem: [json.loads(line)["text"] for line in path.read_text().splitlines()] for path in query_files
        }
        self.warm_up = [query for texts in queries.values() for query in texts[: len(texts) // 2]]
        self.unseen = {name: texts[len(texts) // 2 :] for name, texts in queries.items()}
        self.caches: list[int] = []
        self.figures: dict[str, Any] = {}

    def note(self, label: str, figures: Any) -> None:
        self.figures[label] = figures
        print(f"{self.label}{label}: {json.dumps(figures)}", flush=True)

    def target(self, store: str) -> list[str]:
        return ["--home", str(self.scratch), "--collection", self.name, "--store", self.stores[store]]

    def cli(self, store: str, *arguments: object) -> dict[str, float]:
        return command(*arguments, *self.target(store))

    def open(self, store: str, **options: Any) -> Collection:
        if "home" in options:  # another machine, with the first one's key
            options["key_file"] = self.open(store).key_file
        return Collection.open(self.name, options.pop("home", self.scratch), self.stores.get(store, store), **options)

    def warm(self, store: str, mode: str = "lexical", typed: bool = False, **options: Any) -> Callable[..., Any]:
        search: Callable[..., Any] = partial(self.open(store, **options).search, mode=mode, plain=True)
        search = partial(_as_typed, search) if typed else search
        for query in self.warm_up:
            search(query)
        return search

    def index(self) -> None:
        took = seconds(lambda: self.plaintext.index(self.corpus))
        self.note(
            "index, plaintext", {"s": round(took, 2), "stored MB": self.plaintext.stored(self.plaintext.name) / 1e6}
        )
        figures = self.cli("server", "index", self.corpus)
        self.note("index, server", figures | {"stored MB": self.plaintext.stored(f"{self.name}-*") / 1e6})
        if tantivy := self.tantivy:
            self.note("index, tantivy", {"s": round(seconds(lambda: tantivy.index(self.corpus)), 2)})
            figures = self.cli("embedded", "index", self.corpus)
            self.note("index, embedded", figures | {"stored MB": os.path.getsize(self.stores["embedded"]) / 1e6})

    def queries(self) -> None:
        peers = {"plaintext": self.plaintext.search} | ({"tantivy": self.tantivy.search} if self.tantivy else {})
        for _ in range(3):  # the server's JIT needs more than one pass
            race(peers, self.warm_up)
        ours = {f"{store} {mode}": self.warm(store, mode) for store in self.stores for mode in ("lexical", "semantic")}
        ours["server lexical, read as query syntax"] = self.warm("server", typed=True)
        ours["server lexical by pages"] = self.warm("server", home=self.scratch / "by-pages", reads="pages")
        ours |= {f"server lexical with {mb} MB of cache": self.warm("server", cache_mb=mb) for mb in self.caches}
        for name, texts in self.unseen.items():
            for engine, figures in race(peers | ours, texts).items():
                self.note(f"{name}, {engine}", figures)

    def cold(self) -> None:
        texts = [text for texts in self.unseen.values() for text in texts[:25]]
        shutil.rmtree(self.scratch / "cache")
        self.note("first sync, the whole command", self.cli("server", "sync"))
        for store in self.stores:
            for preload in (True, False) if store == "server" else (False,):
                runs = [first_query(self.name, self.scratch, self.stores[store], text, preload) for text in texts[::2]]
                opening, first = (summary(times) for times in zip(*runs, strict=True))
                self.note(f"a process's first query, {store} lexical, preload {preload}", first | {"open": opening})
            shell = [self.cli(store, "search", _words(text))["s"] for text in texts[::7]]
            self.note(f"cold shell, {store} semantic", {"s": statistics.median(shell)})
            self.note(
                f"a file of queries, {store} semantic", self.cli(store, "search", "--queries", self.query_files[0])
            )

    def delay(self) -> None:
        texts = [text for texts in self.unseen.values() for text in texts[:100]]
        for mode in ("lexical", "semantic"):
            with slow_link(self.url, DELAY) as (url, requests):
                search, trips, times = self.warm(url, mode), [], []
                for text in texts:
                    requests.clear()
                    times.append(seconds(partial(search, text)))
                    trips.append(round_trips(requests, DELAY))
            self.note(
                f"20 ms away, {mode}", summary(times) | {"mean trips": statistics.mean(trips), "most": max(trips)}
            )

    def _short_queries(self) -> list[str]:
        return _as_words([*self.unseen.values()][-1])

    def _compare(
        self, name: str, kind: Kind, ours: Callable[[str], Any], theirs: Callable[[Any], Any], count: int = 200
    ) -> None:
        engines = {"plaintext": lambda text: theirs(kind(text)[1]), "server": lambda text: ours(kind(text)[0])}
        race(engines, warm_up := _as_words(self.warm_up)[-count:])
        race({"": engines["plaintext"]}, warm_up * 2)
        for engine, figures in race(engines, self._short_queries()[:count]).items():
            self.note(f"{name}, {engine}", figures)

    def _with_fragment(self, query: Any) -> Any:
        return self.plaintext.ask(query, highlight=FRAGMENT)

    def kinds(self) -> None:
        search = self.warm("server")
        for name, kind in ON_TEXT.items():
            self._compare(name, kind, partial(search, plain=False), self._with_fragment)
        everything = partial(search, plain=False, all=True)
        self._compare("--all, every word", every_word, everything, self.plaintext.ask_all, 30)
        self.note("neural", race({"": partial(search, mode="neural")}, self._short_queries()[:15])[""])

    def service(self) -> None:
        """The engines take turns, and no timed query is asked twice."""
        with serving(self.target("server")) as (_, announced):
            targets = {
                "plaintext": {"url": self.url, "collection": self.plaintext.name, "token": ""},
                "server": announced,
            }
            for target in [*targets.values()] * 3:
                serve_all(target, self.warm_up)
            for name, texts in self.unseen.items():
                turns = [[serve_all(target, texts[at::2]) for target in targets.values()] for at in range(2)]
                for engine, times in zip(targets, zip(*turns, strict=True), strict=True):
                    self.note(
                        f"16 clients, {name}, {engine}", {"ms a search": round(1000 * sum(times) / len(texts), 2)}
                    )

    def filters(self) -> None:
        write_with_fields(self.corpus, corpus := self.scratch / "fields.jsonl")
        with closing(Run(corpus, self.query_files, self.url, self.scratch, False, "with fields, ")) as run:
            run.index()
            search = partial(run.warm("server"), plain=False)
            for name, kind in ON_FIELDS.items():
                run._compare(name, kind, search, run._with_fragment)
        self.figures |= {run.label + label: figures for label, figures in run.figures.items()}

    def upkeep(self) -> None:
        for action in ("cluster", "export", "verify"):
            self.note(action, self.cli("server", action))

    def commits(self) -> None:
        texts = [record.text[:2000] for record in islice(records(self.corpus), 0, 400_000, 20)]
        unseen = [text for texts in self.unseen.values() for text in texts]
        for store in self.stores:
            with self.open(store) as docs:
                adds = [seconds(partial(docs.add, _fresh(texts, n * 100, 100))) for n in range(10)]
                self.note(f"add 100, {store}", summary(adds))
                adds = [seconds(partial(docs.add, _fresh(texts, 1000 + n * 10, 10))) for n in range(1000)]
                self.note(f"add 10, 1,000 times, {store}", summary(adds) | {"segments": docs.status().segments})
                self.note(f"after those commits, {store}", race({"": self.warm(store)}, unseen)[""])
                self.note(f"compact, {store}", self.cli(store, "compact"))
                self.note(f"compacted, {store}", race({"": self.warm(store)}, unseen)[""])

    def close(self) -> None:
        self.plaintext.close()
        self.cli("server", "drop", "--yes", "--force")


def _as_typed(search: Callable[..., Any], text: str) -> Any:
    try:
        return search(text, plain=False)
    except QueryError:
        return search(text)


def _words(text: str) -> str:
    return " ".join(re.findall(r"[a-z0-9]+", text.lower()))


def _as_words(texts: list[str]) -> list[str]:
    return [words for text in texts if len(words := _words(text)) > 5]


def _fresh(texts: list[str], first: int, count: int) -> list[Document]:
    return [Document(f"new-{n}", f"{texts[n % len(texts)]} new{n}") for n in range(first, first + count)]


def ratios(figures: dict[str, Any]) -> Iterator[tuple[str, float]]:
    """Each of our times and sizes, divided by its peer's."""
    for label, ours in figures.items():
        work, _, engine = label.rpartition(", ")
        if engine in _PEERS and (theirs := figures.get(f"{work}, {_PEERS[engine][0]}")):
            for key in [key for key in _COMPARED if key in ours.keys() & theirs.keys()]:
                yield f"{work}{_PEERS[engine][1]}{_COMPARED[key]}", ours[key] / theirs[key]


def plot(figures: dict[str, Any], path: Path) -> None:
    from matplotlib.figure import Figure

    labels, values = zip(*reversed(list(ratios(figures))), strict=True)
    figure = Figure((8, 0.8 + 0.24 * len(labels)), layout="constrained")
    axes = figure.subplots()
    axes.bar_label(axes.barh(labels, values, color="#2a6f97"), fmt="%.2f×", padding=3)
    axes.axvline(1, color="black", linewidth=1)
    axes.set_xlabel("cluspr-es ÷ plaintext OpenSearch: time, at the median (less is better)")
    axes.margins(x=0.15, y=0.01)
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("queries", type=Path, nargs="+", help="the first half of each warms up, the second is timed")
    parser.add_argument("--store", required=True, help="the server's URL")
    parser.add_argument("--parts", nargs="*", choices=PARTS, default=PARTS, help="what to time besides indexing")
    parser.add_argument("--server-only", action="store_true", help="leave out tantivy and the embedded store")
    parser.add_argument("--caches", type=int, nargs="*", default=[], help="other cache sizes to time, in MB")
    parser.add_argument("--plot", type=Path)
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as scratch,
        closing(Run(options.corpus, options.queries, options.store, Path(scratch), not options.server_only)) as run,
    ):
        run.caches = options.caches
        run.index()
        for part in options.parts:
            getattr(run, part)()
    if options.plot:
        plot(run.figures, options.plot)


if __name__ == "__main__":
    main()
