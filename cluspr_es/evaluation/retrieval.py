"""Search quality on a judged collection in BEIR's layout, measured in a scratch collection."""

import json
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean, median
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from cluspr_es.collection import Collection
from cluspr_es.documents import Document
from cluspr_es.errors import UsageError
from cluspr_es.evaluation.retrieval_metrics import ndcg, recall, tsap
from cluspr_es.search.options import ROUTINGS, SearchOptions


class Judged(NamedTuple):
    text: str
    grades: dict[str, int]


def evaluate(
    folder: Path,
    *,
    language: str = "en",
    model: str | None = None,
    modes: Sequence[str] | None = None,
    routings: Sequence[str] = ROUTINGS,
    store: str | None = None,
    ca_cert: str | Path | None = None,
) -> list[dict[str, Any]]:
    """One row for each mode and routing. By default, every mode that the model allows."""
    for mode in modes or ():
        SearchOptions(mode=mode)  # refuse a wrong name before the work of indexing
    queries = judged_queries(folder)
    with scratch(folder, language=language, model=model, store=store, ca_cert=ca_cert) as collection:
        modes = modes or ["lexical", "semantic", *(["neural"] if collection.status().model else [])]
        if "neural" in modes:
            collection.store_vectors()
        return [measure(collection, queries, mode, routing) for mode in modes for routing in routings]


@contextmanager
def scratch(folder: Path, *, store: str | None = None, **options: Any) -> Iterator[Collection]:
    """The folder's corpus under a throwaway name and key. Only a server is used as given; a file is left alone."""
    name, server = f"evaluate-{secrets.token_hex(6)}", store if store and "://" in store else None
    with TemporaryDirectory() as home, Collection.open(name, home, server, create=True, **options) as collection:
        try:
            collection.add(Document(*record) for record in _records(folder / "corpus.jsonl"))
            yield collection
        finally:
            collection.drop()


def measure(
    collection: Collection, queries: Sequence[Judged], mode: str, routing: str = "exact", topics: int | None = None
) -> dict[str, Any]:
    """Means over the queries. Costs are those of the first ten hits, with the cache as earlier queries left it."""
    options: dict[str, Any] = {"mode": mode, "routing": routing, "topics": topics, "plain": True}
    first = [collection.search(query.text, 10, **options) for query in queries]
    ranked = [([hit.id for hit in collection.search(text, 100, **options).hits], grades) for text, grades in queries]
    return {
        "mode": mode,
        "routing": routing,
        "queries": len(queries),
        "ndcg@10": round(fmean(ndcg(*each) for each in ranked), 4),
        "recall@100": round(fmean(recall(*each) for each in ranked), 4),
        "tsap@10": round(fmean(tsap(*each) for each in ranked), 4),
        "topics_searched": round(fmean(len(results.topics.searched) for results in first), 2),
        "topics": first[0].topics.total,
        "pages_read": round(fmean(results.pages_read for results in first), 2),
        "median_ms": round(median(results.took_ms for results in first), 2),
    }


def judged_queries(folder: Path) -> list[Judged]:
    """The queries that have a relevant document."""
    path = folder / "qrels.tsv" if (folder / "qrels.tsv").exists() else folder / "qrels" / "test.tsv"
    grades: dict[str, dict[str, int]] = {}
    for number, line in _lines(path):
        try:
            query, document, grade = line.decode().strip().split("\t")
            grades.setdefault(query, {})[document] = int(grade)
        except ValueError:
            if number > 1:  # the first line may be a heading
                raise UsageError(f"{path}, line {number}: expected a query, a document and a grade.") from None
    judged = [Judged(text, grades.get(id, {})) for id, text, _ in _records(folder / "queries.jsonl")]
    if not (judged := [query for query in judged if max(query.grades.values(), default=0) > 0]):
        raise UsageError(f"No query in {folder} has a relevant document in {path.name}.")
    return judged


def _records(path: Path) -> Iterator[tuple[str, str, str]]:
    for number, line in _lines(path):
        try:
            record = json.loads(line)
            yield str(record["_id"]), str(record.get("text") or ""), str(record.get("title") or "")
        except ValueError, KeyError, TypeError:
            raise UsageError(f'{path}, line {number}: expected a JSON object with "_id" and "text".') from None


def _lines(path: Path) -> Iterator[tuple[int, bytes]]:
    if not path.is_file():
        raise UsageError(f"There is no {path}. A BEIR folder has corpus.jsonl, queries.jsonl and qrels/test.tsv.")
    with path.open("rb") as file:
        yield from ((number, line) for number, line in enumerate(file, 1) if line.strip())
