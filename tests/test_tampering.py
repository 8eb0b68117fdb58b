"""A store that alters, loses or rolls back data gives the right answer or exit 6."""

import json
import random
import shutil
from collections import Counter
from contextlib import closing
from functools import partial

import pytest
from conftest import Site
from corpus import documents, ranking, stored
from msgspec.structs import replace
from opensearch import call
from tampering import QUERIES, THOROUGH, answers, back_up, contents, delete, fill, head, pages, restore, set_manifest

from cluspr_es import Document
from cluspr_es.errors import IntegrityError, RollbackError, WrongKeyError
from cluspr_es.store.base import CENTRAL, STATISTICS

MANIFEST = CENTRAL, "manifest"
KINDS = ("flip", "truncate", "drop", "swap", "foreign", "older")


@pytest.fixture(autouse=True)
def by_pages(own_environment, monkeypatch):
    """So that reads meet the store's damage. A replica that was made before it would answer as if there were none."""
    monkeypatch.setenv("CLUSPR_READS", "pages")
    monkeypatch.setattr("cluspr_es.commit.manifest_store._LAG", (0,))  # no replica of a shard lags here


def flipped(value, rng):
    at = rng.randrange(len(value))
    return value[:at] + bytes([value[at] ^ (1 << rng.randrange(8))]) + value[at + 1 :]


def alteration(kind, target, current, foreign, older, rng):
    """New values by address; None deletes. The manifest is only ever replaced by another manifest."""
    value = current[target]
    if kind in ("foreign", "older"):
        source = foreign if kind == "foreign" else older
        others = [other for address, other in source.items() if (address == MANIFEST) == (target == MANIFEST)]
        return {target: rng.choice([other for other in others if other != value])}
    if kind == "swap":
        other = rng.choice([address for address in current if address not in (target, MANIFEST)])
        return {target: current[other], other: value}
    return {target: {"flip": flipped(value, rng), "truncate": value[: rng.randrange(len(value))], "drop": None}[kind]}


def apply(store, changes):
    for address, value in changes.items():
        if address == MANIFEST:
            set_manifest(store, value or b"")
        elif value is None:
            store.delete([address])
        else:
            store.put([(*address, value)])


def records(site):
    manifest, found = back_up(site)
    return dict(sorted(found.items())) | {MANIFEST: manifest}


def outcome(action):
    try:
        return action()
    except IntegrityError:
        return "exit 6"


def test_seeded_alterations_give_the_right_answer_or_exit_6(site, tmp_path):
    fill(site)
    older = records(site)
    with site.open() as docs:
        docs.add([Document("late", "violin tide")])
    stranger = Site(tmp_path / "stranger")
    stranger.name, stranger.home = site.name, tmp_path / "stranger" / "home"
    fill(stranger, seed=1, count=50, key_file=site.home / "keys" / f"{site.name}.key")
    current, foreign, live = records(site), records(stranger), {*pages(site), MANIFEST}
    reads = [contents, *(partial(ranking, query=query) for query in QUERIES), lambda docs: docs.get("long")]
    reads.append(lambda docs: [hit.id for hit in docs.search("violin tide").hits])
    with site.open() as docs:
        right = [read(docs) for read in reads]
    rng, tally = random.Random(0), Counter()
    with closing(site.raw()) as store:
        for number in range(1000 if THOROUGH else 60):
            target = MANIFEST if number % 7 == 0 else rng.choice(list(current))
            changes = alteration(KINDS[number % len(KINDS)], target, current, foreign, older, rng)
            apply(store, changes)
            shutil.rmtree(site.home / "cache", ignore_errors=True)
            if (docs := outcome(partial(site.open, reads=rng.choice(["replica", "pages"])))) == "exit 6":
                assert MANIFEST in changes
                tally["not opened"] += 1
            else:
                with docs:
                    assert MANIFEST not in changes
                    for read, expected in zip(reads, right, strict=True):
                        found = outcome(partial(read, docs))
                        assert found in (expected, "exit 6"), (number, changes.keys())
                        tally["right" if found == expected else "refused"] += 1
                    assert sum(damage.pages for damage in docs.verify().damage) == len(live & changes.keys())
            apply(store, {address: current[address] for address in changes})
    print(tally)
    assert len(tally) == 3


def test_one_deleted_page_fails_verify_and_the_searches_that_need_it_until_repaired(site):
    fill(site)
    before, topics = answers(site), head(site).manifest.clustering.topics
    delete(site, pages(site, "postings")[:1])
    with site.open() as docs:
        assert contents(docs) == before[0]
        words = {word for document in before[0].values() for word in document.text.split()}
        needy = next(word for word in sorted(words) if outcome(partial(ranking, docs, word)) == "exit 6")
    failed = site.run("search", needy, code=6)
    assert failed.stdout == "" and "cluspr verify" in failed.stderr
    assert "Damaged: the postings of segment 0, 1 page in the index topic-" in site.run("verify", code=6).stdout
    assert "Repaired: the postings" in site.run("verify", "--repair").stdout
    assert answers(site) == before
    assert head(site).manifest.clustering.topics == topics


@pytest.mark.parametrize("role", ["lexicon", "tables", "layout", "deletions", "sub-index"])
def test_repair_rebuilds_from_the_text_and_keeps_tokens_in_their_topics(site, role):
    fill(site)
    before = answers(site)
    if role == "sub-index":
        with closing(site.raw()) as store:
            store.drop(["topic-01"])
    else:
        delete(site, pages(site, role)[:1])
    with site.open() as docs:
        [damage] = docs.repair()
        assert not damage.lost and docs.verify().damage == []
        assert len(docs.topics()) == 3
        for topic in docs.topics():
            assert docs.search(topic.abstract[0], mode="lexical").topics.searched == [topic.id]
    assert answers(site) == before


def test_lost_text_is_named_and_the_rest_is_exported_and_kept(site):
    fill(site)
    before = answers(site)[0]
    delete(site, pages(site, "text")[2:3])
    [damage] = site.json("verify", code=6)["damage"]
    lost = set(damage["documents"])
    assert damage["lost"] and 0 < len(lost) < len(before) / 2
    exported = site.run("export", code=6)
    assert {json.loads(line)["_id"] for line in exported.stdout.splitlines()} == before.keys() - lost
    assert f"{len(lost)} damaged documents" in exported.stderr
    assert "--force" in site.run("verify", "--repair", code=6).stderr
    site.run("verify", "--repair", "--force")
    assert answers(site)[0] == {id: document for id, document in before.items() if id not in lost}


def test_losing_both_copies_of_the_deletions_brings_no_document_back(site):
    fill(site)
    delete(site, pages(site, "deletions"))
    with site.open() as docs:
        assert outcome(partial(docs.get, "d5")) == "exit 6"
        assert [(damage.pages, damage.lost) for damage in docs.verify().damage] == [(2, True)]
        docs.repair(force=True)
        assert sorted(contents(docs)) == [f"e{number}" for number in range(8)]


@pytest.mark.parametrize("write", ["compact", "rotate_key", "cluster"])
def test_a_writer_does_not_pass_damage_off_as_a_smaller_collection(site, write):
    fill(site)
    before, (victim, *_) = answers(site), pages(site, "text")
    page = stored(site)[victim]
    delete(site, [victim])
    with site.open() as docs, pytest.raises(IntegrityError):
        getattr(docs, write)()
    with closing(site.raw()) as store:
        store.put([(*victim, page)])
    assert answers(site) == before


@pytest.mark.parametrize("mistake", ["deleted", "tables", "inverted"])
def test_verify_finds_authentic_files_that_do_not_belong_together(local, mistake):
    fill(local)
    before = answers(local)
    manifest, version, keys = head(local)
    first, second = manifest.segments
    mixed = replace(manifest, segments=(first, replace(second, **{mistake: getattr(first, mistake)})))
    with closing(local.raw()) as store:
        store.swap(keys.seal_manifest(mixed.encode()), version)
    with local.open() as docs:
        assert [damage.what.partition(":")[0] for damage in docs.repair()] == ["segment 1"]
    assert answers(local) == before


def test_altered_open_statistics_change_no_answer_and_repair_writes_them_again(site):
    fill(site, count=50, statistics="open")
    before, records = answers(site), stored(site)
    delete(site, [address for address in records if address[0] == STATISTICS and address[1] != "state"][::2])
    assert answers(site) == before
    with site.open() as docs:
        docs.repair()
    assert {a: v for a, v in records.items() if a[0] == STATISTICS}.items() <= stored(site).items()


@pytest.fixture
def rolled_back(site):
    """The site, restored to before the document `late`, and a collection that has been open since."""
    with site.create() as docs:
        docs.add(documents(8))
        backup = back_up(site)
        docs.add([Document("late", "zither")])
        assert ranking(docs, "zither")
        restore(site, backup)
        yield site, docs


def test_a_rollback_is_refused_until_it_is_accepted(rolled_back):
    site, docs = rolled_back
    for action in (partial(docs.search, "zither"), partial(docs.add, documents(1, prefix="x")), docs.verify, docs.drop):
        with pytest.raises(RollbackError):
            action()
    assert "--accept-rollback" in site.run("search", "zither", code=6).stderr
    assert site.json("status", "--accept-rollback")["documents"] == 8
    assert site.ids("zither") == []
    with pytest.raises(RollbackError):  # its cache still holds the later collection
        docs.search("zither")


def test_a_fork_that_has_overtaken_the_known_commit_is_a_rollback(rolled_back, tmp_path):
    site, _ = rolled_back
    shutil.copytree(site.home / "keys", tmp_path / "new" / "keys")
    with site.open(home=tmp_path / "new") as unaware:
        for number in range(3):
            unaware.add([Document(f"fork{number}", "oboe")])
    with pytest.raises(RollbackError):
        site.open()


def test_a_rolled_back_collection_can_be_dropped_on_purpose(rolled_back):
    site, _ = rolled_back
    site.run("drop", "--yes", "--accept-rollback")
    assert stored(site) == {}


def test_a_server_snapshot_restores_a_collection(node, tmp_path):
    site = Site(tmp_path, node.url)
    fill(site, count=50)
    before, repository = answers(site), f"{node.url}/_snapshot/{site.name}"
    call(repository, "PUT", {"type": "fs", "settings": {"location": site.name}})
    call(f"{repository}/one?wait_for_completion=true", "PUT", {"indices": f"{site.name}-*"})
    with site.open() as docs:
        docs.delete(["d1"], purge=True)
    site.clear()
    call(f"{repository}/one/_restore?wait_for_completion=true", "POST", {})
    site.run("verify", code=6)
    site.run("verify", "--accept-rollback")
    assert answers(site) == before
    with site.open() as docs:
        assert docs.add([Document("late", "zither")]).added == 1
        docs.drop()


def test_a_vanished_collection_is_not_created_again_unless_that_is_accepted(site):
    with site.create() as docs:
        docs.add(documents(8))
    site.clear()
    assert "is gone" in site.run("index", "-", "--model", "none", code=6).stderr
    assert stored(site) == {}
    site.run("index", "-", "--model", "none", "--accept-rollback", input='{"id": "a", "text": "zither"}')
    assert site.ids("zither") == ["a"]


def test_a_new_machine_is_not_shown_one_collection_for_another(site, tmp_path):
    other = Site(tmp_path / "other")
    other.home = site.home
    for each in (site, other):
        with each.create() as docs:
            docs.add(documents(4))
    restore(site, back_up(other))
    shutil.rmtree(site.home / "collections")
    with pytest.raises(WrongKeyError, match="made or imported for another collection"):
        site.open()
    with pytest.raises(IntegrityError, match=f"the manifest of '{other.name}'"):
        site.open(key_file=site.home / "keys" / f"{other.name}.key")


def test_a_leaked_former_key_cannot_take_the_collection_back(site):
    with site.create() as docs:
        docs.add(documents(4))
        old = head(site)
        docs.rotate_key()
    forged = replace(old.manifest, sequence=10_000, segments=())
    with closing(site.raw()) as store:
        set_manifest(store, old.keys.seal_manifest(forged.encode()))
    with pytest.raises(RollbackError, match="did not succeed"):
        site.open()
    assert site.run("keys", "export", code=6).stdout == ""
