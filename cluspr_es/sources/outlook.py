"""An Outlook item, from a msg or a pst file, as mail. Both hold it as numbered MAPI properties."""

import email
import re
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from email.message import Message
from email.utils import format_datetime, quote
from typing import Any, NamedTuple

from compressed_rtf import decompress

from cluspr_es.sources.attachments import Attachments
from cluspr_es.sources.bodies import fullest
from cluspr_es.sources.charsets import codec_of, labelled
from cluspr_es.sources.headers import Policy, described
from cluspr_es.sources.html import html_content
from cluspr_es.sources.model import Content, Reading, UnreadableError, reported
from cluspr_es.sources.rtf import rtf_text

DATA, RTF = 0x3701, 0x1009

_CLASS, _SUBJECT, _HEADERS, _BODY, _HTML = 0x001A, 0x0037, 0x007D, 0x1000, 0x1013
_TIMES = 0x0039, 0x0E06, 0x3007  # sent, delivered, created
_SENDER_NAMES, _SENDER_ADDRESSES = (0x0042, 0x0C1A), (0x5D02, 0x0065, 0x5D01, 0x0C1F)
_NAME, _ADDRESSES, _ROLE = 0x3001, (0x39FE, 0x3003), 0x0C15
_ROLES = {"To": (1, 0x0E04), "Cc": (2, 0x0E03), "Bcc": (3, 0x0E02)}  # and the names that Outlook shows for each
_THREADING = {"Message-ID": 0x1035, "References": 0x1039, "In-Reply-To": 0x1042}
_FILE_NAMES, _MEDIA_TYPE, _CONTENT_ID = (0x3707, 0x3704, _NAME), 0x370E, 0x3712
_BODY_PAGE, _TEXT_PAGE = 0x3FDE, 0x3FFD
_OF_CONTACTS, _NAMED = range(0x3A00, 0x3B00), 0x8000
_PAGES = {
    65001: "utf-8",
    20127: "ascii",
    20866: "koi8-r",
    21866: "koi8-u",
    51932: "euc-jp",
    51949: "euc-kr",
    54936: "gb18030",
}
_PAGES |= {28590 + part: f"iso-8859-{part}" for part in range(1, 16)} | dict.fromkeys(
    (50220, 50221, 50222), "iso-2022-jp"
)


class Narrow(bytes):
    """Text in a code page."""


Properties = dict[int, Any]


class Attached(NamedTuple):
    properties: Properties
    message: Item | None = None


class Item(NamedTuple):
    properties: Properties
    recipients: Sequence[Properties]
    attachments: Sequence[Callable[[], Attached]]  # each is loaded in its turn, as it may fail


class _Texts:
    """Reads an item's text properties. Its body's code page may be another than that of the rest."""

    def __init__(self, properties: Properties) -> None:
        self.body_label = _label(properties.get(_BODY_PAGE))
        is_windows = (codec_of(self.body_label or "") or "").startswith("cp")
        self._label = _label(properties.get(_TEXT_PAGE)) or (self.body_label if is_windows else None)

    def first(self, properties: Properties, *tags: int) -> str:
        return next(filter(None, self.each(properties, *tags)), "")

    def each(self, properties: Properties, *tags: int) -> Iterator[str]:
        for value in map(properties.get, tags):
            if isinstance(value, str | Narrow):
                yield (value if isinstance(value, str) else labelled(value.rstrip(b"\0"), self._label)).strip("\0 ")


def _label(page: int | None) -> str | None:
    return _PAGES.get(page, f"cp{page}") if page else None


def read_item(item: Item, how: Reading) -> Content:
    texts, attachments = _Texts(item.properties), Attachments(how)
    body = _body(item.properties, texts, attachments.problems)
    for number, load in enumerate(item.attachments, 1):
        with reported(attachments.problems, f"attachment {number}"):
            _attach(load(), texts, attachments)
    return described(_headers(item, texts), body, attachments)


def _body(properties: Properties, texts: _Texts, problems: list[str]) -> str:
    bodies = [texts.first(properties, _BODY).replace("\r\n", "\n").strip()]
    with reported(problems, "its formatted body"):
        if html := properties.get(_HTML):
            bodies.append(html_content(html if isinstance(html, str) else labelled(html, texts.body_label)).text)
        elif properties.get(RTF) and not bodies[0]:  # else it says the same, and is slow to read
            rtf = properties[RTF]
            bodies.append(rtf_text(rtf if rtf.startswith(b"{\\rtf") else decompress(rtf)))
    details = []
    if not re.match(r"(?i)$|IPM\.Note|REPORT", texts.first(properties, _CLASS)):  # a contact, an appointment or a task
        details = [*texts.each(properties, *(tag for tag in properties if tag in _OF_CONTACTS or tag >= _NAMED))]
    return "\n".join(filter(None, [fullest(bodies), *dict.fromkeys(details)]))


def _attach(attached: Attached, texts: _Texts, attachments: Attachments) -> None:
    properties, message = attached
    name = texts.first(properties, *_FILE_NAMES) or "unnamed"
    if message:
        attachments.names.append(name)
        attachments.include(name, read_item(message, attachments.how.deeper()))
    elif not (data := properties.get(DATA)):
        attachments.names.append(name)
        raise UnreadableError(f"{name} is only a link, or an object that cannot be read")
    elif texts.first(properties, _CONTENT_ID) and texts.first(properties, _MEDIA_TYPE).startswith("image/"):
        attachments.add_inline(name, data)
    else:
        attachments.add(name, data)


def _headers(item: Item, texts: _Texts) -> Message:
    """Those that it arrived with, if it came from outside. The properties supply the rest."""
    properties = item.properties
    arrived = re.sub(r"\A\s*Microsoft Mail Internet Headers.*\n", "", texts.first(properties, _HEADERS))
    headers = email.message_from_string(arrived.lstrip(), policy=Policy())
    if subject := re.sub(r"(?s)^\x01.", "", texts.first(properties, _SUBJECT)):  # a pst marks where its prefix ends
        del headers["Subject"]
    moment: datetime | None = next(filter(None, map(properties.get, _TIMES)), None)
    own = {name: texts.first(properties, tag) for name, tag in _THREADING.items()}
    own |= {"Subject": subject, "Date": format_datetime(moment.replace(tzinfo=UTC)) if moment else ""}
    own["From"] = _mailbox(texts, properties, _SENDER_NAMES, _SENDER_ADDRESSES)
    for name, value in own.items():
        if value and not headers[name]:
            headers[name] = value
    for name, (role, shown) in _ROLES.items():
        listed = [
            _mailbox(texts, each, [_NAME], _ADDRESSES) for each in item.recipients if each.get(_ROLE, 1) & 3 == role
        ]
        for value in [] if headers[name] else listed or texts.first(properties, shown).split(";"):
            headers[name] = value
    return headers


def _mailbox(texts: _Texts, properties: Properties, names: Sequence[int], addresses: Sequence[int]) -> str:
    """Within Exchange, a person may have only a name and a path in its directory."""
    name = texts.first(properties, *names).strip("'\"")
    address = next((each for each in texts.each(properties, *addresses) if "@" in each), "")
    return f'"{quote(name)}" <{address}>' if address and name not in ("", address) else address or name
