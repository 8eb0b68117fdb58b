"""A reader that hangs, crashes or swells costs one file, and no process outlives its parent."""

import os
import re
import subprocess
import sys
import time
from contextlib import closing

import pytest
import samples
from conftest import comes_to_an_end

from cluspr_es.sources import workers
from cluspr_es.sources.workers import Workers


@pytest.mark.parametrize(
    ("function", "arguments", "reason"),
    [
        (re.match, ("(a+)+$", "a" * 99 + "b"), "did not finish in 0.5 seconds"),
        (os.abort, (), "crashed"),
        (bytearray, (2 * workers.MEMORY_BYTES,), "memory limit"),
        (int, ("private words",), "corrupt or cut short (ValueError)"),
    ],
)
def test_a_failing_reader_costs_one_call(monkeypatch, function, arguments, reason):
    if function is re.match:
        monkeypatch.setattr(workers, "SECONDS", 0.5)
    with closing(Workers()) as pool:
        (failure,) = pool.submit(function, [arguments], object).result()
        assert reason in str(failure)
        assert pool.submit(len, [("ab",), ("c",)], object).result() == [2, 1]


def test_workers_get_no_secrets(monkeypatch):
    monkeypatch.setenv("CLUSPR_PASSPHRASE", "secret")
    with closing(Workers()) as pool:
        assert pool.submit(os.getenv, [("CLUSPR_PASSPHRASE",)], object).result() == [None]


def test_closing_ends_a_busy_worker():
    pool = Workers()
    (worker,) = pool.submit(os.getpid, [()], object).result()
    pool.submit(time.sleep, [(600,)], object)
    pool.close()
    with pytest.raises(ProcessLookupError):
        os.kill(worker, 0)


def test_a_script_needs_no_main_guard_and_text_starts_nothing(tmp_path):
    samples.write(tmp_path, {"a.txt": "plain", "b.pdf": samples.pdf("portable")})
    script = """
import pathlib, subprocess, sys
from cluspr_es.sources import ReadOptions
from cluspr_es.sources import read_files
from cluspr_es.sources import walk
started = []
sys.addaudithook(lambda event, _: event == "subprocess.Popen" and started.append(event))
for name in ("a.txt", "b.pdf"):
    (batch,) = read_files(walk(pathlib.Path(name), "s"), ReadOptions())
    print(batch.documents[0].text, len(started), "pypdfium2" in sys.modules)
"""
    samples.write(tmp_path, {"script.py": script})
    run = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True)
    assert run.stdout == "plain 0 False\nportable 1 False\n", run.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="watches a process through /proc")
def test_a_busy_worker_ends_when_its_parent_is_killed():
    script = """
import os, re, time
from cluspr_es.sources.workers import Workers
pool = Workers()
(worker,) = pool.submit(os.getpid, [()], object).result()
busy = pool.submit(re.match, [("(a+)+$", "a" * 99 + "b")], object)
time.sleep(0.2)
print(worker, flush=True)
busy.result()
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        try:
            worker = int(parent.stdout.readline())
        finally:
            parent.kill()
    assert comes_to_an_end(worker)
