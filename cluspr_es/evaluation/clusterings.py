"""One corpus clustered by every scheme, at the same K."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cluspr_es.clustering import MAX_SAMPLE, cluster, how_many, key_tokens
from cluspr_es.clustering.centres import choose_centres
from cluspr_es.clustering.matrices import membership
from cluspr_es.clustering.methods import token_rows
from cluspr_es.clustering.relatedness import assign, rebuilt
from cluspr_es.documents import Document
from cluspr_es.errors import UsageError
from cluspr_es.evaluation import baselines
from cluspr_es.evaluation.batches import trial
from cluspr_es.evaluation.homomorphic import hk_means
from cluspr_es.evaluation.topic_metrics import agreement, count_terms, coverage, geometry, npmi
from cluspr_es.evaluation.wordnet import wu_palmer
from cluspr_es.text.analysis import Analyzer
from cluspr_es.text.model import choose_model
from cluspr_es.text.model_files import DEFAULT_MODEL
from cluspr_es.text.vocabulary import Vocabulary

COLUMNS = (
    "scheme needs topics npmi coverage coherency coherency_by_size silhouette calinski_harabasz davies_bouldin"
    " class_nmi largest_share cpu_seconds note"
).split()
_ABSTRACT = 10
_WORDNET_COLUMNS = 500
_PLOTTED = {
    "npmi": "NPMI of the abstracts",
    "coverage": "Documents that they reach",
    "coherency": "Coherency",
}
_COLOURS = {"statistics": "#7d8fa9", "plaintext": "#e0b36a", "nothing": "#cccccc"}


class _Topics(NamedTuple):
    """What a scheme makes of a corpus."""

    abstracts: list[np.ndarray]  # as terms' columns
    homes: np.ndarray  # by document, its main topic
    labels: np.ndarray | None  # by key token, its topic; None if topics share tokens
    seconds: float | None = None  # if only part of the scheme's time counts


class _Corpus:
    """What the schemes and the metrics read. The paper's schemes see 15 key tokens of each document."""

    def __init__(self, documents: Sequence[Document], language: str, model: str | None) -> None:
        self.documents, self.vocabulary = documents, Vocabulary(Analyzer(language))
        self.counts = count_terms(documents, self.vocabulary)
        spellings = self.vocabulary.spellings()
        self.eligible = np.array(list(map(self.vocabulary.analyzer.is_content, spellings)), bool)
        keys = key_tokens(self.counts, self.eligible)
        if not keys.nnz:
            raise UsageError("The documents have no words to cluster.")
        self.used, self.by_token = token_rows(keys)
        self.keys, self.occurrences = keys[:, self.used], self.counts.T.tocsr()
        self.words = [spellings[column] for column in self.used]
        self.by_frequency = np.argsort(-np.diff(self.by_token.indptr), kind="stable")
        self.vectors = choose_model(model).word_vectors(self.words) if model else None
        self._language, self._model = language, model

    def refined(self, max_topics: int) -> _Topics:
        """From a real collection. Its time is all of `cluster`: reading a sample, and writing the postings again."""
        with trial(self._language, self._model or "none", max_topics) as collection:
            collection.add(replace(document, id=str(at)) for at, document in enumerate(self.documents))
            start = time.process_time()
            topics = collection.cluster()
            seconds, homes = time.process_time() - start, np.zeros(len(self.documents), int)
            for topic in topics:
                homes[[int(document.id) for document in collection.export(f"_topic:{topic.id}")]] = topic.id
            labels = collection.read(lambda searcher: searcher.topics_of(self.words))
        forms = self.vocabulary.forms
        abstracts = [np.array([forms[word] for word in topic.abstract if word in forms], int) for topic in topics]
        return _Topics(abstracts, homes, labels, seconds)

    def partitioned(self, found: np.ndarray) -> _Topics:
        """As in the paper, an abstract is the most frequent tokens. A document goes by most of its key tokens."""
        labels = np.unique(found, return_inverse=True)[1]
        ranked = labels[self.by_frequency]
        abstracts = [self.used[self.by_frequency[ranked == topic][:_ABSTRACT]] for topic in range(labels.max() + 1)]
        return _Topics(abstracts, (self.keys @ membership(labels, len(abstracts))).toarray().argmax(axis=1), labels)

    def nmf(self, topics: int) -> _Topics:
        used, weights, homes = baselines.nmf(self.counts, self.eligible, topics)
        return _Topics([used[np.argsort(-each)[:_ABSTRACT]] for each in weights], homes, None)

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


def _schemes(corpus: _Corpus, max_topics: int) -> list[tuple[str, str, Callable[[], _Topics | np.ndarray]]]:
    rows = corpus.by_token
    k = len(choose_centres(rows, how_many(len(corpus.documents), max_topics)))
    return [
        ("refined", "statistics", lambda: corpus.refined(k)),
        ("NMF", "statistics", lambda: corpus.nmf(k)),
        ("S-ClusPr", "statistics", lambda: cluster(corpus.keys, "s-cluspr", k)),
        ("S-ClusPr, rebuilt", "statistics", lambda: assign(rows, choose_centres(rows, k), rebuilt)),
        ("ClustCrypt", "statistics", lambda: baselines.clustcrypt(rows, k)),
        ("S3BD", "statistics", lambda: baselines.s3bd(rows, k)),
        ("S3BD, K = 10", "statistics", lambda: baselines.s3bd(rows, 10)),
        ("HK-means++", "statistics", lambda: hk_means(rows, k)),
        ("W2V K-means", "plaintext", lambda: corpus.word_k_means(k)),
        ("WordNet", "plaintext", lambda: corpus.wordnet_k_means(k)),
        ("random", "nothing", lambda: baselines.random_partition(rows.shape[0], k)),
    ]


def _measure(
    scheme: Callable[[], _Topics | np.ndarray], corpus: _Corpus, classes: Sequence[str] | None
) -> dict[str, Any]:
    start = time.process_time()
    try:
        found = scheme()
    except UsageError as error:
        return {"note": str(error)}
    seconds = time.process_time() - start
    topics = found if isinstance(found, _Topics) else corpus.partitioned(found)
    row = {
        "topics": len(topics.abstracts),
        "npmi": npmi(corpus.occurrences, topics.abstracts),
        "coverage": coverage(corpus.occurrences, topics.abstracts),
        "class_nmi": agreement(topics.homes, classes) if classes else None,
        "cpu_seconds": topics.seconds or seconds,
    }
    if topics.labels is None:
        return row
    _, labels, sizes = np.unique(topics.labels, return_inverse=True, return_counts=True)
    row["largest_share"] = float(sizes.max() / sizes.mean())
    return row | ({} if corpus.vectors is None else geometry(corpus.vectors, labels))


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
