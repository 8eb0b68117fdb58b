"""Turning a batch of parts inside out, so that it is ordered by term; and joining such runs into one."""

from typing import NamedTuple

import numpy as np

from cluspr_es.kernels.inverting import place, room, spread
from cluspr_es.pages.arrays import narrowed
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
    occurrences, postings = room(numbered.chunks, is_text, numbered.bounds, numbered.terms, numbered.columns)
    terms = occurrences.nonzero()[0].astype(np.int32)
    occurrences, postings = occurrences[terms], postings[terms]
    parts, values, steps, endings, widths, lengths = place(numbered, is_text, terms, occurrences, postings, first_part)
    return Inversion(
        Run(terms, narrowed(postings), (parts, narrowed(values))),
        Run(terms, narrowed(occurrences), (narrowed(steps), narrowed(endings))),
        narrowed(widths),
        lengths,
    )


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
        sizes = sizes.astype(np.int32)
        ends[terms] = starts = ends.take(terms) - sizes
        for whole, column in zip(joined, columns, strict=True):
            spread(column.astype(whole.dtype, copy=False), sizes, starts, whole)
    return joined
