"""Account, card and telephone numbers, which people write in groups or as one."""

import re

from cluspr_es.text.analysis import fold

_GROUP = r"[a-z]*[0-9][a-z0-9]*"
_CODE = re.compile(rf"(?<![\w.,:/-]){_GROUP}(?:[ -][a-z]{{4}}(?=[ -]{_GROUP}))?(?:[ -]{_GROUP})*+(?!\w|[.,:/-]\w)")
_DIGITS = 9  # more than a date has
_LONGEST = 40


def _groups(written: str) -> tuple[str, ...]:
    groups = tuple(re.split("[ -]", written))
    digits, length = sum(map(str.isdigit, written)), sum(map(len, groups))
    return groups if digits >= _DIGITS and length <= min(_LONGEST, 2 * digits) else ()


def as_code(text: str) -> tuple[str, ...]:
    """Its groups, if the whole text is such a number."""
    found = _CODE.fullmatch(" ".join(fold(text).split()))
    return _groups(found[0]) if found else ()


def codes_in(text: str) -> list[tuple[str, ...]]:
    return [groups for written in _CODE.findall(fold(text)) if (groups := _groups(written))]
