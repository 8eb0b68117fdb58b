"""Watching follows what happens to files, and takes a share's absence for no deletion."""

import json
import os
import queue
import signal
import subprocess
import threading
from contextlib import contextmanager

import pytest
from changing import intercepted
from conftest import CLUSPR
from samples import pdf, write

from cluspr_es import StoreError
from cluspr_es.writing import ingest, watching


@contextmanager
def watched(docs, folder, monkeypatch, **options):
    """Yields a function that waits for the next report or warning."""
    events, stop = queue.Queue(), threading.Event()
    monkeypatch.setattr(watching, "_PAUSE", 0.02)
    monkeypatch.setattr(watching, "_RETRY", 0.02)
    monkeypatch.setattr(watching.log, "warning", lambda text, *values: events.put(text % values))
    thread = threading.Thread(
        target=lambda: [events.put(report) for report in docs.watch(folder, stop=stop, **options)]
    )
    thread.start()
    try:
        events.get(timeout=60)
        yield lambda: events.get(timeout=60)
    finally:
        stop.set()
        thread.join()


def ids(docs):
    return sorted(document.id for document in docs.export())


def test_the_command_follows_new_changed_and_moved_files(site):
    folder, staged = write(site.folder / "in", {"a.txt": "violin"}), site.folder / "staged"
    command = [CLUSPR, "index", folder, "--watch", "--delete", "--json", "--model", "none", "--max-topics", "1"]
    with subprocess.Popen(command, env=site.environment(), stdout=subprocess.PIPE) as process:

        def after(name, text=None):
            (write(staged, {"next": text}) / "next" if text else folder / "a.txt").rename(folder / name)
            report = json.loads(process.stdout.readline())
            return report["added"], report["updated"], report["removed"]

        try:
            assert json.loads(process.stdout.readline())["added"] == 1
            assert [after("b.txt", "cello"), after("b.txt", "flute"), after("c.txt")] == [
                (1, 0, 0),
                (0, 1, 0),
                (1, 0, 1),
            ]
            assert site.ids("violin flute cello") == ["in/b.txt", "in/c.txt"]
        finally:
            process.send_signal(signal.SIGTERM)
    assert process.returncode == 0


@pytest.mark.parametrize("leaves", ["nothing", "an empty folder", "a stray file"])
def test_a_share_that_disappears_removes_nothing(local, monkeypatch, leaves):
    folder = write(local.folder / "in", {"share/a.txt": "one", "share/b.txt": "two"})
    share, away, is_mount = folder / "share", local.folder / "away", os.path.ismount
    monkeypatch.setattr(
        os.path, "ismount", lambda path: not away.exists() if str(path) == str(share) else is_mount(path)
    )
    with local.create() as docs, watched(docs, folder, monkeypatch, delete=True, force=True) as wait:
        gone = folder if leaves == "nothing" else share
        gone.rename(away)
        assert "Still watching" in wait()
        if leaves == "a stray file":
            write(folder, {"stray.txt": "three"})
            while isinstance(wait(), str):
                pass
        assert ids(docs)[:2] == ["in/share/a.txt", "in/share/b.txt"]
        (away / ("share/b.txt" if gone == folder else "b.txt")).unlink()
        away.rename(gone)
        while not getattr(wait(), "removed", 0):
            pass
        assert "in/share/a.txt" in ids(docs) and "in/share/b.txt" not in ids(docs)


def test_it_outlasts_the_store_and_leaves_a_bad_file_alone(local, monkeypatch):
    folder, read, read_files = (
        write(local.folder / "in", {"a.txt": "one", "bad.pdf": pdf()[:99]}),
        [],
        ingest.read_files,
    )
    monkeypatch.setattr(ingest, "read_files", lambda files, how: read.extend(files) or read_files(files, how))

    def refuse(name, call):
        raise StoreError("The store is away.")

    with local.create() as docs, watched(docs, folder, monkeypatch) as wait:
        with intercepted(docs, refuse):
            write(folder, {"b.txt": "two"})
            assert wait() == "The store is away. Still watching."
        report = wait()
        assert (report.added, report.skipped) == (1, [])
        assert [note.path for note in docs.status().skipped] == ["in/bad.pdf"]
    assert [file.name for file in read].count("in/bad.pdf") == 1
