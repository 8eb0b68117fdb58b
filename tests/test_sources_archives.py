"""ZIP and tar: a document for each member, within limits."""

import gzip
import io
import resource
import subprocess
import tarfile

import pytest
import samples
from conftest import CLUSPR
from samples import mail, mbox, read_one, write, zipped

MEMBERS = {
    "a/lease.pdf": samples.pdf("five years"),
    "bad.docx": b"PK",
    "rents.csv": b"id,text\n7,late\n",
    ".DS_Store": b"x",
}


def tarred(files, mode="w", links=()):
    with tarfile.open(fileobj=(stream := io.BytesIO()), mode=mode) as archive:
        for name, data in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
        for name, target in links:
            entry = tarfile.TarInfo(name)
            entry.type, entry.linkname = tarfile.SYMTYPE, target
            archive.addfile(entry)
    return stream.getvalue()


@pytest.mark.parametrize("name", ["x.zip", "x.tar", "x.tgz", "x.tar.bz2", "x.tar.xz"])
def test_each_member_is_a_document_and_a_bad_one_costs_only_itself(tmp_path, name):
    files = MEMBERS | {"more.zip": zipped({"in.mbox": mbox(mail(body="inner"))})}
    mode = {"tar": "w", "tgz": "w:gz"}.get(ending := name.rpartition(".")[2], f"w:{ending}")
    documents, (reason,) = read_one(tmp_path, name, zipped(files) if ending == "zip" else tarred(files, mode))
    assert [document.text for document in documents] == ["five years", "late", "inner"]
    assert [document.id for document in documents[:2]] == [f"{name}#a/lease.pdf", f"{name}#rents.csv#7"]
    assert reason.startswith("bad.docx: ")


def test_an_archive_that_is_attached_is_part_of_its_message(tmp_path):
    (document,), _ = read_one(tmp_path, "a.eml", bytes(mail(attachments={"x.zip": zipped(MEMBERS)})))
    assert "a/lease.pdf\nfive years" in document.text


def test_a_link_is_not_followed_and_a_cut_is_reported(tmp_path):
    write(tmp_path, {"private.txt": "secret"})
    documents, reasons = read_one(tmp_path, "x.tar", tarred({}, links=[("a.txt", str(tmp_path / "private.txt"))]))
    assert (documents, reasons) == ([], ["a.txt: a link or a device, which is not followed"])
    documents, reasons = read_one(tmp_path, "y.tar", tarred({"a.txt": b"kept", "b.txt": b"lost"})[:1100])
    assert [one.text for one in documents] == ["kept"] and "cut short" in reasons[0]


def nested(depth):
    return zipped({"inner.zip": nested(depth - 1)}) if depth else zipped({"a.txt": "innermost"})


def test_harmful_archives_are_refused_under_a_cap_on_memory_and_time(local):
    small, zeros = zipped({"a.txt": b"a" * (20 << 20)}), gzip.compress(bytes(1 << 20))
    entry = tarfile.TarInfo("a.txt")
    entry.size = 4 << 30
    harmful = {
        "absolute.tar": (tarred({str(local.folder / "out.txt"): b"x"}), "a path outside itself"),
        "deep.zip": (nested(12), "nested more than 10 deep"),
        "drive.zip": (zipped({"C:\\out.txt": "x"}), "a path outside itself"),
        "huge.tar.gz": (gzip.compress(entry.tobuf()) + zeros * 1024, "expands to more than 250 times"),
        "many.tar.gz": (gzip.compress(tarfile.TarInfo("a").tobuf() * 100_001, 1), "more than 100,000 members"),
        "up.zip": (zipped({"fine.txt": "x", "a/../../out.txt": "x"}), "a path outside itself"),
        "wide.zip": (zipped({f"{at}.zip": zipped({"a.zip": small}) for at in range(50)}), "expands to more than"),
    }
    folder = write(local.folder / "in", {name: data for name, (data, _) in harmful.items()} | {"z.txt": "kept"})

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
        resource.setrlimit(resource.RLIMIT_CPU, (30, 30))

    command = [CLUSPR, "index", folder, "--model", "none"]
    done = subprocess.run(command, env=local.environment(), preexec_fn=cap, capture_output=True, text=True)
    lines = [line for line in done.stderr.splitlines() if line.startswith("Skipped")]
    assert done.returncode == 3, done.stderr
    assert [line for line, (_, why) in zip(lines, harmful.values(), strict=True) if why not in line] == []
    assert local.ids("kept") == ["in/z.txt"] and not list(local.folder.parent.rglob("out.txt"))
