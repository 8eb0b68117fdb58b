"""Adding, replacing, deleting, merging and exporting through the library."""

import numpy as np
import pytest
from changing import assert_like_fresh, by_id, contents, manifest, orphans, seeded, small_segments
from corpus import documents, ranking, stored

from cluspr_es import Document
from cluspr_es.commit import lease
from cluspr_es.errors import UsageError
from cluspr_es.segment import records
from cluspr_es.text.model import Model
from cluspr_es.text.model_files import DEFAULT_MODEL
from cluspr_es.writing import batching, merging, session


def counts(report):
    return report.added, report.updated, report.unchanged, report.removed


def test_a_batch_adds_replaces_and_skips_by_content(site):
    docs, live = seeded(site)
    batch = [Document("d0", "zeppelin"), live["d1"], Document("new", "zeppelin hangar")]
    with site.open() as reader:
        assert ranking(reader, "zeppelin") == []
        assert counts(docs.add(batch)) == (1, 1, 1, 0)
        assert [id for id, _ in ranking(reader, "zeppelin onlyd0")] == ["d0", "new"]
        assert_like_fresh(reader, live | by_id(batch))


def test_the_last_version_of_an_id_wins_across_batches_and_checkpoints(local, monkeypatch):
    small_segments(monkeypatch, weight=1500, batch=7)
    versions = [one for seed in (0, 1, 0, 2) for one in documents(25, seed)]
    with local.create() as docs:
        assert counts(docs.add(iter(versions))) == (25, 75, 0, 0)
        assert_like_fresh(docs, by_id(versions))


def test_an_id_stored_several_times_in_one_segment_is_found_alive(local, monkeypatch):
    monkeypatch.setattr(batching, "BATCH_DOCUMENTS", 400)
    with local.create() as docs:
        docs.add(documents(9000, words=5, prefix="other") + [one for seed in range(3) for one in documents(400, seed)])
    with local.open() as docs:
        assert docs.status().deleted == 800
        assert [docs.get(one.id) for one in documents(400, 2)] == documents(400, 2)
        assert docs.delete(by_id(documents(400))).removed == 400


def test_a_run_too_large_for_memory_makes_several_segments(site, monkeypatch):
    docs, live = seeded(site)
    small_segments(monkeypatch, weight=1500)
    more = documents(200, seed=1)
    assert counts(docs.add(more, delete=["d39"])) == (161, 39, 0, 1)
    docs.compact()
    assert docs.status().segments > 2
    assert_like_fresh(docs, live | by_id(more))
    assert orphans(docs) == 0


def test_a_dry_run_counts_the_same_and_writes_nothing(site):
    docs, live = seeded(site)
    batch = [Document("d0", "changed"), live["d1"], Document("new", "one"), Document("new", "two")]
    before = stored(site), manifest(docs)
    foreseen = docs.add(iter(batch), delete=["d2"], dry_run=True)
    assert docs.delete(query="soil", purge=True, dry_run=True).removed == docs.count("soil") > 0
    assert (stored(site), manifest(docs)) == before
    assert counts(foreseen) == counts(docs.add(batch, delete=["d2"])) == (1, 2, 1, 1)


def test_one_id_to_delete_is_not_taken_for_its_letters(local):
    with local.create() as docs:
        docs.add([Document(id, "text") for id in ("a", "b", "ab", "ba")])
        docs.add([], delete="ab")
        docs.delete("ba")
        assert set(contents(docs)) == {"a", "b"}


def test_a_bad_document_fails_its_batch_whole(local):
    docs, live = seeded(local)
    with pytest.raises(UsageError, match="its id"):
        docs.add([Document("fine", "text"), Document("", "text")], delete=["d0"])
    assert contents(docs) == live


def test_an_emptied_collection_holds_no_page_and_fills_again(site, monkeypatch):
    monkeypatch.setattr(lease, "GRACE", 0)
    docs, live = seeded(site)
    assert docs.delete(live).removed == 40
    assert (stored(site), docs.topics(), docs.search("soil").hits) == ({}, [], [])
    docs.add(live.values())
    assert_like_fresh(docs, live)


def test_long_documents_through_replacement_deletion_and_merging(site, monkeypatch):
    monkeypatch.setattr(merging, "_TINY", 0)
    docs, live = seeded(site)
    filler = "the report of the week " * (records.PART // 8)
    for step, id in enumerate(["long0", "long1", "long0", "long2", "d3"]):
        live[id] = Document(id, f"soil {filler} end{step}", "Harbour", {"n": step})
        docs.add([live[id], Document("short", "soil")], delete=["short"])
    docs.delete(["long1", "short"])
    del live["long1"]
    for chore in (docs.status, docs.cluster, docs.compact):
        chore()
        assert sorted(id for id, _ in ranking(docs, "end0 end1 end2 end3 end4")) == ["d3", "long0", "long2"]
        assert_like_fresh(docs, live)


def test_merges_keep_segments_few_and_move_postings_to_the_topics(site, monkeypatch):
    monkeypatch.setattr(merging, "_TINY", 0)
    monkeypatch.setattr(session, "CENTRAL_LIMIT", 500)
    docs, live = seeded(site)
    more, central = documents(96, seed=1, prefix="m"), []
    for at in range(0, 96, 4):
        docs.add(more[at : at + 4])
        segments = manifest(docs).segments
        central += [info.inverted.postings[0].size for info in segments if info.inverted.central]
        assert len(segments) <= 5
    assert 0 < max(central) <= 500
    docs.compact()
    assert (docs.status().segments, docs.status().central_postings_pages) == (1, 0)
    assert_like_fresh(docs, live | by_id(more))


def test_stored_vectors_survive_merges_without_being_computed_again(local, monkeypatch):
    def vectors():
        snapshot = docs._refresher.snapshot
        numbers = snapshot.find(["long", "d5", "new3"])
        return np.concatenate(snapshot.vectors(np.concatenate([numbers, numbers[:1] + 1])))

    monkeypatch.setattr(records, "PART", 300)
    monkeypatch.setattr(merging, "_TINY", 0)
    docs, _ = seeded(local, 20, model=DEFAULT_MODEL)
    docs.store_vectors()
    docs.add([Document("long", "A ship at sea. " * 20 + "A cello concerto. " * 10), *documents(4, prefix="new")])
    before = vectors()
    monkeypatch.setattr(Model, "passage_vectors", None)
    docs.delete(["d0", "new1"])
    docs.compact()
    assert len(before) == 4 and np.array_equal(vectors(), before)


def test_an_export_outlasts_a_compaction(site, monkeypatch):
    docs, live = seeded(site)
    monkeypatch.setattr(merging, "_TINY", 0)
    more = documents(5, prefix="m")
    docs.add(more)
    with site.open() as reader:
        export = reader.export()
        first = next(export)
        docs.delete(["m0"])
        docs.compact()
        assert [first, *export] == [*live.values(), *more[1:]]


def test_export_gives_what_index_takes_back(site):
    docs, live = seeded(site, 12)
    odd = Document("odd/ü", "", "Title", {"text": "a field", "id": 7, "nested": {"list": [1, None, "x"]}})
    docs.add([odd])
    lines = site.run("export").stdout
    assert site.json("index", "-", input=lines)["unchanged"] == 13
    docs.delete([*live, odd.id])
    assert site.json("index", "-", input=lines)["added"] == 13
    assert contents(docs) == live | by_id([odd])


@pytest.mark.parametrize("changed", [20, 3000], ids=["a few known ids", "many"])
def test_a_long_run_finds_the_documents_that_it_replaces(local, changed):
    old = documents(6000)
    new = [Document(document.id, "rewritten") for document in old[:changed]]
    with local.create(max_topics=4) as docs:
        docs.add(old)
        report = docs.add([*documents(5000, prefix="e"), *new, old[-1]])
        assert (report.added, report.updated, report.unchanged) == (5000, changed, 1)
        assert (docs.status().documents, docs.count("rewritten")) == (11_000, changed)


def test_a_long_run_finds_ids_in_each_of_its_own_segments(local, monkeypatch):
    small_segments(monkeypatch, weight=50_000, batch=1000)
    first = documents(14_000, words=6)
    again = [Document(one.id, "changed") for one in first[::50]]
    with local.create(max_topics=2) as docs:
        assert counts(docs.add(first + again + first[1::50])) == (14_000, 280, 280, 0)
        assert docs.status().segments > 3 and contents(docs) == by_id(first + again)
