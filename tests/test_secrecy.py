"""Nothing readable reaches the store, the network, the home folder or a temporary file."""

import json
import re
from base64 import b64decode, b64encode, urlsafe_b64decode
from contextlib import nullcontext, suppress
from pathlib import Path

import numpy as np
import pytest
import zstandard
from corpus import documents, stored
from opensearch import call
from proxies import recording
from scipy.stats import chisquare
from tampering import back_up, head

from cluspr_es import Document

PLANTED = ("zqxword", "zqxtitle", "zqxid", "zqxfolder", "zqxfile", "zqxfield", "zqxvalue", "zqxskipped", "zqxquery")


def readings(data):
    """The bytes, and whatever base64 and Zstandard inside them decode to."""
    yield data
    for run in re.findall(rb"[A-Za-z0-9+/]{16,}={0,2}", data):
        with suppress(ValueError):
            yield from readings(b64decode(run))
    for frame in re.finditer(re.escape(zstandard.FRAME_HEADER), data):
        with suppress(zstandard.ZstdError):
            yield zstandard.ZstdDecompressor().decompressobj().decompress(data[frame.start() :])


def leaks(pieces, secrets):
    return {secret for piece in pieces for text in readings(bytes(piece)) for secret in secrets if secret in text}


def files(*folders):
    return [path for folder in folders for path in folder.rglob("*") if path.is_file()]


def test_the_search_for_leaks_sees_through_encodings():
    hidden = b'{"page":"%b"}' % b64encode(b"\1" + zstandard.compress(b"a zqxword b" * 9) + b"\0" * 9)
    assert leaks([hidden], [b"zqxword", b"zqxid"]) == {b"zqxword"}


@pytest.mark.parametrize("statistics", ["sealed", "open"])
def test_planted_words_ids_and_paths_are_nowhere(site, tmp_path, statistics):
    source, temporary = tmp_path / "zqxfolder", tmp_path / "temporary"
    source.mkdir()
    temporary.mkdir()
    (source / "zqxfile.md").write_text("# zqxtitle\n\n" + "zqxword violin " * 3000)
    (source / "zqxskipped.pdf").write_bytes(b"%PDF-1.4 zqxword")
    rows = [{"id": f"zqxid{d.id}", "text": f"{d.text} zqxword", "zqxfield": "zqxvalue"} for d in documents(40)]
    (source / "zqxfile.jsonl").write_text("\n".join(map(json.dumps, rows)))
    pieces, tokens = [], []
    with recording(site.store) if site.on_server else nullcontext((site.store, [])) as (address, traffic):

        def run(*arguments, code=0):
            done = site.run(*arguments, code=code, env={"CLUSPR_STORE": address, "TMPDIR": str(temporary)})
            on_disk = files(site.home, temporary) + list(tmp_path.glob("store.db*"))
            pieces.extend(path.read_bytes() for path in on_disk if path.suffix != ".key")
            pieces.extend(str(path.relative_to(tmp_path)).encode() for path in on_disk)
            return done.stdout

        run("index", source, "--model", "none", "--statistics", statistics, "--originals", code=3)
        assert "zqxtitle" in run("get", "zqxfolder/zqxfile.md", "--original")
        run("copy", "--to", tmp_path / "store.db.copy")
        assert "zqxtitle" in run("search", "zqxword zqxquery")
        assert "zqxvalue" in run("get", "zqxfolder/zqxfile.jsonl#zqxidd3")
        run("delete", "--query", "zqxfield:zqxvalue +violin", "--purge")
        pieces.extend(stored(site).values())
        run("keys", "rotate")
    assert not list(site.home.glob("cache/*.files")) and any(".files" in str(piece[:200]) for piece in pieces)
    assert site.on_server == any(b"_bulk" in stream for stream in traffic)
    assert site.on_server == any(".replica/" in str(piece[:200]) for piece in pieces)
    keys = [b64decode(json.loads(path.read_text())["secret"]) for path in files(site.home / "keys")]
    if statistics == "sealed":
        tokens = [head(site).keys.tokens([word]) for word in ("zqxword", "violin")]
    secrets = [*(word.encode() for word in PLANTED), *keys, *tokens, *(value.hex().encode() for value in keys + tokens)]
    assert leaks([*pieces, *traffic, *stored(site).values()], secrets) == set()


def assert_random(values):
    """Bytes are uniform as a whole and at each offset. A sound cipher fails this once in a hundred million runs."""
    rows = np.frombuffer(b"".join(values), np.uint8).reshape(len(values), -1)
    assert chisquare(np.bincount(rows.ravel(), minlength=256)).pvalue > 1e-9
    ones = np.unpackbits(rows, axis=1).sum(axis=0)
    assert np.abs(ones - len(rows) / 2).max() < 4 * len(rows) ** 0.5  # eight standard deviations


def test_two_corpora_give_records_of_one_size_that_look_random(site):
    repetitive = [Document(f"same{number}", "aaa " * 500, fields={"n": [0] * 20}) for number in range(8000)]
    manifests = []
    for corpus in (documents(6000), repetitive):
        with site.create() as docs:
            docs.add(corpus[:4])
            docs.cluster(max_topics=3)
            docs.add(corpus)
            manifest, records = back_up(site)
            names = call(f"{site.store}/{site.name}-*/_alias") if site.on_server else {}
            docs.drop()
        manifests.append(manifest)
        assert len(records) > 64 and {len(value) for value in records.values()} == {4096}
        assert len({value[:12] for value in records.values()}) == len(records)
        assert_random(list(records.values()))
        assert_random([urlsafe_b64decode(id) for _, id in records])
        assert_random([manifest[48:]])
        assert all(re.fullmatch(r"central|topic-\d\d", index) for index, _ in records)
        assert all(re.fullmatch(rf"{site.name}-(central|topic-\d\d)-[0-9a-f]{{8}}", name) for name in names)
    assert len(manifests[0]) == len(manifests[1])


@pytest.mark.parametrize("turn", range(8))  # padding is random, and only some layouts leave a scrap
def test_the_embedded_file_keeps_no_page_of_the_old_key(local, turn):
    with local.create() as docs:
        docs.add(documents(300))
        old = list(stored(local).values())
        docs.rotate_key()
    held = b"".join(path.read_bytes() for path in Path(local.folder).glob("store.db*"))
    assert all(page[:32] in held for page in stored(local).values()) and not any(page[:32] in held for page in old)
