"""Marked text as the page takes it. Offsets would not do: JavaScript counts characters in another way."""

from collections.abc import Sequence

from cluspr_es.documents import Highlight

Pieces = list[tuple[str, str]]  # each some text, and "own", "related" or ""


def pieces(text: str, highlights: Sequence[Highlight], longest: int | None = None) -> Pieces:
    """A text past the `longest` is cut down to a stretch with its first mark."""
    at, limit = 0, len(text)
    if longest and limit > longest:
        at = max(highlights[0].start - longest // 2, 0) if highlights and highlights[0].end > longest else 0
        limit = min(at + longest, limit)
    found = [("…" * (at > 0), "")]
    for start, end, related in highlights:
        if at <= start < limit:
            found += (text[at:start], ""), (text[start:end], "related" if related else "own")
            at = end
    found.append((text[at:limit] + "…" * (max(at, limit) < len(text)), ""))
    return [piece for piece in found if piece[0]]
