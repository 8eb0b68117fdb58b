"""Choose the ranking's weights on all judged collections but one, and score the one left out.

python benchmarks/weights.py DATA/cranfield DATA/cacm DATA/med DATA/npl DATA/scifact [--mode semantic]

Random sets of weights are tried, and the mean of the best twentieth is chosen: the very best is mostly luck.
"""

import argparse
from pathlib import Path
from statistics import fmean
from unittest.mock import patch

import numpy as np

from cluspr_es.evaluation.retrieval import judged_queries, scratch
from cluspr_es.evaluation.retrieval_metrics import ndcg
from cluspr_es.search.semantic import rerank

TRIED, BEST = 600, 30
SHARED = [(0, 2), (0, 0.6), (0, 1.5), (0, 1.5)]
RANGES = {"semantic": SHARED, "neural": [*SHARED, (1, 5), (0, 3)]}


def scorer(collection, query, mode):
    """One real search, whose evidence can then be blended under any weights."""
    with patch.object(rerank, "weigh", wraps=rerank.weigh) as spy:
        hits = collection.search(query.text, mode=mode, plain=True).hits
    if not spy.called:
        return lambda _: ndcg([hit.id for hit in hits], query.grades)
    evidence = rerank.weigh(*spy.call_args.args)
    ids = np.array([candidate.head.id for candidate in spy.call_args.args[-1]])
    return lambda weights: ndcg(ids[np.argsort(-rerank.blend(evidence, weights))[:10]], query.grades)


def collection_scores(folder, modes):
    queries = judged_queries(folder)
    with scratch(folder) as collection:
        if "neural" in modes:
            collection.store_vectors()
        return {mode: [scorer(collection, query, mode) for query in queries] for mode in modes}


def score(scorers, point):
    return fmean(each(rerank.Weights(*point)) for each in scorers)


def report(mode, names, collections):
    points = np.random.default_rng(0).uniform(*np.transpose(RANGES[mode]), (TRIED, len(RANGES[mode])))
    table = np.array([[score(each, point) for point in points] for each in collections])

    def chosen(rows):
        return points[np.argsort(-rows.mean(axis=0))[:BEST]].mean(axis=0).round(1).tolist()

    shipped, held_out = [score(each, rerank.WEIGHTS[mode]) for each in collections], []
    for row, name in enumerate(names):
        held_out.append(score(collections[row], point := chosen(np.delete(table, row, axis=0))))
        print(f"{mode:9}{name:11}shipped {shipped[row]:.4f}  left out {held_out[-1]:.4f}  {point}")
    print(f"{mode:9}{'mean':11}shipped {fmean(shipped):.4f}  left out {fmean(held_out):.4f}  on all: {chosen(table)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, help="two or more BEIR folders")
    parser.add_argument("--mode", action="append", choices=list(RANGES))
    options = parser.parse_args()
    if len(options.folders) < 2:
        parser.error("leaving one collection out takes at least two")
    modes = options.mode or list(RANGES)
    scores = [collection_scores(folder, modes) for folder in options.folders]
    for mode in modes:
        report(mode, [folder.name for folder in options.folders], [each[mode] for each in scores])


if __name__ == "__main__":
    main()
