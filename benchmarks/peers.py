"""The plaintext engines that the speed benchmark runs beside ours."""

import re
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec
import tantivy
from msgspec.json import decode, encode

from cluspr_es.store import canonical
from cluspr_es.store.base import ServerOptions
from cluspr_es.store.connection import Connection

# Lucene's English stop words, so that both peers drop the same ones.
_STOP = "a an and are as at be but by for if in into is it no not of on or such that the their then there these they this to was will with"  # noqa: E501
FRAGMENT = {"fields": {"text": {"fragment_size": 220, "number_of_fragments": 1}}}


class Record(msgspec.Struct, omit_defaults=True, rename={"id": "_id"}):
    id: str = ""
    text: str = ""
    date: str | None = None
    sender: str | None = None


def records(corpus: Path) -> Iterator[Record]:
    """From JSON Lines, or from a folder of text files."""
    if corpus.is_dir():
        yield from (Record(str(path), path.read_text(errors="replace")) for path in sorted(corpus.rglob("*.txt")))
    else:
        with corpus.open("rb") as lines:
            yield from map(msgspec.json.Decoder(Record).decode, lines)


class Plaintext:
    """OpenSearch or Elasticsearch, through the same client code as our store."""

    def __init__(self, url: str, name: str, analyzer: str = "english") -> None:
        self.analyzer = analyzer
        self.server = Connection(canonical(url), ServerOptions())
        self.name = name

    def call(self, method: str, path: str, body: Any = None) -> Any:
        return decode(self.server.request(method, path, None if body is None else encode(body)) or b"{}")

    def index(self, corpus: Path) -> None:
        settings = {"number_of_shards": 1, "number_of_replicas": 0, "refresh_interval": -1}
        fields = {"date": {"type": "date"}, "sender": {"type": "keyword"}}
        mappings = {"properties": {"text": {"type": "text", "analyzer": self.analyzer}} | fields}
        self.call("PUT", f"/{self.name}", {"settings": settings, "mappings": mappings})
        bodies = self._bodies(corpus)
        with ThreadPoolExecutor(4) as pool:
            running = [pool.submit(self._bulk, body) for body in islice(bodies, 6)]
            while running:
                running.pop(0).result()
                running += [pool.submit(self._bulk, body) for body in islice(bodies, 1)]
        self.call("POST", f"/{self.name}/_refresh")

    def _bodies(self, corpus: Path) -> Iterator[bytes]:
        body = bytearray()
        for record in records(corpus):
            action, record.id = {"index": {"_id": record.id}}, ""
            body += b"%b\n%b\n" % (encode(action), encode(record))
            if len(body) > 5 << 20:
                yield bytes(body)
                body.clear()
        if body:
            yield bytes(body)

    def _bulk(self, body: bytes) -> None:
        if decode(self.server.request("POST", f"/{self.name}/_bulk?filter_path=errors", body) or b"")["errors"]:
            raise RuntimeError("The server refused some documents.")

    def stored(self, pattern: str) -> int:
        """Bytes in the primaries, once they have settled: what a merge has replaced stays until the next flush."""
        before = None
        while True:
            self.call("POST", f"/{pattern}/_flush")
            self.call("POST", f"/{pattern}/_refresh")
            stats = self.call("GET", f"/{pattern}/_stats/store,merge")["_all"]["primaries"]
            size = None if stats["merges"]["current"] else int(stats["store"]["size_in_bytes"])
            if size is not None and size == before:
                return size
            before = size
            time.sleep(2)

    def search(self, text: str) -> list[Any]:
        return self.ask({"match": {"text": text}})

    def ask(self, query: Any, **more: Any) -> list[Any]:
        body = {"query": query, "size": 10, "track_total_hits": False} | more
        return list(self.call("POST", f"/{self.name}/_search?request_cache=false", body)["hits"]["hits"])

    def ask_all(self, query: Any) -> list[Any]:
        """Every match with its text, best first, in pages as large as the server allows."""
        page = {"size": 10_000, "sort": ["_score", "_doc"]}
        hits = found = self.ask(query, **page)
        while len(found) == page["size"]:
            hits = hits + (found := self.ask(query, **page, search_after=found[-1]["sort"]))
        return hits

    def close(self) -> None:
        """Deletes the index."""
        self.call("DELETE", f"/{self.name}?ignore_unavailable=true")


class Tantivy:
    def __init__(self, folder: Path) -> None:
        folder.mkdir()
        schema = tantivy.SchemaBuilder()
        schema.add_text_field("id", stored=True, tokenizer_name="raw")
        schema.add_text_field("text", stored=True, tokenizer_name="english")
        self._index = tantivy.Index(schema.build(), str(folder))
        analyzer = tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.simple()).filter(tantivy.Filter.lowercase())
        analyzer = analyzer.filter(tantivy.Filter.custom_stopword(_STOP.split())).filter(
            tantivy.Filter.stemmer("english")
        )
        self._index.register_tokenizer("english", analyzer.build())

    def index(self, corpus: Path) -> None:
        writer = self._index.writer(500_000_000, 2)
        for record in records(corpus):
            writer.add_document(tantivy.Document(id=record.id, text=record.text))
        writer.commit()
        writer.wait_merging_threads()
        self._index.reload()
        self._searcher = self._index.searcher()

    def search(self, text: str) -> list[Any]:
        query, _ = self._index.parse_query_lenient(re.sub(r"\W+", " ", text.lower()), ["text"])
        snippets = tantivy.SnippetGenerator.create(self._searcher, query, self._index.schema, "text")
        snippets.set_max_num_chars(FRAGMENT["fields"]["text"]["fragment_size"])
        hits = [self._searcher.doc(address) for _, address in self._searcher.search(query, 10, count=False).hits]
        return [(hit["id"], snippets.snippet_from_doc(hit).highlighted()) for hit in hits]
