"""Word and PowerPoint files of 97 to 2003, with their notes and comments."""

from typing import Any, Literal

from office_oxide import Document, OfficeOxideError

from cluspr_es.sources.bodies import fullest
from cluspr_es.sources.model import Content, Reading, UnreadableError, stated_title


def read_doc(data: bytes, _: Reading) -> Content:
    return Content(_open(data, "doc").plain_text().strip())


def read_ppt(data: bytes, _: Reading) -> Content:
    show = _open(data, "ppt")
    outline = show.to_ir()
    text = fullest([show.plain_text().strip(), "\n".join(_texts(outline.get("sections")))])
    return Content(text, stated_title(outline.get("metadata", {}).get("title") or ""))


def _open(data: bytes, kind: Literal["doc", "ppt"]) -> Document:
    if "EncryptedPackage".encode("utf-16-le") in data:
        raise UnreadableError("password-protected")
    try:
        return Document.from_bytes(data, kind)
    except OfficeOxideError as error:
        is_locked = "encrypt" in str(error).lower() or "password" in str(error).lower()
        raise UnreadableError("password-protected" if is_locked else "corrupt, or older than Office 97") from None


def _texts(node: Any) -> list[str]:
    """The outline also has the speaker's notes."""
    if isinstance(node, dict):
        own = [value for key, value in node.items() if key in ("text", "speaker_notes") and isinstance(value, str)]
        return own + _texts(list(node.values()))
    return [text for each in node for text in _texts(each)] if isinstance(node, list) else []
