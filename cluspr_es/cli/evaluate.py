"""`evaluate`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from cluspr_es.cli.common import Target, command
from cluspr_es.cli.output import show_table
from cluspr_es.errors import UsageError


@command()
def evaluate(
    target: Target,
    paths: Annotated[list[Path], Argument(exists=True, help="BEIR folders to score search; other corpora for topics.")],
    mode: Annotated[list[str] | None, Option(help="Search: only these modes.")] = None,
    model: Annotated[str | None, Option(help="Search: a hub name, a folder, or none.")] = None,
    language: Annotated[str, Option(help="The language's code.")] = "en",
    max_topics: Annotated[int, Option(min=2, help="Topics: at most this many.")] = 64,
    label_field: Annotated[str, Option(help="Topics: the field of a record's class.")] = "label",
    batches: Annotated[bool, Option("--batches", help="Topics: run the paper's batch experiment.")] = False,
    plot: Annotated[Path | None, Option(help="Topics: draw the comparison in this image file.")] = None,
) -> None:
    """Measure search quality, or compare clusterings, in a scratch collection."""
    rows: list[dict[str, Any]]
    if all((path / "queries.jsonl").exists() for path in paths) and not (batches or plot):
        from cluspr_es.evaluation.retrieval import evaluate as score

        options: dict[str, Any] = {"language": language, "model": model, "store": target.store}
        options["ca_cert"] = target.ca_cert
        options |= {"modes": mode} if mode else {}
        rows = [{"corpus": path.resolve().name} | row for path in paths for row in score(path, **options)]
    else:
        try:
            from cluspr_es.cli.evaluate_topics import run

            rows = run(
                paths, max_topics=max_topics, language=language, plot=plot, batches=batches, label_field=label_field
            )
        except ModuleNotFoundError as error:
            raise UsageError(f"Comparing clusterings needs {error.name}. Install the extra: .[evaluate]") from None
    target.report({"rows": rows}, lambda: show_table(rows))
