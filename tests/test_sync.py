"""Indexing folders and tables again after they have changed."""

import json
import os
import shutil

import pytest
from changing import contents, manifest
from corpus import documents, ranking, stored
from samples import mail, mbox, write

from cluspr_es import Document
from cluspr_es.errors import UsageError
from cluspr_es.writing import ingest, listing


def notes(count, under="", prefix="d"):
    return {f"{under}{one.id}.txt": one.text for one in documents(count, prefix=prefix)}


def lines(**texts):
    return "".join(json.dumps({"_id": id, "text": text}) + "\n" for id, text in texts.items())


def found(docs, query):
    return sorted(id for id, _ in ranking(docs, query, 1000))


@pytest.fixture(autouse=True)
def stamps_count_at_once(monkeypatch):
    monkeypatch.setattr(ingest, "_SETTLED", 0)


def test_the_command_reports_and_applies_each_kind_of_change(site):
    folder = write(site.folder / "docs", notes(4, "a/") | {"b/keep.txt": "kept"})
    site.run("index", folder, "--model", "none")
    (folder / "a/d0.txt").rename(folder / "b/d0.txt")
    write(folder, {"a/d1.txt": "rewritten"})
    before = stored(site)
    assert "1 added, 1 updated, 3 unchanged, 1 removed" in site.run("index", folder, "--delete", "--dry-run").stdout
    assert stored(site) == before
    report = site.json("index", folder)
    assert [report[name] for name in ("added", "updated", "unchanged", "removed", "missing")] == [1, 1, 3, 0, 1]
    assert site.json("index", folder, "--delete")["removed"] == 1
    assert site.ids("onlyd0") == ["docs/b/d0.txt"]


def test_no_create_and_a_dry_run_create_nothing(site):
    folder = write(site.folder / "docs", notes(3))
    site.run("index", folder, "--no-create", code=2)
    assert site.json("index", folder, "--dry-run")["added"] == 3
    assert (site.raw().indices(), [path.name for path in site.folder.iterdir()]) == ([], ["docs"])


def test_delete_by_command(local):
    local.run("index", "-", "--model", "none", input=lines(a="red", b="green", c="green", d="blue"))
    assert "Would remove 2 documents" in local.run("delete", "--query", "green", "--dry-run").stdout
    report = local.json("delete", "a", "typo", code=3)
    assert (report["removed"], report["skipped"]) == (1, [{"path": "typo", "reason": "no such document"}])
    assert local.json("delete", "--query", "green")["removed"] == 2
    local.run("delete", code=2)
    status = local.json("compact")
    assert (status["documents"], status["deleted"], status["segments"]) == (1, 0, 1)


def test_the_same_thousand_files_again_write_no_page(site, monkeypatch):
    docs, folder = site.create(), write(site.folder / "docs", notes(1000))
    docs.index(folder)
    before = stored(site), manifest(docs).generation
    with monkeypatch.context() as patch:
        patch.setattr(ingest, "read_files", lambda files, _: [pytest.fail("a file was read") for _ in files])
        assert docs.index(folder, delete=True).unchanged == 1000
    shutil.rmtree(site.home / "cache")
    os.utime(folder / "d0.txt", (0, 0))
    assert docs.index(folder, delete=True).unchanged == 1000
    assert (stored(site), manifest(docs).generation) == before


def test_old_dates_do_not_hide_a_change(site):
    def write_dated(files):
        for name in files:
            os.utime(write(site.folder / "docs", files) / name, (10**9, 10**9))
        report = docs.index(site.folder / "docs")
        return report.added, report.updated

    docs = site.create()
    write_dated({"a.txt": "apple"})
    assert write_dated({"a.txt": "lemon"}) == (0, 1)
    assert write_dated({"b.txt": "melon"}) == (1, 0)
    assert found(docs, "lemon melon") == ["docs/a.txt", "docs/b.txt"]


def test_a_document_deleted_or_replaced_by_hand_returns_from_its_file(local):
    docs, folder = local.create(), write(local.folder / "docs", notes(3))
    docs.index(folder)
    before = contents(docs)
    docs.delete(["docs/d0.txt"])
    docs.add([Document("docs/d1.txt", "other")])
    report = docs.index(folder)
    assert (report.added, report.updated, contents(docs)) == (1, 1, before)


@pytest.mark.parametrize("moved", ["docs/a", "docs"])
def test_a_renamed_folder_is_a_move_and_passes_the_guard(site, moved):
    docs = site.create()
    docs.index(write(site.folder / "docs", notes(30, "a/")))
    (site.folder / moved).rename(site.folder / f"{moved}2")
    root = "docs2" if moved == "docs" else "docs"
    assert docs.index(site.folder / root, delete=True).removed == 30
    assert found(docs, "onlyd7") == ["docs2/a/d7.txt" if moved == "docs" else "docs/a2/d7.txt"]
    assert docs.status().sources == [root]


def test_a_rename_that_was_first_indexed_without_delete(local):
    docs, folder = local.create(), write(local.folder / "docs", notes(5))
    docs.index(folder)
    folder = folder.rename(local.folder / "papers")
    docs.index(folder)
    assert docs.index(folder, delete=True).removed == 5
    assert found(docs, "onlyd1") == ["papers/d1.txt"]


def test_a_new_folder_on_a_deleted_ones_inode_is_no_rename(local, monkeypatch):
    monkeypatch.setattr(listing.Listing, "identity", (1, 1))
    docs = local.create()
    docs.index(write(local.folder / "monday", notes(5)))
    shutil.rmtree(local.folder / "monday")
    tuesday = write(local.folder / "tuesday", {f"d{number}.txt": f"other {number}" for number in range(5)})
    assert docs.index(tuesday, delete=True, force=True).removed == 0
    assert docs.status().sources == ["monday", "tuesday"]


def test_a_deleted_subfolder_goes_and_other_sources_stay(site):
    docs, folder = site.create(), write(site.folder / "docs", notes(5, "old/") | {"keep.txt": "kept"})
    docs.index([folder, write(site.folder / "other", {"x.txt": "x"})])
    docs.add(documents(1))
    shutil.rmtree(folder / "old")
    assert docs.index(folder, delete=True).removed == 5
    assert sorted(contents(docs)) == ["d0", "docs/keep.txt", "other/x.txt"]


@pytest.mark.parametrize(("size", "allowed"), [(30, 10), (200, 20)])
def test_the_guard_stops_one_past_its_limit(local, size, allowed):
    docs, folder = local.create(), write(local.folder / "docs", notes(size))
    docs.index(folder)
    for number in range(allowed):
        (folder / f"d{number}.txt").unlink()
    assert docs.index(folder, delete=True, dry_run=True).removed == allowed
    (folder / f"d{allowed}.txt").unlink()
    assert "--force" in local.run("index", folder, "--delete", code=2).stderr
    assert docs.status().documents == size
    assert docs.index(folder, delete=True, force=True).removed == allowed + 1


def test_files_that_were_always_there_are_not_where_the_lost_ones_moved(local):
    docs = local.create()
    folder = write(local.folder / "docs", {f"{part}/{n}.txt": "same text" for part in "ab" for n in range(20)})
    docs.index(folder)
    shutil.rmtree(folder / "a")
    shutil.rmtree(local.home / "cache")
    with pytest.raises(UsageError, match="20 of the 40"):
        docs.index(folder, delete=True)


def test_an_empty_or_absent_folder_removes_nothing(site):
    docs, folder = site.create(), write(site.folder / "share", notes(3))
    docs.index(folder)
    shutil.rmtree(folder)
    site.run("index", folder, "--delete", code=2)
    folder.mkdir()
    assert "no files" in site.run("index", folder, "--delete", code=2).stderr
    assert docs.status().documents == 3
    assert docs.index(folder, delete=True, force=True).removed == 3


@pytest.mark.parametrize("unreadable", ["docs", "docs/locked"])
def test_an_unreadable_folder_keeps_its_documents(local, monkeypatch, unreadable):
    def scandir(path, real=os.scandir):
        if path == str(local.folder / unreadable):
            raise PermissionError(13, "Permission denied")  # which root cannot bring about
        return real(path)

    docs, folder = local.create(), write(local.folder / "docs", notes(3, "locked/") | {"open.txt": "open"})
    docs.index(folder)
    monkeypatch.setattr(os, "scandir", scandir)
    if unreadable == "docs":
        with pytest.raises(UsageError, match="permission denied"):
            docs.index(folder, delete=True, force=True)
    else:
        assert [entry.path for entry in docs.index(folder, delete=True, force=True).skipped] == [unreadable]
    assert docs.status().documents == 4


def test_a_name_in_use_is_refused_until_another_is_given(local):
    docs = local.create()
    first, second = (write(local.folder / parent / "docs", {"a.txt": parent}) for parent in ("one", "two"))
    docs.index([first, first / "a.txt"])
    for clash in (second, second / "a.txt", [first, second]):
        with pytest.raises(UsageError, match=r"already|share"):
            docs.index(clash)
    docs.index(second, source="second")
    assert (found(docs, "one"), found(docs, "two")) == (["a.txt", "docs/a.txt"], ["second/a.txt"])


def test_a_later_table_replaces_records_and_takes_them_over(local):
    docs = local.create()
    folder = write(
        local.folder, {"mon.jsonl": lines(a="old", b="same", c="own"), "tue.jsonl": lines(a="new", b="same")}
    )
    docs.index(folder / "mon.jsonl")
    report = docs.index(folder / "tue.jsonl")
    assert (report.added, report.updated, report.unchanged) == (0, 1, 1)
    write(folder, {"mon.jsonl": lines(d="fresh")})
    assert docs.index(folder / "mon.jsonl", delete=True).removed == 1
    assert {id: one.text for id, one in contents(docs).items()} == {"a": "new", "b": "same", "d": "fresh"}


def test_a_sources_columns_are_remembered(local):
    docs, table = local.create(), write(local.folder, {"t.csv": "sku,note\n1,bolt\n"}) / "t.csv"
    docs.index(table, id_field="sku", text_field="note")
    table.write_text("sku,note\n1,nut\n")
    assert docs.index(table).updated == 1
    assert docs.get("1").text == "nut"


def test_a_repeated_id_is_reported_and_does_not_keep_deleted_rows(local):
    docs, twice = local.create(), lines(a="first") + lines(a="second")
    folder = write(local.folder / "docs", {"t.jsonl": twice + lines(b="doomed")})
    docs.index(folder)
    report = docs.index(write(folder, {"t.jsonl": twice}), delete=True)
    assert ["two different contents" in entry.reason for entry in report.skipped] == [True]
    assert {id: one.text for id, one in contents(docs).items()} == {"docs/t.jsonl#a": "second"}


def test_a_broken_line_keeps_its_files_documents_and_an_unread_attachment_does_not(local):
    docs, kept = local.create(), mail(body="kept")
    kept.add_attachment(b"%PDF-1.4 broken", maintype="application", subtype="pdf", filename="a.pdf")
    folder = write(local.folder / "docs", {"box.mbox": mbox(kept, mail(body="doomed")), "t.jsonl": lines(a="x", b="y")})
    docs.index(folder)
    report = docs.index(write(folder, {"box.mbox": mbox(kept), "t.jsonl": lines(a="x") + '{"id": "b'}), delete=True)
    assert (report.removed, len(report.skipped), found(docs, "doomed y")) == (1, 2, ["docs/t.jsonl#b"])


@pytest.mark.parametrize("path", ["t.jsonl", "-"])
def test_a_record_that_cannot_be_stored_does_not_stop_the_others(local, path):
    deep = '{"id": "deep", "text": "x", "f": ' + "[" * 80 + "]" * 80 + "}\n"
    text = lines(a="before") + lines(**{"i" * 5000: "long id"}) + deep + lines(b="after")
    given = path if path == "-" else write(local.folder, {path: text}) / path
    report = local.json("index", given, "--model", "none", input=text, code=3)
    assert (report["added"], len(report["skipped"])) == (2, 2)
