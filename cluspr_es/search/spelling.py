"""Words near a given one, among those that the collection has."""

from cluspr_es.index.snapshot import Snapshot
from cluspr_es.search.postings import fetch
from cluspr_es.text.analysis import spans


def usual_distance(word: str) -> int:
    return 1 if len(word) <= 5 else 2


def near(word: str, choices: list[str], distance: int) -> dict[str, int]:
    """Each choice within so many insertions, deletions, changes or swaps of neighbours, with its distance."""
    from rapidfuzz.distance import OSA
    from rapidfuzz.process import extract

    return {
        choice: int(d)
        for choice, d, _ in extract(word, choices, scorer=OSA.distance, score_cutoff=distance, limit=None)
    }


def suggest(snapshot: Snapshot, text: str, unknown: list[str]) -> str | None:
    """The query with each unknown word replaced by the nearest, commonest one that starts with the same letter."""
    better: dict[str, str] = {}
    for word in [word for word in unknown if word.isalpha() and 3 <= len(word) <= 40][:8]:
        found = near(word, snapshot.words(word[0]), usual_distance(word))
        choices = sorted(found, key=found.__getitem__)[:20]
        terms = snapshot.analyzer.stems(choices)
        df = snapshot.lookup(terms).df.tolist()
        for _, _, choice, term in sorted((found[c], -n, c, t) for c, n, t in zip(choices, df, terms, strict=True)):
            if not any(segment.info.deleted for segment in snapshot.segments) or len(
                fetch(snapshot, [term])[term].docs
            ):
                better[word] = choice
                break
    for start, end, word in reversed(list(spans(text))) if better else ():
        text = text[:start] + better.get(word, text[start:end]) + text[end:]
    return text if better else None
