"""The text of Word and PowerPoint files: body, tables, text boxes, charts, headers, footers and notes."""

import posixpath
from collections.abc import Iterable, Iterator

from lxml import etree

from cluspr_es.sources.model import Content, Reading, UnreadableError, reported
from cluspr_es.sources.packages import Package, tidied

DRAWN = r"(diagrams/data|charts/chart|drawings/drawing)\d*"
PROPERTIES = r"docProps/core\.xml"

_MARKS = {"p": "\n", "br": "\n", "cr": "\n", "comment": "\n", "tab": "\t", "pt": "\t", "noBreakHyphen": "-"}
_TAGS = [f"{{*}}{name}" for name in ("t", "v", "text", *_MARKS)]


def read_word(data: bytes, how: Reading) -> Content:
    package = Package(data, how)
    if not (body := package.named(r"word/document\d*\.xml")):
        raise UnreadableError("corrupt: not a Word document")
    rest = package.named(rf"word/((header|footer|footnotes|endnotes|comments)\d*|{DRAWN})\.xml")
    return Content(text_of(package, body + rest), package.title(PROPERTIES), problems=package.problems)


def read_slides(data: bytes, how: Reading) -> Content:
    package = Package(data, how)
    slides = [target for _, target in linked(package, "ppt/presentation.xml", "sldId")]
    rest = package.named(rf"ppt/(notesSlides/\w+|comments/\w+|{DRAWN})\.xml")
    return Content(text_of(package, slides + rest), package.title(PROPERTIES), problems=package.problems)


def linked(package: Package, main: str, tag: str) -> list[tuple[etree._Element, str]]:
    """The slides or sheets that the main part lists, each with its own part. Their names need not follow that order."""
    folder, name = posixpath.split(main)
    targets = {link.get("Id"): link.get("Target", "") for link in package.xml(f"{folder}/_rels/{name}.rels")}
    entries = package.xml(main).xpath(f"/*/*/*[local-name()='{tag}']")
    links = [entry.xpath("string(@*[local-name()='id' and namespace-uri()])") for entry in entries]
    parts = [posixpath.normpath(posixpath.join("/", folder, targets.get(link, "")))[1:] for link in links]
    return list(zip(entries, parts, strict=True))


def text_of(package: Package, names: Iterable[str]) -> str:
    texts = []
    for name in names:
        with reported(package.problems, name):
            texts.append("".join(_runs(package.xml(name))))
    return tidied("\n".join(texts))


def _runs(root: etree._Element) -> Iterator[str]:
    etree.strip_elements(root, "{*}Fallback", "{*}moveFrom", "{*}tabs", "{*}numCache", "{*}rt")  # copies and non-text
    for event, element in etree.iterwalk(root, events=("start", "end"), tag=_TAGS):
        name = element.tag.rpartition("}")[2]
        if name in _MARKS:
            yield _MARKS[name] if event == "start" or name == "p" else ""
        elif event == "start":
            yield ("\n" if name == "text" else "") + (element.text or "")
