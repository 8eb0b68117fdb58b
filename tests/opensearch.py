"""A real OpenSearch on loopback, from conda-forge, for the tests."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
import urllib.request
from pathlib import Path

VERSION = "3.5.0"


def call(url, method="GET", body=None):
    data = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(url, data, {"content-type": "application/json"}, method=method)
    with urllib.request.urlopen(request, timeout=120) as reply:
        return json.load(reply)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def installation():
    """Where OpenSearch is, installed now if need be; None without micromamba. Others must be able to read root's."""
    default = Path("/opt" if os.geteuid() == 0 else Path.home() / ".cache") / f"cluspr-opensearch-{VERSION}"
    prefix = Path(os.environ.get("CLUSPR_TEST_OPENSEARCH", default))
    if not (prefix / "libexec/opensearch/plugins").is_dir():
        if not shutil.which("micromamba"):
            return None
        install = ["micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", f"opensearch={VERSION}"]
        subprocess.run(install, check=True)
        (prefix / "libexec/opensearch/plugins").mkdir(exist_ok=True)
    return prefix


class Node:
    """One server with its own folder and ports. `settings` go into its opensearch.yml."""

    def __init__(self, prefix, heap="1g", settings=None):
        self.prefix = prefix
        self.folder = Path(tempfile.mkdtemp(prefix="cluspr-opensearch-"))
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        self.process = None
        config = shutil.copytree(prefix / "libexec/opensearch/config", self.folder / "config")
        options = (config / "jvm.options").read_text().splitlines()
        options = [line for line in options if not line.startswith("-Xm") and "logs/" not in line]
        agent = f"-javaagent:{prefix}/libexec/opensearch/"
        options = [line.replace("-javaagent:", agent) for line in options] + [f"-Xms{heap}", f"-Xmx{heap}"]
        options += ["-XX:TieredStopAtLevel=1"]  # the optimising compiler costs a test's server more than it saves
        (config / "jvm.options").write_text("\n".join(options))
        chosen = {
            "network.host": "127.0.0.1",
            "http.port": port,
            "node.attr.zone": "a",
            "path.data": str(self.folder / "data"),
            "path.logs": str(self.folder / "logs"),
            "path.repo": str(self.folder / "snapshots"),
            "cluster.routing.allocation.disk.threshold_enabled": False,
        } | (settings or {"discovery.type": "single-node", "transport.port": free_port()})
        (config / "opensearch.yml").write_text(
            "".join(f"{key}: {json.dumps(value)}\n" for key, value in chosen.items())
        )
        self._user = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}  # it refuses root
        for path in [self.folder, *self.folder.rglob("*")] if self._user else ():
            os.chown(path, 65534, 65534)

    def start(self, wait=True):
        paths = {"OPENSEARCH_JAVA_HOME": self.prefix / "lib/jvm", "OPENSEARCH_PATH_CONF": self.folder / "config"}
        environment = {"PATH": "/usr/bin:/bin", "OPENSEARCH_TMPDIR": self.folder} | paths
        with (self.folder / "output").open("ab") as output:
            command = [self.prefix / "libexec/opensearch/bin/opensearch"]
            self.process = subprocess.Popen(
                command, env=environment, cwd=self.folder, stdout=output, stderr=output, **self._user
            )
        return self.wait() if wait else self

    def wait(self):
        deadline = time.monotonic() + 300
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                call(f"{self.url}/_cluster/health?wait_for_status=yellow")
                return self
            except OSError:
                time.sleep(0.5)
        raise RuntimeError(f"OpenSearch did not start:\n{(self.folder / 'output').read_text()[-3000:]}")

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def remove(self):
        self.kill()
        shutil.rmtree(self.folder, ignore_errors=True)
