"""Telling what documents say from what they only carry along: quoted mail, signatures, disclaimers, lists of names.

A stretch is **stock** if nearly all of it lies in runs of words that have come before. So a text that was sent fifty
times counts once, while a set phrase in a new sentence stays. A stretch is a **list** if it has almost no stop word.

    Please call me.  Sales Office, 1 Main Street, Springfield      the first time, all of it is said
    Prices are up.   Sales Office, 1 Main Street, Springfield      here, only the first sentence
"""

import numpy as np

from cluspr_es.text.chunks import END

_RUN = 3  # words
_STRETCH, _NEW_WORDS = 24, 1  # a stretch of so many words is stock if at most so many of them are in no earlier run
_LIST, _STOP_WORDS = 24, 1
_MIX = np.uint64(0x9E3779B97F4A7C15)


def is_stock(words: np.ndarray) -> np.ndarray:
    """For each of the numbered words of some texts, which have `END` between them."""
    is_old = _covered(_came_before(words), _RUN, len(words))
    return is_old & _in_stretches(~is_old, words, _STRETCH, _NEW_WORDS)


def is_listed(words: np.ndarray, is_stop_word: np.ndarray) -> np.ndarray:
    return _in_stretches(is_stop_word, words, _LIST, _STOP_WORDS)


def _came_before(words: np.ndarray) -> np.ndarray:
    """For each run. Its hash and its place share one integer, so that one sort brings like runs together, in order."""
    runs, bits = max(len(words) - _RUN + 1, 0), np.uint64(len(words).bit_length())
    hashes = np.zeros(runs, np.uint64)
    for at in range(_RUN):
        hashes = (hashes + words[at : at + runs].astype(np.uint64)) * _MIX
    ordered = np.sort(((hashes >> bits) << bits) | np.arange(runs, dtype=np.uint64))
    repeats = ordered[1:][(ordered[1:] >> bits) == (ordered[:-1] >> bits)]
    found = np.zeros(runs, bool)
    found[repeats & ((np.uint64(1) << bits) - np.uint64(1))] = True
    return found


def _in_stretches(marked: np.ndarray, words: np.ndarray, length: int, most: int) -> np.ndarray:
    """Whether each word is in a stretch, within one text, that has at most so many marked words."""
    totals = np.concatenate([[0], np.where(words == END, most + 1, marked).cumsum(dtype=np.int32)], dtype=np.int32)
    return _covered(totals[length:] - totals[:-length] <= most, length, len(words))


def _covered(starts: np.ndarray, length: int, size: int) -> np.ndarray:
    """Whether each of so many places is in a stretch of this length that begins at one of the `starts`."""
    padded = np.zeros(size + length, bool)
    padded[length : length + len(starts)] = starts
    totals = padded.cumsum(dtype=np.int32)
    return totals[length:] > totals[:-length]
