"""Time phrases, proximity, sorting and facets beside plaintext OpenSearch doing the same.

Each passage gets a date and a sender. Every engine gives the first ten hits and a total counted to 10,000. Plaintext
is timed with a fragment for each hit, as we make, and without. Its `english` analyser drops stop words and stems, so
it cannot tell "of the packet" from "packets": phrases are also put to an index that has every word as written.
"""

import argparse
import json
import os
import random
import re
import tempfile
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from kinds import random_sender, write_with_fields
from measure import command, race
from peers import FRAGMENT, Plaintext, records

from cluspr_es import Collection

COUNT = 400  # queries of a kind; half warm up


class Request(NamedTuple):
    query: str
    options: dict[str, Any]
    body: dict[str, Any]  # for the plaintext server


def phrase(text: str, slop: int = 0) -> Request:
    clause = {"match_phrase": {"text": {"query": text, "slop": slop}}}
    return Request(f'"{text}"' + (f"~{slop}" if slop else ""), {}, {"query": clause})


def near(text: str) -> Request:
    first, *_, last = text.split()
    sides = [{"match": {"query": word}} for word in (first, last)]
    clause = {"intervals": {"text": {"all_of": {"intervals": sides, "max_gaps": 4, "ordered": False}}}}
    return Request(f"{first} NEAR/5 {last}", {}, {"query": clause})


def newest(text: str) -> Request:
    return Request(text, {"sort": "date:desc"}, {"query": {"match": {"text": text}}, "sort": [{"date": "desc"}]})


def newest_from(text: str) -> Request:
    sender = random_sender(random.Random(text))
    body = {"query": {"bool": {"filter": {"term": {"sender": sender}}}}, "sort": [{"date": "desc"}]}
    return Request(f"sender:{sender}", {"sort": "date:desc"}, body)


def by_sender(text: str) -> Request:
    body = {"query": {"match": {"text": text}}, "aggs": {"sender": {"terms": {"field": "sender"}}}}
    return Request(text, {"facets": "sender", "buckets": 10}, body)


def by_month(text: str) -> Request:
    histogram = {"date_histogram": {"field": "date", "calendar_interval": "month", "min_doc_count": 1}}
    return Request(text, {"facets": "date:month"}, {"query": {"match": {"text": text}}, "aggs": {"date": histogram}})


def runs_of_words(corpus: Path, rng: random.Random) -> tuple[list[str], list[str]]:
    """Runs of two to four words of the corpus: any, and those that have only its hundred commonest."""
    texts = [re.findall(r"[^\W_]+|[^\w\s]", record.text.lower()) for record in islice(records(corpus), 0, None, 40)]
    common = {word for word, _ in Counter(w for text in texts for w in text if w.isalpha()).most_common(100)}
    any_words, common_words = dict[str, None](), dict[str, None]()
    while len(common_words) < COUNT:
        text, size = rng.choice(texts), rng.randint(2, 4)
        run = text[(start := rng.randrange(len(text) + 1)) : start + size]
        if len(run) == size and all(map(str.isalpha, run)):
            any_words[" ".join(run)] = None
            if common.issuperset(run):
                common_words[" ".join(run)] = None
    return list(any_words)[:COUNT], list(common_words)


def compare(name: str, requests: list[Request], docs: Collection, peers: list[Plaintext]) -> None:
    def theirs(peer: Plaintext, more: dict[str, Any], request: Request) -> Any:
        return peer.ask(**request.body, track_total_hits=10_000, **more)

    engines: dict[str, Callable[[Any], Any]] = {}
    for peer in peers:
        engines[peer.analyzer] = partial(theirs, peer, {"highlight": FRAGMENT})
        engines[f"{peer.analyzer}, no fragment"] = partial(theirs, peer, {})
    warm_up, timed = requests[: len(requests) // 2], requests[len(requests) // 2 :]
    race(engines, warm_up * 2)  # the server's JIT needs more than one pass
    ours = {"cluspr-es": lambda request: docs.search(request.query, mode="lexical", **request.options)}
    race(ours, warm_up)
    for engine, figures in race(engines | ours, timed).items():
        print(f"{name}, {engine}: {json.dumps(figures)}", flush=True)


def run(docs: Collection, stemmed: Plaintext, written: Plaintext, corpus: Path, queries: Path, seed: int) -> None:
    rng = random.Random(seed)
    lines = [json.loads(line)["text"] for line in queries.read_text().splitlines()]
    keywords = [" ".join(found) for line in lines if len(found := re.findall(r"[a-z0-9]+", line.lower())) > 1]
    running, common = runs_of_words(corpus, rng)
    kinds: dict[str, tuple[Callable[[str], Request], list[str] | None, list[Plaintext]]] = {
        "phrase of keywords": (phrase, None, [stemmed, written]),
        "phrase of running text": (phrase, running, [stemmed, written]),
        "phrase of common words": (phrase, common, [stemmed, written]),
        "slop of 2": (partial(phrase, slop=2), None, [stemmed, written]),
        "NEAR/5": (near, None, [stemmed]),
        "words, newest first": (newest, None, [stemmed]),
        "a sender, newest first": (newest_from, None, [stemmed]),
        "words, by sender": (by_sender, None, [stemmed]),
        "words, by month": (by_month, None, [stemmed]),
    }
    for name, (kind, texts, peers) in kinds.items():
        compare(name, list(map(kind, texts or rng.sample(keywords, min(COUNT, len(keywords))))), docs, peers)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("queries", type=Path, help="JSON Lines of two or three words each")
    parser.add_argument("--store", required=True, help="the server's URL")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    name = f"bench-{os.urandom(4).hex()}"
    with tempfile.TemporaryDirectory() as home, ExitStack() as cleanup:
        write_with_fields(options.corpus, corpus := Path(home, "fields.jsonl"))
        stemmed, written = (Plaintext(options.store, f"{each}-{name}", each) for each in ("english", "standard"))
        for peer in (stemmed, written):
            cleanup.callback(peer.close)
            peer.index(corpus)
            print(f"stored MB, {peer.analyzer}: {peer.stored(peer.name) / 1e6:.0f}")
        command("index", corpus, "--home", Path(home, "server"), "--collection", name, "--store", options.store)
        docs = cleanup.enter_context(Collection.open(name, Path(home, "server"), options.store))
        cleanup.callback(docs.drop)
        print(f"stored MB, cluspr-es: {stemmed.stored(f'{name}-*') / 1e6:.0f}")
        run(docs, stemmed, written, options.corpus, options.queries, options.seed)


if __name__ == "__main__":
    main()
