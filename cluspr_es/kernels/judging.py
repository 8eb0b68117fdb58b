"""Going through the words of a few texts, to compare them with a query and with each other.

The texts are one **run** of **columns**, a number for each different term. Column 0 opens each text.
"""

import cython
import numpy as np

Index = cython.typedef(cython.Py_ssize_t)
Ints = cython.typedef(cython.int[::1])
Given = cython.typedef(cython.const[cython.int][::1])
Table = cython.typedef(cython.float[:, ::1])

_EARLY = cython.declare(cython.float, 25)  # a match this many words in counts for half


def in_columns(words: Given, terms: Given) -> tuple[np.ndarray, np.ndarray]:
    """The run of these words, and each column's first word. Word 0 opens a text; others with term 0 are left out.

    Columns are numbered as they first appear, so that nothing depends on earlier searches.
    """
    found = np.zeros((2, len(words)), np.int32)
    run: Ints = found[0]
    firsts: Ints = found[1]
    column_of: Ints = np.zeros(len(terms), np.int32)
    length: Index = 0
    width: cython.int = 1
    for at in range(len(words)):
        term = terms[words[at]]
        if term and not column_of[term]:
            column_of[term], firsts[width] = width, words[at]
            width += 1
        run[length] = column_of[term]
        length += (term != 0) | (words[at] == 0)
    return found[0, :length], found[1, :width]


def counts(run: Given, texts: Index, width: Index) -> np.ndarray:
    """Texts × columns."""
    found = np.zeros((texts, width), np.float32)
    table: Table = found
    text: Index = -1
    for at in range(len(run)):
        text += run[at] == 0
        table[text, run[at]] += run[at] != 0
    return found


def best_matches(run: Given, texts: Index, matches: Table) -> tuple[np.ndarray, np.ndarray]:
    """From the query's words × columns, those words × texts: the best match, discounted by its place, and not."""
    found = np.zeros((2, matches.shape[0], texts), np.float32)
    early: Table = found[0]
    anywhere: Table = found[1]
    text: Index = -1
    start: Index = 0
    for at in range(len(run)):
        if run[at] == 0:
            text, start = text + 1, at
            continue
        discount = _EARLY / (_EARLY + at - start)
        for word in range(matches.shape[0]):
            early[word, text] = max(early[word, text], matches[word, run[at]] * discount)
            anywhere[word, text] = max(anywhere[word, text], matches[word, run[at]])
    return found[0], found[1]


def nearness(run: Given, texts: Index, words: Index, word_of: Given) -> np.ndarray:
    """Texts × the query's words: two different ones that follow each other earn the inverse square of their distance.

    `word_of` has the query's word for each column, or -1.
    """
    found = np.zeros((texts, words), np.float32)
    earned: Table = found
    text: Index = -1
    last: cython.int = -1
    last_at: Index = 0
    for at in range(len(run)):
        if run[at] == 0:
            text, last = text + 1, -1
        elif (word := word_of[run[at]]) >= 0:
            if last >= 0 and last != word:
                earned[text, word] += 1 / ((at - last_at) * (at - last_at))
                earned[text, last] += 1 / ((at - last_at) * (at - last_at))
            last, last_at = word, at
    return found


@cython.boundscheck(False)  # the shapes are checked once, so that the inner loop can take several numbers at a time
def weighted_sums(weights: Table, vectors: cython.const[cython.schar][:, ::1]) -> np.ndarray:
    """`weights @ vectors`, where most weights are 0."""
    if weights.shape[1] != vectors.shape[0]:
        raise ValueError("There must be a vector for each column.")
    found = np.zeros((weights.shape[0], vectors.shape[1]), np.float32)
    sums: Table = found
    for row in range(weights.shape[0]):
        for column in range(weights.shape[1]):
            weight = weights[row, column]
            if weight:
                for dimension in range(vectors.shape[1]):
                    sums[row, dimension] += weight * vectors[column, dimension]
    return found


@cython.boundscheck(False)  # likewise
def summed_rows(table: cython.const[cython.float][:, ::1], groups: list[list[int]]) -> np.ndarray:
    """For each group of rows of the table, their sum."""
    found = np.zeros((len(groups), table.shape[1]), np.float32)
    sums: Table = found
    row: Index
    for nth in range(sums.shape[0]):
        for row in groups[nth]:
            if not 0 <= row < table.shape[0]:
                raise IndexError(row)
            for dimension in range(table.shape[1]):
                sums[nth, dimension] += table[row, dimension]
    return found
