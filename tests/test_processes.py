"""Forks, other processes, other clocks and closed streams."""

import csv
import io
import json
import os
import subprocess
import sys
import threading

import pytest
import samples
from conftest import CLUSPR
from corpus import documents, stored

from cluspr_es import Document
from cluspr_es.sources import ReadOptions, json_files, read_stream

FORKS = """
import os, sys
from cluspr_es import Collection, Document

docs = Collection.open(os.environ["CLUSPR_COLLECTION"], wait=60)
docs.add([Document("parent", "before")])
docs.search("before")
ready, go = os.pipe()
children = []
for child in range(3):
    if not (pid := os.fork()):
        os.read(ready, 1)
        for step in range(8):
            docs.add([Document(f"{child}-{step}", "after")])
            assert docs.get(f"{child}-{step}")
        os._exit(0)
    children.append(pid)
docs.close()
os.write(go, b"xxx")
sys.exit(any(os.waitpid(pid, 0)[1] for pid in children))
"""


def python(site, code, **environment):
    command = ["timeout", "-s", "KILL", "60", sys.executable, "-c", code]  # which also ends the children
    return subprocess.run(command, env=site.environment(**environment), capture_output=True, text=True, cwd=site.folder)


def test_forked_children_work_on_connections_of_their_own(site):
    site.create(max_topics=2).close()
    done = python(site, FORKS)
    assert done.returncode == 0, done.stderr
    with site.open() as docs:
        assert docs.count("after") == 24 and docs.verify().damage == []


def test_the_rollback_mark_only_rises(local, monkeypatch):
    """A reader is held up just before it saves its mark, while a writer of the same home moves on."""

    def mark():
        return json.loads(next(local.home.glob("collections/*.json")).read_text())["sequence"]

    def slow_replace(source, target, replace=os.replace):
        if threading.current_thread() is threading.main_thread() and writer.ident is None:
            writer.start()
            writer.join(1)
        replace(source, target)

    docs = local.create()
    with local.open(home=local.folder / "elsewhere", key_file=next(local.home.glob("keys/*"))) as other:
        other.add(documents(1))
    writer = threading.Thread(target=docs.add, args=(documents(2),))
    monkeypatch.setattr(os, "replace", slow_replace)
    local.open().close()
    writer.join()
    noted = mark()
    local.open().close()
    assert noted == mark()


AHEAD = """
import os, time
clock = time.time
time.time = lambda: clock() + 15
from cluspr_es import Collection, Document
Collection.open(os.environ["CLUSPR_COLLECTION"], wait=0.5).add([Document("theirs", "text")])
"""


def test_a_clock_that_is_ahead_displaces_no_writer(site):
    def slowly():
        yield Document("first", "text")
        theirs = {"CLUSPR_HOME": str(site.folder / "theirs"), "CLUSPR_KEY_FILE": str(next(site.home.glob("keys/*")))}
        assert "BusyError" in python(site, AHEAD, **theirs).stderr
        yield Document("second", "text")

    with site.create() as docs:
        assert docs.add(slowly()).added == 2


SUBVERTED = """
import os, pickle
class Reply:
    def __reduce__(self):
        return os.mkdir, ({marker!r},)
os.write(3, pickle.dumps(Reply()))
os._exit(0)
"""


def test_a_reader_process_can_answer_only_with_data(local, monkeypatch):
    """A stand-in for the PDF library plays one that a file has taken over."""
    marker = local.folder / "ran-in-the-parent"
    monkeypatch.syspath_prepend(
        samples.write(local.folder / "lib", {"pypdfium2.py": SUBVERTED.format(marker=str(marker))})
    )
    folder = samples.write(local.folder / "w", {"a.pdf": samples.pdf("text"), "b.html": "<p>fine"})
    with local.create() as docs:
        report = docs.index(folder)
    assert not marker.exists() and (report.added, [entry.path for entry in report.skipped]) == (1, ["w/a.pdf"])


@pytest.mark.parametrize("command", ["search x >&-", "export >&-", "index - <&-", "drop <&-", "keys import <&-"])
def test_a_closed_stream_gets_a_message(local, command):
    local.create().close()
    done = subprocess.run(f"{CLUSPR} {command}", shell=True, env=local.environment(), capture_output=True, text=True)
    assert done.returncode == 2 and "is closed" in done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize("size", [1001, 70_000, 300_000])
def test_a_line_past_the_limit_costs_only_itself(tmp_path, monkeypatch, size):
    for name in ("json_files", "stream", "decoding"):
        monkeypatch.setattr(f"cluspr_es.sources.{name}.MAX_BYTES", 1000, raising=False)
    monkeypatch.setattr(json_files, "BATCH_BYTES", 500)
    monkeypatch.setattr("cluspr_es.sources.stream._READ_BYTES", 512)
    data = "".join(
        json.dumps({"_id": id, "text": "x" * (size if id == "long" else 1)}) + "\n" for id in ("a", "long", "b")
    )
    batches = list(read_stream(io.BytesIO(data.encode()), ReadOptions()))
    streamed = [one for batch in batches for one in batch[0]], [one.reason for batch in batches for one in batch[1]]
    for found, [reason] in (streamed, samples.read_one(tmp_path, "a.jsonl", data)):
        assert [one.id for one in found] == ["a", "b"] and reason.startswith("line 2: too large")


def test_small_adds_do_not_rewrite_a_segment_that_is_large_in_bytes(site):
    with site.create(max_topics=2) as docs:
        docs.add([Document(f"blob{n}", "data", fields={"hex": os.urandom(50_000).hex()}) for n in range(20)])
        before = stored(site).keys()
        for n in range(3):
            docs.add([Document(f"tiny{n}", "data")])
        assert len(stored(site).keys() - before) < len(before) / 5


UNTUNED = """
import csv, os, threadpoolctl, numpy
from cluspr_es import Collection

def threads(*_):
    seen.add(str([pool["num_threads"] for pool in threadpoolctl.threadpool_info() if "numpy" in pool["filepath"]]))

seen, limit = set(), csv.field_size_limit()
threads()
with Collection.open(os.environ["CLUSPR_COLLECTION"], create=True, model="none") as docs:
    assert docs.index("wide.csv", progress=threads).added == 1
assert (len(seen), csv.field_size_limit()) == (1, limit)
"""


def test_the_library_leaves_its_process_as_it_was(local):
    samples.write(local.folder, {"wide.csv": f"id,text\n1,{'word ' * csv.field_size_limit()}\n"[:999_999]})
    done = python(local, UNTUNED, OPENBLAS_NUM_THREADS="2")
    assert done.returncode == 0, done.stderr


def test_evaluate_says_nothing_of_its_scratch_key(local):
    judged = {"corpus.jsonl": '{"_id": "a", "text": "oboe"}', "queries.jsonl": '{"_id": "q", "text": "oboe"}'}
    folder = samples.write(local.folder / "set", judged | {"qrels.tsv": "q\ta\t1"})
    assert local.run("evaluate", folder, "--model", "none").stderr == ""
