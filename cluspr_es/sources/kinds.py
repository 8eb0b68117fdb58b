"""Which format a file is in: by its extension, unless its first bytes say better."""

import re
from email.utils import parsedate
from functools import cache
from mimetypes import MimeTypes

from cluspr_es.sources.model import UnreadableError

# Formats whose readers could hang or crash, and so run in a worker: the module and function for each.
PARSED = {
    "pdf": ("pdf", "read_pdf"),
    "docx": ("office", "read_word"),
    "pptx": ("office", "read_slides"),
    **dict.fromkeys(["xlsx", "xls", "ods"], ("workbooks", "read_workbook")),
    "doc": ("old_office", "read_doc"),
    "ppt": ("old_office", "read_ppt"),
    "rtf": ("rtf", "read_rtf"),
    **dict.fromkeys(["odt", "odp"], ("opendocument", "read_opendocument")),
    "epub": ("epub", "read_epub"),
    "html": ("html", "read_html"),
    "mhtml": ("mail", "read_saved_page"),
    "eml": ("mail", "read_mail"),
    "emlx": ("mail", "read_apple_mail"),
    "p7m": ("signed", "read_signed"),
    "msg": ("msg", "read_msg"),
    "tnef": ("tnef", "read_tnef"),
    "ics": ("calendars", "read_calendar"),
    **dict.fromkeys(["png", "jpg", "tiff", "gif", "bmp", "webp"], ("pictures", "read_picture")),
}
MAIL = ("eml", "emlx", "msg")
ARCHIVES = ("zip", "tar")

_SEVERAL = ("jsonl", "json", "csv", "tsv", "mbox", "pst", *ARCHIVES)  # documents
_ALIASES = {
    "html": ("htm", "xhtml"),
    "mhtml": ("mht",),
    "md": ("markdown",),
    "jsonl": ("ndjson",),
    "tsv": ("tab",),
    "docx": ("docm", "dotx"),
    "pptx": ("pptm", "ppsx"),
    "xlsx": ("xlsm", "xlsb"),
    "doc": ("dot",),
    "ppt": ("pps",),
    "odt": ("ott",),
    "pst": ("ost",),
    "ics": ("ical", "vcs"),
    "tar": ("tgz", "tbz2", "txz"),
    "jpg": ("jpeg", "jpe"),
    "tiff": ("tif",),
}
_SAME = {alias: kind for kind, aliases in _ALIASES.items() for alias in aliases}
_UNREAD = ("ps", "eps", "7z", "rar", "gz", "bz2", "xz")
_KEY = re.compile(rb'[\xef\xbb\xbf\xff\xfe\s]*\{\s*"cluspr_key')
_OLE, _ZIP = b"\xd0\xcf\x11\xe0", b"PK\x03\x04"
_SIGNATURES = {
    "pdf": re.compile(rb"%PDF-"),
    "rtf": re.compile(rb"(\xef\xbb\xbf)?\s*\{\\rtf"),
    "tnef": re.compile(rb"\x78\x9f\x3e\x22"),
    "ics": re.compile(rb"(\xef\xbb\xbf)?\s*BEGIN:VCALENDAR", re.I),
    "mbox": re.compile(rb"From \S+ .*\d:\d\d.*\n[!-9;-~]+:"),
    "html": re.compile(rb"(\xef\xbb\xbf)?\s*(<\?xml[^>]*>\s*)?<(!doctype html|html|table)", re.I),
}
_HEADER = re.compile(rb"([!-9;-~]+):[ \t]*(.*(?:\n[ \t].*)*)\n")
_OF_MACHINES = {b"message-id", b"received", b"mime-version", b"return-path", b"delivered-to"}
_OF_PEOPLE = {b"from", b"to", b"cc", b"bcc", b"reply-to", b"subject", b"date"}


class KeyFileError(UnreadableError):
    """Not even its original is kept."""


def kind_of(name: str, head: bytes) -> str:
    """Anything unknown may be text."""
    if _KEY.match(head[:256].replace(b"\0", b"")):
        raise KeyFileError("a cluspr key, which is never indexed; keep it away from the documents")
    if head.startswith(b"SQLite format 3\0"):
        raise UnreadableError("an SQLite database, which is never indexed")
    _, dot, extension = re.sub(r"\.(gz|bz2|xz)$", "", name.rpartition("/")[2].lower()).rpartition(".")
    kind = _SAME.get(extension, extension) if dot else ""
    if kind in ("doc", "ppt", "xls", "rtf", "msg", "docx", "pptx") and head:
        return _in_truth(kind, head)
    if kind == "txt":
        return "eml" if _is_mail(head) else "mbox" if _SIGNATURES["mbox"].match(head) else kind
    if kind in PARSED or kind in _SEVERAL or kind == "md":
        return kind
    if kind in _UNREAD or kind in _media():
        raise UnreadableError(f"unknown format: .{kind} files are not read")
    return _by_signature(head)


def _by_signature(head: bytes) -> str:
    found = (kind for kind, signature in _SIGNATURES.items() if signature.match(head))
    return next(found, None) or ("eml" if _is_mail(head) else "txt")


def _in_truth(kind: str, head: bytes) -> str:
    """Programs save RTF, HTML and each other's formats under Office's extensions."""
    if head.startswith(_ZIP):
        return {"doc": "docx", "rtf": "docx", "ppt": "pptx"}.get(kind, kind)
    if head.startswith(_OLE):
        return {"docx": "doc", "rtf": "doc", "pptx": "ppt"}.get(kind, kind)
    if kind != "msg" and re.match(rb"(?i)MIME-Version:", head):
        return "mhtml"
    found = _by_signature(head)
    return kind if found == "txt" and kind in ("docx", "pptx") else found


def _is_mail(head: bytes) -> bool:
    """A memo also starts with From and To. It lacks a server's headers, or else has one that mail would not keep."""
    head, headers, at = head.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n"), {}, 0
    while found := _HEADER.match(head, at):
        headers[found[1].lower()], at = found[2], found.end()
    if headers.keys() & _OF_MACHINES:
        return b"from" in headers or (len(headers) > 2 and b"\n\n" not in head)  # its From may come later
    is_dated = parsedate(headers.get(b"date", b"").decode("latin-1")) is not None
    return (
        is_dated and b"@" in headers.get(b"from", b"") and headers.keys() <= _OF_PEOPLE and head[at : at + 1] == b"\n"
    )


@cache
def _media() -> frozenset[str]:
    """Extensions of pictures, sound and film, from Python's own table so that every machine agrees."""
    types = MimeTypes().types_map[True]
    return frozenset(name[1:] for name, kind in types.items() if kind.startswith(("image/", "audio/", "video/")))
