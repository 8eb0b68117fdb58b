"""A message: its headers as fields, and its body and attachments as text."""

import email
import email.errors
import email.policy
import hashlib
import mimetypes
import re
from contextlib import suppress
from datetime import UTC
from email.message import Message
from email.utils import getaddresses, parsedate_to_datetime
from typing import Any

from cluspr_es.sources.decoding import decode, valid
from cluspr_es.sources.formats import extract_attachment
from cluspr_es.sources.model import MAX_NESTING, Content, UnreadableError, reason

_NOT_CONTENT = re.compile(r".*/(x-)?(pkcs7-signature|pgp-signature|pgp-encrypted|applefile)")
_IDENTITY = ("message-id", "date", "from", "to", "cc", "subject")


class _Policy(email.policy.Compat32):
    """The fast parser, with header values as text even where a sender wrote raw bytes."""

    def header_fetch_parse(self, name: str, value: str) -> str:
        if not value.isascii():
            with suppress(UnicodeError, UnreadableError):
                value = decode(value.encode("ascii", "surrogateescape"))
        return " ".join(valid(value).split())


def read_mail(data: bytes, depth: int = 0) -> Content:
    return _content(_parse(data), depth)


def read_boxed(data: bytes) -> tuple[str, Content]:
    """A message of a mailbox, and a suffix for its id that depends on neither its place nor its flags."""
    data = re.sub(rb"\n>(>*From )", rb"\n\1", data.replace(b"\r\n", b"\n")).rstrip(b"\n") + b"\n"
    message = _parse(data)
    digest = hashlib.sha256("\n".join(message.get(name, "") for name in _IDENTITY).encode())
    digest.update(data.partition(b"\n\n")[2])
    return digest.hexdigest()[:16], _content(message, 0)


def _parse(data: bytes) -> Message:
    message = email.message_from_bytes(data.removeprefix(b"\xef\xbb\xbf").lstrip(), policy=_Policy())
    if not message.keys():
        raise UnreadableError("not a mail message: it has no headers")
    return message


def _content(message: Message, depth: int) -> Content:
    parts = _Parts(depth)
    text = "\n\n".join(filter(None, [parts.body(message), *parts.texts]))
    fields: dict[str, Any] = {"from": ", ".join(_addresses(message, "from"))}
    fields |= {"to": _addresses(message, "to"), "cc": _addresses(message, "cc"), "attachments": parts.names}
    if hidden := _addresses(message, "bcc"):
        fields["bcc"] = hidden
    if date := message["date"]:
        try:
            sent = parsedate_to_datetime(date)
            fields["date"] = sent.replace(tzinfo=sent.tzinfo or UTC).isoformat()
        except (ValueError, OverflowError):
            parts.problems.append("its Date header is not a date, so date filters will not find it")
    return Content(valid(text), _words(message.get("subject", "")), fields, parts.problems)


def _words(value: str) -> str:
    """A header's text, with its encoded words decoded."""
    return valid(str(email.policy.default.header_factory("subject", value))) if "=?" in value else value


def _addresses(message: Message, header: str) -> list[str]:
    """`Name <address>` for each; a header too irregular to split is kept whole."""
    found = []
    for value in filter(None, message.get_all(header, [])):
        pairs = getaddresses([value])
        if all("@" in address for _, address in pairs):
            found += [f"{_words(name)} <{address}>" if name else address for name, address in pairs]
        else:
            found.append(_words(value))
    return found


class _Parts:
    """Walks a message, collecting its attachments' names and texts and whatever could not be read."""

    def __init__(self, depth: int) -> None:
        self._depth = depth
        self.names: list[str] = []
        self.texts: list[str] = []
        self.problems: list[str] = []

    def body(self, part: Message) -> str:
        if any(isinstance(defect, email.errors.CloseBoundaryNotFoundDefect) for defect in part.defects):
            self.problems.append("cut short: its last part does not end")
        if part.is_multipart() and part.get_content_maintype() == "multipart":
            bodies = [self.body(child) for child in _children(part)]
            if part.get_content_subtype() == "alternative":  # the plain one is sometimes only a stub
                return max(bodies, key=len, default="")
            return "\n\n".join(filter(None, bodies))
        name = _words(part.get_filename() or "")
        try:
            if not name and (part.get_content_type() in ("text/plain", "text/html") or _is_broken(part)):
                return _text(part)
            self._attach(part, name)
        except Exception as error:
            self.problems.append(f"attachment {name or part.get_content_type()}: {reason(error)}")
        return ""

    def _attach(self, part: Message, name: str) -> None:
        kind = part.get_content_type()
        decoration = kind.startswith("image/") and (
            part["content-id"] or part.get_content_disposition() != "attachment"
        )
        if decoration or _NOT_CONTENT.fullmatch(kind):
            return
        if name:
            self.names.append(name)
        for content in self._contents(part, name):
            values = (" ".join(value) if isinstance(value, list) else value for value in content.fields.values())
            self.texts.append("\n".join(filter(None, [content.title, *values, content.text])))
            self.problems += [f"attachment {name or kind}: {problem}" for problem in content.problems]

    def _contents(self, part: Message, name: str) -> list[Content]:
        if part.is_multipart():  # a forwarded message or a delivery report
            if self._depth >= MAX_NESTING:
                raise UnreadableError(f"nested more than {MAX_NESTING} deep")
            return [_content(child, self._depth + 1) for child in _children(part)]
        if "." not in name:
            name += mimetypes.guess_extension(part.get_content_type()) or ""
        data = _payload(part)
        if part.get_content_maintype() == "text" and part.get_content_charset():
            with suppress(UnicodeError, LookupError):  # else the reader detects the encoding
                data = data.decode(part.get_content_charset("")).encode()
        return [extract_attachment(name, data, self._depth + 1)]


def _children(part: Message) -> list[Message]:
    return [child for child in part.get_payload() if isinstance(child, Message)]


def _is_broken(part: Message) -> bool:
    """A multipart whose boundary never occurs: all of it is body."""
    return part.get_content_maintype() == "multipart"


def _payload(part: Message) -> bytes:
    data = part.get_payload(decode=True)
    return data if isinstance(data, bytes) else b""


def _text(part: Message) -> str:
    try:
        text = _payload(part).decode(part.get_content_charset(""))
    except (UnicodeError, LookupError):  # senders often name no charset, or the wrong one
        text = decode(_payload(part))
    if part.get_content_subtype() == "html":
        from cluspr_es.sources.html import html_content

        return html_content(text).text
    return text.replace("\r\n", "\n").strip()
