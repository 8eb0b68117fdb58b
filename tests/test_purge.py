"""After a purge, the holder of the key finds nothing of a document."""

import re
from contextlib import suppress

import pytest
import zstandard
from changing import assert_like_fresh, contents, manifest, seeded
from corpus import stored
from samples import write

from cluspr_es import Document
from cluspr_es.pages.arrays import decompress
from cluspr_es.pages.reader import FileReader
from cluspr_es.store.base import STATISTICS
from cluspr_es.text.model_files import DEFAULT_MODEL
from cluspr_es.topics.statistics import token_name
from cluspr_es.writing import ingest, merging

SECRET = "walrus"


def unpacked(data):
    """The bytes, and every compressed block in them."""
    yield data
    for frame in re.finditer(re.escape(zstandard.FRAME_HEADER), data):
        with suppress(zstandard.ZstdError):
            yield zstandard.ZstdDecompressor().decompressobj().decompress(data[frame.start() :])


def traces(site):
    """The kinds of place in which the secret shows, looking at every record of the store and every cached file."""
    with site.open() as docs:
        snapshot, named, records = docs._refresher.snapshot, manifest(docs), stored(site)
        keys, token = snapshot.files.keys, snapshot.tokens([SECRET])
        files, reader = named.live_files() | named.retired_files(), FileReader(snapshot.files.store, keys)
        readable = b"".join(records.pop(address) for address in list(records) if address[0] == STATISTICS)
        caches = [decompress(keys.open_cache(path.read_bytes())) for path in site.home.glob("cache/*.files")]
        replica = [path.name for path in site.home.glob("cache/*.replica/**/" + "[0-9a-f]" * 32 + "*")]
        places = {
            "pages": any(SECRET.encode() in part for file in files for part in unpacked(reader.whole(file))),
            "pages that nothing names": bool(records.keys() - set(reader.addresses(files))),
            "replica": not {file.id.hex() for file in files}.issuperset(replica),
            "lexicon": snapshot.lookup_tokens(token).df[0] > 0,
            "manifest": SECRET in repr(named),
            "cache": any(SECRET.encode() in cache for cache in caches),
            "statistics": token_name(int(token[0])).encode() in readable,
        }
    return {place for place, found in places.items() if found}


@pytest.mark.parametrize("statistics", ["sealed", "open"])
def test_a_purge_leaves_no_trace(site, monkeypatch, statistics):
    monkeypatch.setattr(ingest, "_SETTLED", 0)
    docs, _ = seeded(site, 12, statistics=statistics)
    files = {f"{SECRET}.txt": f"{SECRET} " * 9, f"{SECRET}.csv": f"a,b\n{SECRET},{SECRET}\n", "other.txt": "soil"}
    folder = write(site.folder / "docs", files)
    docs.keep_originals()
    docs.index([folder, folder / f"{SECRET}.txt"])
    docs.add([Document("earlier", f"a {SECRET} version", fields={SECRET: 1})])
    docs.cluster()
    docs.add([Document("earlier", "a later version")])
    if statistics == "open":
        site.run("cluster", "--keyless")
    assert traces(site) == {"pages", "lexicon", "manifest", "cache", *["statistics"] * (statistics == "open")}
    kept = {id: one for id, one in contents(docs).items() if SECRET not in id}
    site.run("delete", "--query", SECRET, "--purge")
    assert traces(site) == set()
    assert_like_fresh(docs, kept)


def test_a_later_purge_reaches_every_segment(local, monkeypatch):
    monkeypatch.setattr(merging, "_TINY", 0)
    docs, live = seeded(local)
    docs.add([Document("d0", SECRET)])
    docs.compact()
    docs.add([Document("late", SECRET), live["d0"]])
    docs.delete(["late"])
    assert "pages" in traces(local)
    local.run("delete", "--purge")
    assert traces(local) == set()
    assert_like_fresh(docs, live)


def test_a_topic_may_lose_its_whole_abstract(local):
    with local.create(model=DEFAULT_MODEL) as docs:
        docs.add([Document(f"d{number}", "violin cello piano") for number in range(5)])
        docs.add([Document("d0", "violin cello piano the and of to in for with it is was on at by an be or as if")])
        docs.cluster()
        docs.add([Document("secret", SECRET)])
        assert [SECRET] in [topic.abstract for topic in docs.topics()]
        docs.delete(["secret"], purge=True)
        assert traces(local) == set()
        docs.add([Document("new", "trumpet")])
        assert [docs.search("trumpet", mode=mode).hits[0].id for mode in ("semantic", "neural")] == ["new"] * 2
