"""A value without what only dresses its number: a currency, an accountant's brackets, the digits of another script."""

import re

from cluspr_es.text.analysis import plain_digits

_CODES = "USD|EUR|GBP|CHF|JPY|CNY|CAD|AUD|NZD|INR|SEK|NOK|DKK|PLN|CZK|BRL|MXN|ZAR|SGD|HKD"
_CURRENCY = rf"[A-Z]{{0,2}}\$|[£¥\u20a0-\u20c0]|{_CODES}|kr\.?|zł|Kč|元|円"
_NUMBER = r"[0-9](?:[0-9.,'\s]*[0-9])?|\.[0-9]+"
_AMOUNT = re.compile(
    rf"(?P<minus>-?)(?:(?P<before>{_CURRENCY})\s?(?P<inner>-?))?(?P<number>{_NUMBER})(?:[.,]-)?\s?(?P<after>{_CURRENCY})?"
)
_MAY_BE_ONE = re.compile(rf"[$£¥\u20a0-\u20c0元円]|{_CODES}|kr|zł|Kč")
_WITH_POINT = re.compile(r"(?:US)?\$|[£¥₹]|USD|GBP|JPY|CNY|INR|元|円")  # where a comma never marks decimals
_THOUSANDS = re.compile(r"[1-9][0-9]{0,2}(?:,[0-9]{2,3})*,[0-9]{3}(?:\.[0-9]+)?")
_POINTED_THOUSANDS = re.compile(r"[1-9][0-9]{0,2}(?:\.[0-9]{3})+")
_SIGNS = str.maketrans({"\u2212": "-", "\u066b": ".", "\u066c": " ", "\u2019": "'"})
_SIGNS |= str.maketrans(dict(zip("．，－＄￥", ".,-$¥", strict=True)))


def plain_amount(value: str) -> str:
    """`($1,250)` is -1250. Anything that is no amount comes back with only its digits changed."""
    if not value.isascii():
        value = plain_digits(value).translate(_SIGNS)
    if not _MAY_BE_ONE.search(value):
        return value
    in_brackets = value[0] + value[-1] == "()"
    found = _AMOUNT.fullmatch(value[1:-1] if in_brackets else value)
    if not found or bool(found["before"]) == bool(found["after"]):
        return value
    number = _ungrouped(found["number"], found["before"] or found["after"])
    return f"-{number}" if in_brackets or found["minus"] or found["inner"] else number


def _ungrouped(number: str, currency: str) -> str:
    """1.234 € may be a price of fuel, so it becomes 1,234, which is known to have two readings."""
    if _WITH_POINT.fullmatch(currency):
        return number.replace(",", "") if _THOUSANDS.fullmatch(number) else number
    if _POINTED_THOUSANDS.fullmatch(number):
        return number.replace(".", "," if number.count(".") == 1 else "")
    return number
