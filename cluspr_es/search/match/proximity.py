"""Words side by side, nearly so, or near each other. Each starts from the rarest, and looks the others up."""

from collections.abc import Sequence

import numpy as np
from pyroaring import FrozenBitMap

from cluspr_es.index.snapshot import Snapshot
from cluspr_es.pages.context import ReadContext
from cluspr_es.search.match.spans import Located, Spans, locate


def side_by_side(places: Sequence[FrozenBitMap | None]) -> FrozenBitMap:
    """Where a phrase starts in one segment, given each word's positions, or None where any word will do."""
    known = sorted([(at, each) for at, each in enumerate(places) if each is not None], key=lambda pair: len(pair[1]))
    place, found = known[0]
    for next_place, positions in known[1:]:
        place, found = next_place, found.shift(next_place - place) & positions
    return found.shift(-place) if place else found


def _any_between(positions: np.ndarray, lows: np.ndarray, highs: np.ndarray) -> np.ndarray:
    """For each pair, whether a position lies from the low to the high, both included."""
    if not len(positions):
        return np.zeros(len(lows), bool)
    following = positions.take(positions.searchsorted(lows), mode="clip")
    return (following >= lows) & (following <= highs)


def near(snapshot: Snapshot, spans: Spans, others: Spans, distance: int, field: str | None) -> Located:
    """The spans that have another at most so many words before or after them, and not overlapping.

    Each of `others` must keep to one stretch.
    """
    longest = 0 if others.ends is others.starts else int((others.ends - others.starts).max(initial=0))
    close = _any_between(others.starts, spans.starts - (distance + longest), spans.ends + distance)
    found = locate(snapshot, spans.where(close), field)
    after = _any_between(others.starts, found.ends + 1, np.minimum(found.ends + distance, found.ceilings - 1))
    rest = (~after).nonzero()[0]
    starts, ends = found.starts.take(rest), np.sort(others.ends) if longest else others.ends
    after[rest] = _any_between(ends, np.maximum(starts - distance, found.floors.take(rest)), starts - 1)
    return found.where(after)


def sloppy(
    snapshot: Snapshot, places: Sequence[np.ndarray], slop: int, field: str | None, context: ReadContext
) -> Spans:
    """Where a phrase starts that matches with Lucene's slop. Two places must be the same array, or share no position.

    A word's **lag** is its position less its place in the phrase. The phrase matches if its words can be given
    different positions whose lags all fit in a window of `slop`. So for each position of the rarest word:

    1. Put the window as far left as it can go and still hold that word's lag.
    2. Give each word its first position with a lag at or past the window's start.
    3. If the highest lag is inside, it is a match. If not, slide the window just far enough to hold it, and go to 2.

        "price cap"~2      cap the price      price has the lag 2, and cap -1: three apart, so no match
                           cap price          1 and -1: a match
    """
    rarest = min(range(len(places)), key=lambda at: len(places[at]))
    anchors = places[rarest]
    for at in sorted(set(range(len(places))) - {rarest}, key=lambda at: len(places[at])):
        expected = anchors + (at - rarest)
        anchors = anchors.compress(_any_between(places[at], expected - slop, expected + slop))
    found = locate(snapshot, Spans.of(anchors), field)
    latest = found.starts - rarest
    trying, matched = np.array([latest - slop, latest, found.floors, found.ceilings]), [anchors[:0]]
    while trying.shape[1]:
        context.check()
        windows, latest, floors, ceilings = trying
        chosen = _earliest(places, windows, floors, ceilings)
        needed = (chosen - np.arange(len(places), dtype=chosen.dtype)[:, None]).max(axis=0) - slop
        possible = chosen.max(axis=0) < ceilings
        matched.append(chosen.min(axis=0).compress(possible & (needed <= windows)))
        again = possible & (needed > windows) & (needed <= latest)
        trying[0] = needed
        trying = trying.compress(again, axis=1)
    starts = np.sort(np.concatenate(matched))
    return Spans.of(starts)


def _earliest(
    places: Sequence[np.ndarray], windows: np.ndarray, floors: np.ndarray, ceilings: np.ndarray
) -> np.ndarray:
    """Words × windows: the first position that each can take, or the ceiling. A repeated word takes its next."""
    chosen = np.empty((len(places), len(windows)), windows.dtype)
    lowest: dict[int, np.ndarray] = {}
    for at, positions in enumerate(places):
        lows = np.maximum(windows + at, lowest.get(id(positions), floors))
        following = positions.take(positions.searchsorted(lows), mode="clip")
        chosen[at] = np.where(following >= lows, following, ceilings)
        lowest[id(positions)] = chosen[at] + 1
    return chosen
