"""Writers take turns, and readers never notice them."""

import itertools
import math
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from changing import (
    THOROUGH,
    Writer,
    after,
    assert_like_fresh,
    by_id,
    contents,
    elsewhere,
    intercepted,
    manifest,
    orphans,
    seeded,
    step_of,
)
from corpus import documents

from cluspr_es import Document
from cluspr_es.commit import lease
from cluspr_es.commit.manifest_store import ManifestStore
from cluspr_es.errors import BusyError


def read_until(done, docs, writers):
    """Every answer must be one whole state, and no older than what was acknowledged before the question."""
    turn = 0
    while not done.wait(0.02):
        writer = writers[turn % 2]
        least = writer.acknowledged
        hits = by_id(docs.search(f"by{writer.name}", all=True).hits)
        step = hits[writer.name].fields["step"]
        assert step >= least
        assert hits.keys() == after(writer.name, step).keys()
        assert len(docs.search("soil harbour").hits) == 10
        if turn % 10 == 0:
            assert "d39" in contents(docs)
        turn += 1
    return turn


def test_two_writers_and_four_readers(site):
    """The writers have different homes, so only the lease stands between them."""
    docs, live = seeded(site)
    done, second_home = threading.Event(), site.folder / "second"
    with Writer(site, "a") as a, Writer(site, "b", second_home) as b, ThreadPoolExecutor(4) as pool:
        a.wait()
        b.wait()
        readers = [pool.submit(read_until, done, one, [a, b]) for one in (docs, docs, site.open(), elsewhere(site))]
        try:
            done.wait(120 if THOROUGH else 0)
            a.wait(5)
            b.wait(5)
        finally:
            done.set()
        assert all(reader.result() for reader in readers)
    for writer in (a, b):
        step = step_of(docs, writer.name)
        assert step - writer.acknowledged in (0, 1)
        live |= after(writer.name, step)
    assert_like_fresh(docs, live)


def test_threads_may_write_through_one_object(local):
    docs, live = seeded(local)
    more = documents(24, prefix="m")
    with ThreadPoolExecutor(4) as pool:
        assert sum(report.added for report in pool.map(docs.add, [[one] for one in more])) == 24
    assert_like_fresh(docs, live | by_id(more))


def test_a_slow_writer_keeps_its_lease_and_others_are_told(site, monkeypatch):
    monkeypatch.setattr(lease, "TERM", 1.0)
    docs, _ = seeded(site)

    def slowly():
        for other in (site.open(wait=0), elsewhere(site, wait=1.5)):
            with pytest.raises(BusyError, match="Another writer") as refusal:
                other.delete(["d0"])
            assert (refusal.value.exit_code, other.count("onlyd0")) == (7, 1)
        yield Document("slow", "text")

    assert docs.add(slowly()).added == 1


def test_a_dead_writer_on_another_machine_is_outwaited(site):
    docs, live = seeded(site)
    while manifest(docs).holder is None:
        with Writer(site, "w", site.folder / "second") as writer:
            writer.wait()
            while manifest(docs).holder is None:
                pass
    assert site.json("delete", "d0")["removed"] == 1
    del live["d0"]
    assert orphans(docs) == 0
    assert_like_fresh(docs, live | after("w", step_of(docs, "w")))


class Stall:
    """Stops a writer after one call of the store, for so long that a rival takes over and finishes."""

    def __init__(self, at, rival):
        self.at, self.rival = at, rival
        self.struck = False
        self._calls = itertools.count()
        self._others = threading.Lock()

    def __call__(self, name, call):
        result = call()
        with self._others:
            if next(self._calls) == self.at:
                self.struck = True
                self.rival()
        return result


@pytest.mark.parametrize("change", ["add", "shrink"])
def test_a_writer_displaced_at_any_call_harms_nobody(site, monkeypatch, change):
    monkeypatch.setattr(lease, "GRACE", 0)
    monkeypatch.setattr(ManifestStore, "unchanged_for", lambda *_: math.inf)
    docs, live = seeded(site)
    other = elsewhere(site)
    for at in itertools.count(0, 5 if site.on_server and not THOROUGH else 1):
        ours, theirs = documents(2, at + 1, prefix="ours"), documents(2, at + 1, prefix="theirs")
        docs.cluster(max_topics=4)
        stall = Stall(at, lambda theirs=theirs: (other.add(theirs), other.cluster(max_topics=4)))
        with intercepted(docs, stall):
            docs.add(ours) if change == "add" else docs.cluster(max_topics=2)
        live |= by_id(ours * (change == "add") + theirs * stall.struck)
        assert_like_fresh(other, live)
        assert orphans(other) == 0
        if not stall.struck:
            break
    assert at > 5


def test_a_displaced_writer_that_cannot_read_its_input_again_says_so(local, monkeypatch):
    monkeypatch.setattr(ManifestStore, "unchanged_for", lambda *_: math.inf)
    docs, live = seeded(local)

    def overtaken():
        yield Document("lost", "text")
        elsewhere(local).delete([live.pop("d0").id])

    with pytest.raises(BusyError, match="took over"):
        docs.add(overtaken())
    assert_like_fresh(docs, live)
    docs.add([])
    assert orphans(docs) == 0
