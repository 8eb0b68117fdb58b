"""The content of a file that makes one document, whatever its format."""

import importlib
import re

from cluspr_es.sources.decoding import HEAD_BYTES, read_text, valid
from cluspr_es.sources.kinds import MAIL, PARSED
from cluspr_es.sources.model import Content, Reading, UnreadableError

_MAX_TITLE = 120


def extract(kind: str, data: bytes, how: Reading | None = None) -> Content:
    how = how or Reading()
    if kind in PARSED:
        module, function = PARSED[kind]
        content: Content = getattr(importlib.import_module(f"{__package__}.{module}"), function)(data, how)
        may_be_empty = kind in MAIL or module == "pictures"
        if not (may_be_empty or content.text.strip() or content.title or content.fields):
            raise UnreadableError(content.problems[0] if content.problems else "no text in it")
    else:
        content = read_text(data, how.options.encoding)
    content.text, content.title = valid(content.text), valid(content.title)
    content.problems = list(map(valid, content.problems))
    return content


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
