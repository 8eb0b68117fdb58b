"""Recall and time of the search for near passages: python benchmarks/vectors.py CORPUS.jsonl QUERIES.jsonl

Each document should be one passage. The reference is an exact search of the model's own vectors, before they are
rounded. The times leave out the model's reading of the query, which is given beside them.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import numpy as np

from cluspr_es import Collection, Document
from cluspr_es.pages.context import ReadContext
from cluspr_es.search.match.clauses import Inputs
from cluspr_es.search.semantic import dense
from cluspr_es.text.model import choose_model
from cluspr_es.text.model_files import DEFAULT_MODEL


def texts_of(path: Path) -> list[str]:
    return [json.loads(line)["text"] for line in path.read_text().splitlines()]


def timed(work, items) -> tuple[list, str]:
    """The first half warms up."""
    found, times = [], []
    for item in items:
        start = time.perf_counter()
        found.append(work(item))
        times.append(1000 * (time.perf_counter() - start))
    return found, "{:.2f} ms, 95th percentile {:.2f}".format(*np.percentile(times[len(times) // 2 :], [50, 95]))


def recall(found: list, cosines: np.ndarray) -> float:
    """One that ties with the tenth counts."""
    bars = np.partition(cosines, -10, axis=1)[:, -10]
    return float(np.mean([(row[each] >= bar).sum() / 10 for each, row, bar in zip(found, cosines, bars, strict=True)]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("queries", type=Path)
    options, model = parser.parse_args(), choose_model(DEFAULT_MODEL)
    texts = texts_of(options.corpus)
    queries, reading = timed(lambda text: model.embed([text])[0], texts_of(options.queries))
    cosines = np.array(queries) @ model.embed(texts).T
    with tempfile.TemporaryDirectory() as home, Collection.open("bench", home, Path(home, "db"), True) as docs:
        docs.store_vectors()
        docs.add(Document(str(at), text) for at, text in enumerate(texts))
        docs.compact()
        inputs = Inputs(docs._refresher.snapshot, ReadContext(), {})
        found, took = timed(lambda query: dense.nearest(inputs, query, 10, None).docs, queries)
        print(f"{len(texts):,} vectors: recall@10 {recall(found, cosines):.3f}, {took}; reading the query {reading}")
        print(
            "A whole neural search:",
            timed(lambda text: docs.search(text, mode="neural", plain=True), texts_of(options.queries))[1],
        )


if __name__ == "__main__":
    main()
