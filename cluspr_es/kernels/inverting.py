"""Sorting a batch's words by term, and laying sorted batches end to end.

It is a counting sort: one pass finds how much room each term needs, and a second puts each occurrence in its place.
Within a term, occurrences keep their order. Those of one part make one posting.

    part        0     0     1     1     1                 term     cat   cat   cat   hat   hat
    term       cat   hat   hat   cat   cat      gives     part      0     1           0     1
    position    0     1     0     1     2                 count     1     2           1     1
                                                          step      0     1     1     1     0
"""

from typing import Any

import cython
import numpy as np

Index = cython.typedef(cython.Py_ssize_t)
Ints = cython.typedef(cython.int[::1])
Given = cython.typedef(cython.const[cython.int][::1])
Flags = cython.typedef(cython.const[cython.uchar][::1])
Item = cython.fused_type(cython.uchar, cython.ushort, cython.uint, cython.int)


def room(chunks: Given, is_text: Flags, bounds: Given, terms: Given, columns: Index) -> tuple[np.ndarray, np.ndarray]:
    """By term, its occurrences and its postings. The arguments are those of `place`."""
    tallies: cython.int[:, ::1] = np.zeros((columns, 3), np.int32)  # the third is the last part that had it, from 1
    stretch: Index = 0
    part: cython.int = 1
    with cython.nogil:
        for at in range(len(chunks)):
            for entry in range(bounds[chunks[at]], bounds[chunks[at] + 1]):
                term = terms[entry]
                tallies[term, 0] += 1
                tallies[term, 1] += tallies[term, 2] != part
                tallies[term, 2] = part
            if chunks[at] == 0:
                part += is_text[stretch]
                stretch += 1
    return np.asarray(tallies)[:, 0], np.asarray(tallies)[:, 1]


def place(
    numbered: Any, is_text: Flags, present: Given, occurrences: Given, postings: Given, first_part: cython.int
) -> tuple[np.ndarray, ...]:
    """Of a `Numbered` batch, given the terms that are `present` and their `room`.

    Chunk 0 ends a stretch, and a stretch that `is_text` ends a part. Gives the postings' parts and values, the
    occurrences' steps and endings, each stretch's words, and each part's occurrences.
    """
    chunks: Given = numbered.chunks
    bounds: Given = numbered.bounds
    words: Given = numbered.widths
    terms: Given = numbered.terms
    spelt: Given = numbered.endings
    places: Given = numbered.places
    parts: Ints = np.empty(np.sum(postings), np.int32)
    values: Ints = np.zeros(len(parts), np.int32)
    steps: Ints = np.empty(np.sum(occurrences), np.int32)
    endings: Ints = np.empty(len(steps), np.int32)
    widths: Ints = np.zeros(len(is_text), np.int32)
    lengths: Ints = np.zeros(np.count_nonzero(is_text), np.int32)
    latest: cython.int[:, ::1] = np.empty((numbered.columns, 4), np.int32)  # occurrence, posting, part and position
    occurrence: cython.int = -1
    posting: cython.int = -1
    stretch: Index = 0
    part: cython.int = 0
    start: cython.int = 0  # of the chunk, in its part
    with cython.nogil:
        for at in range(len(present)):
            latest[present[at], 0], latest[present[at], 1], latest[present[at], 2] = occurrence, posting, -1
            occurrence, posting = occurrence + occurrences[at], posting + postings[at]
        for at in range(len(chunks)):
            chunk = chunks[at]
            for entry in range(bounds[chunk], bounds[chunk + 1]):
                term, position = terms[entry], start + places[entry]
                is_first: cython.bint = latest[term, 2] != part
                occurrence, posting = latest[term, 0] + 1, latest[term, 1] + is_first
                steps[occurrence], endings[occurrence] = position - latest[term, 3] * (not is_first), spelt[entry]
                parts[posting], values[posting] = first_part + part, (values[posting] + 2) | (not is_text[stretch])
                latest[term, 0], latest[term, 1], latest[term, 2], latest[term, 3] = occurrence, posting, part, position
                lengths[part] += 1
            start += words[chunk]
            widths[stretch] += words[chunk]
            if chunk == 0:
                if is_text[stretch]:
                    part, start = part + 1, 0
                stretch += 1
    return tuple(map(np.asarray, [parts, values, steps, endings, widths, lengths]))


def spread(rows: cython.const[Item][::1], sizes: Given, starts: Given, whole: Item[::1]) -> None:
    """Copy stretches of these sizes from `rows`, where they lie end to end, to these starts."""
    done: Index = 0
    with cython.nogil:
        for nth in range(len(sizes)):
            for at in range(starts[nth], starts[nth] + sizes[nth]):
                whole[at] = rows[done]
                done += 1
