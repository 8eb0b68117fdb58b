"""How good a partition of tokens into topics is."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array, vstack
from sklearn import metrics

from cluspr_es.clustering.matrices import membership, presence
from cluspr_es.documents import Document
from cluspr_es.text.vocabulary import Vocabulary

_SILHOUETTE_SAMPLE = 3000
_TEXTS = 500  # counted at a time


def count_terms(documents: Sequence[Document], vocabulary: Vocabulary) -> csr_array:
    """Documents × terms, from titles and texts. Ids and fields stay out: they may name the class."""
    parts = [
        vocabulary.count([f"{document.title}\n{document.text}" for document in documents[at : at + _TEXTS]])
        for at in range(0, len(documents), _TEXTS)
    ]
    for part in parts:
        part.resize((part.shape[0], len(vocabulary)))
    return vstack(parts, format="csr")


def npmi(occurrences: csr_array, abstracts: Sequence[Sequence[int] | np.ndarray]) -> float:
    """The normalised mutual information of an abstract's pairs of tokens, averaged over pairs and then abstracts.

    `occurrences` is tokens × whole documents. A pair scores -1 if it never meets, 0 by chance and 1 if it never
    parts. An abstract with no pair scores 0.
    """
    return float(np.mean([_npmi(presence(occurrences[rows])) if len(rows) > 1 else 0 for rows in abstracts]))


def _npmi(rows: csr_array) -> float:
    joint = (rows @ rows.T).toarray().astype(float) / rows.shape[1]
    first, second = np.triu_indices(len(joint), 1)
    both, chance = joint[first, second], joint[first, first] * joint[second, second]
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.select([both == 0, both == 1], [-1, 1], np.log(both / chance) / -np.log(both)).mean()


def coherencies(vectors: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each topic's mean cosine between two different words. A topic of one word scores 0."""
    sizes = np.bincount(labels)
    sums = membership(labels, len(sizes)).T @ vectors.astype(float)
    with_itself = np.bincount(labels, (vectors**2).sum(axis=1))
    return ((sums**2).sum(axis=1) - with_itself) / np.maximum(sizes * (sizes - 1), 1)


def geometry(vectors: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """The paper's metrics, all in the space of the word vectors. Any that is undefined is left out."""
    each = coherencies(vectors, labels)
    found = {"coherency": each.mean(), "coherency_by_size": each[labels].mean()}
    sample = np.random.default_rng(0).permutation(len(labels))[:_SILHOUETTE_SAMPLE]
    if 1 < len(np.unique(labels[sample])) < len(sample):
        found["silhouette"] = metrics.silhouette_score(vectors[sample], labels[sample], metric="cosine")
        found["calinski_harabasz"] = metrics.calinski_harabasz_score(vectors, labels)
        found["davies_bouldin"] = metrics.davies_bouldin_score(vectors, labels)
    return {name: float(value) for name, value in found.items()}


def coverage(occurrences: csr_array, abstracts: Sequence[Sequence[int] | np.ndarray]) -> float:
    """The share of the documents that have three words of some abstract."""
    return float(np.any([presence(occurrences[rows]).sum(axis=0) >= 3 for rows in abstracts], axis=0).mean())


def agreement(topics: np.ndarray, classes: Sequence[str]) -> float:
    """The NMI between documents' main topics and their classes."""
    return float(metrics.normalized_mutual_info_score(classes, topics))
