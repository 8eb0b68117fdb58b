"""The text of Rich Text, with its notes, comments, headers and text boxes."""

import re

from striprtf.striprtf import rtf_to_text

from cluspr_es.sources.model import Content, Reading

# The library passes these groups over. Without their names they are read as paragraphs, where they stand.
_ASIDES = re.compile(r"\{(?:\\\*)?\\(?:footnote|annotation|(?:header|footer)[lrf]?|shptxt|dptxbxtext)(?![a-z])")
_SHAPES = re.compile(r"\{(?:\\\*)?\\(?:shp|shpinst|shpgrp)(?![a-z])")


def read_rtf(data: bytes, _: Reading) -> Content:
    is_whole = data.rstrip(b"\0\r\n\t \x1a").endswith(b"}")
    return Content(rtf_text(data), problems=[] if is_whole else ["cut short: it does not end"])


def rtf_text(data: bytes) -> str:
    escaped = re.sub(rb"[\x80-\xff]", lambda found: b"\\'%02x" % found[0][0], data[max(data.find(b"{"), 0) :]).decode()
    text = rtf_to_text(_SHAPES.sub("{", _ASIDES.sub(r"{\\par ", escaped)), errors="replace")
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")  # RTF writes pairs of surrogates
    return "\n".join(filter(None, (line.strip("\0 ") for line in text.splitlines())))
