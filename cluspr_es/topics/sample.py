"""Stored documents as a matrix for clustering: titles and text only, so that paths and labels never shape topics."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from cluspr_es.clustering import KEY_TOKENS, SEALED_KEY_TOKENS, key_tokens
from cluspr_es.commit.settings import Settings
from cluspr_es.index.snapshot import Snapshot
from cluspr_es.text.analysis import Analyzer
from cluspr_es.text.vocabulary import Vocabulary

_RUN = 16  # neighbours share pages, so documents are drawn in runs
_CHARACTERS = 30_000_000
_START = 8000


class Sample(NamedTuple):
    terms: list[str]
    words: list[str]  # a spelling of each term
    eligible: np.ndarray
    counts: csr_array

    @classmethod
    def analyse(cls, analyzer: Analyzer, texts: list[str]) -> "Sample":
        vocabulary = Vocabulary(analyzer, second_terms=False)
        counts = vocabulary.count(texts)
        words = vocabulary.spellings()
        return cls(list(vocabulary.columns), words, np.array(list(map(analyzer.is_content, words)), bool), counts)

    def keys(self, settings: Settings, df: np.ndarray | None = None, documents: int = 0) -> csr_array:
        """Each document's key tokens. A small batch needs the whole collection's `df` to tell what is rare."""
        idf = None if df is None else np.log((documents + 1) / (df.clip(max=documents) + 0.5))
        each = KEY_TOKENS if settings.open_statistics else SEALED_KEY_TOKENS
        if settings.policy.keywords_only:  # nothing else is indexed there, so rare words must have their chance
            return key_tokens(self.counts, self.eligible, each, idf, rarest=0)
        return key_tokens(self.counts, self.eligible, each, idf)


def _evenly(numbers: np.ndarray, limit: int) -> np.ndarray:
    if len(numbers) <= limit:
        return numbers
    run = min(_RUN, 1 + limit // 500)
    starts = np.linspace(0, len(numbers) - run, limit // run).astype(np.int64)
    return numbers[np.unique(starts[:, None] + np.arange(run))]


def draw(snapshot: Snapshot, numbers: np.ndarray, limit: int) -> list[str]:
    """The texts of at most `limit` of these documents, evenly spread, and of a long one its start."""
    if len(numbers) > 1000:
        probe = snapshot.parts(_evenly(numbers, 100))
        limit = min(limit, _CHARACTERS * len(probe) // (1 + sum(len(part.text[:_START]) for part in probe)))
    return [f"{part.title}\n{part.text[:_START]}" for part in snapshot.parts(_evenly(numbers, limit))]
