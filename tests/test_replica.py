"""What an edge asks of a server never depends on a query, an id or a hit."""

import json
import random
import re
import shutil
import subprocess
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from changing import elsewhere, key_file
from conftest import CLUSPR, Site, unavailable
from corpus import documents, ranking, stored
from proxies import PASSWORD, meddling
from samples import write
from service import Service
from tampering import QUERIES, answers, contents, delete, fill, pages

from cluspr_es import Document, IntegrityError, NotFoundError, QueryError, StoreError, UsageError
from cluspr_es.crypto.keys import PAGE, PAYLOAD
from cluspr_es.pages import download
from cluspr_es.pages.padding import padded_pages
from cluspr_es.store.base import Patience


@contextmanager
def watched(site, hook=lambda body: None):
    """The site as seen through a proxy, and a list that gains each request other than for the manifest."""
    requests, store = [], site.store

    def answer(method, path, body, forward):
        if b'"_id":"manifest"' not in body:
            hook(body)
        requests.append((method, path, body))
        return forward()

    with meddling(store, answer) as site.store:
        try:
            yield requests
        finally:
            site.store = store


def for_pages(requests):
    return [request for request in requests if b'"_id":"manifest"' not in request[2]]


def replica_files(home):
    return sorted(path for path in home.glob("cache/*.replica/**/*") if path.is_file() and path.stat().st_size)


def new_edge(site):
    shutil.rmtree(site.home / "cache", ignore_errors=True)


@pytest.fixture(scope="module")
def filled(server, tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("replica"), server)
    fill(site, count=600, model=None)
    yield site
    site.clear()


def quietly(action):
    def run(docs):
        with pytest.raises((QueryError, NotFoundError)):
            action(docs)

    return run


READS = [
    *(lambda docs, query=query: docs.search(query, mode="lexical") for query in (*QUERIES, "violn~", "id:d7", "-tide")),
    lambda docs: docs.search("fiddle boat"),
    lambda docs: docs.search("onlyd9 onlyd11", mode="neural"),
    lambda docs: docs.search("violin", routing="abstracts"),
    lambda docs: docs.search("harbour", all=True),
    lambda docs: docs.search("absnet"),
    lambda docs: docs.count("n:<30"),
    lambda docs: docs.get("long"),
    lambda docs: list(docs.export("violin")),
    lambda docs: docs.delete(query="ledger", dry_run=True),
    lambda docs: docs.add(documents(3), dry_run=True),
    quietly(lambda docs: docs.get("absent")),
    quietly(lambda docs: docs.search("nosuch:field")),
]


def requests_of_each(site, prepare, **options):
    made = []
    with watched(site) as requests:
        site.open(**options).sync()
        for read in READS:
            prepare(site)
            requests.clear()
            with site.open(**options) as docs:
                read(docs)
            made.append(tuple(requests))
    return made


def test_on_a_new_edge_every_read_makes_the_same_requests(filled):
    [same] = set(requests_of_each(filled, new_edge))
    assert sum(body.count(b"_index") for _, _, body in for_pages(same)) == len(pages(filled))


def test_on_a_used_edge_they_only_check_the_manifest(filled):
    [same] = set(requests_of_each(filled, lambda _: None))
    assert len(same) == 2 and for_pages(same) == []


def test_by_pages_they_do_not(filled):
    assert len({frozenset(made) for made in requests_of_each(filled, new_edge, reads="pages")}) > len(READS) / 2


def test_the_commands_and_the_service_ask_the_same(filled):
    folder = write(filled.folder / "w", {"a.txt": "violin"})
    commands = [["search", "violin"], ["get", "d3"], ["export", "--query", "tide"], ["index", folder, "--dry-run"]]
    with watched(filled) as requests:
        made = set()
        for command in commands:
            new_edge(filled)
            requests.clear()
            filled.run(*command)
            made.add(tuple(requests))
        new_edge(filled)
        requests.clear()
        with Service(filled, model=filled.json("status")["model"]) as service:
            assert [for_pages(requests)] == list(map(for_pages, made))
            asked = set()
            for method, path, body in [
                ("POST", "/@/_search", {"query": {"match": {"text": "straw"}}, "highlight": {"fields": {"text": {}}}}),
                ("GET", "/@/_count?q=tide", None),
                ("GET", "/@/_doc/d4", None),
                ("GET", "/@/_doc/absent", None),
                ("GET", "/@/_search?q=(", None),
                ("POST", "/@/_ui/search", {"query": "fiddle", "fold": True}),
                ("POST", "/@/_ui/document", {"id": "d4", "search": {"query": "straw"}}),
                ("POST", "/@/_ui/topics", {}),
                ("GET", "/", None),
            ]:
                requests.clear()
                service.ask(method, path, body)
                asked.add(tuple(requests))
            for query in ("tide", "absent", "("):  # with no index named, it first looks at which there are
                requests.clear()
                service.ask("GET", f"/_search?q={query}")
                assert {(each,) for each in requests} == asked and len(requests) == 2
    assert [len(each) for each in asked] == [1] and not for_pages(*asked)


def test_a_page_that_the_store_withholds_is_not_asked_for_by_the_search_that_needs_it(remote):
    fill(remote, count=200)
    before, victim = answers(remote)[0], pages(remote, "text")[0]
    page = stored(remote)[victim]
    delete(remote, [victim, *pages(remote, "layout")[:1]])  # of which there is a second copy
    with watched(remote) as requests, remote.open() as docs:
        docs.sync()
        asked, refused = set(), 0
        for id in ("d0", "d199", "e1"):
            requests.clear()
            try:
                assert list(docs.export(f"id:{id}")) == [before[id]] and docs.get(id) == before[id]
            except IntegrityError:
                refused += 1
                with pytest.raises(IntegrityError):
                    docs.get(id)
            asked.add(tuple(requests))
        assert refused == len(asked) == 1
        remote.raw().put([(*victim, page)])
        docs.sync()
        assert contents(docs) == before


def test_a_writer_keeps_its_uploads_and_a_reader_fetches_only_new_files(remote):
    with watched(remote) as requests:
        fill(remote, count=300)
        assert remote.json("sync")["replica"]["fetched"] == 0
        assert not [request for request in for_pages(requests) if "_mget" in request[1]]
        with elsewhere(remote) as reader, remote.open() as writer:
            whole = reader.status().replica.fetched
            writer.add([Document("new", "walrus")])
            assert reader.count("walrus") == 1
            status = reader.status()
    assert 0 < status.replica.fetched - whole < whole / 2 and status.replica.commit == status.commit
    assert status.pages * PAGE < status.replica.bytes < (status.pages + 10) * PAGE


@pytest.mark.parametrize("harm", ["flip", "cut", "swap", "delete", "delete all"])
def test_a_harmed_replica_never_gives_a_wrong_answer(filled, harm):
    right, rng = answers(filled), random.Random(harm)
    for _ in range(6):
        with filled.open(cache_mb=0) as docs:
            docs.sync()
            for path in rng.sample(files := replica_files(filled.home), 4):
                data = bytearray(path.read_bytes())
                data[rng.randrange(min(len(data), PAGE))] ^= 1
                changed = {
                    "flip": data,
                    "cut": data[: rng.randrange(len(data))],
                    "swap": rng.choice(files).read_bytes(),
                }
                path.write_bytes(changed[harm]) if harm in changed else files.remove(path) or path.unlink()
            if harm == "delete all":
                new_edge(filled)
            assert (contents(docs), [ranking(docs, query) for query in QUERIES]) == right
    new_edge(filled)


def test_deleting_the_replica_in_mid_search_costs_only_time(filled):
    right, done = answers(filled)[1], threading.Event()

    def search():
        with filled.open(cache_mb=0) as docs:
            while not done.is_set():
                assert [ranking(docs, query) for query in QUERIES] == right

    with ThreadPoolExecutor(2) as pool:
        searchers = [pool.submit(search) for _ in range(2)]
        for _ in range(15):
            done.wait(0.1)
            new_edge(filled)
        done.set()
        for searcher in searchers:
            searcher.result()


def test_searches_beside_writers_ask_for_no_page_that_was_written_in_their_home(remote):
    fill(remote, count=200)
    done = threading.Event()

    def search():
        while not done.is_set():
            assert ranking(docs, "onlye3")[0][0] == "e3"

    with watched(remote) as requests, remote.open(cache_mb=0) as docs, ThreadPoolExecutor(2) as pool:
        docs.sync()
        requests.clear()
        searchers = [pool.submit(search) for _ in range(2)]
        try:
            for turn in range(3):
                docs.add(documents(2, prefix=f"t{turn}"))
                docs.cluster()
        finally:
            done.set()
        for searcher in searchers:
            searcher.result()
    assert not [request for request in for_pages(requests) if "_mget" in request[1]]


def test_a_writer_outlives_the_deletion_of_its_replica(remote):
    def arriving():
        yield from documents(300)
        new_edge(remote)

    with remote.create(max_topics=2) as docs:
        docs.add(documents(20, prefix="e"))
        put = docs._location.store.put
        docs._location.store.put = lambda records: put(records) or new_edge(remote)
        assert docs.add(arriving()).added == 300 and docs.count("onlyd7") == 1 and docs.verify().damage == []


def test_a_killed_sync_resumes(remote):
    with remote.create(max_topics=2) as docs:
        docs.add(
            [Document(f"b{n}", "data", fields={"hex": random.Random(n).randbytes(40_000).hex()}) for n in range(80)]
        )
        right, total = contents(docs), docs.status().pages

    def kill_at_the_third(body):
        if len(for_pages(requests)) == 2 and process.poll() is None:
            while not replica_files(remote.home):
                pass
            process.kill()

    with watched(remote, kill_at_the_third) as requests:
        new_edge(remote)
        process = subprocess.Popen([CLUSPR, "sync"], env=remote.environment())
        assert process.wait() == -9 and "cluspr sync" in remote.run("search", "data", "--offline", code=4).stderr
        assert 0 < remote.json("sync")["replica"]["fetched"] < total * PAGE
        with remote.open(offline=True) as docs:
            assert contents(docs) == right


def test_a_long_sync_shows_progress_and_the_service_says_503_meanwhile(remote, monkeypatch, caplog):
    held = threading.Event()
    held.set()
    remote.create(max_topics=2).close()
    with (
        elsewhere(remote) as writer,
        watched(remote, lambda _: held.wait()),
        Service(remote, "--timeout", 0.5) as service,
    ):
        held.clear()
        writer.add(documents(40))
        status, answer = service.ask("GET", "/_count")
        assert status == 503 and "catching up" in answer["error"]["reason"]
        held.set()
        assert service.ask("GET", "/_count?timeout=1m")[1]["count"] == 40
    monkeypatch.setattr("cluspr_es.commit.replica._EVERY", 0)
    with caplog.at_level("INFO", "cluspr_es"), remote.open() as docs:
        docs.sync()
    assert " MB in the replica" in caplog.text


def test_offline_answers_from_the_last_whole_commit_and_only_when_asked(remote, monkeypatch):
    refusing = []

    def refuse(body):
        if refusing and len(for_pages(requests)) > refusing[0]:
            raise ConnectionError

    fill(remote, count=100)
    monkeypatch.setattr(download, "_AT_ONCE", 4)
    with elsewhere(remote) as writer, watched(remote, refuse) as requests:
        before = answers(remote)
        writer.add([Document("new", "violin")])
        writer.cluster()
        refusing.append(len(for_pages(requests)) + 2)
        with pytest.raises(StoreError), remote.open(patience=Patience(0.1)) as docs:
            docs.search("violin")
        requests.clear()
        assert answers(remote, offline=True) == before and remote.ids("onlye3", "--offline") == ["e3"]
        assert "--offline" in remote.run("delete", "d1", "--offline", code=2).stderr and requests == []


@pytest.mark.parametrize("change", ["purge", "rotation"])
def test_no_edge_that_has_seen_a_purge_or_a_rotation_keeps_an_old_page(remote, change):
    def held(home):
        data = [path.read_bytes() for path in replica_files(home) if not path.name.startswith("commit")]
        return {each[at : at + PAGE] for each in data for at in range(0, len(each), PAGE)}

    fill(remote, count=100)
    other = remote.folder / "elsewhere"
    with remote.open() as writer, elsewhere(remote) as reader:
        reader.sync()
        before = held(other)
        writer.delete(["d1"], purge=True) if change == "purge" else writer.rotate_key()
        assert reader.verify().damage == []  # which reads the manifest, and nothing into the replica
        live = set(stored(remote).values())
        assert before - live and held(other) <= live and held(remote.home) == live
        with pytest.raises(StoreError, match="no whole replica"):
            elsewhere(remote, offline=True) if change == "purge" else remote.open(home=other, offline=True)
        assert reader.count("onlye2") == 1 and held(other) == live
    remote.run("drop", "--yes")
    assert not replica_files(remote.home)


def test_verify_reads_the_store_and_repair_restores_lost_text_from_the_replica(remote):
    fill(remote, count=300)
    before = answers(remote)
    delete(remote, pages(remote, "text")[:2] + pages(remote, "deletions"))
    remote.raw().drop(["topic-01"])
    assert answers(remote) == before and any(each["lost"] for each in remote.json("verify", code=6)["damage"])
    assert not any(each["lost"] for each in remote.json("verify", "--repair")["repaired"])
    new_edge(remote)
    assert answers(remote) == before


def test_without_room_there_is_a_refusal_and_no_fallback(filled):
    home = filled.folder / "small"
    (home / "cache").mkdir(parents=True)
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=64k", "tmpfs", home / "cache"], capture_output=True
    ).returncode:
        unavailable("cannot mount a small disk")
    edge = {"CLUSPR_HOME": str(home), "CLUSPR_KEY_FILE": str(key_file(filled))}
    try:
        with watched(filled) as requests:
            for state in ("rw", "ro"):
                subprocess.run(["mount", "-o", f"remount,{state}", home / "cache"], check=True)
                refusal = filled.run("search", "violin", code=4, env=edge).stderr
                assert (
                    re.search(r"needs 0\.[1-9] MB", refusal) and "--reads pages" in refusal and not for_pages(requests)
                )
            filled.run("search", "violin", "--reads", "pages", env=edge)
            assert filled.json("status", env=edge)["reads"] == "pages"  # it is remembered
    finally:
        subprocess.run(["umount", "-l", home / "cache"], check=True)


def test_the_paper_s_preset_and_the_embedded_store_read_pages(site):
    with site.create(preset="paper") as docs:
        docs.add(documents(12))
        assert (docs.status().reads, replica_files(site.home)) == ("pages", [])
    with site.open(reads="replica") as docs:
        assert (docs.status().replica is not None) == site.on_server
    with pytest.raises(UsageError, match="replica or pages"):
        site.open(reads="psychic")


def test_processes_of_one_home_share_one_sync_with_read_only_rights(filled, proxy):
    (url, folder), home = proxy, filled.folder / "shared-home"
    edge = {"CLUSPR_HOME": str(home), "CLUSPR_KEY_FILE": str(key_file(filled)), "CLUSPR_STORE": url}
    edge |= {"CLUSPR_CA_CERT": str(folder / "ours.pem"), "CLUSPR_USERNAME": "reader", "CLUSPR_PASSWORD": PASSWORD}
    with ThreadPoolExecutor(3) as pool:
        statuses = list(pool.map(lambda _: filled.json("sync", env=edge), range(3)))
    assert sum(status["replica"]["fetched"] for status in statuses) == statuses[0]["pages"] * PAGE


def test_one_corpus_does_not_give_the_same_page_counts_twice(tmp_path):
    counts = set()
    for turn in range(4):
        site = Site(tmp_path / str(turn))
        with site.create(max_topics=8) as docs:
            docs.add(documents(200))
        counts.add(json.dumps(sorted(Counter(index for index, _ in stored(site)).items())))
    assert len(counts) > 2


def test_padding_is_bounded_and_hides_a_few_bytes():
    rng = random.Random(0)
    for size in (int(2 ** rng.uniform(0, 32)) for _ in range(2000)):
        assert size / PAYLOAD <= padded_pages(size) <= (size / PAYLOAD + 5) * 1.042
    at_the_edge, past_it = (sum(padded_pages(size) for _ in range(4000)) / 4000 for size in (PAYLOAD, PAYLOAD + 20))
    assert abs(past_it - at_the_edge) < 0.1  # a whole page, without padding


def test_a_commit_that_is_known_or_passed_costs_no_request_and_a_later_one_is_fetched(remote):
    asked = []

    def note(method, path, body, forward):
        asked.append(path)
        return forward()

    def commit_of(searcher):
        return searcher.commit

    with meddling(remote.store, note) as url:
        site = Site(remote.folder, url)
        with site.create(max_topics=2) as docs, site.open() as other:
            first = docs.read(commit_of)
            docs.add([Document("a", "walrus")])
            second = docs.read(commit_of)
            asked.clear()
            assert [docs.read(commit_of, current=each) for each in (first, second)] == [second, second]
            assert not asked
            assert other.read(commit_of, current=second) == second
