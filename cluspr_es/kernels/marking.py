"""Finding some words in running text, and weighing the stretches that they make."""

from collections.abc import Callable, Mapping

import cython
import numpy as np

Index = cython.typedef(cython.Py_ssize_t)
Bytes = cython.typedef(cython.const[cython.uchar][::1])
Merit = cython.typedef(cython.longlong)

_SPACE = cython.declare(cython.uchar, 32)
_PLUS = cython.declare(cython.uchar, 43)
_DIFFERENT = cython.declare(Merit, 100)  # times its weight, for each different term
_SIDE_BY_SIDE = cython.declare(Merit, 30)  # besides, for a mark that follows another term's; for any other, 1


@cython.ccall
@cython.exceptval(check=False)
def opening(first: cython.uchar, second: cython.uchar, third: cython.uchar) -> Index:
    """A number under 2 ** 15 for a word's first three bytes."""
    return (first & 31) << 10 | (second & 31) << 5 | (third & 31)


def marks(
    chunks: bytes,
    openings: Bytes,
    terms: Mapping[str, int],
    unusual: Callable[[int, int], list[tuple[int, int, int]]],
) -> list[tuple[int, int, int]]:
    """The start, end and term of each word that has one. `chunks` has a byte for each character, and then two spaces.

    A chunk of ASCII letters and digits is a word. It is looked up in `terms` only if `openings` has its
    `opening`, and -1 there means none. Any other chunk is left to `unusual`.
    """
    text: Bytes = chunks
    found: list[tuple[int, int, int]] = []
    start: Index = 0
    is_plain: cython.bint = True
    for end in range(len(text)):
        if text[end] != _SPACE:
            is_plain &= (text[end] < 128) & (text[end] != _PLUS)
            continue
        if not is_plain:
            found += unusual(start, end)
        elif end > start and openings[opening(text[start], text[start + 1], text[start + 2])]:
            term = terms[chunks[start:end].decode("ascii")]
            if term >= 0:
                found.append((start, end, term))
        start, is_plain = end + 1, True
    return found


def merits(marks: list[tuple[int, int, int]], bounds: list[int], weights: list[int], reach: Index) -> list[int]:
    """For each mark, of the stretch that it ends. Each text's marks run from one of the `bounds` to the next."""
    counts: Index[::1] = np.zeros(len(weights), np.intp)  # of each term in the stretch
    bonuses: Merit[::1] = np.empty(len(marks), np.int64)  # what each mark adds besides
    found: list[int] = []
    merit: Merit = 0
    first: Index = 0
    for text in range(len(bounds) - 1):
        low: Index = bounds[text]
        high: Index = bounds[text + 1]
        before: tuple[Index, Index, Index] = (0, 0, 0)
        for at in range(low, high):
            mark: tuple[Index, Index, Index] = marks[at]
            start, end, term = mark
            weight: Merit = weights[term]
            bonuses[at] = weight * (_SIDE_BY_SIDE if at > low and start - before[1] <= 2 and term != before[2] else 1)
            merit += bonuses[at] + (0 if counts[term] else weight * _DIFFERENT)
            counts[term] += 1
            while first < at:
                oldest: tuple[Index, Index, Index] = marks[first]
                if first >= low and oldest[0] + reach >= end:
                    break
                counts[oldest[2]] -= 1
                weight = weights[oldest[2]]
                merit -= bonuses[first] + (0 if counts[oldest[2]] else weight * _DIFFERENT)
                first += 1
            found.append(merit)
            before = mark
    return found
