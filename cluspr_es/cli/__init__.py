"""The command line: parse, call the library, print."""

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
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    log = logging.getLogger("cluspr_es")
    log.addHandler(_Messages())
    log.setLevel(logging.INFO)
    app(prog_name="cluspr")
