"""Topics from term statistics alone: arrays in, arrays out. Nothing here sees a text, a key or a store.

Matrices are documents × tokens unless their name is `by_token`. Every result is deterministic.
"""

from cluspr_es.clustering.drift import SHIFT_THRESHOLD, due, subject_shift
from cluspr_es.clustering.keys import KEY_TOKENS, SEALED_KEY_TOKENS, key_tokens
from cluspr_es.clustering.labels import main_topics, spread
from cluspr_es.clustering.methods import MAX_SAMPLE, METHODS, cluster
from cluspr_es.clustering.refine import how_many

__all__ = [
    "KEY_TOKENS",
    "MAX_SAMPLE",
    "METHODS",
    "SEALED_KEY_TOKENS",
    "SHIFT_THRESHOLD",
    "cluster",
    "due",
    "how_many",
    "key_tokens",
    "main_topics",
    "spread",
    "subject_shift",
]
