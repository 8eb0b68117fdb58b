"""Turning a batch of parts inside out, so that it is ordered by term; and joining such runs into one.

1. Each chunk gives its entries, and a running sum of the chunks' words gives each entry its position.
2. A transposition sorts the entries by term. It is stable, so a term's are still in order of position.
3. Neighbours with the same term and part are one posting. Their number is its count.

    part        0     0     1     1     1                 term     cat   cat   cat   hat   hat
    term       cat   hat   hat   cat   cat      gives     part      0     1     1     0     1
    position    0     1     2     3     4                 step      0     1     1     1     0
                                                          count     1     2           1     1
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from cluspr_es.pages.arrays import narrowed, ranges
from cluspr_es.text.chunks import END
from cluspr_es.text.vocabulary import Numbered


class Run(NamedTuple):
    """Rows of two columns, term after term."""

    terms: np.ndarray  # those that it has, rising
    sizes: np.ndarray  # each one's rows
    columns: tuple[np.ndarray, np.ndarray]


class Inversion(NamedTuple):
    postings: Run  # parts, and values as in the postings codec
    occurrences: Run  # steps, and endings
    widths: np.ndarray  # by stretch, its words
    lengths: np.ndarray  # by part, its terms


def invert(numbered: Numbered, is_text: np.ndarray, first_part: int) -> Inversion:
    """The texts are stretches. A part has those of its title and values, if any, and then the one that `is_text`."""
    marks = (numbered.chunks == END).nonzero()[0]
    entries, positions, entries_so_far, words_so_far = _entries(numbered, marks)
    widths = np.diff(words_so_far, prepend=0)
    rows = np.concatenate([[0], entries_so_far[is_text]], dtype=np.int32)
    part_starts = np.concatenate([[0], words_so_far[is_text]], dtype=np.int32)
    heading_widths = (np.diff(part_starts) - widths[is_text]).astype(np.int32)

    both = np.empty((len(entries), 2), np.int32)  # so that one transposition moves them together
    both[:, 0], both[:, 1] = positions, numbered.endings.take(entries)
    matrix = both.view(np.int64).ravel(), numbered.terms.take(entries), rows
    by_term = csr_array(matrix, shape=(len(rows) - 1, numbered.columns)).tocsc()
    positions, endings = map(np.ascontiguousarray, by_term.data.view(np.int32).reshape(-1, 2).T)
    terms = (by_term.indptr[1:] != by_term.indptr[:-1]).nonzero()[0].astype(np.int32)
    term_bounds = np.append(by_term.indptr.take(terms), np.int64(len(positions)))

    is_first = np.ones(len(positions) + 1, bool)
    np.not_equal(by_term.indices[1:], by_term.indices[:-1], out=is_first[1:-1])
    is_first[term_bounds] = True
    bounds = is_first.nonzero()[0]
    parts = by_term.indices.take(bounds[:-1])
    steps = np.empty_like(positions)
    np.subtract(positions[1:], positions[:-1], out=steps[1:])
    steps[bounds[:-1]] = from_start = positions.take(bounds[:-1]) - part_starts.take(parts)
    values = np.subtract(bounds[1:], bounds[:-1], dtype=np.int32) << 1
    if heading_widths.any():
        values |= from_start < heading_widths.take(parts)

    postings = Run(terms, narrowed(np.diff(bounds.searchsorted(term_bounds))), (parts + first_part, narrowed(values)))
    occurrences = Run(terms, narrowed(np.diff(term_bounds)), (narrowed(steps), narrowed(endings)))
    return Inversion(postings, occurrences, narrowed(widths), np.diff(rows))


def _entries(numbered: Numbered, marks: np.ndarray) -> tuple[np.ndarray, ...]:
    """Every entry in order and its position; and at each mark, the entries and the words before it."""
    chunks, sizes = numbered.chunks, np.diff(numbered.bounds)
    if ((sizes != 1) | (numbered.widths != 1)).take(chunks).sum() == len(marks):  # each chunk is one plain word
        so_far = marks - np.arange(len(marks))
        entries = numbered.bounds.take(chunks.compress(chunks != END))
        return entries, np.arange(len(entries), dtype=np.int32), so_far, so_far
    sizes, widths = sizes.take(chunks), numbered.widths.take(chunks)
    entries, words = ranges(numbered.bounds.take(chunks), sizes), widths.cumsum(dtype=np.int32)
    positions = (words - widths).repeat(sizes) + numbered.places.take(entries)
    return entries, positions, sizes.cumsum().take(marks), words.take(marks)


def term_bounds(runs: list[Run], terms: int) -> np.ndarray:
    """Where each term's rows start once the runs are joined, and then where the last end."""
    sizes = np.zeros(terms + 1, np.int32)
    for run in runs:
        sizes[1:][run.terms] += run.sizes.astype(np.int32)
    return sizes.cumsum(dtype=np.int32)


def join(runs: list[Run], bounds: np.ndarray) -> tuple[np.ndarray, ...]:
    """The two columns, whole. The list is emptied meanwhile, so that the rows are not held twice."""
    joined = tuple(np.empty(bounds[-1], np.result_type(*{run.columns[at].dtype for run in runs})) for at in (0, 1))
    ends = bounds[1:].copy()
    while runs:
        terms, sizes, columns = runs.pop()
        ends[terms] = starts = ends.take(terms) - sizes.astype(np.int32)
        places = ranges(starts, sizes)
        for whole, column in zip(joined, columns, strict=True):
            whole[places] = column
    return joined
