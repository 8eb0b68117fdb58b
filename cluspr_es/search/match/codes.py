"""A long number in any grouping: every run of words that spells it out.

Going through its characters, each place keeps the runs of words that spell all before it. Every word of the
collection that goes on from there carries them further.

    4111222233      place 0    4111 at 7 and 90,  4111222233 at 40
                    place 4    2222 at 8                              the run from 90 ends here
                    place 8    33 at 9                                so the runs start at 7 and 40
"""

from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from pyroaring import FrozenBitMap

from cluspr_es.index.snapshot import Snapshot
from cluspr_es.pages.context import ReadContext
from cluspr_es.search.lists.occurrences import Forms, bitmaps, in_snapshot
from cluspr_es.search.lists.postings import NONE, Postings
from cluspr_es.search.match.proximity import side_by_side
from cluspr_es.search.match.spans import Spans, locate, merged


class Spelling(NamedTuple):
    spans: Spans
    groups: frozenset[str]  # the words in them


class _Runs(NamedTuple):
    starts: list[FrozenBitMap]  # by segment
    words: tuple[str, ...]

    def followed_by(self, word: _Runs) -> _Runs:
        between = [None] * (len(self.words) - 1)
        pairs = zip(self.starts, word.starts, strict=True)
        return _Runs([side_by_side([ours, *between, theirs]) for ours, theirs in pairs], self.words + word.words)


def spellings(snapshot: Snapshot, groups: tuple[str, ...], context: ReadContext) -> Spelling:
    code, pieces = "".join(groups), _known_pieces(snapshot, groups)
    runs: list[list[_Runs]] = [[] for _ in range(len(code) + 1)]
    for start, end in pieces:
        if start and not runs[start]:
            continue
        found = _Runs(bitmaps(snapshot, Forms((code[start:end],), True), context), (code[start:end],))
        longer = [before.followed_by(found) for before in runs[start]] if start else [found]
        runs[end] += [each for each in longer if any(each.starts)]
    spans = [Spans.of(in_snapshot(snapshot, starts), len(words)) for starts, words in runs[-1]]
    used = frozenset(word for _, words in runs[-1] for word in words)
    return Spelling(merged(spans) if spans else Spans.of(snapshot.first_positions[:0]), used)


def _known_pieces(snapshot: Snapshot, groups: tuple[str, ...]) -> list[tuple[int, int]]:
    """In order, the stretches of the code that are words of the collection, and from which its end can be reached.

    A single character counts only at the end or where it was typed so: rows of digits in a table are no number.
    """
    code = "".join(groups)
    typed = set(pairwise(accumulate(map(len, groups), initial=0)))
    pieces = [(a, b) for a in range(len(code)) for b in range(a + 1, len(code) + 1)]
    pieces = [(a, b) for a, b in pieces if b - a > 1 or b == len(code) or (a, b) in typed]
    tokens = snapshot.tokens(snapshot.analyzer.stems([code[a:b] for a, b in pieces]))
    known = {at for segment in snapshot.segments for at in segment.complete_lexicon.find(tokens)[0].tolist()}
    useful, leads_on = [], {len(code)}
    for start, end in [pieces[at] for at in sorted(known, reverse=True)]:
        if end in leads_on:
            leads_on.add(start)
            useful.append((start, end))
    return useful[::-1]


def as_list(snapshot: Snapshot, name: str, spelling: Spelling) -> Postings:
    """So that the code scores as one word does."""
    found = locate(snapshot, spelling.spans, None)
    docs, counts = np.unique(found.docs, return_counts=True)
    return Postings(snapshot, name, docs, counts.astype(np.int32), NONE, NONE, frozenset())
