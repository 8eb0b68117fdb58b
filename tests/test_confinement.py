"""A full run contacts only its store, and writes only in its home and the model's cache."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

from conftest import CLUSPR, Site, unavailable
from proxies import relaying
from samples import pdf, write

EXAMPLES = Path(__file__).parents[1] / "examples" / "notes"
PORT = 9280

# It runs where the network is a loopback of its own. The store's port there leads to the real one.
RUN = f"""
import fcntl, json, os, socket, struct, subprocess, sys, urllib.request
from contextlib import nullcontext
from proxies import relaying

fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH14x", b"lo", 0x1))  # SIOCSIFFLAGS, IFF_UP
traces, relay, port, folder = sys.argv[1:]

def traced(*arguments):
    calls = "connect,sendto,sendmsg,sendmmsg,open,openat,creat,mkdir,mkdirat,rename,renameat,renameat2"
    watch = ["strace", "-ff", "--seccomp-bpf", "-I1", "-qq", "-s0", "-e", "trace=" + calls, "-o", traces + "/trace"]
    return [*watch, {CLUSPR!r}, *arguments]

with relaying(("127.0.0.1", int(port)), relay) if port else nullcontext():
    subprocess.run(traced("index", {str(EXAMPLES)!r}, folder, "--max-topics", "3"), check=True)
    assert b"car" in subprocess.check_output(traced("search", "automobile", "--mode", "neural"))
    serve = traced("serve", "--json", "--mode", "neural", "--port", "{PORT}")
    service = subprocess.Popen(serve, stdout=subprocess.PIPE, start_new_session=True)
    about = json.loads(service.stdout.readline())
    token = {{"authorization": "Bearer " + about["token"]}}
    request = urllib.request.Request(about["url"] + "/_search?q=automobile", None, token)
    try:
        assert json.load(urllib.request.urlopen(request))["hits"]["hits"]
    finally:
        os.killpg(service.pid, 9)
"""


def test_index_neural_search_and_serve_stay_within_their_bounds(site, tmp_path_factory):
    if not shutil.which("strace") or subprocess.run(["unshare", "-rn", "true"]).returncode:
        unavailable("no strace, or no network namespaces")
    Site(tmp_path_factory.mktemp("model")).create(model=None).close()  # the one download
    traces, folder = tmp_path_factory.mktemp("traces"), write(tmp_path_factory.mktemp("w"), {"a.pdf": pdf("portable")})
    store, relay = urlsplit(site.store), str(traces / "store")
    environment = site.environment(PYTHONDONTWRITEBYTECODE="1")
    environment["PYTHONPATH"] = f"{environment.get('PYTHONPATH', '')}:{Path(__file__).parent}".strip(":")
    with relaying(relay, (store.hostname, store.port)):
        command = ["unshare", "-rn", sys.executable, "-c", RUN, traces, relay, str(store.port or ""), folder]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, cwd=traces)
    assert done.returncode == 0, done.stderr
    calls = [line for path in traces.glob("trace.*") for line in path.read_text().splitlines()]
    assert {int(port) for line in calls for port in re.findall(r"_port=htons\((\d+)\)", line)} == {store.port} - {None}
    writes = [line for line in calls if re.match(r"creat|mkdir|rename|open.*O_(WRONLY|RDWR|CREAT)", line)]
    written = {path for line in writes if "EEXIST" not in line for path in re.findall(r'"([^"]+)"', line)}
    allowed = (str(site.folder), os.devnull)  # the home, and the embedded store beside it
    assert len(written) > 3 and [path for path in written if not path.startswith(allowed)] == []
