"""Stored documents as a matrix for clustering: titles and text only, so that paths and labels never shape topics."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from cluspr_es.clustering import KEY_TOKENS, SEALED_KEY_TOKENS, key_tokens
from cluspr_es.clustering.matrices import column_counts
from cluspr_es.commit.settings import Settings
from cluspr_es.documents import Document
from cluspr_es.fields.flat import flatten
from cluspr_es.fields.vectors import without
from cluspr_es.index.snapshot import Snapshot
from cluspr_es.text.analysis import Analyzer, words
from cluspr_es.text.vocabulary import Vocabulary
from cluspr_es.topics import stock

_RUN = 16  # neighbours share pages, so documents are drawn in runs
_CHARACTERS = 30_000_000
_EVERYWHERE = 0.5  # of the documents
_OWN_SHARE = 0.3  # of the usual share of a word's uses that are in new sentences
_AS_A_NAME = 0.1  # addresses for each document that has it in its text
_ENOUGH = 200  # terms; from a smaller vocabulary, none can be spared
_DOMAIN = re.compile(r"@\S+")


class Sample:
    def __init__(self, analyzer: Analyzer, documents: Sequence[Document]) -> None:
        vocabulary = Vocabulary(analyzer, second_terms=False)
        self._numbered = vocabulary.number([f"{document.title}\n{document.text}" for document in documents])
        self._analyzer = analyzer
        self._fields = [document.fields for document in documents]
        self.terms = list(vocabulary.columns)
        self.words = vocabulary.spellings()  # a spelling of each term
        self.eligible = np.array(list(map(analyzer.is_content, self.words)), bool)

    @cached_property
    def counts(self) -> csr_array:
        return self._numbered.counts()

    def keys(self, settings: Settings, df: np.ndarray | None = None, documents: int = 0) -> csr_array:
        """Each document's key tokens. A small batch needs the whole collection's `df` to tell what is rare."""
        idf = None if df is None else np.log((documents + 1) / (df.clip(max=documents) + 0.5))
        if settings.policy.keywords_only:  # nothing else is indexed there, so every word must have its chance
            return key_tokens(self.counts, self.eligible, KEY_TOKENS, idf, rarest=0)
        is_said = ~stock.is_stock(self._numbered.chunks)
        said = self._numbered.counts(is_said)
        df, documents = (column_counts(said), said.shape[0]) if df is None else (df, documents)
        telling = self.eligible & (df <= _EVERYWHERE * documents) & self._in_sentences(is_said) & ~self._names(said)
        each = KEY_TOKENS if settings.open_statistics or settings.method == "s-cluspr" else SEALED_KEY_TOKENS
        return key_tokens(said, telling if telling.sum() >= _ENOUGH else self.eligible, each, idf)

    def _in_sentences(self, is_said: np.ndarray) -> np.ndarray:
        """Which terms are not mostly found in stock text or in lists."""
        chunks, by_chunk, stop = self._numbered.chunks, self._numbered.by_chunk(), self._analyzer.stop_words
        is_stop_word = (
            by_chunk @ np.array([len(word) > 1 and word in stop for word in self.words], np.int32) > 0
        )  # no initials
        is_own = is_said & ~stock.is_listed(chunks, is_stop_word.take(chunks))
        own, uses = (np.bincount(each, minlength=by_chunk.shape[0]) @ by_chunk for each in (chunks[is_own], chunks))
        return own >= _OWN_SHARE * is_own.mean() * uses

    def _names(self, said: csr_array) -> np.ndarray:
        """Which terms name those who write and are written to. Who took part is a field's business, not a topic's."""
        found: Counter[str] = Counter()
        for fields in self._fields:
            if fields and (addresses := [value for _, value in flatten(fields) if "@" in value and len(value) < 200]):
                found.update(set(self._analyzer.stems(words(_DOMAIN.sub("", " ".join(addresses))))))
        return np.array([found.get(term, 0) for term in self.terms]) > _AS_A_NAME * column_counts(said)


class Drawn(NamedTuple):
    numbers: np.ndarray
    documents: list[Document]  # with some of their text


def _evenly(numbers: np.ndarray, limit: int) -> np.ndarray:
    if len(numbers) <= limit:
        return numbers
    run = min(_RUN, 1 + limit // 500)
    starts = np.linspace(0, len(numbers) - run, limit // run).astype(np.int64)
    return numbers[np.unique(starts[:, None] + np.arange(run))]


def draw(snapshot: Snapshot, numbers: np.ndarray, limit: int) -> Drawn:
    """At most `limit` of these documents, evenly spread. Of a long one, its start and a part from its middle."""
    if len(numbers) > 1000:
        probe = _excerpts(snapshot, _evenly(numbers, 100))
        limit = min(limit, _CHARACTERS * len(probe) // (1 + sum(len(document.text) for document in probe)))
    chosen = _evenly(numbers, limit)
    return Drawn(chosen, _excerpts(snapshot, chosen))


def _excerpts(snapshot: Snapshot, numbers: np.ndarray) -> list[Document]:
    parts, vectors = snapshot.parts(numbers), snapshot.settings.vector_fields
    documents = [Document(part.id, part.text, part.title, without(part.fields, vectors)) for part in parts]
    long = np.flatnonzero((extents := snapshot.extents(numbers)) > 1)
    middles = snapshot.parts(numbers[long] + extents[long] // 2) if len(long) else []
    for at, middle in zip(long.tolist(), middles, strict=True):
        documents[at].text += f" {middle.text}"
    return documents
