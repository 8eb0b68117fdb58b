"""The text of OpenDocument texts and presentations, with their notes, comments, headers and footers."""

from collections.abc import Iterator

from lxml import etree

from cluspr_es.sources.model import Content, Reading, UnreadableError, reported
from cluspr_es.sources.packages import Package, tidied

_MARKS = {"p": "\n", "h": "\n", "line-break": "\n", "tab": "\t", "s": " "}
_UNSHOWN = ("{*}tracked-changes", "{*}binary-data", "{*}script", "{*}note-citation", "{*}page-number")
_ASIDES = ("{*}note", "{*}annotation")
_BLOCKS = ("p", "h", "creator", "title", "desc")
_SHOWN = ("{*}body", "{*}master-styles/*/{*}header", "{*}master-styles/*/{*}footer")


def read_opendocument(data: bytes, how: Reading) -> Content:
    package, texts = Package(data, how), list[str]()
    if any(b"encryption-data" in package.read(name) for name in package.named(r"META-INF/manifest\.xml")):
        raise UnreadableError("password-protected")
    for name in ["content.xml", *package.named(r".+/content\.xml|styles\.xml")]:
        with reported(package.problems, name):
            texts += _texts(package.xml(name))
    return Content(tidied("\n".join(texts)), package.title(r"meta\.xml"), problems=package.problems)


def _texts(root: etree._Element) -> list[str]:
    """Notes and comments come last, so that they do not cut their sentences in two."""
    etree.strip_elements(root, *_UNSHOWN, etree.Comment, etree.PI, etree.Entity, with_tail=False)
    asides = ["".join(_runs(aside)) for aside in root.iter(*_ASIDES)]
    etree.strip_elements(root, *_ASIDES, with_tail=False)
    return ["".join(_runs(shown)) for path in _SHOWN for shown in root.iterfind(path)] + asides


def _runs(root: etree._Element) -> Iterator[str]:
    for event, element in etree.iterwalk(root, events=("start", "end")):
        name = element.tag.rpartition("}")[2]
        if event == "start":
            yield _MARKS.get(name, "") + (element.text or "")
        elif element is not root:
            yield "\n" * (name in _BLOCKS) + (element.tail or "")
