"""A message in MIME: its headers as fields, and its body and attachments as text."""

import email
import email.errors
import hashlib
import mimetypes
import re
from email.message import Message

from cluspr_es.sources.attachments import Attachments
from cluspr_es.sources.bodies import fullest, unflowed
from cluspr_es.sources.charsets import header_text, labelled
from cluspr_es.sources.headers import Policy, described
from cluspr_es.sources.model import Content, Reading, UnreadableError, reported

_NOT_CONTENT = re.compile(r".*/(x-)?(pkcs7-signature|pgp-signature|applefile)")
_SIGNED = re.compile(r"application/(x-)?pkcs7-mime")
_IDENTITY = ("message-id", "date", "from", "to", "cc", "subject")
_EXTENSIONS = {"text/calendar": ".ics", "application/ics": ".ics", "text/rtf": ".rtf", "image/webp": ".webp"}


def read_mail(data: bytes, how: Reading | None = None) -> Content:
    return _content(_parse(data), how or Reading())


def read_apple_mail(data: bytes, how: Reading) -> Content:
    """A line with the message's size comes before it, and Apple's own notes after it."""
    size, _, rest = data.partition(b"\n")
    if not size.strip().isdigit():
        return read_mail(data, how)
    notes = rest.rfind(b"<?xml") if rest.rstrip().endswith(b"</plist>") else -1  # line ends may have been converted
    return read_mail(rest[: notes if notes > 0 else None], how)


def read_boxed(data: bytes, how: Reading) -> tuple[str, Content]:
    """A message of a mailbox, and a suffix for its id that depends on neither its place nor its flags."""
    data = re.sub(rb"\n>(>*From )", rb"\n\1", data.replace(b"\r\n", b"\n")).rstrip(b"\n") + b"\n"
    message = _parse(data)
    digest = hashlib.sha256("\n".join(message.get(name, "") for name in _IDENTITY).encode())
    digest.update(data.partition(b"\n\n")[2])
    return digest.hexdigest()[:16], _content(message, how)


def read_saved_page(data: bytes, how: Reading) -> Content:
    """MHTML: a page and its frames. Their styles, scripts and pictures are passed over."""
    from cluspr_es.sources.html import html_content

    message = _parse(data)
    parts = [part for part in message.walk() if part.get_content_type() in ("text/html", "text/plain")]
    pages = [html_content(_decoded(part)) if _is_html(part) else Content(_decoded(part)) for part in parts]
    title = next((page.title for page in pages[:1]), "") or header_text(message.get("subject", ""))
    return Content("\n\n".join(page.text for page in pages), title, problems=_defects(message))


def _parse(data: bytes) -> Message:
    message = email.message_from_bytes(data.removeprefix(b"\xef\xbb\xbf").lstrip(), policy=Policy())
    if not message.keys():
        raise UnreadableError("not a mail message: it has no headers")
    return message


def _content(message: Message, how: Reading) -> Content:
    attachments = Attachments(how)
    return described(message, _body(message, attachments), attachments)


def _body(part: Message, attachments: Attachments) -> str:
    """The text that a part shows. What is attached in it, or cannot be read, is noted on the way."""
    attachments.problems += _defects(part)
    kind, name = part.get_content_type(), header_text(part.get_filename() or "")
    if kind == "multipart/encrypted":
        attachments.problems.append("encrypted, so only its headers are read")
        return ""
    if part.is_multipart() and part.get_content_maintype() == "multipart":
        bodies = [_body(child, attachments) for child in _children(part)]
        return fullest(bodies) if kind == "multipart/alternative" else "\n\n".join(filter(None, bodies))
    with reported(attachments.problems, f"attachment {name or kind}"):
        if _SIGNED.fullmatch(kind) and name.lower() in ("", "smime.p7m"):
            from cluspr_es.sources.signed import signed_content

            attachments.how.allowance.spend(len(inner := signed_content(_payload(part))))
            return _body(_parse(inner), attachments)
        if not name and (kind in ("text/plain", "text/html") or _is_broken(part)):
            return _text(part)
        if not _NOT_CONTENT.fullmatch(kind):
            _attach(part, name, attachments)
    return ""


def _attach(part: Message, name: str, attachments: Attachments) -> None:
    kind = part.get_content_type()
    if part.is_multipart():  # a forwarded message or a delivery report
        attachments.names += [name] if name else []
        for child in _children(part):
            attachments.include(name or kind, _content(child, attachments.how.deeper()))
        return
    telling = name if "." in name else (name or kind) + (_EXTENSIONS.get(kind) or mimetypes.guess_extension(kind) or "")
    is_text = kind.startswith("text/") and part.get_content_charset() and b"\0" not in _payload(part)[:1000]
    data = (
        _decoded(part).encode(errors="replace")
        if is_text and not _payload(part).startswith(b"%PDF")
        else _payload(part)
    )
    if kind.startswith("image/") and (part["content-id"] or part.get_content_disposition() != "attachment"):
        attachments.add_inline(telling, data)
    else:
        attachments.names += [name] if name else []
        attachments.add(telling, data, listed=False)


def _defects(part: Message) -> list[str]:
    is_cut = any(isinstance(defect, email.errors.CloseBoundaryNotFoundDefect) for defect in part.defects)
    return ["cut short: its last part does not end"] * is_cut


def _children(part: Message) -> list[Message]:
    return [child for child in part.get_payload() if isinstance(child, Message)]


def _is_broken(part: Message) -> bool:
    """A multipart whose boundary never occurs: all of it is body."""
    return part.get_content_maintype() == "multipart"


def _is_html(part: Message) -> bool:
    return part.get_content_subtype() == "html"


def _payload(part: Message) -> bytes:
    data = part.get_payload(decode=True)
    return data if isinstance(data, bytes) else b""


def _decoded(part: Message) -> str:
    return labelled(_payload(part), part.get_content_charset())


def _text(part: Message) -> str:
    if _is_html(part):
        from cluspr_es.sources.html import html_content

        return html_content(_decoded(part)).text
    text = _decoded(part).replace("\r\n", "\n")
    if str(part.get_param("format")).lower() == "flowed":
        text = unflowed(text, str(part.get_param("delsp")).lower() == "yes")
    return text.strip()
