"""Finding some words in running text, and weighing the stretches that they make."""

from collections.abc import Callable, Mapping

import cython
import numpy as np

Index = cython.typedef(cython.Py_ssize_t)
Bytes = cython.typedef(cython.const[cython.uchar][::1])
Merit = cython.typedef(cython.longlong)

_SPACE = cython.declare(cython.uchar, 32)
_PLUS = cython.declare(cython.uchar, 43)
_DIFFERENT, _SIDE_BY_SIDE = 100, 30  # beside 1 for a repeat


def marks(
    chunks: bytes,
    openings: Bytes,
    terms: Mapping[str, int],
    unusual: Callable[[int, int], list[tuple[int, int, int]]],
) -> list[tuple[int, int, int]]:
    """The start, end and term of each word that has one. `chunks` has a byte for each character, and then a space.

    A chunk of ASCII letters and digits is a word. It is looked up in `terms` only if `openings` has its first two
    bytes, and -1 there means none. Any other chunk is left to `unusual`.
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
        elif end > start and openings[text[start] * 256 + text[start + 1]]:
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
        for at in range(low, high):
            start, end, term = marks[at]
            is_beside = at > low and start - marks[at - 1][1] <= 2 and term != marks[at - 1][2]
            bonuses[at] = weights[term] * (_SIDE_BY_SIDE if is_beside else 1)
            merit += bonuses[at] + (0 if counts[term] else weights[term] * _DIFFERENT)
            counts[term] += 1
            while first < at and (first < low or marks[first][0] + reach < end):
                dropped: Index = marks[first][2]
                counts[dropped] -= 1
                merit -= bonuses[first] + (0 if counts[dropped] else weights[dropped] * _DIFFERENT)
                first += 1
            found.append(merit)
    return found
