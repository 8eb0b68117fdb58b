"""Mending what typesetting does to a PDF's words: accents that stand apart, and hyphens at the ends of lines."""

import re
import unicodedata
from collections.abc import Sequence

import pypdfium2
from pypdfium2 import raw

_ACCENTS = dict(
    zip("´`¨ˆ˜¸ˇ˘˙˚˝¯˛", "\u0301\u0300\u0308\u0302\u0303\u0327\u030c\u0306\u0307\u030a\u030b\u0304\u0328", strict=True)
)
_ACCENT = re.compile(f"[{''.join(_ACCENTS)}]")
_BREAK = "\ufffe"  # PDFium's mark for a hyphen at the end of a line
_BROKEN = re.compile(rf"(?<!\w)(\w++){_BREAK}(?=(\w+))")
_AT_A_PAGES_END = re.compile(r"(?<=[^\W\d_])-\s*(\n\d{1,4}\s*)?$")


def with_accents(page: pypdfium2.PdfTextPage) -> str:
    """TeX draws an accent, and then its letter in the same place. One that overlaps no letter is an apostrophe."""
    text = page.get_text_range()
    characters = list(text) if _ACCENT.search(text) else []
    for at in [found.start() for found in _ACCENT.finditer(text)]:
        for other in (at + 1, at - 1):
            if text[other : other + 1].isalpha() and _is_above(page, at, other):
                letter = characters[other].replace("ı", "i")
                characters[at], characters[other] = "", unicodedata.normalize("NFC", letter + _ACCENTS[text[at]])
                break
    return "".join(characters) or text


def _is_above(page: pypdfium2.PdfTextPage, accent: int, letter: int) -> bool:
    places = [raw.FPDFText_GetCharIndexFromTextIndex(page, at) for at in (accent, letter)]
    if min(places) < 0:
        return False
    (left, _, right, _), (start, _, end, _) = map(page.get_charbox, places)
    return bool(start <= (left + right) / 2 <= end)


def dehyphenated(pages: Sequence[str]) -> str:
    """A word that a line's end breaks may be `main-tenance` or `third-party`.

    The document's other words decide where they can. Otherwise it is joined, and its other reading follows the text.
    """
    text = "".join(map(_page_end, pages, [*pages[1:], ""], strict=False)).strip()
    if _BREAK not in text:
        return text
    unbroken = re.sub(rf"(?<!\w)\w*+(?:{_BREAK}\w*)+", " ", text).lower()
    words, compounds = set(re.findall(r"\w+", unbroken)), set(re.findall(r"(?<!\w)(?=(\w++-\w+))", unbroken))
    others: dict[str, None] = {}

    def mended(found: re.Match[str]) -> str:
        start, end = found[1], found[2]
        if (start + end).lower() in words:
            return start
        is_named = (end[0].isupper() and not start.isupper()) or not (start + end).isalpha()
        is_compound = is_named or f"{start}-{end}".lower() in compounds
        others[start + end if is_compound else f"{start}-{end}"] = None
        return f"{start}-" if is_compound else start

    text = _BROKEN.sub(mended, text).replace(_BREAK, "-")
    return f"{text}\n\n{', '.join(others)}" if others else text


def _page_end(page: str, following: str) -> str:
    """A word may also run on to the next page, past the page's number."""
    broken = _AT_A_PAGES_END.search(page, max(len(page) - 40, 0)) if following[:1].islower() else None
    return page[: broken.start()] + _BREAK if broken else f"{page}\n\n"
