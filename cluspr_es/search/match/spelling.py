"""Words near a given one, or that fit a pattern, among those that the collection has."""

import fnmatch
import re
import sys
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cluspr_es.index.snapshot import Snapshot
from cluspr_es.pages.context import ReadContext
from cluspr_es.query.tree import PERHAPS
from cluspr_es.search.lists.fetching import fetch
from cluspr_es.text.analysis import spans


def usual_distance(word: str) -> int:
    return 1 if len(word) <= 5 else 2


def near(word: str, choices: list[str], distance: int) -> dict[str, int]:
    """Each choice within so many insertions, deletions, changes or swaps of neighbours, with its distance."""
    from rapidfuzz.distance import OSA
    from rapidfuzz.process import extract

    return {
        choice: int(d)
        for choice, d, _ in extract(word, choices, scorer=OSA.distance, score_cutoff=distance, limit=None)
    }


class _Spellings(NamedTuple):
    """A segment's words end to end, each with its length and a bit for each letter in it."""

    text: str
    ends: np.ndarray
    lengths: np.ndarray
    letters: np.ndarray

    @classmethod
    def of(cls, words: list[str]) -> _Spellings:
        text, lengths = "".join(words), np.fromiter(map(len, words), np.int32, len(words))
        bits = np.uint32(1) << (np.frombuffer(text.encode("utf-32-le"), "<u4") % 32)
        ends = lengths.cumsum(dtype=np.int64)
        return cls(text, ends, lengths, np.bitwise_or.reduceat(bits, ends - lengths))


def _sifted(snapshot: Snapshot, sieve: Callable[[_Spellings], np.ndarray]) -> set[str]:
    """The collection's words that pass a quick test of their lengths and letters."""
    found = set[str]()
    for segment in snapshot.segments:
        key = segment.info.tables.file.id, "spellings"
        if (known := snapshot.files.tables.get(key)) is None:
            known = _Spellings.of(segment.stored.words(""))
            snapshot.files.tables.put(key, known, sys.getsizeof(known.text) + 16 * len(known.ends))
        at = sieve(known).nonzero()[0]
        bounds = zip((known.ends[at] - known.lengths[at]).tolist(), known.ends[at].tolist(), strict=True)
        found.update([known.text[start:end] for start, end in bounds])
    return found


def fuzzy(snapshot: Snapshot, word: str, distance: int) -> list[str]:
    """Every word within the distance. An edit changes the length by one at most, and two letters' presence."""
    wanted = _Spellings.of([word])

    def sieve(known: _Spellings) -> np.ndarray:
        close = np.bitwise_count(known.letters ^ wanted.letters) <= 2 * distance
        return close & (np.abs(known.lengths - len(word)) <= distance)

    return sorted(near(word, list(_sifted(snapshot, sieve)), distance))


def fitting(snapshot: Snapshot, pattern: str) -> list[str]:
    """Every word that fits a pattern of `Wildcard`."""
    start = re.split(f"[*?{PERHAPS}]", pattern)[0]
    if pattern == f"{start}*":
        return snapshot.words(start)
    if pattern.endswith(PERHAPS):
        return [word for word in snapshot.words(start) if len(word) <= len(pattern)]
    fixed, least = re.sub("[*?]", "", pattern), len(pattern.replace("*", ""))
    letters = int(_Spellings.of([fixed]).letters[0]) if fixed else 0

    def sieve(known: _Spellings) -> np.ndarray:
        long_enough = known.lengths >= least if "*" in pattern else known.lengths == least
        return long_enough & ((known.letters & letters) == letters)

    likely = snapshot.words(start) if len(start) > 2 else _sifted(snapshot, sieve)
    return sorted(filter(re.compile(fnmatch.translate(pattern)).match, likely))


def suggest(snapshot: Snapshot, text: str, unknown: list[str], context: ReadContext) -> str | None:
    """The query with each unknown word replaced by the nearest, commonest one that starts with the same letter."""
    better: dict[str, str] = {}
    all_live = not any(segment.info.deleted for segment in snapshot.segments)
    for word in [word for word in unknown if word.isalpha() and 3 <= len(word) <= 40][:8]:
        found = near(word, snapshot.words(word[0]), usual_distance(word))
        choices = sorted(found, key=found.__getitem__)[:20]
        terms = snapshot.analyzer.stems(choices)
        df = snapshot.lookup(terms).df.tolist()
        for _, _, choice, term in sorted((found[c], -n, c, t) for c, n, t in zip(choices, df, terms, strict=True)):
            if all_live or len(fetch(snapshot, {term: (term,)}, context)[term]):
                better[word] = choice
                break
    for start, end, word in reversed(list(spans(text))) if better else ():
        text = text[:start] + better.get(word, text[start:end]) + text[end:]
    return text if better else None
