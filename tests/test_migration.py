"""Collections that the release of format 1 wrote open whole."""

import itertools
import json
import os
import shutil
import threading
from base64 import b64encode
from contextlib import closing, suppress

import pytest
from changing import STORE_CALLS, THOROUGH, orphans
from corpus import stored
from opensearch import call
from proxies import PASSWORD
from released import Release
from samples import write
from tampering import back_up, delete, head, pages, restore

from cluspr_es import Collection, IntegrityError, StoreError, UsageError
from cluspr_es.lifecycle.location import Location
from cluspr_es.lifecycle.options import Access
from cluspr_es.text.model import Model
from cluspr_es.writing import resealing

# Both versions run this, and must say the same. Only lexical scores are the same in every version.
ANSWERS = """
def answers(docs, modes):
    queries = ["violin tide", "compost ledger", "onlyd7", '"the last straw"', "+harbour n:[10 TO 90]", "reg*"]
    ranked = [[[hit.id, hit.score] for hit in docs.search(query, 5, "lexical").hits] for query in queries]
    ranked += [[hit.id for hit in docs.search("onlyd7 violin", 1, mode).hits] for mode in modes]
    documents = {one.id: [one.title, one.text, one.fields] for one in docs.export()}
    status = docs.status()
    return [documents, ranked, [topic.words for topic in docs.topics()], status.key, status.sources, status.vectors]
"""
exec(ANSWERS, namespace := {})
answers = namespace["answers"]

FILL = f"""{ANSWERS}
import json, os, sys
from corpus import documents
from cluspr_es import Collection, Document
from cluspr_es.writing import merging

merging._TINY, plan = 0, json.loads(sys.argv[1])
with Collection.open(os.environ["CLUSPR_COLLECTION"], create=True, max_topics=3, **plan["options"]) as docs:
    if plan["vectors"]:
        docs.store_vectors()
    long = " ".join(one.text for one in documents(60, 1)) + " the last straw"
    docs.add([*documents(90), Document("long", long, "A log")])
    if plan["folder"]:
        docs.index(plan["folder"])
    if plan["rotate"]:
        docs.rotate_key()
    if plan["changes"]:
        docs.add([*documents(4, prefix="e"), Document("d8", "replaced")], delete=["d5", "d6"])
    print(json.dumps(answers(docs, plan["modes"])))
"""


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    return Release(tmp_path_factory.mktemp("release"))


def written(release, site, modes=("lexical",), vectors=False, rotate=False, changes=True, folder=None, **options):
    plan = {"modes": modes, "vectors": vectors, "rotate": rotate, "changes": changes, "folder": folder and str(folder)}
    return json.loads(
        release.python(site, "-c", FILL, json.dumps(plan | {"options": {"model": "none"} | options})).stdout
    )


def format_of(site):
    with closing(site.raw()) as store:
        return int.from_bytes(store.manifest()[0][6:8])


KINDS = {
    "deletions and a rotated key": {"rotate": True, "modes": ("lexical", "semantic")},
    "vectors": {"vectors": True, "model": None, "modes": ("lexical", "neural")},
    "open statistics and a passphrase": {"statistics": "open", "passphrase": "open sesame"},
    "the paper's preset": {"preset": "paper", "changes": False},
}


@pytest.mark.parametrize("kind", KINDS)
def test_it_opens_whole_and_the_release_then_refuses_it(release, site, kind, monkeypatch):
    plan = KINDS[kind]
    before, modes = written(release, site, **plan), plan.get("modes", ["lexical"])
    monkeypatch.setenv("CLUSPR_PASSPHRASE", plan.get("passphrase", ""))
    with monkeypatch.context() as patch:
        patch.setattr(Model, "passage_vectors", None)  # the stored ones are carried over
        docs = site.open()
    with docs:
        assert answers(docs, modes) == before
        assert (docs.status().format, docs.verify().damage, orphans(docs)) == (2, [], 0)
        if "vectors" in plan:
            snapshot = docs._refresher.snapshot
            [[stored]] = snapshot.vectors(snapshot.find(["d9"]))
            assert stored @ snapshot.model.embed([docs.get("d9").text])[0] > 0.99
    if "statistics" in plan:
        site.run("cluster", "--keyless")
        site.run("cluster", "--adopt")
    migrated = back_up(site)
    for command in (["search", "violin"], ["delete", "d1", "--purge"], ["drop", "--yes"]):
        assert "Upgrade" in release.run(site, *command, code=2).stderr
    assert back_up(site) == migrated


def test_files_count_as_unchanged_and_words_get_their_new_terms(release, local):
    rows = '{"id": 1, "modified": "monday", "text": "a"}\n{"id": 2, "text": "b"}'
    folder = write(local.folder / "w", {"a.txt": "informação", "b.txt": "informações", "rows.jsonl": rows})
    written(release, local, folder=folder, language="pt")
    assert len(json.loads(release.run(local, "search", "informação", "--json").stdout)["hits"]) == 1
    assert "Run `cluspr migrate`" in local.run("index", folder, "--dry-run", code=2).stderr and format_of(local) == 1
    done = local.run("search", "informação", "--json")
    assert "Migrating" in done.stderr and len(json.loads(done.stdout)["hits"]) == 2
    shutil.rmtree(local.home / "cache")
    for path in folder.iterdir():
        os.utime(path, (0, 0))
    assert local.json("index", folder)["unchanged"] == 4
    assert local.json("index", write(folder, {"rows.jsonl": rows.replace("monday", "friday")}))["updated"] == 1


class Death:
    """From one call of the store on, before or after it takes effect, nothing more arrives."""

    def __init__(self, store, at, arrives):
        self.struck = False
        calls, lock = itertools.count(), threading.Lock()

        def wrap(real):
            def call(*arguments, **options):
                with lock:
                    fatal = next(calls) == at
                    dead, self.struck = self.struck, self.struck or fatal
                result = None if dead or (fatal and not arrives) else real(*arguments, **options)
                if dead or fatal:
                    raise StoreError("killed")
                return result

            return call

        for name in STORE_CALLS:
            setattr(store, name, wrap(getattr(store, name)))


def restore_as_released(site, backup):
    """It sent its pages to a server as JSON."""
    restore(site, backup)
    pages = [(*address, page) for address, page in backup[1].items() if address[0] != "statistics"]
    for index, id, page in pages if site.on_server else ():
        call(f"{site.store}/{site.name}-{index}/_doc/{id}", "PUT", {"page": b64encode(page).decode()})


def test_a_migration_killed_at_any_call_of_the_store_loses_nothing(release, site):
    before, backup = written(release, site, statistics="open"), back_up(site)
    stride = 1 if THOROUGH or not site.on_server else 9
    formats = set()
    for step in itertools.count(0, stride):
        location = Location(Access(site.name, site.home, site.store))
        death = Death(location.store, *divmod(step, 2))
        with suppress(StoreError):
            Collection(location).close()
        formats.add(format := format_of(site))
        if format == 1 and step % 27 == 0:  # the release may still write to it, and sweeps what it does not know
            release.run(site, "compact" if step % 2 else "verify")
        with site.open() as docs:
            assert answers(docs, ["lexical"]) == before
            docs.add([])
            assert (docs.verify().damage, orphans(docs)) == ([], 0)
        if not death.struck:
            break
        restore_as_released(site, backup)
        shutil.rmtree(site.home / "collections")
    assert step > 40 and formats == {1, 2}


def test_an_interrupted_migration_resumes_at_the_unfinished_segment(release, local, monkeypatch):
    def second_fails(*arguments, rebuild=resealing.rebuild):
        calls.append(None)
        if len(calls) == 2:
            raise StoreError("interrupted")
        return rebuild(*arguments)

    before, calls = written(release, local), []
    monkeypatch.setattr(resealing, "rebuild", second_fails)
    with pytest.raises(StoreError):
        local.open()
    with local.open() as docs:
        assert answers(docs, ["lexical"]) == before and (docs.status().segments, len(calls)) == (2, 3)


def test_a_searcher_who_may_not_write_is_told_what_to_run(release, remote, proxy):
    written(release, remote)
    reader = {"CLUSPR_STORE": proxy[0], "CLUSPR_CA_CERT": str(proxy[1] / "ours.pem")}
    reader |= {"CLUSPR_USERNAME": "reader", "CLUSPR_PASSWORD": PASSWORD}
    assert "cluspr migrate" in remote.run("search", "violin", code=4, env=reader).stderr
    assert remote.json("migrate")["migrated"] and not remote.json("migrate")["migrated"]
    assert remote.json("search", "violin", env=reader)["hits"]


def test_damage_is_mended_or_needs_force(release, local):
    before = written(release, local)
    delete(local, pages(local, "postings") + pages(local, "lexicon") + pages(local, "tables"))
    backup = back_up(local)
    with local.open() as docs:
        assert answers(docs, ["lexical"])[:2] == before[:2] and docs.verify().damage == []
    restore(local, backup)
    shutil.rmtree(local.home / "collections")
    delete(local, pages(local, "text")[-1:])
    with pytest.raises(IntegrityError, match="migrate --force"):
        local.open()
    assert format_of(local) == 1 and "given up" in local.run("migrate", "--force").stderr
    with local.open() as docs:
        assert 0 < docs.status().documents < len(before[0]) and docs.verify().damage == []


def test_a_collection_of_format_1_can_be_dropped_and_its_key_exported_without_migrating(release, local):
    written(release, local)
    local.run("keys", "export")
    assert head(local).keys.header.format == 1
    with pytest.raises(UsageError, match="cluspr migrate"):
        local.open(migrate=False)
    local.run("drop", "--yes")
    assert stored(local) == {}
