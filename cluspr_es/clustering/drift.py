"""Whether a collection has changed enough to be clustered again."""

from scipy.sparse import csr_array

from cluspr_es.clustering.matrices import column_counts

SHIFT_THRESHOLD = 0.25
_CHI_SQUARED = 3.841  # one degree of freedom, at the 5% level


def due(new_tokens: int, old_tokens: int) -> bool:
    """The paper's test: the tokens added since the last clustering are about as many as those clustered, or more."""
    if new_tokens <= 0:
        return False
    return new_tokens > old_tokens or (new_tokens - old_tokens) ** 2 / (new_tokens + old_tokens) <= _CHI_SQUARED


def subject_shift(old: csr_array, new: csr_array) -> float:
    """From 0 to 1: how much of what the new documents have in common is missing from the old ones."""
    if not old.nnz or not new.nnz:
        return 0.0
    before = column_counts(old) / old.shape[0]
    df = column_counts(new)
    after = df / new.shape[0]
    mass = df * (df - 1.0)
    return float(mass[after > 4 * before].sum() / max(mass.sum(), 1))
