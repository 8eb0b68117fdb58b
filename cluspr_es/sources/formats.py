"""Which format a file is in, and the content of those that make one document."""

import importlib
import io
import re
from functools import cache
from mimetypes import MimeTypes

from cluspr_es.sources.decoding import HEAD_BYTES, expanded, read_text, read_whole, valid
from cluspr_es.sources.model import MAX_NESTING, Content, UnreadableError

# Formats whose readers could hang or crash, and so run in a worker: the module and function for each.
PARSED = {
    "pdf": ("pdf", "read_pdf"),
    "docx": ("office", "read_word"),
    "pptx": ("office", "read_slides"),
    "xlsx": ("office", "read_workbook"),
    "xls": ("office", "read_workbook"),
    "ods": ("office", "read_workbook"),
    "html": ("html", "read_html"),
    "eml": ("mail", "read_mail"),
}
_STREAMED = ("jsonl", "json", "csv", "tsv", "mbox")
_ALIASES = {
    "html": ("htm", "xhtml"),
    "md": ("markdown",),
    "jsonl": ("ndjson",),
    "tsv": ("tab",),
    "docx": ("docm", "dotx"),
    "pptx": ("pptm", "ppsx"),
    "xlsx": ("xlsm", "xlsb"),
}
_SAME = {alias: kind for kind, aliases in _ALIASES.items() for alias in aliases}
_UNREAD = ("rtf", "ps", "eps", "doc", "ppt", "msg", "pst", "odt", "odp", "zip", "tar", "tgz", "7z", "rar", "gz")
_KEY = re.compile(rb'[\xef\xbb\xbf\xff\xfe\s]*\{\s*"cluspr_key')
_SIGNATURES = {
    "pdf": re.compile(rb"%PDF-"),
    "mbox": re.compile(rb"From \S+ .*\d:\d\d.*\n[!-9;-~]+:"),
    "eml": re.compile(rb"(?=(?s:.*)^From:)(Return-Path|Received|Delivered-To|MIME-Version|Message-ID):", re.I | re.M),
    "html": re.compile(rb"(\xef\xbb\xbf)?\s*<(!doctype html|html)", re.I),
}
_MAX_TITLE = 120


def kind_of(name: str, head: bytes) -> str:
    """The format, by the extension or, where that says nothing, by the first bytes. Anything else may be text."""
    if _KEY.match(head[:256].replace(b"\0", b"")):
        raise UnreadableError("a cluspr key, which is never indexed; keep it away from the documents")
    if head.startswith(b"SQLite format 3\0"):
        raise UnreadableError("an SQLite database, which is never indexed")
    _, dot, extension = name.rpartition("/")[2].lower().removesuffix(".gz").rpartition(".")
    kind = _SAME.get(extension, extension) if dot else ""
    if kind in PARSED or kind in _STREAMED or kind in ("txt", "md"):
        return kind
    if kind in _UNREAD or kind in _media():
        raise UnreadableError(f"unknown format: .{kind} files are not read")
    return next((kind for kind, signature in _SIGNATURES.items() if signature.match(head)), "txt")


def extract(kind: str, data: bytes, encoding: str | None = None, depth: int = 0) -> Content:
    """`depth` counts the messages that this is attached to."""
    if kind in PARSED:
        module, function = PARSED[kind]
        reader = getattr(importlib.import_module(f"{__package__}.{module}"), function)
        extra: dict[str, tuple] = {"html": (encoding,), "eml": (depth,)}
        content: Content = reader(data, *extra.get(kind, ()))
        if kind != "eml" and not content.text.strip() and not content.title:
            raise UnreadableError("no text in it")
    else:
        content = read_text(data, encoding)
    content.text, content.title = valid(content.text), valid(content.title)
    content.problems = list(map(valid, content.problems))
    return content


def extract_attachment(name: str, data: bytes, depth: int) -> Content:
    if depth > MAX_NESTING:
        raise UnreadableError(f"nested more than {MAX_NESTING} deep")
    data = read_whole(expanded(io.BytesIO(data)))
    return extract(kind_of(name, data[:HEAD_BYTES]), data, depth=depth)


def title_of(text: str) -> str:
    """The title in front matter, else a Markdown heading near the top, else the first line if that is short."""
    top = text[:HEAD_BYTES].replace("\r\n", "\n").replace("\r", "\n")
    if front := re.match(r"---\n(.*?\n)---\n", top, re.S):
        if named := re.search(r"^title: *(.+)", front[1], re.I | re.M):
            return named[1].strip("\"' ")
        top = top[front.end() :]
    lines = [line for line in map(str.strip, top.split("\n", 20)[:20]) if re.search(r"[^\W_]", line)]
    if lines and re.match(r"\W*[<[]", lines[0]):  # badges and logos stand above a heading
        lines = [line for line in lines if line.startswith("# ")] or lines
    title = " ".join(re.sub(r"^#+ | #+$", "", lines[0]).split()) if lines else ""
    return title if len(title) <= _MAX_TITLE else ""


@cache
def _media() -> frozenset[str]:
    """Extensions of pictures, sound and film, from Python's own table so that every machine agrees."""
    types = MimeTypes().types_map[True]
    return frozenset(name[1:] for name, kind in types.items() if kind.startswith(("image/", "audio/", "video/")))
