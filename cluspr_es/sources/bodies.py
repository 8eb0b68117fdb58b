"""A message's body as one text."""

import re
from collections.abc import Iterable

_WORD = re.compile(r"\w+")
_ADDRESS = re.compile(r"(?:https?://|mailto:|cid:)\S+")


def fullest(alternatives: Iterable[str]) -> str:
    """The one with most to say, and then each line of the others that has a word which it lacks.

    Alternatives should say the same, but either may be a stub or have lost a table.
    """
    ordered = sorted(filter(None, alternatives), key=lambda text: len(_ADDRESS.sub("", text)), reverse=True)
    if len(ordered) < 2:
        return "".join(ordered)
    known, more = set(_WORD.findall(ordered[0].lower())), []
    for line in (line for other in ordered[1:] for line in other.splitlines()):
        if not known.issuperset(words := _WORD.findall(line.lower())):
            known.update(words)
            more.append(line)
    return "\n\n".join(filter(None, [ordered[0], "\n".join(more)]))


def unflowed(text: str, delete_space: bool) -> str:
    """RFC 3676: a line that ends in a space goes on in the next, if that is quoted as deeply."""
    pieces, open_depth = list[str](), None
    for line in text.split("\n"):
        depth = len(line) - len(line.lstrip(">"))
        words = line[depth:].removeprefix(" ")
        if depth != open_depth:
            pieces.append("\n" + ">" * depth + " " * bool(depth))
        open_depth = depth if words.endswith(" ") and words != "-- " else None
        pieces.append(words[:-1] if delete_space and open_depth is not None else words)
    return "".join(pieces)[1:]
