"""The query for documents like a given one: the words that it repeats and few others have."""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np

from cluspr_es.index.snapshot import Snapshot
from cluspr_es.pages.context import ReadContext
from cluspr_es.query.tree import AnyWord, Bool, Exact
from cluspr_es.text.analysis import Word, pairs

_WORDS = 40
_MOST_WEIGHT = 5
_PARTS = 50  # of a long document, evenly spread


class Limits(NamedTuple):
    words: int = _WORDS
    least_count: int = 1  # in the text
    least_documents: int = 2  # else only the document itself has it


def like(snapshot: Snapshot, number: int, context: ReadContext) -> Bool:
    [extent] = snapshot.extents(np.array([number])).tolist()
    parts = snapshot.parts(number + np.arange(0, extent, -(-extent // _PARTS)), context)
    best = telling_words(snapshot, "\n".join([parts[0].title, *(part.text for part in parts)]), Limits())
    repeated = [
        word for word, count in best for _ in range(min(round(math.sqrt(count)), _MOST_WEIGHT))
    ]  # to weigh more
    return Bool(should=(AnyWord(tuple(repeated)),), must_not=(Exact("id", (parts[0].id,)),), minimum=1)


def telling_words(snapshot: Snapshot, text: str, limits: Limits) -> list[tuple[Word, int]]:
    """Each with how often the text has it."""
    analyzer = snapshot.analyzer
    found = analyzer.read(text) + [Word(pair, (analyzer.stem(pair),)) for pair in pairs(text)]
    content = [word for word in found if analyzer.is_content(word.folded)] or found
    counts, spellings = Counter(word.terms[0] for word in content), {word.terms[0]: word for word in content}
    merits = {
        term: math.sqrt(count) * math.log(1 + snapshot.size / df)
        for (term, count), df in zip(counts.items(), snapshot.lookup(list(counts)).df.tolist(), strict=True)
        if df >= max(limits.least_documents, 1) and count >= limits.least_count
    }
    best = sorted(merits, key=lambda term: (-merits[term], term))[: limits.words]
    return [(spellings[term], counts[term]) for term in best]
