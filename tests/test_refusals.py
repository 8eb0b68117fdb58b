"""A store that is unreachable or refuses gives one message that says what to do, and the collection stays whole."""

import json
import resource
import shutil
import subprocess
from base64 import b64encode

import pytest
from conftest import CLUSPR, Site
from corpus import documents, stored
from opensearch import call, free_port
from proxies import API_KEY, PASSWORD
from tampering import answers, fill

from cluspr_es.errors import StoreError, UsageError
from cluspr_es.store import open_store
from cluspr_es.store.base import Patience

MORE = "".join(json.dumps({"id": d.id, "text": d.text}) + "\n" for d in documents(3000, prefix="more"))


def refused(site, advice, *arguments, code=4, **options):
    done = site.run(*arguments, code=code, **options)
    assert done.stdout == "" and done.stderr.count("\n") == 1, done.stderr
    assert done.stderr.startswith("Error: ") and advice in done.stderr, done.stderr
    return done.stderr


def filled(site):
    fill(site, count=20)
    return answers(site)


def assert_whole_and_writable(site, before):
    assert answers(site) == before
    with site.open() as docs:
        assert docs.verify().damage == []
        assert docs.add(documents(1, prefix="after")).added == 1


@pytest.fixture
def via(proxy):
    """The environment that reaches the server through the proxy."""
    url, folder = proxy
    return lambda path="", **more: {"CLUSPR_STORE": url + path, "CLUSPR_CA_CERT": str(folder / "ours.pem")} | more


def login(user, password=PASSWORD):
    return {"CLUSPR_USERNAME": user, "CLUSPR_PASSWORD": password}


def test_an_unreachable_server(local):
    refused(local, "that the server is running", "index", "-", "--store", f"http://127.0.0.1:{free_port()}")
    assert not local.home.exists()


def test_an_empty_folder_and_a_broken_line(site, tmp_path):
    (tmp_path / "empty").mkdir()
    refused(site, "empty", "index", tmp_path / "empty", "--model", "none", code=2)
    assert not site.home.exists() and stored(site) == {}
    (tmp_path / "rows.jsonl").write_text('{"id": "a", "text": "oboe"}\n{"id": \n{"id": "b", "text": "oboe"}\n')
    done = site.run("index", tmp_path / "rows.jsonl", "--model", "none", code=3)
    assert done.stderr.count("Skipped") == 1 and "line 2" in done.stderr
    assert site.ids("oboe") == ["a", "b"]


def test_a_mistyped_collection_lists_the_real_ones_and_creates_nothing(site):
    site.create().close()
    shutil.rmtree(site.home)
    name, site.name = site.name, site.name[:-1]
    try:
        refused(site, name, "search", "violin", code=2)
        assert not site.home.exists() and site.raw().indices() == []
    finally:
        site.name = name


def test_a_read_only_block(remote):
    before = filled(remote)
    for index, block, command in (
        ("central", "write", ["index", "-"]),
        ("topic-00", "read_only_allow_delete", ["keys", "rotate"]),
    ):
        settings = f"{remote.store}/{remote.name}-{index}/_settings"
        call(settings, "PUT", {f"index.blocks.{block}": True})
        try:
            assert "Free disk space there or lift the block" in remote.run(*command, input=MORE, code=4).stderr
            assert answers(remote) == before
        finally:
            call(settings, "PUT", {f"index.blocks.{block}": None})
    assert_whole_and_writable(remote, before)
    call(f"{remote.store}/{remote.name}-*/_settings", "PUT", {"index.blocks.read_only_allow_delete": True})
    remote.run("drop", "--yes", "--force")
    assert stored(remote) == {}


def test_the_shard_limit(node, tmp_path):
    site = Site(tmp_path, node.url)
    before, settings = filled(site), f"{node.url}/_cluster/settings"
    shards = call(f"{node.url}/_cluster/health")["active_shards"]
    call(settings, "PUT", {"persistent": {"cluster.max_shards_per_node": shards}})
    try:
        refused(site, "Raise cluster.max_shards_per_node", "cluster", "--max-topics", 8)
    finally:
        call(settings, "PUT", {"persistent": {"cluster.max_shards_per_node": None}})
    assert_whole_and_writable(site, before)
    site.clear()


def limited(site, size, *arguments, input=""):
    """Run the command where no file may grow past `size` bytes."""
    return subprocess.run(
        [CLUSPR, *arguments],
        input=input,
        env=site.environment(PYTHONDONTWRITEBYTECODE="1"),
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size)),
    )


@pytest.mark.parametrize("size", [0, 300_000])
def test_a_full_disk_under_the_embedded_store(local, size):
    before = filled(local)
    done = limited(local, size, "index", "-", input=MORE)
    assert done.returncode == 4 and "Free disk space" in done.stderr, done.stderr
    assert_whole_and_writable(local, before)


def test_a_full_disk_stops_a_rotation_before_anything_is_sealed_under_a_lost_key(remote):
    before, records = filled(remote), stored(remote)
    done = limited(remote, 0, "keys", "rotate")
    assert done.returncode == 5 and "Check free space" in done.stderr.splitlines()[-1], done.stderr
    assert done.stderr.count("rollback") == 1
    assert stored(remote) == records and len(list((remote.home / "keys").iterdir())) == 1
    assert_whole_and_writable(remote, before)


def test_tls_with_a_private_ca_and_both_logins_leave_no_credential_behind(remote, via):
    said = [remote.run("index", "-", "--model", "none", input='{"text": "oboe"}', env=via(**login("writer")))]
    said.append(
        remote.run("search", "oboe", env={"CLUSPR_STORE": "", **login("writer")})
    )  # store and CA are remembered
    assert "*oboe*" in said[-1].stdout
    said.append(remote.run("status", "--json", env=via("/key", CLUSPR_API_KEY=API_KEY)))
    everything = "".join(done.stdout + done.stderr for done in said).encode()
    everything += b"".join(path.read_bytes() for path in remote.home.rglob("*") if path.is_file())
    for secret in (PASSWORD.encode(), API_KEY.encode(), b64encode(f"writer:{PASSWORD}".encode())):
        assert secret not in everything


def test_a_searcher_needs_only_to_read(remote, via, monkeypatch):
    before, reader = filled(remote), via(**login("reader"))
    assert remote.json("search", "onlyd3", env=reader)["hits"][0]["id"] == "d3"
    refused(remote, "does not permit this", "delete", "d3", env=reader)
    for name, value in reader.items():
        monkeypatch.setenv(name, value)
    assert answers(remote, store=None) == before
    with remote.open(store=None) as docs:
        assert (len(docs.topics()), docs.verify().damage) == (docs.status().topics, [])
    assert_whole_and_writable(remote, before)


def test_a_wrong_login_ca_or_address(remote, proxy, via):
    before = filled(remote)
    cases = [
        ("CLUSPR_PASSWORD", via(**login("writer", "wr0ng"))),
        ("CLUSPR_API_KEY", via("/key", CLUSPR_API_KEY="wr0ng")),  # the proxy echoes it
        ("--ca-cert", via(CLUSPR_CA_CERT=str(proxy[1] / "theirs.pem"))),
        ("--ca-cert", via(CLUSPR_CA_CERT="")),
        ("Check the URL", via("/website")),
        ("Check that the URL", via("/moved", CLUSPR_API_KEY=API_KEY)),  # credentials follow no redirect
    ]
    for advice, environment in cases:
        assert "wr0ng" not in refused(remote, advice, "index", "-", input=MORE, env=environment)
    refused(remote, "bodies of 10 MB", "index", "-", input=MORE, env=via("/narrow"))
    assert_whole_and_writable(remote, before)


def test_passing_429s_are_retried_and_lasting_ones_reported(remote, proxy):
    (url, folder), before = proxy, filled(remote)
    hasty = remote.open(store=f"{url}/overloaded", ca_cert=folder / "ours.pem", patience=Patience(retries=0.3))
    with hasty, pytest.raises(StoreError, match="Run this again later"):
        hasty.add(documents(5, prefix="lost"))
    assert_whole_and_writable(remote, before)
    with remote.open(store=f"{url}/limited", ca_cert=folder / "ours.pem") as docs:
        docs.add(documents(5, prefix="kept"))
    assert any("/limited/" in line and '" 429 ' in line for line in (folder / "access.log").read_text().splitlines())
    assert len(answers(remote)[0]) == len(before[0]) + 6


@pytest.mark.parametrize("environment", [login("writer"), {"CLUSPR_API_KEY": API_KEY}])
def test_credentials_are_not_sent_over_plain_http_except_to_loopback(monkeypatch, environment):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(UsageError, match="Use https://"):
        open_store("http://127.0.0.1:1,http://search.invalid:9200", "a")  # opening a store makes no request
    open_store("http://127.0.0.1:1,http://localhost:1,http://[::1]:1", "a").close()
