"""A cell as its sheet shows it, which is what people search for: 01067, and not 1067."""

import re
from datetime import date
from decimal import ROUND_HALF_UP, Decimal
from functools import lru_cache

BUILT_IN = {"1": "0", "2": "0.00", "3": "#,##0", "4": "#,##0.00", "9": "0%", "10": "0.00%", "14": "m/d/yyyy"}
BUILT_IN |= {"15": "d-mmm-yy", "16": "d-mmm", "17": "mmm-yy", "22": "m/d/yyyy"}
BUILT_IN |= dict.fromkeys(["5", "6", "37", "38", "41", "42"], "#,##0") | dict.fromkeys(
    ["7", "8", "39", "40", "43", "44"], "#,##0.00"
)

_DECORATION = re.compile(r'"[^"]*\w[^"]*"|\[[^\]]*\]|[_*].|["\\]')
_NUMBER = re.compile(r"(?P<whole>[#0](?:[#0,() -]*[#0])?)(?:\.(?P<decimals>[0#]+))? ?(?P<percent>%?)(?![#0,./?Ee])")
_DATE = re.compile(r"(?i)(?:[dy]+|m+(?!:))(?:[-/., ]+(?:[dy]+|m+))+")
_DATE_PARTS = {"yyyy": "%Y", "yy": "%y", "mmmm": "%B", "mmm": "%b", "mm": "%m", "dddd": "%A", "ddd": "%a", "dd": "%d"}


def as_read(value: object, code: str) -> str:
    """With a format `code`, it is followed by its other spellings: `1,250.50 (1250.50 1250.5)`."""
    plain, shown = f"{value:.15g}" if isinstance(value, float) else str(value), list[str]()
    if code and isinstance(value, date):
        shown = _date(value, _bare(code))
    elif code and type(value) in (int, float):
        shown = _number(Decimal(plain), _bare(code))
    first, *others = dict.fromkeys([*shown, plain])
    return f"{first} ({' '.join(others)})" if others else first


@lru_cache(256)
def _bare(code: str) -> str:
    """Its form for positive numbers, without colours, currencies, padding and words."""
    return _DECORATION.sub("", code).partition(";")[0]


def _date(value: date, code: str) -> list[str]:
    def part(found: re.Match[str]) -> str:
        letters = found[0].lower()
        return {"d": str(value.day), "m": str(value.month)}.get(letters) or value.strftime(_DATE_PARTS.get(letters, ""))

    return [re.sub(r"(?i)d+|m+|y+", part, found[0])] if (found := _DATE.search(code)) else []


def _number(value: Decimal, code: str) -> list[str]:
    """Fractions, powers of ten and numbers in thousands are left as they are."""
    if not (found := _NUMBER.search(code)) or re.search(r"[Ee/?]|,(?![#0])", code) or not abs(value) < 10**15:
        return []
    places = min(len((found["decimals"] or "").rstrip("#")), 10)
    rounded = (value * (100 if found["percent"] else 1)).quantize(Decimal(10) ** -places, ROUND_HALF_UP)
    if "," in found["whole"] or places or found["percent"]:
        return [f"{rounded:{grouping}f}{found['percent']}" for grouping in ("," * ("," in found["whole"]), "")]
    digits, mask = f"{rounded:f}".zfill(found["whole"].count("0")), found["whole"]
    slots = sum(map(mask.count, "#0"))
    following = iter(digits[-slots:].rjust(slots))
    return [(digits[:-slots] + re.sub("[#0]", lambda _: next(following), mask)).strip(" -()"), digits]
