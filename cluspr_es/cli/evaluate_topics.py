"""`cluspr evaluate PATH...`: read each corpus with its class labels, and compare the ways to cluster it."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

from cluspr_es.documents import Document, Skipped
from cluspr_es.errors import UsageError
from cluspr_es.evaluation import clusterings
from cluspr_es.evaluation.batches import run_batches
from cluspr_es.sources import ReadOptions, SourceFile, read_files, walk

_SOURCE = "corpus"


def run(
    paths: list[Path], *, max_topics: int, language: str, plot: Path | None, batches: bool, label_field: str
) -> list[dict[str, Any]]:
    """A row for each corpus and scheme: of the comparison, or with `batches` of the batch experiment."""
    if plot and batches:
        raise UsageError("--plot draws the comparison of schemes, so it cannot be used with --batches.")
    found = {}
    for path in paths:
        documents, labels = read_corpus(path, label_field)
        name = path.resolve().stem if sum(other.stem == path.stem for other in paths) == 1 else str(path)
        if batches:
            found[name] = run_batches(documents, max_topics=max_topics, language=language)
        else:
            found[name] = clusterings.compare(documents, labels, max_topics=max_topics, language=language)
    if plot:
        try:
            clusterings.plot(found, plot)
        except (OSError, ValueError) as error:
            raise UsageError(f"The plot cannot be written to {plot}: {error}") from None
    return [{"corpus": name, **row} for name, rows in found.items() for row in rows]


def read_corpus(path: Path, label_field: str) -> tuple[list[Document], list[str] | None]:
    """The documents, and their classes if each has one: its `label_field`, or else its first subfolder."""
    entries = list(walk(path, _SOURCE))
    skipped = [entry for entry in entries if isinstance(entry, Skipped)]
    documents, labels = [], []
    for batch in read_files((entry for entry in entries if isinstance(entry, SourceFile)), ReadOptions()):
        skipped += batch.skipped
        folders = batch.file.name.split("/")[1:-1]
        for document in batch.documents:
            label = document.fields.get(label_field)
            documents.append(document if label is None else _without(document, str(label)))
            labels.append("".join(folders[:1]) if label is None else str(label))
    if not documents:
        raise UsageError(f"{path} holds no documents.")
    if skipped:
        first = skipped[0]
        logging.getLogger("cluspr_es").warning("%d inputs skipped; %s: %s", len(skipped), first.path, first.reason)
    return documents, labels if all(labels) and len(set(labels)) > 1 else None


def _without(document: Document, label: str) -> Document:
    """A record with no text column has all its cells as its text, and the label must not be one of them."""
    return replace(document, text=" | ".join(cell for cell in document.text.split(" | ") if cell != label))
