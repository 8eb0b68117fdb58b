"""The default method: S-ClusPr's centres, moved by spherical k-means."""

import numpy as np
from scipy.sparse import csr_array

from cluspr_es.clustering.matrices import membership, presence, unit_rows

_ROUNDS = 8


def refine(by_token: csr_array, labels: np.ndarray) -> np.ndarray:
    rows = unit_rows(presence(by_token))
    topics = labels.max() + 1
    for _ in range(_ROUNDS):
        labels = (rows @ unit_rows(membership(labels, topics).T.tocsr() @ rows).T.toarray()).argmax(axis=1)
    return labels
