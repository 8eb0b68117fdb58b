"""The options that every command takes, and the one place where errors become exit codes."""

import errno
import functools
import inspect
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TextIO

import typer
from typer import Option

from cluspr_es.cli.output import one_line, say, show, show_json
from cluspr_es.errors import ClusprError, StoreError, UsageError
from cluspr_es.reports import Report

if TYPE_CHECKING:
    from cluspr_es.collection import Collection
    from cluspr_es.lifecycle.location import Location

SOME_SKIPPED = 3

app = typer.Typer(
    help="Ranked, semantic search over documents kept encrypted in a store that you do not trust.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,  # they would print local variables
)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        show(f"cluspr {version('cluspr-es')}")
        raise typer.Exit


@app.callback()
def _main(
    _: Annotated[bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")] = False,
) -> None:
    pass


@dataclass
class Target:
    collection: Annotated[str, Option(envvar="CLUSPR_COLLECTION", help="The collection's name.")] = "cluspr"
    store: Annotated[str | None, Option(envvar="CLUSPR_STORE", help="A server's URL, or an SQLite file.")] = None
    home: Annotated[Path | None, Option(envvar="CLUSPR_HOME", help="The folder for keys, cache and store.")] = None
    ca_cert: Annotated[Path | None, Option(envvar="CLUSPR_CA_CERT", help="The server's private CA.")] = None
    accept_rollback: Annotated[bool, Option("--accept-rollback", help="Accept a store restored on purpose.")] = False
    reads: Annotated[str | None, Option(envvar="CLUSPR_READS", help="replica or pages. Remembered.")] = None
    offline: Annotated[bool, Option("--offline", help="Answer from the replica's last commit.")] = False
    json: Annotated[bool, Option("--json", help="Print JSON.")] = False

    def locate(self, **options: Any) -> Location:
        """`options` are the keywords of `Collection.open`."""
        from cluspr_es.lifecycle.location import Location
        from cluspr_es.lifecycle.options import grouped

        access = {"name": self.collection, "home": self.home, "store": self.store, "ca_cert": self.ca_cert}
        manner = {"accept_rollback": self.accept_rollback, "reads": self.reads, "offline": self.offline}
        return Location(*grouped(access | manner | {"preload": False} | options))

    def open(self, **options: Any) -> Collection:
        return opened(self.locate(**options))

    def report(self, value: Any, for_people: Callable[[], object]) -> None:
        if self.json:
            show_json(value)
        else:
            for_people()


def opened(location: Location, create: bool = False) -> Collection:
    from cluspr_es.collection import Collection

    docs = Collection(location, create)
    if location.created:
        say(f"Created the collection {location}")
        say(f"Its key is {docs.key_file}. Back it up now: without it, nothing can be read.")
    return docs


def named(docs: Collection) -> str:
    """Whatever writes or exports says where."""
    return one_line(f"{docs.name!r} in {docs.location}")


def standard_input() -> TextIO:
    if sys.stdin is None:
        raise UsageError("Standard input is closed, so there is nothing to read.")
    return sys.stdin


def on_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def confirm(question: str, otherwise: str) -> None:
    print(one_line(f"{question} [y/N] "), end="", file=sys.stderr, flush=True)
    if standard_input().readline().strip().lower() not in ("y", "yes"):
        raise UsageError(f"{otherwise} Answer yes, or add --yes.")


def finish(target: Target, report: Report, summary: str) -> None:
    where = one_line(f"Collection {report.collection!r} in {report.store}")
    lines = [summary, *(f"  {one_line(id)}" for id in report.ids), report.decision, where]
    target.report(report, lambda: show("\n".join(filter(None, lines))))
    if report.skipped:
        raise typer.Exit(SOME_SKIPPED)


def command(group: typer.Typer = app, name: str | None = None, **settings: Any) -> Callable[[Callable[..., None]], Any]:
    """Register a function whose first parameter, a `Target`, stands for the common options."""
    common = inspect.signature(Target, eval_str=True).parameters

    def register(function: Callable[..., None]) -> Any:
        @functools.wraps(function)
        def run(**values: Any) -> None:
            try:
                function(Target(**{option: values.pop(option) for option in common}), **values)
                sys.stdout.flush()
            except BrokenPipeError:
                os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
                raise typer.Exit(141) from None
            except (ClusprError, OSError) as error:
                failure = error if isinstance(error, ClusprError) else _from_system(error)
                say(f"Error: {failure}")
                raise typer.Exit(failure.exit_code) from None

        own = list(inspect.signature(function, eval_str=True).parameters.values())[1:]
        parameters = [*own, *common.values()]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return group.command(name, **settings)(run)

    return register


def _from_system(error: OSError) -> ClusprError:
    where = f"{error.filename}: " if error.filename else ""
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return StoreError(f"{where}{error.strerror}. Free disk space, then run this again.")
    return UsageError(f"{where}{error.strerror or error}.")
