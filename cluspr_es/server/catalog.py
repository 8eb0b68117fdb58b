"""The collections that the service shows, and who may do what with each.

The owner may do anything. A user may read, and as a writer change, the collection that has them as a user. A writer of
the first collection may also make others, which are then theirs. Users and made collections are read from the store for
every request that depends on them, so no edge acts on an old list.
"""

import asyncio
import hmac
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from cluspr_es.collection import OWNER, READER, WRITER, Collection, Made
from cluspr_es.errors import NotFoundError, UsageError
from cluspr_es.server.protocol import Refusal
from cluspr_es.server.running import Runner
from cluspr_es.server.source import is_named
from cluspr_es.server.workers import Address
from cluspr_es.server.writing import Writer

MAX_MADE = 50

_RANKS = [None, READER, WRITER, OWNER]


class Caller(NamedTuple):
    name: str
    role: str
    home: str  # the collection of which they are a user
    digest: str = ""


class Served:
    def __init__(self, docs: Collection, made: Made | None = None) -> None:
        self.docs, self.name, self.made = docs, docs.name, made
        self.address = Address(docs.name, made)
        self.writer = Writer(docs)
        self._trail = docs.trail()

    def note(self, caller: Caller, action: str, request: Any = None, ids: Sequence[str] = ()) -> None:
        """It raises if the trail cannot be written, and so comes before an answer or a change."""
        self._trail.note(caller.name, action, _without_vectors(request), list(ids))


def _without_vectors(value: Any, depth: int = 0) -> Any:
    if isinstance(value, list) and depth < 32:
        return [_without_vectors(each, depth + 1) for each in value]
    if isinstance(value, dict) and depth < 32:
        return {key: _without_vectors(each, depth + 1) for key, each in value.items() if key != "query_vector"}
    return value


def no_index(name: str) -> Refusal:
    return Refusal(f"no such index [{name}]", 404, "index_not_found_exception")


class Catalog:
    def __init__(self, given: Sequence[Collection], token: str, runner: Runner) -> None:
        self._given = {docs.name: Served(docs) for docs in given}
        self.first = self._given[given[0].name]
        self._token = token.encode()
        self._runner = runner
        self._opened: dict[str, Served] = {}
        self._changing = asyncio.Lock()

    async def identify(self, offered: Sequence[str]) -> Caller | None:
        if any(hmac.compare_digest(token.encode(), self._token) for token in offered):
            return Caller(OWNER, OWNER, self.first.name)
        for token in offered:
            home = token.rpartition(".")[0]
            if (
                home
                and (served := await self._find(home))
                and (user := (await self._runner.team(served.docs)).holder(token))
            ):
                return Caller(user.name, user.role, home, user.digest)
        return None

    async def _find(self, name: str) -> Served | None:
        if name in self._given:
            return self._given[name]
        return await self._open(next((each for each in await self._made() if each.name == name), None))

    async def _made(self) -> Sequence[Made]:
        made = (await self._runner.team(self.first.docs)).made
        if not self._changing.locked():
            for name in [name for name, served in self._opened.items() if served.made not in made]:
                self._opened.pop(name).docs.close()  # it was dropped elsewhere, or has a new key
        return made

    async def _open(self, made: Made | None) -> Served | None:
        if made and not self._is_open(made):
            async with self._changing:
                with suppress(NotFoundError):
                    if not self._is_open(made):
                        self._opened[made.name] = Served(
                            await asyncio.to_thread(self.first.docs.open_beside, made), made
                        )
        return self._opened[made.name] if made and self._is_open(made) else None

    def _is_open(self, made: Made) -> bool:
        return made.name in self._opened and self._opened[made.name].made == made

    def role(self, caller: Caller, name: str, made: Made | None) -> str | None:
        if caller.role == OWNER or (made and made.maker == caller.digest):
            return OWNER
        return caller.role if name == caller.home else None

    def _may_make(self, caller: Caller) -> bool:
        return caller.role != READER and caller.home == self.first.name

    async def _denied(self, caller: Caller, what: str) -> Refusal:
        if home := await self._find(caller.home):
            home.note(caller, "denied", what[:200])
        return Refusal(f"The user [{caller.name}] may not {what}.", 403, "security_exception")

    async def one(self, caller: Caller, name: str, needs: str = READER, create: bool = False) -> Served:
        """Only someone who could make an index learns that a name is free."""
        if not (served := await self._find(name)) and self._may_make(caller):
            if not create:
                raise no_index(name)
            served = await self.make(caller, name, exist_ok=True)
        if not served or _RANKS.index(self.role(caller, name, served.made)) < _RANKS.index(needs):
            verb = {READER: "read", WRITER: "change", OWNER: "delete"}[needs]
            raise await self._denied(caller, f"{verb} [{name}]")
        return served

    async def several(self, caller: Caller, expression: str | None, lenient: bool = False) -> list[Served]:
        """Names and patterns between commas. A pattern finds only what the caller may read."""
        found: dict[str, Served] = {}
        for part in (expression or "_all").split(","):
            if part.startswith("-") and found:
                found = {name: each for name, each in found.items() if not is_named(name, [part[1:]])}
            elif part == "_all" or "*" in part:
                found |= {each.name: each for each in await self._fitting(caller, "*" if part == "_all" else part)}
            else:
                try:
                    found[part] = await self.one(caller, part)
                except Refusal as refusal:
                    if not lenient or refusal.status != 404:
                        raise
        return list(found.values())

    async def _fitting(self, caller: Caller, pattern: str) -> list[Served]:
        known: dict[str, Made | None] = {each.name: each for each in await self._made()} | dict.fromkeys(self._given)
        names = [name for name in sorted(known) if is_named(name, [pattern]) and self.role(caller, name, known[name])]
        return list(filter(None, [self._given.get(name) or await self._open(known[name]) for name in names]))

    async def make(self, caller: Caller, name: str, exist_ok: bool = False) -> Served:
        if not self._may_make(caller):
            raise await self._denied(caller, f"create [{name}]")
        if not (served := await self._find(name)):
            async with self._changing:
                if not (served := self._opened.get(name)):
                    return await self._make(caller, name)
        if not exist_ok:
            raise Refusal(f"index [{name}] already exists", type="resource_already_exists_exception")
        return served

    async def _make(self, caller: Caller, name: str) -> Served:
        if name in ("health", "metrics", "ui"):
            raise Refusal(f"The name [{name}] is one of the service's own paths.", type="invalid_index_name_exception")
        if len(await self._made()) >= MAX_MADE:
            raise Refusal(f"The limit of {MAX_MADE} indices made through the service is reached.")
        self.first.note(caller, "create index", name[:200])
        try:
            async with self.first.writer.turn:
                docs = await asyncio.to_thread(self.first.docs.make_beside, name, caller.digest)
        except UsageError as error:
            raise Refusal(str(error), type="invalid_index_name_exception") from None
        self._opened[name] = Served(docs, next(each for each in await self._made() if each.name == name))
        return self._opened[name]

    async def drop(self, caller: Caller, name: str) -> None:
        served = await self.one(caller, name, OWNER)
        if not served.made:
            reason = f"[{name}] was given to the service, not made through it. Its operator can use `cluspr drop`."
            raise Refusal(reason, 403, "security_exception")
        async with self._changing, served.writer.turn, self.first.writer.turn:
            if self._opened.get(name) is not served:
                raise no_index(name)
            self.first.note(caller, "delete index", name)
            await asyncio.to_thread(served.docs.drop)
            self._opened.pop(name).docs.close()
            await asyncio.to_thread(self.first.docs.change_team, lambda team: team.with_made(name, None))

    def close(self) -> None:
        while self._opened:
            self._opened.popitem()[1].docs.close()
