"""Clients of the service, or of a plaintext server."""

import http.client
import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from urllib.parse import urlsplit

from measure import seconds
from peers import FRAGMENT

CLIENTS = 16


class Client:
    """One kept-alive connection, with no client library's own time in it."""

    def __init__(self, announced: dict[str, str]) -> None:
        self._connection = http.client.HTTPConnection(urlsplit(announced["url"]).netloc, timeout=60)
        self._index = announced["collection"]
        self._headers = {"authorization": f"Bearer {announced['token']}", "content-type": "application/json"}

    def post(self, path: str, *lines: Any) -> bytes:
        self._connection.request("POST", path, "\n".join(map(json.dumps, lines)).encode(), self._headers)
        response = self._connection.getresponse()
        answer = response.read()
        if response.status != 200:
            raise RuntimeError(f"{response.status} {answer[:200]!r}")
        return answer

    def search(self, text: str, field: str | None = None, **options: Any) -> bytes:
        query = {"match": {field: text}} if field else {"multi_match": {"query": text}}
        return self.post(f"/{self._index}/_search", {"query": query, **options})

    def scroll(self) -> Iterator[list[str]]:
        answer = json.loads(self.post(f"/{self._index}/_search?scroll=5m", {"size": 1000, "sort": "_doc"}))
        while hits := answer["hits"]["hits"]:
            yield [hit["_id"] for hit in hits]
            answer = json.loads(self.post("/_search/scroll", {"scroll_id": answer["_scroll_id"]}))


def serve_all(target: dict[str, str], texts: list[str]) -> float:
    """The seconds in which 16 clients get the top ten for these queries, with a fragment of each hit."""
    waiting = iter(texts)

    def work(client: Client) -> None:
        for text in waiting:
            client.search(text, "text", highlight=FRAGMENT)

    with ThreadPoolExecutor(CLIENTS) as pool:
        return seconds(lambda: list(pool.map(work, [Client(target) for _ in range(CLIENTS)])))
