"""The command line: parse, call the library, print."""

import gc
import io
import logging
import sys

from cluspr_es.cli import evaluate, indexing, keys, searching, serve, topics, upkeep
from cluspr_es.cli.common import app
from cluspr_es.cli.output import say

__all__ = ["app", "evaluate", "indexing", "keys", "main", "searching", "serve", "topics", "upkeep"]


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


def main() -> None:
    gc.set_threshold(50_000)  # a batch of documents is many objects and no cycles
    sys.setswitchinterval(0.00005)  # the counting thread must not wait long after each of its calls into numpy
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    log = logging.getLogger("cluspr_es")
    log.addHandler(_Messages())
    log.setLevel(logging.INFO)
    app(prog_name="cluspr")
