"""What a store's operator can learn by watching. docs/security.md explains the figures.

python benchmarks/leakage.py searches FOLDER --store URL     # name queries from the pages that they fetch
python benchmarks/leakage.py injection                       # confirm a guessed word from the sizes of commits
"""

import argparse
import json
import random
import re
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from unittest.mock import patch

import numpy as np

from cluspr_es import Collection, Document
from cluspr_es.crypto.keys import PAYLOAD
from cluspr_es.pages import writer
from cluspr_es.pages.padding import padded_pages
from cluspr_es.text.stopwords import stop_words

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from proxies import meddling

CANDIDATES, QUERIES = 500, 100


class Watched:
    """A collection behind a proxy that notes the order in which pages are written, and which are read."""

    def __init__(self, stack: ExitStack, corpus: Path, server: str, reads: str) -> None:
        self.home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.name = f"leak-{self.home.name[-6:].lower().replace('_', '0')}"
        self.written: dict[bytes, int] = {}
        self.read: set[bytes] = set()
        self.url = stack.enter_context(meddling(server, self._note))
        docs = stack.enter_context(Collection.open(self.name, self.home, self.url, True, reads=reads))
        stack.callback(docs.drop)
        docs.index(corpus)

    def _note(self, method: str, path: str, body: bytes, forward: Callable[[], tuple[int, bytes]]) -> tuple[int, bytes]:
        ids = re.findall(rb'-central(?:","_id":"|\xfc\x82_id\xe4)([\w-]{20})', body)  # in JSON, or in Smile
        if "_bulk" in path:
            for id in ids:
                self.written.setdefault(id, len(self.written))
        elif "_mget" in path:
            self.read.update(ids)
        return forward()

    def trace(self, word: str, new_edge: bool) -> frozenset[int]:
        """The places, in order of writing, of the central pages that a newly opened collection reads for one search."""
        if new_edge:
            shutil.rmtree(self.home / "cache", ignore_errors=True)
        self.read.clear()
        with Collection.open(self.name, self.home, self.url) as docs:
            docs.search(word)
        return frozenset(self.written[id] for id in self.read)


def name_queries(corpus: Path, server: str) -> None:
    """The operator indexes a copy under its own key, traces each candidate, and names the most alike."""
    texts = (path.read_text(errors="replace").lower() for path in sorted(corpus.rglob("*.txt")))
    df = Counter(word for text in texts for word in set(re.findall(r"[a-z]{4,}", text)))
    rng = random.Random(0)
    candidates = rng.sample(sorted({word for word in df if df[word] >= 5} - set(stop_words("en"))), CANDIDATES)
    asked = rng.sample(candidates, QUERIES)
    for reads, new_edge in (("pages", False), ("replica", False), ("replica", True)):
        with ExitStack() as stack:
            victim, copy = (Watched(stack, corpus, server, reads) for _ in range(2))
            known = {word: copy.trace(word, new_edge) for word in candidates}
            seen = [victim.trace(word, new_edge) for word in asked]
        likeness = _likeness(seen, [known[word] for word in candidates])
        best = likeness == likeness.max(axis=1, keepdims=True)
        # Among equals it has to draw lots.
        named = sum(row[candidates.index(word)] / row.sum() for word, row in zip(asked, best, strict=True))
        figures = {"reads": reads, "new edge": new_edge, "different traces": len(set(seen)), "named": round(named, 1)}
        print(json.dumps(figures | {"of": QUERIES, "by chance": QUERIES / CANDIDATES}), flush=True)


def _likeness(seen: list[frozenset[int]], known: list[frozenset[int]]) -> np.ndarray:
    """Each trace against each candidate's. Padding moves the pages a little, so take the shift that fits best."""
    seen, known = _telling(seen), _telling(known)
    shifted = ([frozenset(place + shift for place in trace) for trace in seen] for shift in range(-8, 9))
    tables = (np.array([[_overlap(trace, pages) for pages in known] for trace in traces]) for traces in shifted)
    return max(tables, key=lambda table: table.max(axis=1).sum())


def _telling(traces: list[frozenset[int]]) -> list[frozenset[int]]:
    """Without the pages that most searches read."""
    counts = Counter(place for trace in traces for place in trace)
    return [frozenset(place for place in trace if counts[place] <= len(traces) / 2) for trace in traces]


def _overlap(first: frozenset[int], second: frozenset[int]) -> float:
    return len(first & second) / (len(first | second) or 1)


SECRET, WRONG = "trichloroethylene", "bromochlorobenzol"  # equally long


class Target:
    """A private note, and beside it a document that the attacker replaces at will. Each time, the two are merged."""

    def __init__(self, docs: Collection) -> None:
        self._docs = docs
        self._filler = random.Random(0).randbytes(8000).hex()
        self._turn = 0
        docs.add([Document("note", f"The samples from the east well were found to hold {SECRET} above the limit.")])

    def commit(self, guess: str, filler: int) -> tuple[int, list[int]]:
        """The pages of the merged segment, which the operator can count; and its files' true sizes, which it cannot."""
        self._turn += 1
        self._docs.add([Document("sent", f"{self._turn % 2} hold {guess} above", fields={"x": self._filler[:filler]})])
        [segment] = self._docs._refresher.snapshot.manifest.segments
        files = [file for _, file in segment.files()]
        return sum(file.stored_pages for file in files), [2 * f.size + PAYLOAD if f.mirrored else f.size for f in files]


@contextmanager
def target(padded: bool) -> Iterator[Target]:
    def bare(size: int) -> int:
        return -(-size // PAYLOAD)

    with (
        tempfile.TemporaryDirectory() as home,
        nullcontext() if padded else patch.object(writer, "padded_pages", bare),
        Collection.open("target", home, create=True, model="none") as docs,
    ):
        yield Target(docs)


def confirm_guess(commits: int) -> None:
    """The attacker lengthens its filler until a wrong guess just takes another page. A right one then does not."""
    with target(padded=False) as bare:
        low, high, floor, tries = 100, 8000, bare.commit(WRONG, 100)[0], 1
        while high - low > 1:
            middle, tries = (low + high) // 2, tries + 1
            low, high = (low, middle) if bare.commit(WRONG, middle)[0] > floor else (middle, high)
        filler = high + 4  # past the edge by more than the sizes vary
        (wrong, wrong_sizes), (right, right_sizes) = bare.commit(WRONG, filler), bare.commit(SECRET, filler)
    saved = [a - b for a, b in zip(wrong_sizes, right_sizes, strict=True)]
    print(
        json.dumps({"padded": False, "commits to find the edge": tries, "pages": [wrong, right], "bytes saved": saved})
    )
    with target(padded=True) as real:
        seen = [np.array([real.commit(guess, filler)[0] for _ in range(commits // 2)]) for guess in (WRONG, SECRET)]
    z = (seen[0].mean() - seen[1].mean()) / np.sqrt(sum(each.var() / len(each) for each in seen))
    figures = {"commits": commits, "mean pages": [round(each.mean(), 2) for each in seen], "z": round(z, 2)}
    print(json.dumps({"padded": True, **figures, "commits for 95%, at least": _needed(saved)}))


def _needed(saved: list[int], draws: int = 2_000_000) -> int:
    """For the best test there is, by one who sees each file's count apart and can choose where its size falls.

    The odds of each count are drawn from the product's own padding, and a Hellinger distance bounds any test.
    """
    step, distance = 256, 0.0  # a shift of a few bytes is too small to measure, and the distance goes by its square
    for start in range(0, PAYLOAD, 1024):
        odds = [
            np.bincount([padded_pages(start + shift) for _ in range(draws // 8)], minlength=9) for shift in (0, step)
        ]
        first, second = (np.sqrt(each / each.sum()) for each in odds)
        distance = max(distance, float(((first - second) ** 2).sum()) / 2)
    per_commit = distance * sum((size / step) ** 2 for size in saved)
    return round(-np.log(4 * 0.05 * 0.95) / (2 * per_commit))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    experiments = parser.add_subparsers(dest="experiment", required=True)
    searches = experiments.add_parser("searches")
    searches.add_argument("corpus", type=Path, help="a folder of .txt files")
    searches.add_argument("--store", required=True, help="the server's URL")
    experiments.add_parser("injection").add_argument("--commits", type=int, default=3000)
    options = parser.parse_args()
    name_queries(options.corpus, options.store) if options.experiment == "searches" else confirm_guess(options.commits)


if __name__ == "__main__":
    main()
