"""Backing up, protecting and rotating the key, and dropping a collection."""

import json
import os
import random
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest
from conftest import Site
from corpus import documents, ranking, stored
from tampering import QUERIES, THOROUGH, answers, fill, head, pages

from cluspr_es import Document
from cluspr_es.crypto.keyfile import KeyFile, new_secret
from cluspr_es.crypto.keys import Keys
from cluspr_es.edge.home import Home
from cluspr_es.edge.keyring import Keyring, save
from cluspr_es.errors import IntegrityError, StoreError, UsageError, WrongKeyError
from cluspr_es.store.base import STATISTICS
from cluspr_es.writing import resealing

# Rotates, and is killed within a few milliseconds of its nth step: a call of the store, or a flush of a key file.
KILLED = """
import itertools, os, signal, sys, threading
from cluspr_es import Collection
from cluspr_es.store import open_store

name, fatal, delay = os.environ["CLUSPR_COLLECTION"], int(sys.argv[1]), float(sys.argv[2])
steps = itertools.count()

def counted(function):
    def step(*arguments):
        if next(steps) == fatal:
            threading.Timer(delay, os.kill, (os.getpid(), signal.SIGKILL)).start()
        return function(*arguments)
    return step

kind = type(open_store(os.environ["CLUSPR_STORE"], name))
for owner, method in [(os, "fsync"), *((kind, method) for method in "put delete swap ids settle scrub".split())]:
    setattr(owner, method, counted(getattr(owner, method)))
Collection.open(name).rotate_key()
print(next(steps))
"""


def topics(site):
    with site.open() as docs:
        return docs.topics()


def first_key(site):
    return site.home / "keys" / f"{site.name}.key"


def small(site, **options):
    with site.create(**options) as docs:
        docs.add(documents(8))
    return site


def test_a_page_opens_only_in_its_own_place():
    secret, collection, file = new_secret(), "00" * 16, b"f" * 16
    cipher = Keys(secret, collection).file(file)
    page = cipher.seal(3, b"text")
    assert cipher.open(3, page).rstrip(b"\0") == b"text" and page != cipher.seal(3, b"text")
    elsewhere = [
        (cipher, 4),
        (Keys(secret, collection).file(b"g" * 16), 3),
        (Keys(secret, "11" * 16).file(file), 3),
        (Keys(new_secret(), collection).file(file), 3),
    ]
    for other, number in elsewhere:
        assert other.page_id(number) != cipher.page_id(3)
        with pytest.raises(IntegrityError):
            other.open(number, page)


def test_the_exported_key_and_the_address_restore_everything(site, tmp_path):
    fill(site, count=100)
    before, backup = (answers(site), topics(site)), tmp_path / "backup.key"
    site.run("keys", "export", backup)
    assert {path.stat().st_mode & 0o777 for path in (backup, first_key(site))} == {0o600}
    shutil.rmtree(site.home)
    assert "cluspr keys import" in site.run("index", "-", "--model", "none", code=5).stderr
    assert not first_key(site).exists()
    site.run("keys", "import", backup)
    assert (answers(site), topics(site)) == before


def test_a_wrong_key_is_named_and_the_right_one_is_added_beside_it(site, tmp_path):
    right = small(site).run("keys", "export").stdout
    first_key(site).write_bytes(wrong := KeyFile.wrap(new_secret(), None).encode())
    failed = site.run("search", "violin", code=5)
    assert failed.stdout == "" and failed.stderr.startswith("Error: Wrong key") and failed.stderr.count("\n") == 1
    site.run("keys", "import", input=right)
    assert site.ids("onlyd3") == ["d3"] and first_key(site).read_bytes() == wrong


def test_a_key_that_others_can_read_is_refused(local):
    first_key(small(local)).chmod(0o640)
    assert "chmod 600" in local.run("search", "violin", code=5).stderr


def test_a_damaged_key_is_refused_and_never_silently_kept(local):
    right = small(local).run("keys", "export").stdout
    damaged = json.dumps(json.loads(right) | {"secret": "A" * 43 + "="})
    for text in (damaged, right[:20], ""):
        local.run("keys", "import", input=text, code=5)
    first_key(local).write_text(damaged)
    assert "damaged" in local.run("status", code=5).stderr
    assert "move it away" in local.run("keys", "import", input=right, code=2).stderr
    first_key(local).unlink()
    local.run("keys", "import", input=right)
    assert local.ids("onlyd3") == ["d3"]


@pytest.mark.parametrize("links", [True, False])
def test_a_key_file_is_never_overwritten(tmp_path, monkeypatch, links):
    def refuse(*_):
        raise PermissionError

    if not links:
        monkeypatch.setattr(os, "link", refuse)
    path, key = tmp_path / "backup.key", KeyFile.wrap(new_secret(), None)
    save(path, key)
    with pytest.raises(UsageError, match="never overwritten"):
        save(path, KeyFile.wrap(new_secret(), None))
    assert (path.read_bytes(), path.stat().st_mode & 0o777, list(tmp_path.iterdir())) == (key.encode(), 0o600, [path])


def test_the_key_can_be_exported_while_the_store_is_out_of_order(local):
    Path(small(local).store).write_bytes(b"not a database" * 100)
    assert local.run("keys", "export").stdout == first_key(local).read_text()


def test_a_passphrase_guards_the_key_its_export_and_its_successor(local):
    secret = json.loads(first_key(small(local)).read_text())["secret"]
    local.run("keys", "protect", code=2)
    local.run("keys", "protect", env={"CLUSPR_PASSPHRASE": "caf\u00e9 one"})
    assert secret not in first_key(local).read_text() + local.run("keys", "export").stdout
    assert "CLUSPR_PASSPHRASE" in local.run("status", code=5).stderr
    local.run("keys", "protect", env={"CLUSPR_PASSPHRASE": "cafe\u0301 one", "CLUSPR_NEW_PASSPHRASE": "two"})
    with pytest.raises(WrongKeyError, match="Wrong passphrase"):
        local.open(passphrase="caf\u00e9 one")
    with local.open(passphrase="two") as docs:
        assert json.loads(docs.rotate_key().read_text())["argon2id"]
    with local.open(passphrase="two") as docs:
        assert docs.get("d3").id == "d3"


def test_a_given_key_file_is_used_and_its_successor_lies_beside_it(local, tmp_path):
    path = tmp_path / "vault" / "team.key"
    with small(local, key_file=path).open(key_file=path) as docs:
        assert docs.rotate_key().parent == path.parent
    assert local.json("status", env={"CLUSPR_KEY_FILE": str(path)})["documents"] == 8
    assert not (local.home / "keys").exists()


@pytest.mark.parametrize("statistics", ["sealed", "open"])
def test_rotation_replaces_every_record_and_keeps_every_answer(site, tmp_path, statistics):
    fill(site, count=200, statistics=statistics)
    before, old = (answers(site), topics(site)), stored(site)
    second = shutil.copytree(site.home, tmp_path / "second")
    new_key = site.json("keys", "rotate")["key_file"]
    new = stored(site)
    assert old.keys() & new.keys() <= {(STATISTICS, "state")} and not {*old.values()} & {*new.values()}
    assert {index for index, _ in new} == {index for index, _ in old}
    assert (answers(site), topics(site)) == before
    with pytest.raises(WrongKeyError):
        site.open(home=second)
    with site.open() as docs:
        shutil.copy(docs.rotate_key(), second / "keys")
    assert answers(site, home=second) == before[0]  # it has missed a key in between
    assert first_key(site).exists() and Path(new_key).exists()


def test_searches_and_an_export_go_on_during_rotation(site):
    fill(site)
    (everything, rankings), done = answers(site), threading.Event()

    def search(docs):
        while True:
            last = done.is_set()
            assert [ranking(docs, query) for query in QUERIES] == rankings
            if last:
                return

    with site.open(cache_mb=0) as cold, site.open() as warm, ThreadPoolExecutor(2) as pool:
        export = warm.export()
        begun = next(export)
        searchers = [pool.submit(search, docs) for docs in (cold, warm)]
        try:
            site.run("keys", "rotate")
        finally:
            done.set()
        for searcher in searchers:
            searcher.result()
        assert sorted(document.id for document in [begun, *export]) == sorted(everything)


@pytest.mark.parametrize("meanwhile", ["nothing", "a write", "a passphrase", "a lost key"])
def test_an_interrupted_rotation_resumes_unless_its_work_is_out_of_date(site, monkeypatch, meanwhile):
    fill(site)
    rebuild, calls, options = resealing.rebuild, [], {}

    def second_fails(*arguments):
        calls.append(arguments)
        if len(calls) == 2:
            raise StoreError("injected")
        return rebuild(*arguments)

    monkeypatch.setattr(resealing, "rebuild", second_fails)
    with site.open() as docs:
        with pytest.raises(StoreError):
            docs.rotate_key()
        [begun] = set(first_key(site).parent.iterdir()) - {first_key(site)}
        if meanwhile == "a write":
            docs.add([Document("late", "violin")])
    before = answers(site)
    if meanwhile == "a passphrase":
        Keyring(Home(site.home), site.name).protect(head(site).keys.header.key, "two")
        options = {"passphrase": "two"}
    if meanwhile == "a lost key":
        begun.unlink()
    with site.open(**options) as docs:
        assert (docs.rotate_key() == begun) == (meanwhile in ("nothing", "a write"))
        assert (docs.verify().damage, docs.status().pages) == ([], len(stored(site)))
    assert len(calls) == (3 if meanwhile == "nothing" else 4)
    assert answers(site, **options) == before


def test_rotation_killed_at_random_moments_loses_nothing(site):
    def rotate(fatal, delay):
        command = [sys.executable, "-c", KILLED, str(fatal), str(delay)]
        return subprocess.run(command, env=site.environment(), capture_output=True, text=True)

    fill(site)
    before, rng, kills = answers(site), random.Random(0), 0
    steps = int(rotate(-1, 0).stdout)
    while kills < (20 if THOROUGH else 2):
        old, old_pages = head(site), stored(site)
        done = rotate(rng.randrange(steps), rng.uniform(0, 0.005))
        assert done.returncode in (0, -signal.SIGKILL), done.stderr
        kills += done.returncode != 0
        assert answers(site) == before
        with site.open() as docs:
            assert docs.verify().damage == []
            docs.rotate_key()
        new, new_pages = head(site), stored(site)
        assert new_pages.keys() == set(pages(site)) and not new_pages.keys() & old_pages.keys()
        assert (opened(old.keys, new, new_pages), opened(new.keys, new, new_pages)) == (0, len(new_pages))
    assert answers(site) == before


def opened(keys, state, records):
    """How many live pages these keys open, even when told where each belongs."""
    count = 0
    for file in state.manifest.live_files():
        for number in range(file.stored_pages):
            with suppress(IntegrityError):
                keys.file(file.id).open(number, records[file.index, state.keys.file(file.id).page_id(number)])
                count += 1
    return count


def test_drop_asks_touches_only_its_own_collection_and_keeps_the_key(site):
    neighbour = Site(site.folder, site.store)
    neighbour.name = f"{site.name}-2"
    try:
        fill(site, count=20)
        ours, theirs, key = stored(site), stored(small(neighbour)), first_key(site).read_bytes()
        for answer in ("", "n\n"):
            assert "[y/N]" in site.run("drop", input=answer, code=2).stderr
        assert stored(site) == ours
        site.run("drop", input="y\n")
        assert (stored(site), stored(neighbour), first_key(site).read_bytes()) == ({}, theirs, key)
        site.run("drop", "--yes", code=2)
        assert len(answers(small(site))[0]) == 8 and first_key(site).read_bytes() == key
    finally:
        neighbour.clear()


def test_drop_without_the_key_needs_force(site):
    shutil.rmtree(small(site).home)
    site.run("drop", "--yes", code=5)
    assert stored(site)
    site.run("drop", "--yes", "--force")
    assert stored(site) == {}
