"""Which of a topic's tokens make its abstract: those that go together, and that its documents have.

The most frequent would not do: they often stand for two subjects, or for none. So from several times as many, the
token that adds least is dropped until an abstract is left. A token adds

- its mean NPMI with the others that remain, over whole documents, of which a very long one counts for less;
- their likeness in meaning, if that is given;
- the documents that would no longer have three words of any abstract without it; and a little for its weight.
"""

import numpy as np
from scipy.sparse import csc_array

_COMPANY = 3
_MEANING, _REACH, _WEIGHT = 0.5, 1.5, 0.03


class Abstracts:
    """Topics are described in turn, since each need not reach the documents that an earlier one has."""

    def __init__(self, occurrences: csc_array, topics: int) -> None:
        """`occurrences` is whole documents × tokens, with a one where a document has a token."""
        sizes = np.bincount(occurrences.indices, minlength=occurrences.shape[0])
        self._occurrences = occurrences
        self._say = np.minimum(1, 2 * (np.median(sizes) + 1) / (sizes + 1)).astype(np.float32)
        self._reached = np.zeros(occurrences.shape[0], bool)
        self._share = occurrences.shape[0] / topics

    def choose(self, tokens: np.ndarray, weights: np.ndarray, likeness: np.ndarray, size: int) -> np.ndarray:
        """Whether each is kept."""
        rows = self._occurrences[:, tokens].tocsr()
        together = self._npmi(rows) + _MEANING * likeness
        np.fill_diagonal(together, 0)
        documents = np.flatnonzero((np.diff(rows.indptr) >= _COMPANY) & ~self._reached)
        has, kept = rows[documents].toarray(), np.ones(len(tokens), bool)
        while kept.sum() > size:
            spare = has @ kept.astype(np.float32) - _COMPANY
            at_risk = np.where(spare >= 0, 0.5**spare, 0) @ has / self._share
            merit = together[:, kept].mean(axis=1) + _REACH * at_risk + _WEIGHT * np.log(weights)
            kept[np.where(kept, merit, np.inf).argmin()] = False
        self._reached[documents[has @ kept >= _COMPANY]] = True
        return kept

    def _npmi(self, rows: csc_array) -> np.ndarray:
        joint = (rows.T @ (rows * self._say[:, None]).tocsr()).toarray().astype(float) / self._say.sum()
        with np.errstate(divide="ignore", invalid="ignore"):
            npmi = np.log(joint / np.outer(joint.diagonal(), joint.diagonal())) / -np.log(joint.clip(max=0.999))
        return np.where(joint > 0, npmi, -1)
