"""Mail's bytes as text. Senders label them as browsers would read the label, and are often wrong."""

import codecs
import email.policy
import re
from contextlib import suppress

import webencodings

from cluspr_es.sources.decoding import decode, valid
from cluspr_es.sources.model import UnreadableError

_WIDER = {"gbk": "gb18030", "iso2022_jp": "iso2022_jp_ext"}
_ENCODED_WORD = re.compile(r"=\?([^?*\s]+)(?:\*[\w-]+)?(?=\?[BbQq]\?)")


def codec_of(label: str) -> str | None:
    """By the WHATWG's table, where `iso-8859-1` is Windows's superset and `ks_c_5601-1987` is Korean."""
    known = webencodings.lookup(label)
    try:
        name = known.codec_info.name if known and known.name != "replacement" else label
        "a".encode(name)
    except LookupError, ValueError:
        return None
    return _WIDER.get(name := codecs.lookup(name).name, name)


def labelled(data: bytes, label: str | None) -> str:
    """The default label is also put on UTF-8. Where a label does not fit, the bytes themselves must tell."""
    codec = codec_of(label or "")
    for each in ("utf-8", codec) if codec == "cp1252" else filter(None, [codec]):
        with suppress(UnicodeError):
            return data.decode(each)
    try:
        return decode(data)
    except UnicodeError, UnreadableError:
        return data.decode(codec or "utf-8", "replace")


def header_text(value: str) -> str:
    """With its encoded words decoded."""
    if "=?" not in value:
        return value
    relabelled = _ENCODED_WORD.sub(lambda found: f"=?{codec_of(found[1]) or found[1]}", value)
    return valid(str(email.policy.default.header_factory("subject", relabelled)))
