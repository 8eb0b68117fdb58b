"""Folders of real files, through the installed command."""

import gzip
import json
import os

import samples
from samples import mail, mbox, write


def test_each_format_is_found_with_no_options(local):
    files = {
        "a.txt": "Le café est fermé en été.".encode("cp1252"),
        "b.html": "<title>Page</title><p>gutter<script>hidden()</script>",
        "c.pdf": samples.pdf("chimney"),
        "d.docx": samples.docx("skylight"),
        "e.eml": bytes(mail(body="rafter")),
        "f.jsonl.gz": gzip.compress(b'{"id": 1, "text": "cellar"}'),
    }
    assert local.json("index", write(local.folder / "docs", files), "--model", "none")["added"] == 6
    found = [local.ids(word) for word in ("fermé", "gutter", "chimney", "skylight", "rafter", "cellar", "hidden")]
    names = ("a.txt", "b.html", "c.pdf", "d.docx", "e.eml", "f.jsonl.gz#1")
    assert found == [*([f"docs/{name}"] for name in names), []]


def test_bad_pdfs_are_named_and_the_good_files_indexed(local):
    files = {"a.pdf": samples.pdf("roof"), "b.pdf": samples.pdf("cut")[:200], "c.txt": "roof", "d.pdf": samples.pdf()}
    report = local.json("index", write(local.folder / "docs", files), "--model", "none", code=3)
    reasons = {one["path"]: one["reason"] for one in report["skipped"]}
    assert list(reasons) == ["docs/b.pdf", "docs/d.pdf"]
    assert "cut short" in reasons["docs/b.pdf"] and "no text" in reasons["docs/d.pdf"]
    assert sorted(local.ids("roof")) == ["docs/a.pdf", "docs/c.txt"]
    assert "docs/b.pdf" in local.run("status").stdout


def test_a_file_that_can_no_longer_be_read_keeps_its_indexed_version(local):
    folder = write(local.folder / "docs", {"a.pdf": samples.pdf("roof"), "b.txt": "wall"})
    local.run("index", folder, "--model", "none")
    write(folder, {"a.pdf": b"%PDF-1.4 broken"})
    for _ in range(2):
        assert local.json("index", folder, "--delete", code=3)["removed"] == 0
    assert local.ids("roof") == ["docs/a.pdf"]
    write(folder, {"a.pdf": samples.pdf("tiles")})
    assert local.json("index", folder)["updated"] == 1
    assert (local.ids("roof"), local.ids("tiles")) == ([], ["docs/a.pdf"])
    assert "docs/a.pdf" not in local.run("status").stdout


def test_a_table_with_its_own_column_names_is_searched(local):
    table = write(local.folder, {"parts.csv": "Part;Note;Due\nbolt;rusty thread;31/01/2024\nnut;new;01/02/2024\n"})
    local.run("index", table / "parts.csv", "--model", "none")
    (hit,) = local.json("search", "rusty", "--mode", "lexical")["hits"]
    assert hit["fields"] == {"Part": "bolt", "Note": "rusty thread", "Due": "2024-01-31"}
    assert "rusty thread" in hit["snippet"]
    assert local.ids("Due:[* TO 2024-01-31]") == [hit["id"]]


def test_a_mapped_column_is_remembered_and_may_not_vanish(local):
    table = write(local.folder, {"parts.csv": "Part,Note\nbolt,rusty\n"}) / "parts.csv"
    local.run("index", table, "--model", "none", "--id-field", "part", "--text-field", "note")
    table.write_text("Part,Remark\nbolt,shiny\n")
    assert "no column 'note'" in local.run("index", table, "--delete", code=2).stderr
    assert local.ids("rusty") == ["bolt"]


def test_mail_is_found_by_sender_date_and_attachment_and_exported(local):
    terms = {"terms.pdf": samples.pdf("a five year lease")}
    messages = [
        mail("Wanted", sender="Sales <sales@example.com>", attachments=terms),
        mail("Other sender", sender="north.sales@example.com", attachments=terms),
        mail("Too late", date="Mon, 1 Apr 2024 12:00:00 +0000", attachments=terms),
        mail("Other words", attachments={"terms.pdf": samples.pdf("lease year five")}),
    ]
    local.run("index", write(local.folder / "docs", {"in.mbox": mbox(*messages)}), "--model", "none")
    query = 'from:sales@example.com date:[2024-03-01 TO 2024-03-15] "five year lease"'
    assert [hit["title"] for hit in local.json("search", query)["hits"]] == ["Wanted"]
    (record,) = map(json.loads, local.run("export", "--query", query).stdout.splitlines())
    assert (record["title"], record["attachments"]) == ("Wanted", ["terms.pdf"])
    assert "a five year lease" in record["text"]


def test_a_folder_that_holds_the_home_and_the_store_does_not_index_them(local):
    write(local.folder, {"a.txt": "roof"})
    local.run("index", local.folder, "--model", "none")
    assert local.json("index", local.folder)["skipped"] == []
    key = next(
        path for path in (local.home / "keys").rglob("*") if path.is_file() and b"cluspr_key" in path.read_bytes()
    )
    write(local.folder, {"copy.txt": key.read_bytes()})
    assert "never indexed" in local.json("index", local.folder, code=3)["skipped"][0]["reason"]
    assert local.json("status")["documents"] == 1


def test_a_file_time_is_no_change_but_a_record_own_time_is(local):
    folder = write(local.folder / "docs", {"a.txt": "roof", "b.csv": "modified,id,text\n2024-01-01,1,wall\n"})
    local.run("index", folder, "--model", "none")
    os.utime(folder / "a.txt", (0, 0))
    write(folder, {"b.csv": "modified,id,text\n2024-02-02,1,wall\n"})
    report = local.json("index", folder)
    assert (report["unchanged"], report["updated"]) == (1, 1)
    assert local.ids("modified:2024-02-02") == ["docs/b.csv#1"]
