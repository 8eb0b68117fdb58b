"""Writing a segment's lexicon, and its postings into the topics' sub-indices."""

from typing import NamedTuple

import numpy as np

from cluspr_es.pages.bundle import BundleWriter
from cluspr_es.pages.writer import Uploader
from cluspr_es.segment.info import Inverted
from cluspr_es.segment.lexicon import LEXICON
from cluspr_es.segment.postings import Lists
from cluspr_es.store.base import CENTRAL, topic_index

CENTRAL_LIMIT = 128 << 10  # smaller postings stay in the central index: spread out, they would be mostly padding


class Placement(NamedTuple):
    labels: np.ndarray  # by token, its topic
    homes: np.ndarray  # by part, its document's main topic


def write_inverted(
    uploader: Uploader, tokens: np.ndarray, lists: Lists, placement: Placement, novel: np.ndarray, topics: int
) -> Inverted:
    """`novel` marks the tokens that no older segment has. With `topics` 0, the postings go to the central index."""
    labels, rows = placement.labels, np.zeros(len(tokens), LEXICON)
    rows["key"], rows["topic"], rows["df"] = tokens, labels, lists.df
    rows["size"], rows["packed"], rows["first"] = lists.sizes, lists.packed, lists.firsts
    places = labels if topics else np.zeros_like(labels)
    order = np.argsort(places, kind="stable")
    files = []
    for place, columns in enumerate(np.split(order, np.searchsorted(places[order], np.arange(1, topics)))):
        sizes = lists.sizes[columns]
        rows["offset"][columns] = np.cumsum(sizes) - sizes
        files.append(uploader.file(lists.gather(columns), topic_index(place) if topics else CENTRAL))
    lexicon = BundleWriter()
    lexicon.table("lexicon", rows)
    lexicon.array("homes", placement.homes.astype("<u2"))
    return Inverted(lexicon.finish(uploader), tuple(files), tuple(np.bincount(labels[novel]).tolist()))
