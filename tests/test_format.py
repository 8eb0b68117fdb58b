"""The format is what docs/format.md says, and collections that were written earlier still open."""

import json
import shutil
import zlib
from contextlib import closing

import pytest
import zstandard
from conftest import Site
from corpus import documents
from decoder import Decoder, read_key
from format_sample import DATA, LIVE, ORIGINAL, SECRET, live
from tampering import back_up, head, restore, set_manifest

from cluspr_es.crypto.keyfile import KeyFile


def as_tuples(some):
    return [(document.id, document.title, document.text, document.fields) for document in some]


def copy_of(format, site):
    """The sample's records, put into the site's store. Its name is sealed in it."""
    site.name, copy = "sample", Site(site.folder / "copy")
    copy.name = site.name
    copy.folder.mkdir()
    shutil.copyfile(DATA / f"format-{format}" / "store.db", copy.store)
    restore(site, back_up(copy))
    site.run("keys", "import", DATA / f"format-{format}" / "public.key")
    return site


@pytest.mark.parametrize("format", [1, 2])
def test_the_decoder_opens_the_sample(local, format):
    key = read_key((DATA / f"format-{format}" / "public.key").read_text())
    decoder = Decoder(copy_of(format, local).store, "sample", key)
    assert decoder.format == bytes([0, format]) and decoder.documents() == as_tuples(live(format))
    assert decoder.frequencies("lamp") == {f"night-{night}": 1 for night in range(120)}
    assert decoder.frequencies("wick") == {"stores": 1, "manual": 1000}
    assert decoder.frequencies("gate") == {f"night-{night}": 1 for night in range(1, 120, 3)} | {"manual": 1}
    assert decoder.frequencies("marz") == {"visit": 1}
    assert decoder.holds("stores") and not decoder.holds("absent")
    assert [segment["deleted"] for segment in decoder.manifest["segments"]] == [1]


def test_the_decoder_finds_positions_values_and_originals(local):
    decoder = Decoder(copy_of(2, local).store, "sample", SECRET)
    assert list(decoder.occurrences("wick"))[:3] == [
        (120, "text", 8, "wicks"),
        (121, "text", 2, "wick"),
        (121, "text", 9, "wick"),
    ]
    assert list(decoder.occurrences("deliveri")) == [(120, "title", 0, "delivery")]
    assert decoder.column("night") == [(night, night) for night in range(120)]
    assert decoder.vectors("bearing") == {133: (95, 127)}  # the manual has ten parts
    assert decoder.originals() == {"tides.txt": ORIGINAL}


@pytest.mark.parametrize("format", [1, 2])
def test_the_product_opens_the_sample_and_adds_to_it(site, format):
    with copy_of(format, site).open() as docs:
        assert list(docs.export()) == live(format) and docs.verify().damage == []
        if format > 1:
            assert docs.original("tides.txt").read() == ORIGINAL and [user.name for user in docs.users()] == ["keeper"]
            assert [(hit.id, hit.score) for hit in docs.knn("bearing", [1, 0])] == [("buoy", pytest.approx(0.8))]
        assert {hit.id for hit in docs.search('"lock the gate" OR März', mode="lexical").hits} == {"manual", "visit"}
        assert docs.count("fog night:[0 TO 5]") == 2 and docs.count("date:2024-03") == 1
        report = docs.add(LIVE + documents(1))
        assert (report.added, report.unchanged) == (1, len(LIVE))


def test_the_decoder_opens_what_is_written_now(local):
    many, few = documents(1500, words=200), documents(3, prefix="e")
    with local.create() as docs:
        docs.add(many)
        docs.add(few, delete=["d0"])
        key = docs.rotate_key()
    decoder = Decoder(local.store, local.name, read_key(key.read_text()))
    assert decoder.documents() == as_tuples(many[1:] + few)
    counts = {document.id: document.text.split().count("violin") for document in many[1:] + few}
    assert decoder.frequencies("violin") == {id: count for id, count in counts.items() if count}
    assert decoder.frequencies("onlye1") == {"e1": 1}
    assert decoder.bundle(decoder.manifest["segments"][0]["layout"])["dictionary"]


def test_the_decoder_opens_a_protected_key():
    assert read_key(KeyFile.wrap(SECRET, "open sesame").encode(), "open sesame") == SECRET


def test_a_later_format_asks_for_an_upgrade(local):
    local.create().close()
    with closing(local.raw()) as store:
        body = b"cluspr\0\3" + store.manifest()[0][8:-4]
        set_manifest(store, body + zlib.crc32(body).to_bytes(4))
    assert "Upgrade" in local.run("status", code=2).stderr


@pytest.mark.parametrize("duty", ["read", "write"])
def test_an_unknown_feature_stops_those_who_need_it(site, duty):
    with site.create(max_topics=2) as docs:
        docs.add(documents(4))
    manifest, _, keys = head(site)
    later = json.loads(zstandard.decompress(manifest.encode())) | {"requires": {duty: ["holograms"]}, "holograms": []}
    with closing(site.raw()) as store:
        set_manifest(store, keys.seal_manifest(zstandard.compress(json.dumps(later).encode())))
    before = back_up(site)
    assert "holograms" in site.run("compact", code=2).stderr and back_up(site) == before
    site.run("search", "soil", code=2 if duty == "read" else 0)


def test_a_manifest_lists_the_features_that_it_uses(local):
    with local.create(preset="paper") as docs:
        docs.add(documents(12))
        docs.delete(["d1"], purge=True)
    required = Decoder(local.store, local.name, read_key(docs.key_file.read_text())).manifest["requires"]
    assert required == {"read": ["keywords-only"], "write": ["open-statistics", "erasures"]}
