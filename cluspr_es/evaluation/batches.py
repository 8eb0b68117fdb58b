"""The paper's experiment on growing collections: are topics kept up in batches as good as topics made afresh?"""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from cluspr_es.collection import Collection
from cluspr_es.documents import Document
from cluspr_es.errors import UsageError
from cluspr_es.evaluation.topic_metrics import count_terms, npmi
from cluspr_es.text.analysis import Analyzer
from cluspr_es.text.vocabulary import Vocabulary

SCHEDULE = (500, 25, 50, 100, 20, 200)
_ARRIVAL = 10  # documents a commit in a stream, after the first few have come one by one


def run_batches(
    documents: Sequence[Document],
    *,
    max_topics: int = 64,
    language: str = "en",
    model: str | None = None,
    seeds: int = 3,
) -> list[dict[str, Any]]:
    """One row for each scheme and step of SCHEDULE, averaged over random draws. A small corpus shrinks the steps."""
    if not documents:
        raise UsageError("The batch experiment needs at least one document.")
    total = min(len(documents), sum(SCHEDULE))
    ends = sorted({-(-end * total // sum(SCHEDULE)) for end in np.cumsum(SCHEDULE).tolist()})
    stream = sorted({*range(1, min(_ARRIVAL, total)), *range(_ARRIVAL, total, _ARRIVAL), *ends})
    grown: dict[str, list[list[tuple[float, int]]]] = {"SD-ClusPr": [], "FD-ClusPr": []}
    afresh = []
    for seed in range(seeds):
        picks = np.random.default_rng(seed).permutation(len(documents))[:total].tolist()
        drawn = _Trial([documents[at] for at in picks], max_topics, language, model)
        afresh.append([drawn.grow([end], [end])[0][0] for end in ends])
        grown["SD-ClusPr"].append(drawn.grow(ends, ends))
        grown["FD-ClusPr"].append(drawn.grow(stream, ends))
    return [
        {"scheme": scheme, "documents": end, "npmi": score, "npmi_afresh": fresh, "clusterings": clusterings}
        for scheme, runs in grown.items()
        for end, (score, clusterings), fresh in zip(
            ends, np.mean(runs, axis=0).tolist(), np.mean(afresh, axis=0).tolist(), strict=True
        )
    ]


class _Trial:
    """Some documents in one order of arrival."""

    def __init__(self, documents: list[Document], max_topics: int, language: str, model: str | None) -> None:
        self._documents = [Document(str(at), document.text, document.title) for at, document in enumerate(documents)]
        self._max_topics, self._language, self._model = max_topics, language, model
        self._vocabulary = Vocabulary(Analyzer(language))
        self._counts = count_terms(documents, self._vocabulary)

    def grow(self, commits: list[int], checks: list[int]) -> list[tuple[float, int]]:
        """Commit up to each size in turn. At each size in `checks`: the NPMI, and the clusterings so far."""
        found, clusterings = [], 0
        with trial(self._language, self._model, self._max_topics) as collection:
            for start, end in pairwise([0, *commits]):
                clusterings += collection.add(self._documents[start:end]).reclustered
                if end in checks:
                    abstracts = [[self._vocabulary.forms[w] for w in topic.abstract] for topic in collection.topics()]
                    found.append((npmi(self._counts[:end].T.tocsr(), abstracts), clusterings))
        return found


@contextmanager
def trial(language: str, model: str | None, max_topics: int) -> Iterator[Collection]:
    """A scratch collection. Its store is named, so that one set in the environment is never written to."""
    options: dict[str, Any] = {"language": language, "model": model, "max_topics": max_topics}
    with (
        tempfile.TemporaryDirectory() as home,
        Collection.open("trial", home, Path(home, "db"), True, **options) as docs,
    ):
        yield docs
