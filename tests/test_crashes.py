"""A writer may fail or die anywhere: the old or the new collection is left, whole, and the next run cleans up."""

import itertools
import json
import random
import signal
import subprocess
import sys
import threading
import time
import urllib.error
import urllib.request
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from changing import (
    THOROUGH,
    Fault,
    Writer,
    after,
    assert_like_fresh,
    by_id,
    contents,
    intercepted,
    manifest,
    orphans,
    seeded,
    small_segments,
    step_of,
)
from conftest import Site
from corpus import documents
from samples import write

from cluspr_es.commit import lease
from cluspr_es.errors import StoreError, UsageError
from cluspr_es.store.base import ConflictError
from cluspr_es.writing import merging, update


def commit(docs, turn):
    new = documents(3, seed=turn + 1, prefix="new")
    docs.add(documents(1, seed=turn, prefix="a"))
    return lambda: docs.add(new, delete=["a0"]), lambda old: {k: v for k, v in old.items() if k != "a0"} | by_id(new)


def merge(docs, turn):
    docs.add(documents(3, seed=turn + 1, prefix="new"))
    return docs.compact, dict


def recluster(docs, turn):
    docs.cluster(max_topics=3)
    return lambda: docs.cluster(max_topics=2), dict


@pytest.mark.parametrize("change", [commit, merge, recluster])
@pytest.mark.parametrize("lasting", [False, True], ids=["once", "lasting"])
def test_a_failure_at_any_call_of_the_store(site, monkeypatch, change, lasting):
    monkeypatch.setattr(lease, "GRACE", 0)
    monkeypatch.setattr(merging, "_TINY", 0)
    docs, _ = seeded(site)
    stride = 1 if THOROUGH else 7 if site.on_server else 1 if lasting else 3
    moved = set()
    for turn in itertools.count(0, stride):
        run, outcome = change(docs, turn)
        old, generation = contents(docs), manifest(docs).generation
        fault = Fault(turn // 2, turn % 2, lasting)
        with site.open() as reader:
            with intercepted(docs, fault), suppress(StoreError):
                run()
            committed = manifest(reader).generation != generation
            assert committed or fault.struck
            assert_like_fresh(reader, outcome(old) if committed else old)
        moved.add(committed)
        docs.add([])
        assert orphans(docs) == 0
        if not fault.struck:
            break
    assert moved == {False, True}


def test_a_swap_whose_answer_is_lost_is_made_once(site):
    """A retried request that had arrived the first time comes back as a conflict."""
    docs, live = seeded(site)

    def lose_answers(name, call):
        result = call()
        if name == "swap":
            raise ConflictError
        return result

    new = documents(5, prefix="new")
    with intercepted(docs, lose_answers):
        report = docs.add(new, delete=["d0"])
    assert (report.added, report.removed) == (5, 1)
    assert manifest(docs).holder is None and orphans(docs) == 0
    del live["d0"]
    assert_like_fresh(docs, live | by_id(new))


def test_kills_at_random_moments(site):
    docs, live = seeded(site)
    rng = random.Random(1)
    for _ in range(50 if THOROUGH else 4):
        with Writer(site, "w") as writer:
            writer.wait()
            time.sleep(rng.uniform(0, 0.4))
        assert writer.process.returncode == -signal.SIGKILL
        step = step_of(docs, "w")
        assert step - writer.acknowledged in (0, 1)
        assert_like_fresh(docs, live | after("w", step))
    with site.open(wait=0) as next_run:
        next_run.add([])
        assert orphans(next_run, killed=True) == 0


def test_a_restart_of_the_server_in_mid_run(node, tmp_path):
    site = Site(tmp_path, node.url)
    docs, live = seeded(site)
    with Writer(site, "w") as writer:
        writer.wait(8)
        node.kill()
        node.start()
        writer.wait(8)
    step = step_of(docs, "w")
    assert step - writer.acknowledged in (0, 1)
    assert_like_fresh(docs, live | after("w", step))
    docs.add([])
    assert orphans(docs) == 0
    site.clear()


DIES_HALFWAY = """
import os, signal
from cluspr_es.cli import main
from cluspr_es.writing import batching
from cluspr_es.writing import update

batching.BATCH_DOCUMENTS, update.CHECKPOINT = 10, 0
add, batches = update.Update.add, iter(range(99))
update.Update.add = lambda *given: add(*given) if next(batches) < 6 else os.kill(os.getpid(), signal.SIGKILL)
main()
"""


def test_a_killed_run_is_resumed_without_duplicates(site):
    folder = write(site.folder / "docs", {f"{one.id}.txt": one.text for one in documents(100)})
    command = [sys.executable, "-c", DIES_HALFWAY, "index", folder, "--model", "none"]
    assert subprocess.run(command, env=site.environment()).returncode == -signal.SIGKILL
    assert site.json("status")["documents"] == 50
    report = site.json("index", folder)
    assert (report["added"], report["updated"], report["unchanged"]) == (50, 0, 50)
    with site.open() as docs:
        assert len(contents(docs)) == 100 and orphans(docs) == 0


@pytest.mark.parametrize("limit", ["memory", "time"])
def test_a_run_that_fails_keeps_its_checkpoints(local, monkeypatch, limit):
    small_segments(monkeypatch, weight=1 if limit == "memory" else 10**9, batch=20)
    monkeypatch.setattr(update, "CHECKPOINT", 0 if limit == "time" else 10**9)
    good = documents(70)
    with local.create() as docs:
        with pytest.raises(UsageError):
            docs.add([*good, "not a document"])
        assert_like_fresh(docs, by_id(good[:60]))


@contextmanager
def overloaded(url):
    """A proxy that answers for the first item of every other bulk request with 429, and passes on the rest."""
    refused, turns = [], itertools.count()

    class Proxy(BaseHTTPRequestHandler):
        def relay(self):
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            refuse = body.startswith(b":)\n") and body.count(b"\xff") > 2 and next(turns) % 2 == 0
            if refuse:
                action, _, body = body.split(b"\xff", 2)
                refused.append(action)
            headers = {name: self.headers[name] for name in ("content-type", "accept")}
            try:
                reply = urllib.request.urlopen(
                    urllib.request.Request(url + self.path, body or None, headers, method=self.command)
                )
            except urllib.error.HTTPError as error:
                reply = error
            with reply:
                data = reply.read()
            if refuse:
                item = {"index": {"status": 429, "error": {"type": "es_rejected_execution_exception"}}}
                data = json.dumps({"errors": True, "items": [item, *json.loads(data)["items"]]}).encode()
            self.send_response(reply.status)
            self.send_header("content-type", "application/json")
            self.send_header("content-length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

        do_GET = do_PUT = do_POST = do_DELETE = relay

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{proxy.server_port}", refused
        finally:
            proxy.shutdown()


def test_one_refused_item_of_a_bulk_request_is_sent_again(remote):
    docs, live = seeded(remote)
    new = documents(50, prefix="new")
    with overloaded(remote.store) as (url, refused), remote.open(store=url) as through:
        through.add(new)
    assert refused
    assert_like_fresh(docs, live | by_id(new))
