"""Wu-Palmer similarity between many words at once, read from WordNet's own database files."""

import os
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array

from cluspr_es.errors import UsageError


def wu_palmer(words: list[str], others: int) -> np.ndarray:
    """Words × the first `others` of them that WordNet knows: 2·depth(common ancestor) / (depth + depth).

    Each word stands for its first noun sense and follows first hypernyms. An unknown word has a row of zeros.
    """
    folder = Path(os.environ.get("WNSEARCHDIR", "/usr/share/wordnet"))
    try:
        senses = {fields[0]: int(fields[-int(fields[2])]) for fields in _records(folder / "index.noun")}
        parents = {int(fields[0]): _hypernym(fields) for fields in _records(folder / "data.noun")}
    except OSError:
        raise UsageError(f"no WordNet in {folder}: install wordnet-base, or set WNSEARCHDIR") from None
    paths = [_path(senses.get(word) or senses.get(word.removesuffix("s")), parents) for word in words]
    depths = np.array(list(map(len, paths)), np.float32)
    if not depths.any():
        raise UsageError("WordNet knows none of the words")
    steps = np.array([sense for path in paths for sense in path])
    ancestors = csr_array((np.ones(len(steps), np.float32), steps, np.cumsum([0, *map(len, paths)])))
    known = np.flatnonzero(depths)[:others]
    return 2 * (ancestors @ ancestors[known].T).toarray() / (depths[:, None] + depths[known])


def _records(file: Path) -> list[list[str]]:
    lines = file.read_text("latin-1").splitlines()
    return [line.partition("|")[0].split() for line in lines if not line.startswith(" ")]


def _hypernym(fields: list[str]) -> int | None:
    return next((int(fields[at + 1]) for at, field in enumerate(fields) if field in ("@", "@i")), None)


def _path(sense: int | None, parents: dict[int, int | None]) -> list[int]:
    path: list[int] = []
    while sense is not None and sense not in path:
        path.append(sense)
        sense = parents[sense]
    return path
