"""One corpus clustered by every scheme, from the same key tokens and at the same K."""

import math
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from cluspr_es.clustering import MAX_SAMPLE, cluster, key_tokens
from cluspr_es.clustering.centres import choose_centres
from cluspr_es.clustering.methods import token_rows
from cluspr_es.clustering.relatedness import assign, rebuilt
from cluspr_es.documents import Document
from cluspr_es.errors import UsageError
from cluspr_es.evaluation import baselines
from cluspr_es.evaluation.topic_metrics import agreement, count_terms, geometry, npmi
from cluspr_es.evaluation.wordnet import wu_palmer
from cluspr_es.text.analysis import Analyzer
from cluspr_es.text.model import choose_model
from cluspr_es.text.model_files import DEFAULT_MODEL
from cluspr_es.text.vocabulary import Vocabulary

COLUMNS = (
    "scheme needs topics npmi coherency coherency_by_size silhouette calinski_harabasz davies_bouldin class_nmi "
    "largest_share cpu_seconds note"
).split()
_ABSTRACT = 10
_WORDNET_COLUMNS = 500
_PLOTTED = {
    "npmi": "NPMI of the abstracts",
    "coherency": "Coherency",
    "largest_share": "Largest topic (shares)",
}
_COLOURS = {"statistics": "#7d8fa9", "plaintext": "#e0b36a", "nothing": "#cccccc"}


class _Corpus:
    """What the schemes and the metrics read. Tokens are the key tokens alone."""

    def __init__(self, documents: Sequence[Document], language: str, model: str | None) -> None:
        vocabulary = Vocabulary(Analyzer(language))
        counts = count_terms(documents, vocabulary)
        spellings = vocabulary.spellings()
        keys = key_tokens(counts, np.array(list(map(vocabulary.analyzer.is_content, spellings)), bool))
        if not keys.nnz:
            raise UsageError("The documents have no words to cluster.")
        used, self.by_token = token_rows(keys)
        self.keys, self.occurrences = keys[:, used], counts[:, used].T.tocsr()
        self.words = [spellings[column] for column in used]
        self.by_frequency = np.argsort(-np.diff(self.by_token.indptr), kind="stable")
        self.vectors = choose_model(model).word_vectors(self.words) if model else None

    def word_k_means(self, topics: int) -> np.ndarray:
        if self.vectors is None:
            raise UsageError("no model to give word vectors")
        return baselines.k_means(self.vectors, topics)

    def wordnet_k_means(self, topics: int) -> np.ndarray:
        rows = wu_palmer([self.words[token] for token in self.by_frequency], _WORDNET_COLUMNS)
        return baselines.k_means(rows, topics)[np.argsort(self.by_frequency)]


def compare(
    documents: Sequence[Document],
    labels: Sequence[str] | None,
    *,
    max_topics: int = 64,
    language: str = "en",
    model: str | None = DEFAULT_MODEL,
) -> list[dict[str, Any]]:
    """One row of COLUMNS a scheme, with None for what could not be measured. A large corpus is sampled evenly."""
    if not documents or max_topics < 1:
        raise UsageError("A comparison needs at least one document and one topic.")
    step = math.ceil(len(documents) / MAX_SAMPLE)
    corpus = _Corpus(documents[::step], language, model)
    return [
        dict.fromkeys(COLUMNS) | {"scheme": name, "needs": needs} | _measure(scheme, corpus, labels and labels[::step])
        for name, needs, scheme in _schemes(corpus, max_topics)
    ]


def _schemes(corpus: _Corpus, max_topics: int) -> list[tuple[str, str, Callable[[], np.ndarray]]]:
    rows = corpus.by_token
    k = len(choose_centres(rows, max_topics))
    return [
        ("refined", "statistics", lambda: cluster(corpus.keys, "refined", k)),
        ("S-ClusPr", "statistics", lambda: cluster(corpus.keys, "s-cluspr", k)),
        ("S-ClusPr, rebuilt", "statistics", lambda: assign(rows, choose_centres(rows, k), rebuilt)),
        ("ClustCrypt", "statistics", lambda: baselines.clustcrypt(rows, k)),
        ("S3BD", "statistics", lambda: baselines.s3bd(rows, k)),
        ("S3BD, K = 10", "statistics", lambda: baselines.s3bd(rows, 10)),
        ("HK-means++ stand-in", "statistics", lambda: baselines.k_means(rows, k)),
        ("W2V K-means", "plaintext", lambda: corpus.word_k_means(k)),
        ("WordNet", "plaintext", lambda: corpus.wordnet_k_means(k)),
        ("random", "nothing", lambda: baselines.random_partition(rows.shape[0], k)),
    ]


def _measure(scheme: Callable[[], np.ndarray], corpus: _Corpus, classes: Sequence[str] | None) -> dict[str, Any]:
    start = time.process_time()
    try:
        found = scheme()
    except UsageError as error:
        return {"note": str(error)}
    seconds = time.process_time() - start
    _, labels, sizes = np.unique(found, return_inverse=True, return_counts=True)
    ranked = labels[corpus.by_frequency]
    return {
        "topics": len(sizes),
        "npmi": npmi(corpus.occurrences, [corpus.by_frequency[ranked == t][:_ABSTRACT] for t in range(len(sizes))]),
        "class_nmi": agreement(corpus.keys, labels, classes) if classes else None,
        "largest_share": float(sizes.max() / sizes.mean()),
        "cpu_seconds": seconds,
        **({} if corpus.vectors is None else geometry(corpus.vectors, labels)),
    }


def plot(rows_by_corpus: dict[str, list[dict[str, Any]]], path: Path | str) -> None:
    """Bars for each corpus and scheme, in the format that the file's suffix names."""
    from matplotlib.figure import Figure  # slow to import, and most comparisons draw nothing
    from matplotlib.patches import Patch

    figure = Figure(figsize=(11, 0.5 + 2.6 * len(rows_by_corpus)), layout="constrained")
    grid = figure.subplots(len(rows_by_corpus), len(_PLOTTED), sharey="row", squeeze=False)
    for panels, (corpus, rows) in zip(grid, rows_by_corpus.items(), strict=True):
        for axes, (metric, title) in zip(panels, _PLOTTED.items(), strict=True):
            values = [np.nan if row[metric] is None else row[metric] for row in rows]
            colours = ["#1f5fbf" if row["scheme"] == "refined" else _COLOURS[row["needs"]] for row in rows]
            axes.bar_label(axes.barh([row["scheme"] for row in rows], values, color=colours), fmt="%.2g", padding=2)
            axes.set_title(f"{corpus}: {title}", loc="left", fontsize=10, parse_math=False)
            axes.margins(x=0.2)
            axes.spines[["top", "right"]].set_visible(False)
        panels[0].invert_yaxis()
    key = [Patch(color=colour, label=f"needs {needs}") for needs, colour in _COLOURS.items()]
    figure.legend(handles=key, loc="outside lower center", ncols=len(key), frameon=False)
    figure.savefig(path)
