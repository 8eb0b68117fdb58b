"""Files become batches of documents."""

import os
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime

from cluspr_es.documents import Document
from cluspr_es.sources.decoding import decode
from cluspr_es.sources.jsonlines import read_lines
from cluspr_es.sources.model import Batch, ReadOptions, Reports, SourceFile, UnreadableError, reason


def read_files(files: Iterable[SourceFile], options: ReadOptions) -> Iterator[Batch]:
    for file in files:
        reports, done = Reports(file.name), 0
        kind = file.name.rpartition(".")[2].lower()
        try:
            with open(file.path, "rb") as stream:
                modified = datetime.fromtimestamp(os.fstat(stream.fileno()).st_mtime, UTC)
                fields = {"path": file.name, "type": kind, "modified": modified.isoformat(timespec="seconds")}
                if kind != "jsonl":
                    text = decode(stream.read(), options.encoding)
                    title = text.lstrip().partition("\n")[0].strip("# \r")[:120]
                    yield Batch(file, [Document(file.name, text, title, fields)], [], file.size)
                    continue
                for documents, problems in read_lines(stream, options):
                    for document in () if file.lone else documents:
                        document.id, document.fields = f"{file.name}#{document.id}", fields | document.fields
                    yield Batch(file, documents, reports.add(problems), stream.tell() - done)
                    done = stream.tell()
        except (OSError, UnicodeError, UnreadableError) as error:
            yield Batch(file, [], reports.add([reason(error)]), file.size - done)
