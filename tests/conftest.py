import json
import os
import shutil
import subprocess
import sys
import time
import uuid
from pathlib import Path

import pytest
from opensearch import Node, installation
from proxies import nginx

from cluspr_es import Collection
from cluspr_es.store import open_store

CLUSPR = str(Path(sys.executable).with_name("cluspr"))


def unavailable(reason):
    """Skip for want of a program, except in CI, where everything must run."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def comes_to_an_end(pid):
    """For a process that is not our child."""
    for _ in range(3000):
        try:
            if Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z":
                return True
        except FileNotFoundError, ProcessLookupError:
            return True
        time.sleep(0.01)
    return False


@pytest.fixture(autouse=True)
def own_environment(monkeypatch):
    for name in [name for name in os.environ if name.startswith("CLUSPR_") and not name.startswith("CLUSPR_TEST_")]:
        monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def node():
    """A server that the tests own, and so may restart."""
    if not (prefix := installation()):
        unavailable("no OpenSearch: install micromamba, or give a server with CLUSPR_TEST_URL")
    started = Node(prefix)
    try:
        yield started.start()
    finally:
        started.remove()


@pytest.fixture(scope="session")
def server(request):
    """The URL of a real server."""
    return os.environ.get("CLUSPR_TEST_URL") or request.getfixturevalue("node").url


class Site:
    """A home, a store and a collection's name, reached through the library or the installed command."""

    def __init__(self, folder, store=None):
        self.folder = folder
        self.home = folder / "home"
        self.store = store or str(folder / "store.db")
        self.on_server = store is not None
        self.name = f"test-{uuid.uuid4().hex[:10]}"

    def open(self, **options):
        return Collection.open(**{"name": self.name, "home": self.home, "store": self.store} | options)

    def create(self, **options):
        return self.open(create=True, **{"model": "none"} | options)

    def raw(self):
        """The store as its operator has it."""
        return open_store(self.store, self.name)

    def environment(self, **more):
        return (
            os.environ
            | {"CLUSPR_HOME": str(self.home), "CLUSPR_STORE": self.store, "CLUSPR_COLLECTION": self.name}
            | more
        )

    def run(self, *arguments, code=0, input="", env=None, text=True):
        command = [CLUSPR, *map(str, arguments)]
        how = {"input": input if text else input.encode(), "env": self.environment(**env or {}), "text": text}
        done = subprocess.run(command, capture_output=True, **how)
        assert "Traceback" not in str(done.stderr), done.stderr
        assert code is None or done.returncode == code, (done.returncode, done.stdout, done.stderr)
        return done

    def json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--json", **options).stdout)

    def ids(self, query, *options):
        return [hit["id"] for hit in self.json("search", query, "--mode", "lexical", *options)["hits"]]

    def clear(self):
        store = self.raw()
        store.drop(store.indices())
        store.close()


def sites(request, folder):
    site = Site(folder, request.getfixturevalue("server") if request.param == "server" else None)
    yield site
    if site.on_server:
        site.clear()


@pytest.fixture(params=["sqlite", "server"])
def site(request, tmp_path):
    """Runs a test once on each store."""
    yield from sites(request, tmp_path)


@pytest.fixture(scope="module", params=["sqlite", "server"])
def shared_site(request, tmp_path_factory):
    """Like `site`, for a module of tests that only read."""
    yield from sites(request, tmp_path_factory.mktemp("shared"))


@pytest.fixture
def local(tmp_path):
    """For behaviour in which the store plays no part."""
    return Site(tmp_path)


@pytest.fixture
def remote(server, tmp_path):
    site = Site(tmp_path, server)
    yield site
    site.clear()


@pytest.fixture(scope="module")
def proxy(server, tmp_path_factory):
    if not (program := shutil.which("nginx") or shutil.which("/usr/sbin/nginx")):
        unavailable("no nginx")
    folder = tmp_path_factory.mktemp("nginx")
    with nginx(program, folder, server) as url:
        yield url, folder
