"""The text of Word, PowerPoint and Excel files: body, tables, text boxes, charts, headers, footers and notes."""

import io
import posixpath
import re
from collections.abc import Iterable, Iterator
from zipfile import ZipFile

from lxml import etree
from python_calamine import CalamineWorkbook, PasswordError

from cluspr_es.sources.model import MAX_BYTES, Content, UnreadableError, check_expansion, stated_title, too_large

_PARSER = etree.XMLParser(resolve_entities=False, no_network=True, huge_tree=True)
_DRAWN = r"(diagrams/data|charts/chart|drawings/drawing)\d*"
_MARKS = {"p": "\n", "br": "\n", "cr": "\n", "comment": "\n", "tab": "\t", "pt": "\t", "noBreakHyphen": "-"}
_TAGS = [f"{{*}}{name}" for name in ("t", "v", "text", *_MARKS)]


def read_word(data: bytes) -> Content:
    package = _open(data)
    body = _named(package, r"word/document\d*")
    if not body:
        raise UnreadableError("corrupt: not a Word document")
    rest = _named(package, rf"word/((header|footer|footnotes|endnotes|comments)\d*|{_DRAWN})")
    return Content(_text(package, body + rest), _title(package))


def read_slides(data: bytes) -> Content:
    package = _open(data)
    rest = _named(package, rf"ppt/(notesSlides/\w+|comments/\w+|{_DRAWN})")
    return Content(_text(package, _slides(package) + rest), _title(package))


def read_workbook(data: bytes) -> Content:
    """Every sheet: its name, then a line for each row."""
    package = _open(data) if data.startswith(b"PK") else None
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    except PasswordError:
        raise UnreadableError("password-protected") from None
    lines = [line for name in book.sheet_names for line in _sheet(book, name)]
    if package is None:
        return Content("\n".join(lines))
    lines += [_text(package, _named(package, rf"xl/(comments\d*|comments/\w+|{_DRAWN})")), *_margins(package)]
    return Content("\n".join(filter(None, lines)), _title(package))


def _open(data: bytes) -> ZipFile:
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        locked = "EncryptedPackage".encode("utf-16-le") in data
        raise UnreadableError("password-protected" if locked else "in the format of Office 2003; save it again")
    package = ZipFile(io.BytesIO(data))
    size = sum(member.file_size for member in package.infolist())
    check_expansion(len(data), size)
    if size > MAX_BYTES:
        raise too_large("it expands to")
    return package


def _named(package: ZipFile, pattern: str) -> list[str]:
    names = [name for name in package.namelist() if re.fullmatch(pattern + r"\.xml", name)]
    return sorted(names, key=lambda name: (re.sub(r"\d", "", name), len(name), name))


def _xml(package: ZipFile, name: str) -> etree._Element:
    return etree.fromstring(package.read(name), _PARSER)


def _slides(package: ZipFile) -> list[str]:
    """In the order of the show, which their names need not follow."""
    targets = {link.get("Id"): link.get("Target", "") for link in _xml(package, "ppt/_rels/presentation.xml.rels")}
    links = _xml(package, "ppt/presentation.xml").xpath(
        "/*/*/*[local-name()='sldId']/@*[local-name()='id' and namespace-uri()]"
    )
    return [posixpath.normpath(posixpath.join("/ppt", targets[link]))[1:] for link in links]


def _text(package: ZipFile, names: Iterable[str]) -> str:
    text = "\n".join("".join(_runs(_xml(package, name))) for name in names)
    return "\n".join(filter(None, map(str.strip, text.split("\n"))))


def _runs(root: etree._Element) -> Iterator[str]:
    etree.strip_elements(root, "{*}Fallback", "{*}moveFrom", "{*}tabs", "{*}numCache", "{*}rt")  # copies and non-text
    for event, element in etree.iterwalk(root, events=("start", "end"), tag=_TAGS):
        name = element.tag.rpartition("}")[2]
        if name in _MARKS:
            yield _MARKS[name] if event == "start" or name == "p" else ""
        elif event == "start":
            yield ("\n" if name == "text" else "") + (element.text or "")


def _title(package: ZipFile) -> str:
    titles = (_xml(package, name).findtext("{*}title") or "" for name in _named(package, "docProps/core"))
    return stated_title(next(titles, ""))


def _sheet(book: CalamineWorkbook, name: str) -> Iterator[str]:
    rows = book.get_sheet_by_name(name, load_merged_cells=False).to_python()
    lines = [line for row in rows if (line := "\t".join(_cell(cell) for cell in row if cell != ""))]
    if lines and not re.fullmatch(r"Sheet ?\d*", name):
        yield name
    yield from lines


def _cell(value: object) -> str:
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def _margins(package: ZipFile) -> Iterator[str]:
    """Page headers and footers, without their formatting codes. Only that element of a sheet is parsed."""
    for name in _named(package, r"xl/worksheets/\w+"):
        if found := re.search(rb"<headerFooter[ >].*</headerFooter>", package.read(name), re.S):
            for text in etree.fromstring(found[0], _PARSER).itertext():
                yield re.sub(r'&("[^"]*"|K\w{6}|\d+|[A-Z])', " ", text).strip()
