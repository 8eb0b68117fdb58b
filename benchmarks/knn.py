"""`Collection.knn` beside faiss's IVF at equal recall, for two .npy files of unit vectors.

faiss gets one thread, the usual 4√n lists, and the fewest probes that reach our recall. It returns numbers; we also
open and return the ten documents.
"""

import argparse
import json
import math
import tempfile
from pathlib import Path

import faiss
import numpy as np
from measure import race
from vectors import recall

from cluspr_es import Collection, Document


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("vectors", type=Path)
    parser.add_argument("queries", type=Path)
    parser.add_argument("--store", help="a server's URL; by default the embedded store")
    options = parser.parse_args()
    rows, queries = np.load(options.vectors), np.load(options.queries)
    half = len(queries) // 2
    cosines = queries[half:] @ rows.T
    ivf = faiss.index_factory(rows.shape[1], f"IVF{4 * math.isqrt(len(rows))},Flat", faiss.METRIC_INNER_PRODUCT)
    ivf.train(rows)
    ivf.add(rows)
    faiss.omp_set_num_threads(1)
    with tempfile.TemporaryDirectory() as home:
        store = options.store or Path(home, "db")
        with Collection.open("bench-knn", home, store, create=True, model="none") as docs:
            try:
                docs.add_vector_field("v", rows.shape[1])
                docs.add(Document(str(at), "", fields={"v": row.tolist()}) for at, row in enumerate(rows))
                engines = {"cluspr-es": lambda query: docs.knn("v", query), "faiss": lambda q: ivf.search(q[None], 10)}
                race(engines, queries[:half])
                times = race({"": engines["cluspr-es"]}, queries[half:])[""]
                ours = recall([[int(hit.id) for hit in docs.knn("v", query)] for query in queries[half:]], cosines)
            finally:
                docs.drop()
    while (theirs := recall(list(ivf.search(queries[half:], 10)[1]), cosines)) < ours:
        ivf.nprobe += 1 + ivf.nprobe // 20
    print(f"cluspr-es: recall@10 {ours:.3f}", json.dumps(times))
    print(
        f"faiss, {ivf.nprobe} probes: recall@10 {theirs:.3f}",
        json.dumps(race({"": engines["faiss"]}, queries[half:])[""]),
    )


if __name__ == "__main__":
    main()
