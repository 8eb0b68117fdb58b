"""What an S/MIME or CMS signature wraps. The signature itself is not checked."""

import re

from asn1crypto import cms, pem

from cluspr_es.sources.attachments import read_attached
from cluspr_es.sources.mail import read_mail
from cluspr_es.sources.model import Content, Reading, UnreadableError


def signed_content(data: bytes) -> bytes:
    envelope = cms.ContentInfo.load(pem.unarmor(data)[2] if data.startswith(b"-----BEGIN") else data)
    if envelope["content_type"].native != "signed_data":
        raise UnreadableError("encrypted for its recipients")
    if not (content := envelope["content"]["encap_content_info"]["content"].native):
        raise UnreadableError("a signature without what it signs")
    return bytes(content)


def read_signed(data: bytes, how: Reading) -> Content:
    """Outlook also gives this extension to the MIME of a message that was signed in the clear."""
    inner = data if _is_mime(data) else signed_content(data)
    if not _is_mime(inner):
        return read_attached("signed", inner, how.deeper())
    message = read_mail(inner, how.deeper())
    return Content(message.text, message.title, {k: v for k, v in message.fields.items() if v}, message.problems)


def _is_mime(data: bytes) -> bool:
    return bool(re.match(rb"(?i)(?:[\w-]+:.*\n(?:[ \t].*\n)*)*?Content-Type:", data[:65536]))
