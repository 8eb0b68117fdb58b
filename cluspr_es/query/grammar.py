"""The text of a query as Lark's tree. Operators of other search engines are refused here, not read as words."""

import re
from functools import cache, partial
from typing import Any

from cluspr_es.errors import QueryError
from cluspr_es.query.names import FieldNames

_GRAMMAR = r"""
sequence: either+
?either: both (_OR both)*
?both: signed (_AND signed)*
?signed: _NOT signed -> negated
       | _MINUS signed -> minus
       | _PLUS signed -> required
       | near
       | FIELD (atom | RANGE) -> field
?near: atom (NEAR atom)*
?atom: WORD | PHRASE | "(" sequence ")"

_OR.3: /OR(?![^\s("“„])/
_AND.3: /AND(?![^\s("“„])/
_NOT.3: /NOT(?![^\s("“„])/
NEAR.3: /(?i:near|w)\/\d+(?![^\s("“„])/
_PLUS.3: /\+(?=[\w("“„])/
_MINUS.3: /-(?=[\w("“„])/
FIELD.2: /([^\W\d][\w.@-]*|"[^"]+"):(?![\s:)]|\/\/|$)/
RANGE.2: /[\[{][^\]}]*[\]}]/
PHRASE.1: /["“„](\\.|[^"“”\\])*["“”](~\d*)?/
WORD: /[^\s()"“”„]+/
%ignore /\s+/
"""
_PHRASE = r'["“„](?:\\.|[^"“”\\])*["“”]'
_START, _END = r"(?<![^\s(])", r"(?![^\s)])"
_LOOSE_FILTER = re.compile(
    rf'{_START}([+-]?)([^\W\d][\w.@-]{{0,255}}|"[^"]{{1,255}}")(\s*:(?:\s*[<>]=?)?\s*|\s*(?:[<>!=]=|[<>=])\s*)|{_PHRASE}'
)
_QUOTED = re.compile(_PHRASE)
_FOREIGN = [
    (re.compile(pattern), advice)
    for pattern, advice in (
        (
            rf"{_START}(?!(?i:near|w)/\d)"
            r"(?:(?i:(?:o?near|w|pre|adj|within|prox|n|p)?/(?:\d+|[sp]|seg|sent|para))|O?NEAR\d*|ADJ\d*)"
            rf'(?![^\s()"])|{_START}AROUND\(\d+\)',
            "Write proximity as price NEAR/5 cap, or as price w/5 cap",
        ),
        (r"&&|\|\||(?<![^\s(:])!(?=[\w(=])|(?<![^\s(])XOR(?!\S)", "Write AND, OR and NOT"),
        (rf"{_START}[−–](?=[^\W\d])", "That dash is not a minus. To exclude, write -"),
        (rf"(?<!\d)\^[\d.]+{_END}", "Boosts are not supported"),
        (rf"(?<=\))~\d*|~(?:(?<!\x22~)\d\d+|\d*\.\d+){_END}", "~ takes one word, and a distance of at most 2"),
        (
            rf"(?<![^\s(:])/(?=[^/\s]{{0,200}}?[*+?|\[\\])[^/\s]{{1,200}}/{_END}",
            "Regular expressions are not supported",
        ),
        (
            r"(?<![^\s(])[\[{][^\]}]{1,100}\sTO\s[^\]}]{1,100}[\]}]",
            "A range needs a field before it, as in date:[a TO b]",
        ),
        (r"(?<=\w):(?:NOT(?![^\s(])|-(?=[^\W\d]|\())", "To exclude a value, put the minus before its field's name"),
        (r"_exists_:", "Write field:* for any value"),
    )
]


@cache
def _parser() -> Any:
    from lark import Lark

    return Lark(_GRAMMAR, start="sequence", parser="lalr")


def syntax_tree(text: str, names: FieldNames) -> Any:
    from lark import UnexpectedInput

    text = _LOOSE_FILTER.sub(partial(_tightened, names), text)
    unquoted = _QUOTED.sub('"q"', text)
    for pattern, advice in _FOREIGN:
        if found := pattern.search(unquoted):
            raise QueryError(f"{advice}: [{found[0]}]. To search for it as text, quote it.")
    try:
        return _parser().parse(text)
    except UnexpectedInput as error:
        raise _unexpected(text, error) from None


def _tightened(names: FieldNames, found: re.Match[str]) -> str:
    """`from: ana` and `date: > 2024` are filters, whereas in `Re: lease` there is no such field."""
    if not found[2]:
        return found[0]
    name, sign = found[2].strip('"'), "".join(found[3].split())
    if not sign.startswith(":"):
        if names.find(name):
            form = f"-{name}:VALUE" if sign == "!=" else f"{name}:{sign if sign[0] in '<>' else ''}VALUE"
            raise QueryError(f"To filter by {name}, write {form}. To search for it as text, quote it.")
        return found[0]
    if not names.introduces_value(name):
        return found[0]
    if re.match(r"\)|(?:AND|OR)(?!\S)|$", found.string[found.end() : found.end() + 4]):
        raise QueryError(f"{name}{sign} has no value after it.")
    return f"{found[1]}{found[2]}{sign}"


def _unexpected(text: str, error: Any) -> QueryError:
    ended = getattr(getattr(error, "token", None), "type", "") == "$END"
    at = len(text.rstrip()) if ended else error.pos_in_stream
    if ended:
        problem = "ends too early: a word or a closing bracket is missing"
    else:
        problem = "has a quote that is not closed" if text[at] in '"“”„' else "has something unexpected"
    start = max(0, at - 60)
    excerpt = re.sub(r"\s", " ", text[start : at + 20])
    return QueryError(f"The query {problem} (character {at + 1}):\n  {excerpt}\n  {' ' * (at - start)}^")
