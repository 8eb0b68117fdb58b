"""The few statements of Painless that only set fields. Nothing is evaluated: each is recognised, or refused."""

import re
from copy import deepcopy
from typing import Any, Literal, NamedTuple

import msgspec

from cluspr_es.server.protocol import Json, Refusal, Strict, convert

_STRING = r"""'[^'\\]*'|"[^"\\]*\""""
_PATH = rf"(?:\.\w+|\[(?:{_STRING})\])+"
_VALUE = rf"params{_PATH}|{_STRING}|-?\d{{1,18}}(?:\.\d{{1,18}})?|true|false|null"
_STATEMENT = re.compile(
    rf"""\s*(?:
        for\s*\(\s*(?P<entry>\w+)\s+in\s+params\.entrySet\(\)\s*\)\s*
            \{{\s*ctx\._source\[(?P=entry)\.getKey\(\)\]\s*=\s*(?P=entry)\.getValue\(\);?\s*\}};?
      | ctx\._source(?P<path>{_PATH})?
            (?:\.(?P<call>add|remove)\(\s*(?P<argument>{_VALUE})\s*\)
              | \s*(?P<operator>[-+]?=)\s*(?P<value>{_VALUE})
              | \s*(?P<step>\+\+|--))
            \s*(?:;|$)
    )\s*""",
    re.VERBOSE,
)
_LONGEST = 10_000


class _Script(Strict):
    source: str
    lang: Literal["painless"] = "painless"
    params: Json = {}  # noqa: RUF012


class _Statement(NamedTuple):
    path: list[str]
    operator: str
    value: Any


def _keys(path: str) -> list[str]:
    return [bare or quoted[1:-1] for bare, quoted in re.findall(rf"\.(\w+)|\[({_STRING})\]", path)]


class Script:
    def __init__(self, given: Any) -> None:
        script = convert({"source": given} if isinstance(given, str) else given, _Script, "[script]")
        self._params, self._statements, at = script.params, list[_Statement](), 0
        while at < len(script.source):
            if len(script.source) > _LONGEST or not (found := _STATEMENT.match(script.source, at)):
                raise Refusal(
                    f"The script is not supported from [{script.source[at:].strip()[:60]}]. It may only use =, +=, -=, "
                    "++, --, add() and remove() on fields of ctx._source, with constants or params."
                )
            self._statements += self._read(found)
            at = found.end()

    def _read(self, found: re.Match[str]) -> list[_Statement]:
        if found["entry"]:
            return [_Statement([name], "=", value) for name, value in self._params.items()]
        path = _keys(found["path"] or "")
        if found["step"]:
            return [_Statement(path, f"{found['step'][0]}=", 1)]
        return [_Statement(path, found["call"] or found["operator"], self._value(found["argument"] or found["value"]))]

    def _value(self, typed: str) -> Any:
        if not typed.startswith("params"):
            try:
                return typed[1:-1] if typed[0] in "'\"" else msgspec.json.decode(typed)
            except msgspec.DecodeError:
                raise Refusal(f"The number [{typed}] in the script is not supported.") from None
        value: Any = self._params
        for key in _keys(typed):
            value = value.get(key) if isinstance(value, dict) else None
        return value

    def applied(self, source: Json) -> Json:
        source = deepcopy(source)
        for statement in self._statements:
            try:
                _apply(source, statement._replace(value=deepcopy(statement.value)))
            except KeyError, IndexError, TypeError, AttributeError:
                reason = f"[{statement.operator}] cannot be applied to [{'.'.join(statement.path)}] of this document."
                raise Refusal(reason, type="script_exception") from None
        return source


def _apply(target: Any, statement: _Statement) -> None:
    path, operator, value = statement
    for key in path if operator in ("add", "remove") else path[:-1]:
        target = target[key]
    if operator == "add":
        target.append(value)
    elif operator == "remove":
        dict.pop(target, value, None)
    elif operator == "=":
        target[path[-1]] = value
    elif isinstance(old := target[path[-1]], list | bool) or isinstance(value, bool):
        raise TypeError
    else:
        target[path[-1]] = old + value if operator == "+=" else old - value
