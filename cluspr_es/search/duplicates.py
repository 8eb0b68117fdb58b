"""Folding near-duplicates, and the mail of one conversation, into the first of them.

A document's **shingles** are its runs of three words. Two are near-duplicates if 80% of the shingles that either has
are shared. Such a pair all but surely shares one of its lowest few hashes, so only those that do are compared.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from cluspr_es.fields.flat import flatten
from cluspr_es.pages.arrays import distinct
from cluspr_es.search.match.threads import conversations
from cluspr_es.search.rank.candidates import Candidate
from cluspr_es.search.retrieval import Retrieval
from cluspr_es.text.analysis import words
from cluspr_es.text.chunks import END, Chunks

_ALIKE = 0.8
_LOWEST = 8  # hashes
_RIVALS = 16  # groups that are remembered for one hash; more have only boilerplate in common
_END_PARTS = 25  # of a very long document, so many are compared at each end
_LEAST_DEPTH, _AT_ONCE = 100, 200
_PROVENANCE = ("path", "modified", "type")
_MIX = np.uint64(0x9E3779B97F4A7C15)


class Folded(NamedTuple):
    first: Candidate
    others: list[str]


def fold(search: Retrieval, count: int, sentence: str) -> list[Folded]:
    """The first so many groups. The hits well beyond the last are looked at too, for its duplicates."""
    folder, seen, depth = _Folder(search), 0, max(_LEAST_DEPTH, 4 * count)
    while count:
        candidates = search.leading(depth, sentence)
        for start in range(seen, len(candidates), _AT_ONCE):
            folder.add(candidates[start : start + _AT_ONCE])
        if len(candidates) < depth or len(folder.groups) > 2 * count:
            break
        seen, depth = depth, 4 * depth
    return folder.groups[:count]


class _Folder:
    def __init__(self, search: Retrieval) -> None:
        self.groups: list[Folded] = []
        self._snapshot, self._context = search.inputs.snapshot, search.inputs.context
        self._chunks = Chunks()
        self._shingles: list[np.ndarray] = []  # of each group's first
        self._by_hash: dict[int, list[int]] = defaultdict(list)
        self._conversations = conversations(self._snapshot)
        self._by_conversation: dict[int, int] = {}

    def add(self, candidates: list[Candidate]) -> None:
        texts = [text if text.isascii() else " ".join(words(text)) for text in map(self._content, candidates)]
        numbered = self._chunks.number(texts)
        ends = (numbered == END).nonzero()[0]
        for candidate, run in zip(candidates, np.split(numbered, ends[:-1] + 1), strict=True):
            shingles = _shingles(run)
            lowest = shingles[:_LOWEST].tolist()
            rivals = sorted({group for low in lowest for group in self._by_hash.get(low, ())})
            conversation = int(self._conversations.by_number[candidate.number]) if self._conversations else -1
            if (group := self._by_conversation.get(conversation)) is None:
                group = next((group for group in rivals if _are_alike(shingles, self._shingles[group])), None)
            if conversation >= 0:
                self._by_conversation[conversation] = len(self.groups) if group is None else group
            if group is not None:
                self.groups[group].others.append(candidate.head.id)
                continue
            for low in lowest:
                self._by_hash[low] = [*self._by_hash[low][1 - _RIVALS :], len(self.groups)]
            self.groups.append(Folded(candidate, []))
            self._shingles.append(shingles)

    def _content(self, candidate: Candidate) -> str:
        """Its title and text, or for want of a text its values."""
        head, [extent] = candidate.head, self._snapshot.extents(np.array([candidate.number])).tolist()
        later = [at for at in range(1, extent) if at < _END_PARTS or at >= extent - _END_PARTS]
        rest = self._snapshot.parts(np.array(later) + candidate.number, self._context) if later else []
        text = "".join([head.text, *(part.text for part in rest)])
        is_named = head.title == str(head.fields.get("path", "")).rpartition("/")[2]  # for want of a title
        values = [] if text.strip() else [value for name, value in flatten(head.fields) if name not in _PROVENANCE]
        return "\n".join(["" if is_named and text.strip() else head.title, text, *values])


def _shingles(run: np.ndarray) -> np.ndarray:
    """Rising hashes, of a text's words and the mark that ends them. One with no words has none."""
    numbers = np.concatenate([run, [END]]).astype(np.uint64)
    mixed = ((numbers[:-2] * _MIX + numbers[1:-1]) * _MIX + numbers[2:]) * _MIX
    return distinct(np.sort((mixed ^ (mixed >> np.uint64(29))) * _MIX))


def _are_alike(ours: np.ndarray, theirs: np.ndarray) -> bool:
    if min(len(ours), len(theirs)) < _ALIKE * max(len(ours), len(theirs)):
        return False
    either = len(distinct(np.sort(np.concatenate([ours, theirs]))))
    return len(ours) + len(theirs) - either >= _ALIKE * either
