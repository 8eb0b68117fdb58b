"""Time our own algorithms against the libraries that could replace them.

python benchmarks/libraries.py passages.jsonl titles.jsonl [--documents 200000]
"""

import argparse
import json
import tempfile
import time
from functools import cache
from itertools import islice
from pathlib import Path

import bm25s
import numpy as np
import regex
import Stemmer
import zstandard
from measure import race, seconds
from scipy.sparse import csc_array
from sklearn.feature_extraction.text import CountVectorizer

from cluspr_es import Collection, Document
from cluspr_es.search.present.marking import Marker
from cluspr_es.segment.postings import Lists, unpack
from cluspr_es.segment.term_counter import TermCounter
from cluspr_es.text.analysis import Analyzer

STEMMER = Stemmer.Stemmer("english")
stem = cache(STEMMER.stemWord)


def report(job: str, **figures: object) -> None:
    print(f"{job}: {json.dumps(figures)}", flush=True)


def count_terms(texts: list[str]) -> csc_array:
    counter = TermCounter(Analyzer())
    counter.add(texts, np.ones(len(texts), bool))
    counter.finish()
    return counter.matrix()


def counting(texts: list[str]) -> None:
    """Ours uses two threads, so compare CPU time. scikit-learn is spared the stemming."""
    ways = {
        "ours": lambda: count_terms(texts),
        "scikit-learn": lambda: CountVectorizer().fit_transform(texts),
        "bm25s": lambda: bm25s.tokenize(texts, stemmer=STEMMER, show_progress=False),
    }
    for name, way in ways.items():
        started = time.process_time()
        way()
        report(f"counting terms, {name}", cpu_seconds=round(time.process_time() - started, 2))


def coding(texts: list[str]) -> None:
    """Against Zstandard alone, on each list's gaps and values. Reading is timed on the thousand longest lists."""
    matrix = count_terms(texts)
    spans = [slice(start, end) for start, end in zip(matrix.indptr[:-1], matrix.indptr[1:], strict=True)]
    longest = np.argsort(-np.diff(matrix.indptr))[:1000]
    packer, unpacker = zstandard.ZstdCompressor(), zstandard.ZstdDecompressor()

    def pack(span: slice) -> bytes:
        gaps = np.diff(matrix.indices[span], prepend=0).astype(np.int32)
        return packer.compress(gaps.tobytes() + matrix.data[span].tobytes())

    def read(data: bytes) -> np.ndarray:
        raw = unpacker.decompress(data)
        return np.frombuffer(raw, np.int32, len(raw) // 6).cumsum(dtype=np.int32)

    ours, theirs = Lists.encode(matrix, matrix.indptr), [pack(span) for span in spans]
    our_longest = [(ours.gather(np.array([at])), ours.packed[at]) for at in longest]
    report(
        "postings, ours",
        MB=round(len(ours.data) / 1e6, 1),
        write=round(seconds(lambda: Lists.encode(matrix, matrix.indptr)), 3),
        read=round(seconds(lambda: [unpack(*each) for each in our_longest]), 3),
    )
    report(
        "postings, Zstandard",
        MB=round(sum(map(len, theirs)) / 1e6, 1),
        write=round(seconds(lambda: [pack(span) for span in spans]), 3),
        read=round(seconds(lambda: [read(theirs[at]) for at in longest]), 3),
    )


def ranking(texts: list[str], queries: list[str]) -> None:
    """Ours is the whole search, with decryption and snippets; bm25s only ranks, from memory."""
    peer = bm25s.BM25()
    peer.index(bm25s.tokenize(texts, stemmer=STEMMER, show_progress=False), show_progress=False)

    def ask_peer(query: str) -> object:
        tokens = bm25s.tokenize(query, stemmer=STEMMER, return_ids=False, show_progress=False)
        return peer.retrieve(tokens, k=10, show_progress=False)

    with tempfile.TemporaryDirectory() as home, Collection.open("ranked", home, create=True, model="none") as docs:
        docs.add(Document(str(number), text) for number, text in enumerate(texts))
        engines = {"ours": lambda query: docs.search(query, 10, "lexical", plain=True), "bm25s": ask_peer}
        race(engines, queries[: len(queries) // 2])
        report("ranking", **race(engines, queries[len(queries) // 2 :]))


def marking(texts: list[str], queries: list[str]) -> None:
    """Each query's terms in ten passages. The pattern also finds only likely words, which are then stemmed."""
    analyzer, text = Analyzer(), " ".join(texts[1000:1010])

    def by_pattern(query: str) -> object:
        terms = set(analyzer.terms(query))
        starts = "|".join(regex.escape(term[:-1] if len(term) > 3 else term) for term in terms)
        found = regex.finditer(rf"\b(?:{starts})\w*", text, regex.IGNORECASE)
        return [each.span() for each in found if stem(each[0].lower()) in terms]

    engines = {"ours": lambda query: Marker(analyzer, analyzer.terms(query), {}).marks(text), "regex": by_pattern}
    report("marking", **race(engines, queries))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("queries", type=Path)
    parser.add_argument("--documents", type=int, default=200_000)
    options = parser.parse_args()
    with options.corpus.open() as lines:
        texts = [json.loads(line)["text"] for line in islice(lines, options.documents)]
    queries = [json.loads(line)["text"] for line in options.queries.read_text().splitlines()]
    counting(texts)
    coding(texts)
    marking(texts, queries)
    ranking(texts, queries)


if __name__ == "__main__":
    main()
