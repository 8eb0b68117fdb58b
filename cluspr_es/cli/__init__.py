"""The command line: parse, call the library, print."""

import io
import logging
import os
import sys

from cluspr_es.cli import (
    deleting,
    evaluate,
    exporting,
    indexing,
    keys,
    searching,
    serve,
    stores,
    team,
    topics,
    tuning,
    upkeep,
)
from cluspr_es.cli.common import app
from cluspr_es.cli.output import say
from cluspr_es.errors import UsageError

__all__ = [
    "app",
    "deleting",
    "evaluate",
    "exporting",
    "indexing",
    "keys",
    "main",
    "searching",
    "serve",
    "stores",
    "team",
    "topics",
    "upkeep",
]


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


def _stand_in_for_closed_streams() -> None:
    """A file that we open must not get the number of one, or output meant for the stream would land in it."""
    for number in (0, 1, 2):
        try:
            os.fstat(number)
        except OSError:
            os.open(os.devnull, os.O_RDWR)
    sys.stderr = sys.stderr or open(os.devnull, "w")  # noqa: SIM115


def _keep_only(names: list[str]) -> None:
    """Typer prepares every command before it runs one."""
    if chosen := [each for each in app.registered_commands if (each.name or each.callback.__name__) in names]:  # type: ignore[union-attr]
        app.registered_commands, app.registered_groups = chosen, []


def main() -> None:
    tuning.one_blas_thread()
    tuning.seldom_collect()
    _stand_in_for_closed_streams()
    if sys.stdout is None:
        say("Error: Standard output is closed. To discard it, send it to /dev/null.")
        sys.exit(UsageError.exit_code)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    log = logging.getLogger("cluspr_es")
    log.addHandler(_Messages())
    log.setLevel(logging.INFO)
    _keep_only(sys.argv[1:2])
    app(prog_name="cluspr")
