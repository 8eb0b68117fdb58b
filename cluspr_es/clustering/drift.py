"""Whether a collection has changed enough to be clustered again."""

import math

import numpy as np
from scipy.sparse import csr_array, vstack

from cluspr_es.clustering.keys import key_tokens
from cluspr_es.clustering.matrices import column_counts, unit_rows, with_data

SHIFT_THRESHOLD = 0.5
_TOKENS = 40  # compared from each document
_PROBES = 300
_NEIGHBOURS = 3
_CHI_SQUARED = 3.841  # one degree of freedom, at the 5% level


def due(new_tokens: int, old_tokens: int) -> bool:
    """The paper's test: the tokens added since the last clustering are about as many as those clustered, or more."""
    if new_tokens <= 0:
        return False
    return new_tokens > old_tokens or (new_tokens - old_tokens) ** 2 / (new_tokens + old_tokens) <= _CHI_SQUARED


def subject_shift(old: csr_array, new: csr_array) -> float:
    """The share of the new documents that are farther from the old ones than nine in ten of those are from each other.

    It is near 0.1 for more of the same and near 1 for another subject, whatever the corpus and the sample sizes.
    """
    known = old.shape[0]
    if known <= _NEIGHBOURS or not new.shape[0]:
        return 0.0
    both = vstack([old, new], format="csr")
    idf = np.log((both.shape[0] + 1) / np.maximum(column_counts(both), 1))
    keys = key_tokens(both, np.ones(both.shape[1], bool), _TOKENS)
    rows = unit_rows(with_data(keys, (1 + np.log(keys.data)) * idf[keys.indices]))
    usual = np.quantile(_closeness(rows, known, np.arange(known)), 0.1)
    return float(np.mean(_closeness(rows, known, np.arange(known, both.shape[0])) < usual))


def _closeness(rows: csr_array, known: int, probes: np.ndarray) -> np.ndarray:
    """For a sample of the probes, the mean cosine to the nearest 2% of the first `known` rows, itself aside."""
    probes = probes[:: math.ceil(len(probes) / _PROBES)]
    cosines = np.where(probes[:, None] == np.arange(known), 0, (rows[probes] @ rows[:known].T).toarray())
    return np.sort(cosines, axis=1)[:, -max(_NEIGHBOURS, known // 50) :].mean(axis=1)
