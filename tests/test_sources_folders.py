"""Which files a folder yields, and under which names."""

import os

import pytest
from samples import read, write

from cluspr_es.documents import Skipped
from cluspr_es.errors import UsageError
from cluspr_es.sources import SourceFile, walk


def names(root, **arguments):
    return [item.name for item in walk(root, "s", **arguments) if isinstance(item, SourceFile)]


def test_files_come_sorted_and_named_by_source(tmp_path):
    write(tmp_path, {"b.txt": "", "a/z.txt": "", "a/c/d.txt": "", "c.txt": ""})
    assert names(tmp_path) == ["s/a/c/d.txt", "s/a/z.txt", "s/b.txt", "s/c.txt"]


def test_a_lone_file_has_its_own_name(tmp_path):
    (file,) = walk(write(tmp_path, {"a.txt": "four"}) / "a.txt", "s")
    assert (file.name, file.size, file.lone) == ("a.txt", 4, True)


def test_hidden_things_and_lock_files_are_left_out(tmp_path):
    clutter = [".git/config", ".DS_Store", "~$plan.docx", ".~lock.plan.odt#", "Thumbs.db", "plan.txt~", "inbox.lock"]
    write(tmp_path / ".root", dict.fromkeys([*clutter, "plan.txt"], "x"))
    assert [item.name for item in walk(tmp_path / ".root", "s")] == ["s/plan.txt"]


@pytest.mark.parametrize("glob", ["*.log", "*.LOG", "old", "old/", "a/old", "./a/old/*", "**/old", "s/a/old"])
def test_exclude_matches_names_and_paths(tmp_path, glob):
    write(tmp_path, {"a/old/x.log": "", "a/new.txt": ""})
    assert names(tmp_path, exclude=[glob]) == ["s/a/new.txt"]


def test_the_stamp_changes_even_when_size_and_date_are_kept(tmp_path):
    os.utime(write(tmp_path, {"a.txt": "one"}) / "a.txt", (1e9, 1e9))
    (before,) = walk(tmp_path, "s")
    assert list(walk(tmp_path, "s")) == [before]
    os.utime(write(tmp_path, {"b.txt": "two"}) / "b.txt", (1e9, 1e9))
    os.replace(tmp_path / "b.txt", tmp_path / "a.txt")
    assert next(walk(tmp_path, "s")).stamp != before.stamp


def test_own_files_are_never_listed(tmp_path):
    write(tmp_path, dict.fromkeys(["home/keys/k", "pages.db", "pages.db-wal", "pages.db-shm", "a.txt"], "x"))
    (tmp_path / "link.txt").symlink_to(tmp_path / "home/keys/k")
    never = [tmp_path / "home", tmp_path / "pages.db"]
    assert [item.name for item in walk(tmp_path, "s", never=never)] == ["s/a.txt"]
    with pytest.raises(UsageError, match="never indexed"):
        walk(tmp_path / "pages.db", "s", never=never)


def test_copies_of_keys_and_stores_are_named_and_not_read(tmp_path):
    key = '{\n  "cluspr_key": 1, "secret": "abc"}'
    write(tmp_path, {"a.json": key, "b.txt": key.encode("utf-16"), "c.txt": b"SQLite format 3\0 words"})
    documents, skipped = read(tmp_path)
    assert documents == []
    assert [one.path for one in skipped if "never indexed" in one.reason] == ["s/a.json", "s/b.txt", "s/c.txt"]


def test_links_neither_loop_nor_leave_the_folder(tmp_path):
    root = write(tmp_path, {"root/a/x.txt": "", "private/secret.txt": ""}) / "root"
    links = {"a/up": root, "broken": "gone", "in.txt": "a/x.txt", "out": "../private", "self": "self"}
    for name, target in links.items():
        (root / name).symlink_to(target)
    os.mkfifo(root / "pipe")
    assert names(root) == ["s/a/x.txt", "s/in.txt"]
    skipped = {item.path: item.reason for item in walk(root, "s") if isinstance(item, Skipped)}
    assert list(skipped) == ["s/broken", "s/out", "s/pipe", "s/self"]
    assert "leads out of the folder" in skipped["s/out"]


def test_undecodable_names_stay_distinct(tmp_path):
    write(tmp_path, dict.fromkeys([os.fsdecode(b"caf\xe9"), os.fsdecode(b"caf\xe8"), r"caf\xe9", "café"], "x"))
    assert set(names(tmp_path)) == {r"s/caf\xe9", r"s/caf\xe8", r"s/caf\x5cxe9", "s/café"}
    assert len(read(tmp_path)[0]) == 4


def test_a_missing_root_is_refused(tmp_path):
    with pytest.raises(UsageError, match="no such file"):
        walk(tmp_path / "gone", "s")


def test_an_unreadable_folder_is_named_and_an_unreadable_root_refused(tmp_path, monkeypatch):
    write(tmp_path, {"locked/a.txt": "", "z.txt": ""})
    scandir = os.scandir

    def refuse(path):
        if str(path).endswith("locked"):
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refuse)
    skipped, file = walk(tmp_path, "s")
    assert (skipped, file.name) == (Skipped("s/locked", "cannot be read: permission denied"), "s/z.txt")
    with pytest.raises(UsageError, match="permission denied"):
        walk(tmp_path / "locked", "s")
