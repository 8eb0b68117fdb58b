"""Records from the rows of a CSV or TSV file, as spreadsheets and people save them."""

import importlib.util
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from statistics import median_low
from typing import IO, Any, NamedTuple

from cluspr_es.errors import UsageError
from cluspr_es.fields.dates import SERIAL, date_columns, iso_date
from cluspr_es.sources.decoding import encoding_of_stream, read_line, valid
from cluspr_es.sources.model import BATCH_BYTES, MAX_BYTES, Piece, ReadOptions
from cluspr_es.sources.records import adopt, find_column, require_columns, roles
from cluspr_es.sources.table_edges import are_units, is_total

_SAMPLE_ROWS = 100
_TITLE_ROWS = 20
_SAMPLE_CHARS = 256 * 1024
_QUOTING = "a quotation mark is not closed, or not doubled inside a quoted cell"
_FENCE = re.compile(r"```(csv|tsv)?")  # around a table that was copied from Markdown
_DATE_NAME = re.compile(r"(?i)(.*[ _-])?(date|datum|fecha)")
_VALUE = re.compile(r"(?!(19|20)\d\d$)-?\d+([.,]\d+)?|\S+@\S+\.\w+")  # a number other than a year, or an address


def _own_csv() -> Any:
    """Another instance of the standard module, because the limit on a cell's size is the module's, not a reader's."""
    spec = importlib.util.find_spec("_csv")
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(MAX_BYTES)
    return module


csv = _own_csv()


class _Row(NamedTuple):
    line: int
    cells: list[str]
    problem: str = ""


def read_table(stream: IO[bytes], options: ReadOptions, separators: str = ",;\t|") -> Iterator[Piece]:
    """The first of `separators` is assumed where the file shows no other."""
    text = io.TextIOWrapper(stream, options.encoding or encoding_of_stream(stream), "surrogateescape", newline="")
    try:
        separator = _separator(text.read(_SAMPLE_CHARS), separators)
        rows = partial(_rows, text, separator, _quote(text, separator))
        sample = [row for row in islice(rows(), _SAMPLE_ROWS) if row.cells]
        first, names = _header(sample, options) if sample else (0, [])
        if sample:
            require_columns(names, options)
        taken = roles(tuple(names), options.id_field, options.title_field, options.text_field)
        columns = {column for column, name in enumerate(names) if name not in taken}
        records = (row.cells for row in rows() if row.line >= first)
        dates = date_columns({at: cell for at, cell in enumerate(cells) if at in columns} for cells in records)
        dates |= {at: SERIAL for at in columns if _has_serials(names[at], at, sample, first)}
        body = _without_edges(row for row in rows() if row.line >= first or row.problem)
        yield from _pieces(body, names, dates, options)
    finally:
        text.detach()


def _rows(text: io.TextIOWrapper, separator: str, quote: str | None) -> Iterator[_Row]:
    """The rows that hold something, from the start of the file."""
    text.seek(0)
    if text.read(1) != "\ufeff":
        text.seek(0)
    lines = iter(partial(read_line, text), "")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True, quotechar=quote)
    while True:
        line = reader.line_num + 1
        try:
            cells = [cell.strip() for cell in next(reader)]
        except StopIteration:
            return
        except csv.Error:
            place = f"line {line}" if reader.line_num == line else f"lines {line}-{reader.line_num}"
            yield _Row(line, [], f"{place}: {_QUOTING}")
        else:
            if valid(joined := "".join(cells)) != joined:
                yield _Row(line, [], f"line {line}: not valid {text.encoding} text; name its encoding with --encoding")
            elif joined and not _FENCE.fullmatch(joined):
                yield _Row(line, cells)


def _without_edges(rows: Iterator[_Row]) -> Iterator[_Row]:
    last, count = next(rows, None), 0
    for count, row in enumerate(rows, 1):
        if last and not (count == 1 and are_units(last.cells, row.cells)):
            yield last
        last = row
    if last and not (count and is_total(last.cells)):
        yield last


def _separator(sample: str, separators: str) -> str:
    """The one that cuts most rows into the same number of cells."""

    def score(separator: str) -> tuple[int, int]:
        widths: Counter[int] = Counter()
        with suppress(csv.Error):
            reader = csv.reader(io.StringIO(sample, newline=""), delimiter=separator, skipinitialspace=True)
            widths.update(len(row) for row in islice(filter(None, reader), _SAMPLE_ROWS))
        rows, width = max(((rows, width) for width, rows in widths.items() if width > 1), default=(0, 0))
        return (rows, width) if 3 * rows >= widths.total() else (0, 0)

    return max(separators, key=score)


def _quote(text: io.TextIOWrapper, separator: str) -> str | None:
    """Spreadsheets quote the cells of a TSV file, and most programs do not: there a quotation mark is just text."""
    return None if separator == "\t" and any(row.problem.endswith(_QUOTING) for row in _rows(text, "\t", '"')) else '"'


def _header(sample: list[_Row], options: ReadOptions) -> tuple[int, list[str]]:
    """The line where records start, and the names of the columns. Rows above the header are a title."""
    width = median_low(_extent(row.cells) for row in sample[len(sample) // 2 :])
    wanted = [*options.mapped.values(), "_id", "id", "text"]
    headers = (row for row in sample[:_TITLE_ROWS] if find_column(row.cells, *wanted) or _spans(row.cells, width))
    line, cells, _ = next(headers, sample[0])
    if not find_column(cells, *wanted) and _has_values(cells):  # so there is no header
        return sample[0].line, _names([""] * max(len(row.cells) for row in sample))
    return line + 1, _names(cells)


def _spans(cells: list[str], width: int) -> bool:
    """Whether a row is more than a title, a heading over some of the columns, or a line like `Exported:,today`."""
    if _extent(cells) < width and (_has_values(cells) or cells[0].endswith(":") or cells[0].startswith("#")):
        return False
    return 2 * sum(map(bool, cells)) > width or (_extent(cells) >= width and all(cells[1:width]))


def _extent(cells: list[str]) -> int:
    return max(column for column, cell in enumerate(cells, 1) if cell)


def _has_values(cells: list[str]) -> bool:
    return any(_VALUE.fullmatch(cell) or iso_date(cell, "day") or iso_date(cell, "month") for cell in cells)


def _has_serials(name: str, column: int, sample: list[_Row], first: int) -> bool:
    """A sheet whose dates have lost their format saves them as counts of days."""
    cells = [row.cells[column] for row in sample if row.line >= first and any(row.cells[column : column + 1])]
    return bool(cells and _DATE_NAME.fullmatch(name)) and all(iso_date(cell, SERIAL) for cell in cells)


def _names(cells: list[str]) -> list[str]:
    names: dict[str, None] = {}
    for column, cell in enumerate(cells, 1):
        name = " ".join(cell.split()) or f"column_{column}"
        while name in names:
            name += f"_{column}"
        names[name] = None
    return list(names)


def _pieces(rows: Iterator[_Row], names: list[str], dates: dict[int, str], options: ReadOptions) -> Iterator[Piece]:
    piece, size = Piece(), 0
    for row in rows:
        try:
            piece.documents.append(adopt(_record(row, names, dates), options, piece.local_ids))
        except UsageError as error:
            piece.problems.append(row.problem or f"line {row.line}: {error}")
        size += sum(map(len, row.cells)) + len(names) * 16
        if size >= BATCH_BYTES:
            yield piece
            piece, size = Piece(), 0
    yield piece


def _record(row: _Row, names: list[str], dates: dict[int, str]) -> dict[str, str]:
    cells = row.cells
    if any(cells[len(names) :]):
        raise UsageError(f"{len(cells)} cells under a header of {len(names)}; quote a cell that holds the separator")
    for column, order in dates.items():
        if column < len(cells):
            cells[column] = iso_date(cells[column], order) or cells[column]
    return {name: cell for name, cell in zip(names, cells, strict=False) if cell}
