"""`winmail.dat`, in which Outlook wraps a message's formatted body and its attachments."""

from contextlib import suppress

from tnefparse import TNEF

from cluspr_es.sources.attachments import Attachments
from cluspr_es.sources.bodies import fullest
from cluspr_es.sources.charsets import labelled
from cluspr_es.sources.html import html_content
from cluspr_es.sources.model import Content, Reading, reported
from cluspr_es.sources.rtf import rtf_text


def read_tnef(data: bytes, how: Reading) -> Content:
    wrapper, attachments, bodies = TNEF(data, do_checksum=False), Attachments(how), list[str]()

    def text(value: str | bytes | None) -> str:
        return (labelled(value, wrapper.codepage) if isinstance(value, bytes) else value or "").strip("\0\r\n ")

    with reported(attachments.problems, "its body"):
        bodies += text(wrapper.body), html_content(text(wrapper.htmlbody)).text
        bodies.append(rtf_text(wrapper.rtfbody or b""))
    for number, attachment in enumerate(wrapper.attachments, 1):
        name = f"number {number}"
        with suppress(UnicodeError):
            name = text(attachment.long_filename()) or name
        is_message = hasattr(attachment, "embed")
        attachments.add(f"{name}.tnef" if is_message else name, attachment.data)
    fields = {"attachments": attachments.names} if attachments.names else {}
    return Content(attachments.after(fullest(bodies)), fields=fields, problems=attachments.problems)
