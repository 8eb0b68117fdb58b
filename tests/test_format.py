"""The format is what docs/format.md says, and collections that were written earlier still open."""

import shutil
import zlib
from contextlib import closing

import pytest
from corpus import documents
from decoder import Decoder, read_key
from format_sample import FOLDER, LIVE, SECRET
from tampering import set_manifest

from cluspr_es.crypto.keyfile import KeyFile


def as_tuples(some):
    return [(document.id, document.title, document.text, document.fields) for document in some]


@pytest.fixture
def sample(local):
    shutil.copyfile(FOLDER / "store.db", local.store)
    local.name = "sample"
    local.run("keys", "import", FOLDER / "public.key")
    return local


def test_the_decoder_opens_the_sample(sample):
    decoder = Decoder(sample.store, "sample", read_key((FOLDER / "public.key").read_text()))
    assert decoder.documents() == as_tuples(LIVE)
    assert decoder.frequencies("lamp") == {f"night-{night}": 1 for night in range(120)}
    assert decoder.frequencies("wick") == {"stores": 1, "manual": 1000}
    assert decoder.frequencies("gate") == {f"night-{night}": 1 for night in range(1, 120, 3)} | {"manual": 1}
    assert decoder.frequencies("marz") == {"visit": 1}
    assert decoder.holds("stores") and not decoder.holds("absent")
    assert [segment["deleted"] for segment in decoder.manifest["segments"]] == [1]


def test_the_product_opens_the_sample_and_adds_to_it(sample):
    with sample.open() as docs:
        assert list(docs.export()) == LIVE and docs.verify().damage == []
        assert {hit.id for hit in docs.search('"lock the gate" OR März', mode="lexical").hits} == {"manual", "visit"}
        assert docs.count("fog night:[0 TO 5]") == 2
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


def test_a_later_format_asks_for_an_upgrade(sample):
    with closing(sample.raw()) as store:
        body = b"cluspr\0\2" + store.manifest()[0][8:-4]
        set_manifest(store, body + zlib.crc32(body).to_bytes(4))
    assert "Upgrade" in sample.run("status", code=2).stderr
