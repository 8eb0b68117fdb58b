"""Files, folders and records become `Document`s. Format libraries are imported when a file needs them."""

from cluspr_es.sources.folders import walk
from cluspr_es.sources.model import Batch, MadeOf, ReadOptions, SourceFile
from cluspr_es.sources.reading import read_files
from cluspr_es.sources.records import from_record, to_record
from cluspr_es.sources.stream import read_stream

__all__ = [
    "Batch",
    "MadeOf",
    "ReadOptions",
    "SourceFile",
    "from_record",
    "read_files",
    "read_stream",
    "to_record",
    "walk",
]
