"""Widening a stretch of text to a passage that can be quoted: about a thousand characters, in whole sentences."""

import re

LENGTH = 1000

_SLACK = 200  # characters by which an end may move inwards, or half as many outwards, to reach a better break
_BREAKS = [
    re.compile(pattern)
    for pattern in (r"\n\s*\n\s*", r"(?<=[.!?])\s+|(?<=[.!?][\"”’)])\s+|(?<=[。！？])", r"\n\s*", r"\s+")
]


def around(text: str, first: int, last: int) -> tuple[int, int]:
    """It holds `text[first:last]`."""
    start, end = 0, len(text)
    if len(text) > LENGTH + _SLACK // 2:
        start = max(min(first - (LENGTH - (last - first)) // 3, len(text) - LENGTH, first), 0)
        start = _break_near(text, start, start - _SLACK // 2, min(start + _SLACK, first))
        end = max(start + LENGTH, last)
        end = _break_near(text, end, max(end - _SLACK, last), end + _SLACK // 2)
    passage = text[start:end]
    start += len(passage) - len(passage.lstrip())
    return start, start + len(passage.strip())


def _break_near(text: str, wanted: int, low: int, high: int) -> int:
    """The end of a paragraph, else of a sentence, a line or a word."""
    if low <= 0 or high >= len(text):
        return 0 if low <= 0 else len(text)
    for pattern in _BREAKS:
        if places := [found.end() for found in pattern.finditer(text, low, high)]:
            return min(places, key=lambda place: abs(place - wanted))
    return wanted
