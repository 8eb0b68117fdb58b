"""What the tests of changing collections share: checks, faults in the store, and a writer to run as a process."""

import itertools
import os
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager
from pathlib import Path

from corpus import documents

from cluspr_es import Collection, Document
from cluspr_es.commit import lease
from cluspr_es.errors import BusyError, StoreError
from cluspr_es.store.base import STATISTICS
from cluspr_es.writing import batching, merging, update

THOROUGH = os.environ.get("CLUSPR_TEST_THOROUGH") == "1"
QUERIES = ("soil harbour", "the", "invoice -ledger", '"the report"', "run* violin", "n:[2 TO 9] of", "onlyd1 onlyd5")
STORE_CALLS = ("create", "drop", "indices", "put", "get", "delete", "ids", "settle", "scrub", "manifest", "swap")


def by_id(some):
    return {document.id: document for document in some}


def contents(docs):
    found = list(docs.export())
    assert len(found) == len(by_id(found)), "an id is there twice"
    return by_id(found)


def scores(docs):
    searches = [docs.search(query, mode="lexical", **how) for query in QUERIES for how in ({"all": True}, {"limit": 3})]
    return [[(hit.id, hit.score) for hit in results.hits] for results in searches]


def assert_like_fresh(docs, expected):
    """The collection holds these documents, and ranks them as an index made in one go does."""
    assert contents(docs) == expected
    assert docs.verify().damage == []
    with (
        tempfile.TemporaryDirectory() as home,
        Collection.open("fresh", home, Path(home, "db"), create=True, model="none") as fresh,
    ):
        if expected:
            fresh.add(expected.values())
            assert scores(docs) == scores(fresh)


def manifest(docs):
    return docs._location.manifests.read().manifest


def orphans(docs, killed=False):
    """How many pages are stored but not named, or named but not stored.

    A purge that is `killed` may have deleted retired files before it could say so.
    """
    store, named, addresses = docs._location.store, manifest(docs), docs._refresher.snapshot.files.addresses
    pages = {(index, id) for index in store.indices() if index != STATISTICS for id in store.ids(index)}
    retired = set(addresses(named.retired_files()))
    return len(pages ^ (set(addresses(named.live_files())) | (retired & pages if killed else retired)))


def seeded(site, count=40, **options):
    """A collection of at most four topics, and its documents."""
    docs, first = site.create(**options), documents(count)
    docs.add(first[:1])
    docs.cluster(max_topics=4)
    docs.add(first)
    docs.cluster()
    return docs, by_id(first)


def small_segments(monkeypatch, weight=3000, batch=20):
    monkeypatch.setattr(update, "MAX_WEIGHT", weight)
    monkeypatch.setattr(merging, "MAX_WEIGHT", weight)
    monkeypatch.setattr(batching, "BATCH_DOCUMENTS", batch)


@contextmanager
def intercepted(docs, around):
    """Every call of the store becomes `around(name, call)`."""
    store = docs._location.store

    def wrap(name, real):
        return lambda *arguments, **options: around(name, lambda: real(*arguments, **options))

    for name in STORE_CALLS:
        setattr(store, name, wrap(name, getattr(store, name)))
    try:
        yield
    finally:
        for name in STORE_CALLS:
            delattr(store, name)


class Fault:
    """Fails one call of the store, before or after its effect. A lasting one fails every later call too."""

    def __init__(self, at, late, lasting):
        self.at, self.late, self.lasting = at, late, lasting
        self.struck = False
        self._calls = itertools.count()

    def __call__(self, name, call):
        number = next(self._calls)
        if number < self.at or (number > self.at and not self.lasting):
            return call()
        if number == self.at and self.late:
            call()
        self.struck = True
        raise StoreError("injected")


def batch(writer, step):
    made = documents(4, seed=step, prefix=f"{writer}{step}x")
    return [Document(one.id, f"{one.text} by{writer}", fields=one.fields) for one in made]


def after(writer, step):
    """What a writer's steps leave. Each adds four documents, replaces a counter and deletes three older ones."""
    kept = [one for past in range(1, step + 1) for one in batch(writer, past)[: 4 if past > step - 5 else 1]]
    return by_id([*kept, Document(writer, f"by{writer}", fields={"step": step})]) if step else {}


def step_of(docs, writer):
    [counter] = docs.get_many([writer])
    return counter.fields["step"] if counter else 0


class Writer:
    """A process that takes steps until it is killed. `acknowledged` is the last that it said was done."""

    def __init__(self, site, name, home=None):
        self.name = name
        self.acknowledged = 0
        self._progress = threading.Semaphore(0)
        environment = site.environment(CLUSPR_HOME=str(home or site.home), CLUSPR_KEY_FILE=str(key_file(site)))
        self.process = subprocess.Popen([sys.executable, __file__, name], env=environment, stdout=subprocess.PIPE)
        self._listener = threading.Thread(target=self._listen)
        self._listener.start()

    def _listen(self):
        for line in self.process.stdout:
            self.acknowledged = int(line)
            self._progress.release()

    def wait(self, steps=1):
        """Return once so many more steps are done."""
        while self._progress.acquire(blocking=False):
            pass
        for _ in range(steps):
            while not self._progress.acquire(timeout=0.1):
                assert self.process.poll() is None, "the writer failed"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self._listener.join()
        self.process.stdout.close()


def key_file(site):
    [path] = (site.home / "keys").iterdir()
    return path


def elsewhere(site, **options):
    """The collection as a second machine with a copy of the key opens it."""
    return site.open(home=site.folder / "elsewhere", key_file=key_file(site), **options)


def _take_steps(writer):
    lease.GRACE = 0.2  # so that readers do meet deleted files
    with Collection.open(os.environ["CLUSPR_COLLECTION"]) as docs:
        chores = {2: docs.cluster, 5: docs.compact, 8: lambda: docs.delete(purge=True)}
        while True:
            step = step_of(docs, writer) + 1
            counter = Document(writer, f"by{writer}", fields={"step": step})
            try:
                docs.add([*batch(writer, step), counter], delete=[one.id for one in batch(writer, step - 5)[1:]])
                os.write(1, b"%d\n" % step)
                chores.get(step % 10, lambda: None)()
            except BusyError:
                print("busy", file=sys.stderr)


if __name__ == "__main__":
    _take_steps(sys.argv[1])
