"""What real servers, SQLite and the model's hub do that their own documents warn of."""

import ast
import http.server
import importlib.metadata
import json
import os
import re
import shutil
import sqlite3
import ssl
import subprocess
import sys
import threading
import time
import tomllib
from contextlib import closing
from pathlib import Path

import pytest
from conftest import Site, unavailable
from corpus import documents
from filelock import FileLock
from opensearch import call
from proxies import API_KEY, meddling
from samples import write

import cluspr_es
from cluspr_es import Document, StoreError


def test_a_given_ca_is_the_only_one_trusted(remote, proxy, monkeypatch):
    url, folder = proxy
    monkeypatch.setenv("CLUSPR_API_KEY", API_KEY)
    monkeypatch.setattr("elastic_transport._node._http_urllib3.DEFAULT_CA_CERTS", str(folder / "ours.pem"))  # certifi
    with pytest.raises(StoreError, match="TLS"):
        remote.create(store=f"{url}/key", ca_cert=folder / "theirs.pem")


def test_a_ca_without_key_usage_is_accepted_as_elasticsearch_makes_them(remote, proxy, monkeypatch):
    def as_in_python_3_13(create=ssl.create_default_context, **options):
        context = create(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setenv("CLUSPR_API_KEY", API_KEY)
    monkeypatch.setattr(ssl, "create_default_context", as_in_python_3_13)
    with remote.create(store=f"{proxy[0]}/key", ca_cert=proxy[1] / "ours.pem") as docs:
        assert docs.count("absent") == 0


def test_a_401_is_retried_once_a_login_has_worked(remote):
    refusals = []

    def answer(method, path, body, forward):
        return refusals.pop() if refusals else forward()

    with meddling(remote.store, answer) as url, remote.create(store=url, max_topics=2) as docs:
        refusals += [(401, b'{"error": {"type": "security_exception", "reason": "unable to authenticate"}}')] * 3
        assert docs.add(documents(2)).added == 2 and not refusals


def test_a_lagging_replica_is_not_taken_for_a_rollback(remote):
    paths, stale, lag_ends = [], [], [0.0]

    def answer(method, path, body, forward):
        paths.append(path)
        if b'"_id":"manifest"}' not in body:
            return forward()
        stale.append(forward())
        return stale[0] if time.monotonic() < lag_ends[0] else stale[-1]

    remote.create(max_topics=2).close()
    with meddling(remote.store, answer) as url:
        with remote.open(store=url) as docs:
            docs.add(documents(2))
        lag_ends[0] = time.monotonic() + 0.8
        with remote.open(store=url) as docs:
            assert docs.count("onlyd1") == 1
    assert len({path for path in paths if "_mget" in path and "preference=" in path}) == 1 and "/_mget" not in paths


def test_the_server_is_told_to_give_up_on_a_shard_before_we_give_up_on_the_server(remote):
    writes = []

    def answer(method, path, body, forward):
        writes.extend([path] * ("_bulk" in path or "/_doc/" in path))
        return forward()

    with meddling(remote.store, answer) as url, remote.create(store=url, max_topics=2) as docs:
        docs.add(documents(2))
    waits = [int(found[1]) if (found := re.search(r"timeout=(\d+)s", path)) else 60 for path in writes]
    assert waits and max(waits) <= 30


def test_a_name_that_a_template_keeps_for_data_streams(remote):
    template = f"{remote.store}/_index_template/{remote.name}"
    call(template, "PUT", {"index_patterns": [f"{remote.name}-*-*"], "data_stream": {}})
    try:
        refusal = remote.run("index", "-", "--model", "none", code=4).stderr
    finally:
        call(template, "DELETE")
    assert "logs-*-*" in refusal and "--collection" in refusal and not list(remote.home.glob("keys/*"))


def test_replicas_can_be_set_for_a_cluster_with_balanced_zones(node, tmp_path):
    site, awareness = Site(tmp_path, node.url), "cluster.routing.allocation.awareness"
    zones = {f"{awareness}.attributes": "zone", f"{awareness}.force.zone.values": "a,b,c", f"{awareness}.balance": True}
    call(f"{node.url}/_cluster/settings", "PUT", {"persistent": zones})
    try:
        assert "--replicas" in site.run("index", "-", "--model", "none", code=4).stderr
        site.run("index", "-", "--model", "none", "--replicas", 2)
        site.run("index", "-", input='{"text": "oboe"}')  # its topic's index is made by a later run
        indices = call(f"{node.url}/_cat/indices/{site.name}-*?format=json")
        assert [index["rep"] for index in indices] == ["2", "2"]
    finally:
        call(f"{node.url}/_cluster/settings", "PUT", {"persistent": dict.fromkeys(zones)})
        site.clear()


def test_an_sqlite_that_is_too_old_is_named(local, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(StoreError, match=r"needs SQLite 3\.35"):
        local.create()


def test_sqlite_is_asked_to_flush_the_drive(local, monkeypatch):
    opened, connect = [], sqlite3.connect
    monkeypatch.setattr(
        sqlite3, "connect", lambda *given, **named: opened.append(connect(*given, **named)) or opened[-1]
    )
    with local.create():
        assert {db.execute("PRAGMA fullfsync").fetchone() for db in opened} == {(1,)}


def test_a_checkpoint_waits_for_another_process_s_write(local):
    local.create().close()
    with closing(local.raw()) as store:
        checkpoint = threading.Thread(target=store.settle)
        with FileLock(f"{local.store}-lock"):
            checkpoint.start()
            checkpoint.join(0.3)
            assert checkpoint.is_alive()
        checkpoint.join()


@pytest.fixture
def small_disk(tmp_path):
    """A home and a store on 24 MB of their own."""
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=24m", "tmpfs", tmp_path], capture_output=True).returncode:
        unavailable("cannot mount a small disk")
    yield Site(tmp_path)
    subprocess.run(["umount", "-l", tmp_path], check=True)


def bulky(count, prefix):
    return (Document(f"{prefix}{n}", "data", fields={"hex": os.urandom(20_000).hex()}) for n in range(count))


def fill_up(site):
    with pytest.raises(OSError, match="No space"), (site.folder / "filler").open("ab", 0) as filler:
        while True:
            filler.write(bytes(4096))


def free_megabytes(site):
    return shutil.disk_usage(site.folder).free / 2**20


def test_a_collection_can_be_dropped_from_a_full_disk(small_disk):
    neighbour = Site(small_disk.folder)
    for site, count in ((neighbour, 5), (small_disk, 150)):
        with site.create(max_topics=2) as docs:
            docs.add(bulky(count, "d"))
    held = os.path.getsize(small_disk.store) / 2**20
    fill_up(small_disk)
    small_disk.run("drop", "--yes", "--force")
    assert free_megabytes(small_disk) > 0.8 * held > 5
    with neighbour.open() as docs:
        assert docs.verify().damage == [] and docs.count("data") == 5


def test_a_command_on_a_full_disk_leaves_room_for_the_next(small_disk):
    with small_disk.create(max_topics=2) as docs:
        docs.add(bulky(5, "d"))
    for number in range(3):
        fill_up(small_disk)
        assert small_disk.json("delete", f"d{number}")["removed"] == 1


def test_compacting_frees_a_disk_that_a_failed_run_has_filled(small_disk):
    with small_disk.create(max_topics=2) as docs:
        docs.add(documents(300))
        docs.delete(["d1"])
        with pytest.raises(StoreError, match="Free disk space"):
            for turn in range(99):
                docs.add(bulky(20, f"b{turn}-"))
    fill_up(small_disk)
    assert small_disk.json("delete", "--query", "data")["removed"] > 0
    assert small_disk.json("compact")["documents"] == 299
    assert free_megabytes(small_disk) > 7
    with small_disk.open() as docs:
        assert docs.add(documents(1, prefix="after")).added == 1 and docs.verify().damage == []


def test_the_model_is_asked_for_by_its_revision(local):
    asked = []

    class Hub(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            asked.append(self.path)
            self.send_error(404)

        do_GET = do_HEAD

    with http.server.HTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        empty = dict.fromkeys(["XDG_CACHE_HOME", "HF_HOME"], str(local.folder / "empty"))
        local.run("index", "-", code=2, env=empty | {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}"})
        hub.shutdown()
    assert re.search(r"/resolve/[0-9a-f]{40}/", asked[0]) and all("/resolve/" in path for path in asked), asked


@pytest.mark.parametrize(
    ("name", "file", "declared", "cause"),
    [
        ("a", "1_Pooling/config.json", {"pooling_mode_cls_token": True}, "pools by cls_token"),
        ("b", "config_sentence_transformers.json", {"prompts": {"query": "query: "}}, "prefix"),
        ("e5-small-v2", "1_Pooling/config.json", {"pooling_mode_mean_tokens": True}, "prefix"),
    ],
)
def test_a_model_that_needs_other_pooling_or_a_prefix_is_refused(local, name, file, declared, cause):
    folder = write(local.folder / name, {file: json.dumps(declared), "model.onnx": "", "tokenizer.json": ""})
    assert cause in local.run("index", "-", "--model", folder, code=2).stderr


def test_every_library_that_is_imported_is_declared():
    package = Path(cluspr_es.__file__).parent
    settings = tomllib.loads((package.parent / "pyproject.toml").read_text())
    project, to_build = settings["project"], settings["build-system"]["requires"]
    wanted = project["dependencies"] + project["optional-dependencies"]["evaluate"] + to_build
    declared = {re.match(r"[\w-]+", each)[0] for each in wanted}
    nodes = [node for path in package.rglob("*.py") for node in ast.walk(ast.parse(path.read_text()))]
    modules = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    modules += [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    providers = importlib.metadata.packages_distributions()
    for module in {name.partition(".")[0] for name in modules} - {"cluspr_es", *sys.stdlib_module_names}:
        assert declared & {name.lower().replace("_", "-") for name in providers[module]}, module
