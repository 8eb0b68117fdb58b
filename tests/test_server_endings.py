"""Every request to the service ends: by an answer, a deadline, or its client's leaving."""

import http.client
import itertools
import json
import os
import random
import re
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from conftest import Site, comes_to_an_end
from corpus import COMMON, documents
from proxies import meddling
from service import TOKEN, Service

from cluspr_es import ClusprError, Document

PHRASES = [" ".join(words) for words in itertools.permutations(COMMON[:8], 6)][:300]
COSTLY = {
    "query": {"bool": {"should": [{"match_phrase": {"text": {"query": phrase, "slop": 5}}} for phrase in PHRASES]}}
}  # takes a minute


@pytest.fixture(scope="module")
def filled(shared_site):
    rng = random.Random(0)
    with shared_site.create(max_topics=2) as docs:
        docs.add(Document(str(n), " ".join(rng.choices(COMMON[:8], k=60))) for n in range(20_000))
        docs.add([Document("rare", "walrus")])
    return shared_site


def start_costly(service, count):
    connections = [http.client.HTTPConnection("127.0.0.1", service.port, timeout=10) for _ in range(count)]
    for connection in connections:
        connection.request("POST", "/_count", json.dumps(COSTLY), {"authorization": f"Bearer {TOKEN}"})
    return connections


def test_searches_whose_clients_have_left_make_way(filled):
    with Service(filled) as service:
        connections = start_costly(service, 12)
        assert service.ask("GET", "/", patience=10)[0] == 200  # while they fill every thread and the queue
        for connection in connections:
            connection.close()
        assert service.ask("GET", "/_count?q=walrus", patience=10)[1]["count"] == 1


def test_a_deadline_ends_a_search_with_an_error(filled):
    with Service(filled, "--timeout", "0.3") as service:
        for path, body in [
            ("/_count", COSTLY),
            ("/_search", COSTLY | {"timeout": "50ms"}),
            ("/_count?timeout=1s", COSTLY),
        ]:
            status, answer = service.ask("POST", path, body, patience=10)
            assert status == 504 and "did not finish" in answer["error"]["reason"]
        assert service.ask("GET", "/_search?q=walrus&timeout=soon")[0] == 400
        assert service.ask("GET", "/_search?q=walrus&timeout=1m")[1]["hits"]["total"]["value"] == 1


def test_the_library_takes_a_timeout_too(filled):
    with filled.open() as docs, pytest.raises(ClusprError, match="did not finish"):
        docs.count(" OR ".join(f'"{phrase}"~5' for phrase in PHRASES), timeout=0.1)


def test_sigterm_ends_the_searches_and_the_service(filled):
    with Service(filled) as service:
        connections = start_costly(service, 8)
        assert service.ask("GET", "/ui/absent", patience=10)[0] == 400  # so those before it have been read
        service.process.send_signal(signal.SIGTERM)
        assert {connection.getresponse().status for connection in connections} == {503}
        service.process.wait(10)
        assert "Traceback" not in service.log.read_text()


@pytest.mark.parametrize("fault", ["refuses", "hangs"])
def test_a_stopped_store_is_a_503_and_a_line_in_the_log(remote, fault):
    running = threading.Event()

    def answer(method, path, body, forward):
        if fault == "hangs":
            running.wait()
        if not running.is_set():
            raise ConnectionError
        return forward()

    running.set()
    with remote.create(max_topics=2) as docs:
        docs.add(documents(4))
    with meddling(remote.store, answer) as url, Service(remote, "--store", url) as service:
        assert service.ask("GET", "/_count")[1]["count"] == 4
        running.clear()
        assert [service.ask("GET", path, patience=20)[0] for path in ("/", "/_count")] == [503, 503]
        assert "the store is unreachable" in service.log.read_text()
        running.set()
        assert service.ask("GET", "/_count")[1]["count"] == 4


def test_a_missing_model_names_the_way_round_it(tmp_path):
    site = Site(tmp_path)
    with site.create(model=None) as docs:
        docs.add(documents(12))
        model = docs.status().model
    without = {"XDG_CACHE_HOME": str(tmp_path / "empty"), "HF_HOME": str(tmp_path / "empty"), "HF_HUB_OFFLINE": "1"}
    advice = site.run("search", "soil", code=2, env=without).stderr
    assert "--mode lexical" in advice and "--model none" not in advice
    assert site.json("search", "soil", "--mode", "lexical", env=without)["hits"]
    with Service(site, "--mode", "semantic", model=model, env=without) as service:
        assert service.ask("GET", "/_search?q=soil")[0] == 503


def peak_megabytes(service):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{service.process.pid}/status").read_text())[1]) >> 10


@pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="reads a process's peak memory from Linux")
def test_only_the_needed_parts_of_a_huge_document_are_read(site):
    filler = "Nothing happened here today. " * 700_000
    with site.create(max_topics=2) as docs:
        docs.add(
            [Document("huge", f"{filler}A golden needle. {filler}One more needle.", "Log"), Document("small", "pin")]
        )
    with Service(site) as service:
        request = {"query": {"match": {"text": "pin"}}, "highlight": {"fields": {"text": {}}}, "_source": ["title"]}
        service.ask("POST", "/_search", request)
        before = peak_megabytes(service)
        [hit] = service.ask("POST", "/_search", request | {"query": {"match": {"text": "needle"}}})[1]["hits"]["hits"]
        assert hit["_source"] == service.ask("GET", "/@/_doc/huge?_source=title")[1]["_source"] == {"title": "Log"}
        assert ["golden <em>needle" in each for each in hit["highlight"]["text"]] == [True, False]
        assert service.client().exists(index=service.index, id="huge")
        assert peak_megabytes(service) - before < 25  # the text has 40


def children(service):
    return [
        int(pid) for pid in Path(f"/proc/{service.process.pid}/task/{service.process.pid}/children").read_text().split()
    ]


def test_workers_see_every_commit_and_are_not_missed(site):
    def write_and_find(name):
        for n in range(6):
            service.ask("PUT", f"/{name}/_doc/{n}", {"text": f"walrus own{n}"})
            asked = [{"query": {"match": {"text": text}}} for text in ("walrus", f"own{n}")] * 6
            answers = pool.map(lambda body: service.ask("POST", f"/{name}/_search", body)[1], asked)
            assert [each["hits"]["total"]["value"] for each in answers] == [n + 1, 1] * 6
            refused = pool.map(lambda _: service.ask("GET", f"/{name}/_search?q=(")[0], range(6))
            assert set(refused) == {400}

    def bytes_read(pid):
        return int(re.search(r"rchar: (\d+)", Path(f"/proc/{pid}/io").read_text())[1])

    site.create(max_topics=2).close()
    with Service(site, "--workers", 3) as service, ThreadPoolExecutor(12) as pool:
        workers = children(service)
        before = list(map(bytes_read, workers))
        write_and_find(site.name)
        assert len(workers) == 3 and list(map(bytes_read, workers)) != before
        for pid in workers[1:]:
            os.kill(pid, signal.SIGKILL)
        write_and_find(f"{site.name}-made")
        assert service.ask("DELETE", f"/{site.name}-made")[0] == 200
    assert comes_to_an_end(workers[0])


@pytest.mark.parametrize("workers", [1, 2])
def test_searches_that_share_a_look_at_the_store_see_what_another_process_wrote_before(site, workers):
    def total():
        return service.ask("GET", f"/{site.name}/_search?q=walrus")[1]["hits"]["total"]["value"]

    def keep_searching():
        while not done.is_set():
            least = written
            assert total() >= least

    written, done = 0, threading.Event()
    with (
        site.create(max_topics=2) as docs,
        Service(site, "--workers", workers) as service,
        ThreadPoolExecutor(12) as pool,
    ):
        clients = [pool.submit(keep_searching) for _ in range(12)]
        try:
            for n in range(8):
                docs.add([Document(str(n), "walrus")])
                written = n + 1
                assert total() == written
        finally:
            done.set()
        for client in clients:
            client.result()
