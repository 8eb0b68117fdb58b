"""What is attached to a message or a PDF becomes more of its text."""

import io
from dataclasses import replace

from cluspr_es.sources.archives import members
from cluspr_es.sources.decoding import HEAD_BYTES, expanded, read_whole, valid
from cluspr_es.sources.formats import extract
from cluspr_es.sources.kinds import ARCHIVES, kind_of
from cluspr_es.sources.mailboxes import split_mailbox
from cluspr_es.sources.model import BombError, Content, Reading, UnreadableError, reason, reported

_SHOWN = ("from", "to", "cc", "bcc", "attachments", "date")  # of an attached message
_LOGO = 40_000  # bytes; a smaller picture in a message's body is taken for decoration


class Attachments:
    def __init__(self, how: Reading) -> None:
        self.how = replace(how, options=replace(how.options, encoding=None))
        self.names: list[str] = []
        self.problems: list[str] = []
        self._texts: dict[str, None] = {}  # an invitation often comes twice

    def add(self, name: str, data: bytes, listed: bool = True) -> None:
        """Without `listed`, the name only tells the format."""
        if listed:
            self.names.append(valid(name))
        with reported(self.problems, f"attachment {name}"):
            self.include(name, read_attached(name, data, self.how.deeper()))

    def add_inline(self, name: str, picture: bytes) -> None:
        """A picture in the body: a photographed letter as often as a logo."""
        if len(picture) > _LOGO:
            self.add(name, picture, listed=False)

    def include(self, name: str, content: Content) -> None:
        self._texts[as_text(content)] = None
        self.problems += [f"attachment {name}: {problem}" for problem in content.problems]

    def after(self, body: str) -> str:
        return valid("\n\n".join(filter(None, [body, *self._texts])))


def as_text(content: Content) -> str:
    values = (content.fields.get(name, "") for name in _SHOWN)
    lines = [" ".join(value) if isinstance(value, list) else value for value in values]
    return "\n".join(filter(None, [content.title, *lines, content.text]))


def read_attached(name: str, data: bytes, how: Reading) -> Content:
    data = read_whole(expanded(io.BytesIO(data), how.allowance))
    kind = kind_of(name, data[:HEAD_BYTES])
    if kind == "pst":
        raise UnreadableError("an Outlook data file is read only as a file; save it, and index that")
    if kind == "mbox":
        messages = [extract("eml", message, how) for some in split_mailbox(io.BytesIO(data)) for message in some]
        return Content("\n\n".join(map(as_text, messages)), problems=[p for each in messages for p in each.problems])
    return _unpacked(kind, data, how) if kind in ARCHIVES else extract(kind, data, how)


def _unpacked(kind: str, data: bytes, how: Reading) -> Content:
    texts, problems = [], []
    for name, read in members(kind, io.BytesIO(data), how.allowance):
        try:
            content = read_attached(name, read(), how.deeper())
        except BombError:
            raise
        except Exception as error:
            content = Content("", problems=[reason(error)])
        texts.append(f"{name}\n{as_text(content)}")
        problems += [f"{name}: {problem}" for problem in content.problems]
    return Content("\n\n".join(texts), problems=problems)
