"""A message's headers as a title and fields."""

import csv
import email.policy
import re
from contextlib import suppress
from datetime import UTC
from email.message import Message
from email.utils import getaddresses, parsedate_to_datetime
from typing import Any

from cluspr_es.fields.threads import thread_of
from cluspr_es.sources.attachments import Attachments
from cluspr_es.sources.charsets import header_text
from cluspr_es.sources.decoding import decode, valid
from cluspr_es.sources.model import Content, UnreadableError

_ID = re.compile(r"<([^<>]+)>")


class Policy(email.policy.Compat32):
    """The fast parser, with header values as text even where a sender wrote raw bytes."""

    def header_fetch_parse(self, name: str, value: str) -> str:
        if not value.isascii():
            with suppress(UnicodeError, UnreadableError):
                value = decode(value.encode("ascii", "surrogateescape"))
        return " ".join(valid(value).split())


def described(headers: Message, body: str, attachments: Attachments) -> Content:
    fields: dict[str, Any] = {"from": ", ".join(_addresses(headers, "from"))}
    fields |= {"to": _addresses(headers, "to"), "cc": _addresses(headers, "cc"), "attachments": attachments.names}
    optional = {"bcc": _addresses(headers, "bcc"), "reply_to": _addresses(headers, "reply-to")}
    fields |= {
        name: value for name, value in (optional | _thread(headers) | {"label": _labels(headers)}).items() if value
    }
    if date := headers["date"]:
        try:
            sent = parsedate_to_datetime(date)
            fields["date"] = sent.replace(tzinfo=sent.tzinfo or UTC).isoformat()
        except ValueError, OverflowError:
            attachments.problems.append("its Date header is not a date, so date filters will not find it")
    return Content(attachments.after(body), header_text(headers.get("subject", "")), fields, attachments.problems)


def _addresses(headers: Message, name: str) -> list[str]:
    """`Name <address>` for each; a header too irregular to split is kept whole."""
    found = []
    for value in filter(None, headers.get_all(name, [])):
        pairs = getaddresses([value])
        if all("@" in address for _, address in pairs):
            found += [f"{header_text(name)} <{address}>" if name else address for name, address in pairs]
        else:
            found.append(header_text(value))
    return found


def _thread(headers: Message) -> dict[str, str]:
    """A conversation goes by the earliest message that this one names."""
    own, *_ = _ids(headers.get("message-id", "")) or [""]
    first, *_ = _ids(headers.get("references", "")) or _ids(headers.get("in-reply-to", "")) or [own]
    return {"message_id": own, "thread": first and thread_of(first)}


def _ids(value: str) -> list[str]:
    return ["".join(id.split()) for id in _ID.findall(value)] or (value.split() if value.count(" ") == 0 else [])


def _labels(headers: Message) -> list[str]:
    """Gmail's, the keywords of other programs, and the folder that an export noted."""
    lists = [value for name in ("x-gmail-labels", "x-keywords", "keywords") for value in headers.get_all(name, [])]
    labels = [
        label for value in lists for label in next(csv.reader([" ".join(header_text(value[:65536]).split())]), [])
    ]
    folder = header_text(headers.get("x-folder", "")).rstrip("\\").rpartition("\\")[2]
    return list(dict.fromkeys(filter(None, map(str.strip, [*labels, folder]))))
