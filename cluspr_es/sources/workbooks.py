"""The text of a workbook: each sheet's name and rows, and in Excel's newer format its comments, headers and footers."""

import io
import re
from collections.abc import Iterator

from lxml import etree
from python_calamine import CalamineWorkbook, PasswordError

from cluspr_es.sources.cell_formats import BUILT_IN, as_read
from cluspr_es.sources.model import Content, Reading, UnreadableError, reported
from cluspr_es.sources.office import DRAWN, PROPERTIES, linked, text_of
from cluspr_es.sources.packages import PARSER, Package

Formats = dict[str, str]  # by a cell's name, such as B7


def read_workbook(data: bytes, how: Reading) -> Content:
    package = Package(data, how) if data.startswith(b"PK") else None
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    except PasswordError:
        raise UnreadableError("password-protected") from None
    lines, problems, formats = list[str](), package.problems if package else [], dict[str, Formats]()
    with reported(problems, "the formats of its cells"):
        formats = _formats(package) if package and package.named(r"xl/styles\.xml") else {}
    for name in book.sheet_names:
        with reported(problems, f"sheet {name}"):
            lines += _sheet(book, name, formats.get(name, {}))
    if package is None:
        return Content("\n".join(lines), problems=problems)
    lines.append(text_of(package, package.named(rf"xl/(comments\d*|comments/\w+|threadedComments/\w+|{DRAWN})\.xml")))
    for name in package.named(r"xl/worksheets/\w+\.xml"):
        with reported(problems, f"the page headers of {name}"):
            lines += _margins(package.read(name))
    return Content("\n".join(filter(None, lines)), package.title(PROPERTIES), problems=problems)


def _sheet(book: CalamineWorkbook, name: str, formats: Formats) -> list[str]:
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    rows, (top, left), lines = sheet.to_python(), sheet.start or (0, 0), []
    columns = [_letters(left + at) for at in range(len(rows[0]) if rows else 0)]
    for number, row in enumerate(rows, top + 1):
        cells = [
            cell if isinstance(cell, str) else as_read(cell, formats.get(f"{column}{number}", ""))
            for column, cell in zip(columns, row, strict=False)
            if cell != ""
        ]
        lines += ["\t".join(cells)] if cells else []
    return [name, *lines] if lines and not re.fullmatch(r"Sheet ?\d*", name) else lines


def _letters(column: int) -> str:
    return (_letters(column // 26 - 1) if column >= 26 else "") + chr(ord("A") + column % 26)


def _formats(package: Package) -> dict[str, Formats]:
    """By sheet, the cells that show their number in some other way. The library gives only values."""
    styles = package.xml("xl/styles.xml")
    codes = BUILT_IN | {each.get("numFmtId"): each.get("formatCode", "") for each in styles.iterfind("{*}numFmts/*")}
    by_style = {str(at): codes.get(each.get("numFmtId")) for at, each in enumerate(styles.iterfind("{*}cellXfs/*"))}
    found: dict[str, Formats] = {}
    for entry, part in linked(package, "xl/workbook.xml", "sheet") if any(by_style.values()) else ():
        cells = found[entry.get("name", "")] = {}
        for _, row in etree.iterparse(io.BytesIO(package.read(part)), tag="{*}row", resolve_entities=False):
            cells.update({cell.get("r"): code for cell in row if (code := by_style.get(cell.get("s")))})
            row.clear()
    return found


def _margins(sheet: bytes) -> Iterator[str]:
    """Page headers and footers, without their formatting codes. Only those elements of a sheet are parsed."""
    for found in re.findall(rb"<headerFooter(?: [^>]*[^/])?>.*?</headerFooter>", sheet, re.S):
        for text in etree.fromstring(found, PARSER).itertext():
            yield re.sub(r'&("[^"]*"|K\w{6}|\d+|[A-Z])', " ", text).strip()
