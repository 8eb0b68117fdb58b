"""One suite for both page stores."""

import os
import random
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from unittest.mock import Mock

import pytest
from opensearch import call

from cluspr_es.errors import IntegrityError, StoreError, UsageError
from cluspr_es.store import canonical, open_store
from cluspr_es.store.base import CENTRAL, STATISTICS, ConflictError


@pytest.fixture
def store(site):
    with closing(site.raw()) as opened:
        yield opened


def test_an_absent_collection_is_empty_and_reading_creates_nothing(site, store):
    assert (store.manifest(), store.indices(), list(store.ids(CENTRAL))) == (None, [], [])
    assert site.name not in store.collections()
    assert not list(site.folder.iterdir())


def test_records_come_back_in_the_order_asked(store):
    store.create([CENTRAL, "topic-00", STATISTICS])
    store.create([CENTRAL])
    store.put([(CENTRAL, "a", b"\0\xff"), ("topic-00", "a", b"other"), (STATISTICS, "t", b'{"df":1}')])
    asked = [("topic-00", "a"), (CENTRAL, "b"), (CENTRAL, "a"), ("topic-07", "a"), (STATISTICS, "t"), (CENTRAL, "a")]
    assert store.get(asked) == [b"other", None, b"\0\xff", None, b'{"df":1}', b"\0\xff"]
    assert store.get([]) == []
    assert store.indices() == [CENTRAL, STATISTICS, "topic-00"]


def test_put_replaces_and_delete_ignores_what_is_absent(store):
    store.swap(b"manifest", None)
    store.put([(CENTRAL, "a", b"1"), (CENTRAL, "b", b"2")])
    store.put([(CENTRAL, "a", b"3")])
    store.delete([(CENTRAL, "b"), (CENTRAL, "c"), ("topic-00", "a")])
    assert store.get([(CENTRAL, "a"), (CENTRAL, "b")]) == [b"3", None]
    assert list(store.ids(CENTRAL)) == ["a"]
    assert store.indices() == [CENTRAL]


def test_more_records_and_bytes_than_one_request_holds(store):
    rng = random.Random(0)
    records = [(CENTRAL, f"p{n}", rng.randbytes(4096 if n < 1700 else 1)) for n in range(10_050)]
    store.create([CENTRAL])
    store.put(records)
    store.settle()
    assert store.get([record[:2] for record in records]) == [record[2] for record in records]
    assert sorted(store.ids(CENTRAL)) == sorted(record[1] for record in records)


def test_a_swap_needs_the_current_version(site, store):
    first = store.swap(b"one", None)
    second = store.swap(b"two", first)
    for stale in (None, first):
        with pytest.raises(ConflictError):
            store.swap(b"late", stale)
    assert store.manifest() == (b"two", second)
    assert store.version_during(int) == (0, second)
    assert site.name in store.collections()


def test_the_version_can_be_asked_for_while_other_work_uses_the_store(store):
    first = store.swap(b"first", None)
    store.put([(CENTRAL, "a", b"1")])

    def nested(_):
        return store.version_during(lambda: store.get([(CENTRAL, "a")]))

    with ThreadPoolExecutor(80) as pool:  # more than there are connections
        assert list(pool.map(nested, range(240))) == [([b"1"], first)] * 240
    with pytest.raises(TimeoutError, match="its own"):
        store.version_during(Mock(side_effect=TimeoutError("its own")))
    second = store.swap(b"second", first)
    assert store.version_during(int) == (0, second)
    store.drop(store.indices())
    assert store.version_during(int) == (0, None)


def test_racing_creators_and_writers_lose_nothing(site, store):
    def count(_):
        with closing(site.raw()) as own:
            with suppress(ConflictError):
                own.swap(b"0", None)
            done = 0
            while done < 10:
                value, version = own.manifest()
                with suppress(ConflictError):
                    own.swap(b"%d" % (int(value) + 1), version)
                    done += 1

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(count, range(4)))
    assert store.manifest()[0] == b"40"
    assert not site.on_server or len(call(f"{site.store}/{site.name}-*/_alias")) == 1


def test_a_stale_swap_fails_after_drop_and_after_creation_anew(store):
    stale = store.swap(b"old", None)
    store.drop([CENTRAL])
    with pytest.raises(ConflictError):
        store.swap(b"late", stale)
    assert store.indices() == []
    fresh = store.swap(b"new", None)
    with pytest.raises(ConflictError):
        store.swap(b"late", stale)
    assert store.manifest() == (b"new", fresh)


def test_a_late_write_does_not_bring_a_dropped_index_back(site, store):
    store.create(["topic-00"])
    store.put([("topic-00", "a", b"1")])
    store.drop(["topic-00", "topic-01"])
    with pytest.raises(StoreError, match="dropped"):
        store.put([("topic-00", "b", b"2")])
    store.delete([("topic-00", "a")])
    store.settle()
    assert store.indices() == []
    assert not site.on_server or call(f"{site.store}/{site.name}-*/_alias") == {}
    store.create(["topic-00"])
    assert list(store.ids("topic-00")) == []


@pytest.mark.parametrize("suffix", ["-central", "-topic-00"])
def test_collections_with_overlapping_names_stay_apart(site, store, suffix):
    with closing(open_store(site.store, site.name + suffix)) as other:
        try:
            for each, value in ((store, b"ours"), (other, b"theirs")):
                each.swap(value, None)
                each.create(["topic-00"])
                each.put([("topic-00", "a", value)])
            store.drop(store.indices())
            assert (other.manifest()[0], other.get([("topic-00", "a")])) == (b"theirs", [b"theirs"])
        finally:
            other.drop(other.indices())


def test_another_programs_indices_are_neither_dropped_nor_used(remote):
    dated, same = (f"{remote.store}/{remote.name}-{name}" for name in ("statistics-20240131", "topic-00"))
    call(dated, "PUT")
    call(same, "PUT")
    try:
        with closing(remote.raw()) as store:
            store.drop([STATISTICS, "topic-00"])
            with pytest.raises(StoreError, match="another --collection"):
                store.create(["topic-00"])
        assert len(call(f"{remote.store}/{remote.name}-*/_alias")) == 2
    finally:
        call(f"{dated}?ignore_unavailable=true", "DELETE")
        call(same, "DELETE")


def test_the_server_gets_the_mappings_and_the_shards(remote):
    remote.create(shards=2).close()
    [index] = call(f"{remote.store}/{remote.name}-central").values()
    settings = index["settings"]["index"]
    assert (settings["number_of_shards"], settings["translog"]["durability"]) == ("2", "request")
    assert index["mappings"] == {"dynamic": "strict", "properties": {"page": {"type": "binary"}}}


def test_a_stale_swap_fails_in_a_file_made_anew(local):
    with closing(local.raw()) as store:
        stale = store.swap(b"old", None)
    os.unlink(local.store)
    with closing(local.raw()) as store:
        store.swap(b"new", None)
        with pytest.raises(ConflictError):
            store.swap(b"late", stale)


def test_another_programs_database_is_left_alone(local):
    with closing(sqlite3.connect(local.store)) as db:
        db.execute("CREATE TABLE accounts (name)")
    before = Path(local.store).read_bytes()
    with pytest.raises(StoreError, match="another program"):
        local.create()
    assert Path(local.store).read_bytes() == before


@pytest.mark.parametrize("garbled", [b"CREATE TABLX", b"CREATE TABL\xff"])
def test_a_damaged_file_is_reported_as_damaged(local, garbled):
    local.create().close()
    path = Path(local.store)
    path.write_bytes(path.read_bytes().replace(b"CREATE TABLE", garbled))
    with pytest.raises(IntegrityError, match="Restore it from a backup"):
        local.open()


def test_a_server_has_one_spelling():
    assert canonical("HTTPS://LocalHost/es/, http://[::1]:9200") == "https://localhost:443/es,http://[::1]:9200"


@pytest.mark.parametrize(
    "url", ["localhost:9200", "ftp://localhost", "http://", "http://localhost:x", "https://me:hunter2@localhost"]
)
def test_a_bad_address_is_refused_without_echoing_a_password(url):
    with pytest.raises(UsageError) as refusal:
        canonical(url)
    assert "hunter2" not in str(refusal.value)
