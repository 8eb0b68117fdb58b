"""Choose the ranking's weights on all judged collections but one, and score the one left out.

python benchmarks/weights.py DATA/cranfield DATA/cacm DATA/med DATA/npl DATA/scifact [--mode semantic]
"""

import argparse
from itertools import product
from pathlib import Path
from statistics import fmean
from unittest.mock import patch

import numpy as np

from cluspr_es.evaluation.retrieval import judged_queries, scratch
from cluspr_es.evaluation.retrieval_metrics import ndcg
from cluspr_es.search.semantic import rerank

SHARED = [(0.5, 1.0, 1.5), (0.0, 0.3), (0.0, 0.4, 0.8), (0.0, 0.6, 1.2)]
GRIDS = {"semantic": [*SHARED, (0.0,)], "neural": [*SHARED, (1.5, 2.5, 4.0)]}


def tried(mode):
    """The shipped weights, then the grid."""
    return [rerank.WEIGHTS[mode], *(rerank.Weights(*point) for point in product(*GRIDS[mode]))]


def query_scores(collection, query, mode):
    """One real search, whose evidence is then blended under each set of weights."""
    with patch.object(rerank, "weigh", wraps=rerank.weigh) as spy:
        hits = collection.search(query.text, mode=mode, plain=True).hits
    if not spy.called:
        return [ndcg([hit.id for hit in hits], query.grades)] * len(tried(mode))
    evidence = rerank.weigh(*spy.call_args.args)
    ids = np.array([candidate.head.id for candidate in spy.call_args.args[-1]])
    return [ndcg(ids[np.argsort(-rerank.blend(evidence, weights))[:10]], query.grades) for weights in tried(mode)]


def collection_scores(folder, modes):
    queries = judged_queries(folder)
    with scratch(folder) as collection:
        if "neural" in modes:
            collection.store_vectors()
        return {mode: np.mean([query_scores(collection, query, mode) for query in queries], axis=0) for mode in modes}


def report(mode, names, table):
    """`table` is collections × sets of weights."""
    held_out = []
    for row, name in enumerate(names):
        best = 1 + int(np.delete(table, row, axis=0)[:, 1:].mean(axis=0).argmax())
        held_out.append(table[row, best])
        print(f"{mode:9}{name:11}shipped {table[row, 0]:.4f}  left out {held_out[-1]:.4f}  {tried(mode)[best]}")
    print(f"{mode:9}{'mean':11}shipped {table[:, 0].mean():.4f}  left out {fmean(held_out):.4f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, help="two or more BEIR folders")
    parser.add_argument("--mode", action="append", choices=list(GRIDS))
    options = parser.parse_args()
    if len(options.folders) < 2:
        parser.error("leaving one collection out takes at least two")
    modes = options.mode or list(GRIDS)
    scores = [collection_scores(folder, modes) for folder in options.folders]
    for mode in modes:
        report(mode, [folder.name for folder in options.folders], np.array([each[mode] for each in scores]))


if __name__ == "__main__":
    main()
