"""A copy is whole or says that it is not, and never replaces anything but an earlier copy."""

import itertools
from contextlib import suppress

import pytest
from changing import STORE_CALLS, Fault, contents, intercepted, orphans, scores, seeded
from conftest import Site
from corpus import documents, stored
from proxies import API_KEY, recording
from samples import write
from tampering import back_up, delete, pages

from cluspr_es import IntegrityError, StoreError, UsageError
from cluspr_es.lifecycle import copying
from cluspr_es.store.base import STATISTICS


def beside(site, name="copy.db"):
    other = Site(site.folder)
    other.name, other.store = site.name, str(site.folder / name)
    return other


def assert_same(docs, site):
    with site.open() as copy:
        assert (contents(copy), scores(copy), copy.topics()) == (contents(docs), scores(docs), docs.topics())
        assert copy.verify().damage == [] and orphans(copy) == 0


@pytest.mark.parametrize("statistics", ["sealed", "open"])
def test_there_and_back_with_sources_settings_and_erasures(site, statistics):
    docs, _ = seeded(site, statistics=statistics, language="de")
    docs.index(folder := write(site.folder / "in", {"a.txt": "one", "b.txt": "two", "c.log": "x"}), exclude=["*.log"])
    docs.delete(["in/b.txt"], purge=True)
    before, other = stored(site), beside(site)
    assert site.json("copy", "--to", other.store)["documents"] == 41
    assert_same(docs, other)
    assert site.json("status", env={"CLUSPR_STORE": ""})["store"] == docs.location
    docs.drop()
    with other.open() as copy:
        copy.copy(site.store)
        assert_same(copy, site)
    assert stored(site).keys() == before.keys() and any(i == STATISTICS for i, _ in before) == (statistics == "open")
    with site.open(language="de") as back:
        report = back.index(folder)
    assert (report.added, report.unchanged, report.erased) == (0, 1, 1)


def test_a_second_copy_sends_only_what_is_new_and_follows_purges_and_rotations(local):
    (docs, _), other = seeded(local, 2000), beside(local)
    docs.copy(other.store)
    assert docs.copy(other.store).sent == 0
    docs.add(documents(2, prefix="new"))
    done = docs.copy(other.store)
    assert 0 < done.sent < done.pages / 2
    for change in (lambda: docs.delete(["d1"], purge=True), docs.rotate_key):
        change()
        docs.copy(other.store)
        assert_same(docs, other)


def test_only_an_untouched_earlier_copy_is_replaced(local):
    (docs, _), old, new, foreign = seeded(local), *(beside(local, name) for name in ("old.db", "new.db", "other.db"))
    docs.copy(old.store)
    docs.add(documents(1, prefix="new"))
    docs.copy(new.store)
    foreign.create().close()

    def refused(source, target, why):
        before = back_up(target)[1]
        with source.open() as opened, pytest.raises(UsageError, match=why):
            opened.copy(target.store)
        assert back_up(target)[1] == before

    refused(old, new, "is a later copy")
    refused(new, local, "not an untouched copy")
    refused(local, foreign, "another collection")
    refused(local, local, "Name another store")
    old.run("delete", "d1")
    refused(local, old, "not an untouched copy")


@pytest.mark.parametrize("earlier", [False, True])
def test_a_failure_at_any_call_of_the_target_is_resumed(local, monkeypatch, earlier):
    (docs, _), make, fault = seeded(local), copying.destination, None

    def faulty(*arguments):
        store = (target := make(*arguments)).store
        for name in STORE_CALLS if fault else ():
            setattr(store, name, lambda *a, n=name, real=getattr(store, name), **o: fault(n, lambda: real(*a, **o)))  # noqa: B008
        return target

    monkeypatch.setattr(copying, "destination", faulty)
    for turn in itertools.count(0, 3):
        other, fault = beside(local, f"{turn}.db"), None
        old = contents(docs) if earlier and docs.copy(other.store) else None
        docs.add(documents(1, prefix=f"t{turn}x"))
        fault = struck = Fault(turn // 2, turn % 2, lasting=True)
        with suppress(StoreError):
            docs.copy(other.store)
        with suppress(*[UsageError] * (not earlier)), other.open() as copy:
            assert contents(copy) in (old, contents(docs))
        fault = None
        docs.copy(other.store)
        assert_same(docs, other)
        if not struck.struck:
            break
    assert turn > 20


def test_damage_is_never_copied_and_a_damaged_copy_is_mended(site):
    (docs, _), other = seeded(site), beside(site)
    store, [address] = site.raw(), pages(site, "text")
    [page] = store.get([address])
    store.put([(*address, page[::-1])])
    with pytest.raises(IntegrityError):
        docs.copy(other.store)
    assert "unfinished" in other.run("search", "soil", code=2).stderr
    store.put([(*address, page)])
    docs.copy(other.store)
    other.raw().put([(*address, page[::-1])])
    delete(other, pages(other, "lexicon")[:1])
    assert docs.copy(other.store).sent == 2
    assert_same(docs, other)


def test_a_writer_may_replace_files_meanwhile(local):
    (docs, _), other, calls = seeded(local), beside(local), itertools.count()

    def purge_once(name, call):
        if name == "get" and next(calls) == 2:
            with local.open() as writer:
                writer.delete(["d1"], purge=True)
        return call()

    with intercepted(docs, purge_once):
        assert docs.copy(other.store).documents == 39
    assert_same(docs, other)


def test_one_servers_credentials_are_not_sent_to_another(remote, proxy):
    seeded(remote)
    with recording(remote.store) as (address, traffic):
        remote.run("copy", "--to", address, env={"CLUSPR_API_KEY": API_KEY}, code=2)  # it is the same collection there
    assert traffic and not any(API_KEY.encode() in stream for stream in traffic)
    guarded = "copy", "--to", f"{proxy[0]}/key", "--to-ca-cert", proxy[1] / "ours.pem"
    assert "CLUSPR_TO_API_KEY" in remote.run(*guarded, code=4).stderr
    assert "the same store" in remote.run(*guarded, env={"CLUSPR_TO_API_KEY": API_KEY}, code=2).stderr
