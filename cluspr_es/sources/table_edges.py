"""Rows at the edges of a table that are no records: units under the header, and a total at the foot."""

import re

from cluspr_es.fields.values import Kind, classify

_UNIT = re.compile(r"[(\[].{1,12}[)\]]|[$£¥€%]|USD|EUR|GBP|CHF|[kmc]?[gm]|[kM]Wh?|°[CF]|pcs")
_TOTAL = re.compile(r"(?i)(grand )?(totals?|sum|summe|gesamt|totaal|totale|итого|合計|合计):?")
_NUMBERS = Kind.NUMBER, Kind.ROUGH_NUMBER, Kind.UNCLEAR_NUMBER


def are_units(cells: list[str], below: list[str]) -> bool:
    """Each stands above a number."""
    filled = [(cell, under) for cell, under in zip(cells, below, strict=False) if cell]
    return 0 < len(filled) == sum(map(bool, cells)) and all(_UNIT.fullmatch(a) and _is_number(b) for a, b in filled)


def is_total(cells: list[str]) -> bool:
    label, *sums = [cell for cell in cells if cell] or [""]
    return bool(sums and _TOTAL.fullmatch(label)) and all(map(_is_number, sums))


def _is_number(cell: str) -> bool:
    return classify(cell.removesuffix("%")).kind in _NUMBERS
