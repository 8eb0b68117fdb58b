"""Originals come back byte for byte, whatever happens to the collection, and a purge leaves none of a document."""

import csv
import hashlib
import io
import itertools
import json
import os
import random
import shutil
import subprocess
from contextlib import suppress

import pytest
import samples
from changing import Fault, intercepted, manifest, orphans
from conftest import CLUSPR
from samples import mail, write, zipped
from tampering import delete, head

from cluspr_es import Document, IntegrityError, NotFoundError, StoreError
from cluspr_es.pages.reader import FileReader
from cluspr_es.writing import ingest, packs

FILM = random.Random(1).randbytes(5 << 20)
LETTERS = [bytes(mail(f"Letter {number}", f"walrus{number}")) for number in range(3)]
FILES = {
    "a/note.txt": "Größe\r\n".encode("utf-16"),
    "b/note.txt": "Größe\r\n".encode("utf-16"),
    "empty.txt": b"",
    "film.mp4": FILM,
    "lease.pdf": samples.pdf("five years"),
    "rents.csv": b"id;text\n1;paid\n2;walrus\n",
}
PACKED = {"in.mbox": b"".join(b"From - Fri Mar 15 09:30:00 2024\n" + one + b"\n" for one in LETTERS)}
PACKED["x.zip"] = zipped({"inner/m.txt": "member"})
EXPECTED = sorted([*FILES.values(), *LETTERS, b"member"])


@pytest.fixture(autouse=True)
def settled_at_once(monkeypatch):
    monkeypatch.setattr(ingest, "_SETTLED", 0)


def filled(site, files=FILES | PACKED):
    docs = site.create(max_topics=2)
    docs.keep_originals()
    docs.index(folder := write(site.folder / "in", files))
    return docs, folder


def exported(docs, parent, turns=itertools.count()):  # noqa: B008
    """Each file's bytes, checked against the index."""
    docs.export_originals(folder := parent / f"out{next(turns)}")
    rows = {
        row["file"]: row for row in map(json.loads, (folder / "index.jsonl").read_text().splitlines()) if row["file"]
    }
    files = {name: (folder / name).read_bytes() for name in rows}
    assert all(hashlib.sha256(files[name]).hexdigest() == row["sha256"] for name, row in rows.items())
    assert sum(path.is_file() for path in folder.rglob("*")) == len(files) + 1
    return sorted(files.values())


def pack_pages(site):
    named, _, keys = head(site)
    return list(FileReader(None, keys).addresses([named.packs[0].data]))


def test_after_the_folder_is_gone_a_copy_to_a_server_and_a_rotation(local, remote):
    folder, remote.name = write(local.folder / "in", FILES | PACKED), local.name
    (skipped,) = local.json("index", folder, "--originals", "--model", "none", "--max-topics", 2, code=3)["skipped"]
    assert skipped["path"] == "in/film.mp4" and "its original is kept" in skipped["reason"]
    shutil.rmtree(folder)
    local.run("copy", "--to", remote.store)
    local.run("drop", "--yes")
    remote.run("keys", "rotate")
    command = [CLUSPR, "get", "in/film.mp4", "--original"]
    assert subprocess.check_output(command, env=remote.environment()) == FILM
    remote.run("export", "--originals", out := local.folder / "out")
    assert {name: (out / "in" / name).read_bytes() for name in FILES} == FILES
    assert sorted(path.read_bytes() for path in (out / "in/in.mbox").glob("*.eml")) == LETTERS
    assert (out / "in/x.zip/inner/m.txt").read_bytes() == b"member" and remote.ids("film") == ["in/film.mp4"]
    assert {path.stat().st_mode & 0o077 for path in out.rglob("*")} == {0}
    assert sum(path.stat().st_size for path in remote.home.glob("cache/*.replica/*")) < len(FILM) / 4


def test_identical_ones_are_stored_once_and_replaced_ones_are_freed(site):
    docs, folder = filled(site, {"a.mp4": FILM, "b.mp4": FILM, "c.txt": "first"})
    docs.index(write(folder, {"d.mp4": FILM, "c.txt": "first".encode("utf-16")}))
    assert docs.status().pages * 4096 < 1.2 * len(FILM)
    assert docs.original("in/c.txt").read() == "first".encode("utf-16")
    docs.delete(["in/a.mp4", "in/b.mp4"], purge=True)
    assert docs.original("in/d.mp4").read() == FILM
    docs.index(write(folder, {"d.mp4": b"short"}))
    assert docs.status().pages * 4096 < len(FILM) / 4 and docs.verify().damage == []


def test_an_existing_collection_can_start_keeping_them(local):
    with local.create() as docs:
        docs.index(folder := write(local.folder / "in", {"a.txt": "one"}))
        docs.add([Document("typed", "no file")])
    assert "--originals" in local.run("get", "in/a.txt", "--original", code=2).stderr
    assert local.json("index", folder, "--originals")["unchanged"] == 1
    local.run("index", write(folder, {"b.txt": "two"}))
    assert local.json("export", "--originals", local.folder / "out", code=3) == {
        "files": 2,
        "bytes": 6,
        "lacking": ["typed"],
    }
    assert "not an empty folder" in local.run("export", "--originals", local.folder / "out", code=2).stderr


def test_a_file_that_turns_unreadable_keeps_both_versions(local):
    docs, folder = filled(local, {"a.pdf": samples.pdf("open")})
    docs.index(write(folder, {"a.pdf": samples.pdf("open", locked=True)}), delete=True)
    assert exported(docs, local.folder) == sorted([samples.pdf("open"), samples.pdf("open", locked=True)])


def test_a_key_is_never_kept(local):
    docs, folder = filled(local, {"a.txt": "one"})
    docs.index(write(folder, {"copy.bin": docs.key_file.read_bytes()}))
    assert exported(docs, local.folder) == [b"one"]


@pytest.mark.parametrize("at_once", [True, False])
def test_a_purge_destroys_every_original_that_holds_the_document(site, at_once):
    mixed = zipped({"secret.txt": "walrus", "fine.txt": "fine", "film.mp4": b"film"})
    docs, folder = filled(site, FILES | PACKED | {"y.zip": mixed, "film.mp4": b"film"})
    before, query, shared = exported(docs, site.folder), "walrus OR walrus1", ["in/rents.csv", "in/y.zip"]
    assert docs.delete(query=query, purge=True, dry_run=True).destroyed == shared
    if not at_once:
        docs.delete(query=query)
        docs.compact()
    assert docs.delete(query=query, purge=True).destroyed == shared
    left = [data for data in before if data not in (mixed, b"walrus", LETTERS[1], FILES["rents.csv"])]
    for _ in range(2):
        assert exported(docs, site.folder) == left and docs.status().originals == len(set(left))
        docs.index(folder)
    with pytest.raises(NotFoundError, match="has no original"):
        docs.original("in/rents.csv#1")


def test_a_table_whose_deleted_row_has_returned_survives_a_purge(local):
    docs, folder = filled(local, {"rents.csv": FILES["rents.csv"], "a.txt": "other"})
    docs.delete(["in/rents.csv#2"])
    docs.index(folder)
    assert docs.delete(["in/a.txt"], purge=True).destroyed == []
    assert exported(docs, local.folder) == [FILES["rents.csv"]]


def test_a_lost_page_is_named_and_costs_only_its_own_original(site):
    docs, folder = filled(site)
    delete(site, [pack_pages(site)[600]])
    with pytest.raises(IntegrityError):
        docs.original("in/film.mp4").read()
    site.run("export", "--originals", site.folder / "partly", code=6)
    assert (site.folder / "partly/in/lease.pdf").exists() and not (site.folder / "partly/in/film.mp4").exists()
    assert [(entry.documents, entry.lost) for entry in docs.verify().damage] == [(["in/film.mp4"], True)]
    for refused in (docs.repair, docs.rotate_key):
        with pytest.raises(IntegrityError):
            refused()
    docs.repair(force=True)
    assert exported(docs, site.folder) == [data for data in EXPECTED if data != FILM]
    docs.index(folder)
    assert exported(docs, site.folder) == EXPECTED


def test_pages_that_have_changed_places_are_noticed(local):
    filled(local)
    store, pair = local.raw(), pack_pages(local)[5:7]
    store.put([(*address, page) for address, page in zip(pair, store.get(pair[::-1]), strict=True)])
    local.run("get", "in/film.mp4", "--original", code=6, text=False)


def test_reading_goes_on_while_a_writer_moves_the_original(site):
    docs, _ = filled(site)
    pieces = docs.original("in/film.mp4").pieces
    start = next(pieces)
    docs.delete(["in/lease.pdf"], purge=True)
    assert start + b"".join(pieces) == FILM


@pytest.mark.parametrize("step", ["index", "purge", "rotate"])
def test_a_failure_at_any_call_of_the_store_loses_none(local, monkeypatch, step):
    monkeypatch.setattr(packs, "FULL", 30)
    monkeypatch.setattr(packs, "_SMALL", 30)
    docs, folder = filled(local, files := {f"{number}.txt": b"note %d" % number for number in range(4)})
    for turn in itertools.count(0, 3):
        files[f"new{turn}.txt"] = b"new %d" % turn
        write(folder, files)
        run = {"index": lambda: docs.index(folder), "rotate": docs.rotate_key}.get(step)
        if not run:
            docs.index(folder)
            docs.delete([f"in/new{turn}.txt"])
            (folder / f"new{turn}.txt").unlink()
            del files[f"new{turn}.txt"]
        run = run or (lambda: docs.delete(purge=True))
        with intercepted(docs, fault := Fault(turn // 2, turn % 2, lasting=True)), suppress(StoreError):
            run()
        assert exported(docs, local.folder) == sorted(files[document.id[3:]] for document in docs.export())
        run()
        assert docs.verify().damage == [] and orphans(docs, killed=True) == 0
        if not fault.struck:
            break
    assert turn > 9 and len(manifest(docs).packs) > 1


def test_names_from_strangers_stay_inside_the_folder_and_apart(local):
    names = [
        "CON.txt",
        "-rf.txt",
        "a:b*?.txt",
        "A.txt",
        "a.txt",
        "x\x1b[2J\n.txt",
        "é" * 200 + ".txt",
        "a.txt/b.txt",
        "d/" * 600 + "e.txt",
    ]
    docs, _ = filled(local, {"x.zip": zipped({name: f"text {at}" for at, name in enumerate(names)})})
    docs.index(write(local.folder / "lone", {"index.jsonl": '{"text": "row"}'}) / "index.jsonl")
    docs.index(write(local.folder / "up", {"a.txt": "above"}), source="../..")
    assert len(exported(docs, local.folder)) == len(names) + 2
    written = {path.name for path in local.folder.glob("out*/in/x.zip/*")}
    assert {"_CON.txt", "_rf.txt", "a_b__.txt", "A.txt", "a (2).txt", "x_[2J_.txt"} < written


def test_an_original_is_not_sent_to_a_terminal(local):
    filled(local, {"a.txt": "\x1b[2J"})
    ours, theirs = os.openpty()
    done = subprocess.run([CLUSPR, "get", "in/a.txt", "--original"], env=local.environment(), stdout=theirs)
    os.close(ours), os.close(theirs)
    assert done.returncode == 2


def test_a_table_for_a_spreadsheet_has_no_formula_and_loses_no_digit(local):
    fields = {
        "=name": "@SUM(1)",
        "zip": "01067",
        "card": "4111111111111111",
        "due": -5.5,
        "to": ["a", "b"],
        "x": {"y": 1},
    }
    with local.create() as docs:
        docs.add(
            [Document("a", 'Größe, "big";\n=1+1', " =cmd|x", fields), Document("+b", "-2+3", fields={"late": True})]
        )
    data = local.run("export", "--format", "csv", text=False).stdout
    assert list(csv.reader(io.StringIO(data.decode("utf-8-sig"), newline=""))) == [
        ["_id", "title", "text", "'=name", "zip", "card", "due", "to", "x", "late"],
        [
            "a",
            "' =cmd|x",
            'Größe, "big";\n=1+1',
            "'@SUM(1)",
            "'01067",
            "'4111111111111111",
            "-5.5",
            "a; b",
            '{"y":1}',
            "",
        ],
        ["'+b", "", "'-2+3", "", "", "", "", "", "", "true"],
    ]
