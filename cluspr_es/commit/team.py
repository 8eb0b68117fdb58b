"""Who may use a collection through the service, and the collections that were made through it."""

import hashlib
import re
import secrets

import msgspec
from msgspec.structs import replace

from cluspr_es.errors import NotFoundError, UsageError

READER, WRITER, OWNER = "reader", "writer", "owner"
MAX_USERS = 1000


def digest_of(token: str) -> str:
    """A token is 256 random bits, so a quick hash hides it as well as a slow one would."""
    return hashlib.sha256(token.encode()).hexdigest()


def new_token(collection: str) -> str:
    """It names its collection, so that a service with many need ask only one."""
    return f"{collection}.{secrets.token_urlsafe(32)}"


class User(msgspec.Struct, frozen=True):
    name: str
    role: str
    digest: str


class Made(msgspec.Struct, frozen=True):
    name: str
    id: str
    maker: str  # a user's digest, or empty for the owner
    key: str  # the id of the one that it was last given


class Team(msgspec.Struct, frozen=True):
    users: tuple[User, ...] = ()
    made: tuple[Made, ...] = ()

    def holder(self, token: str) -> User | None:
        digest = digest_of(token)
        return next((user for user in self.users if user.digest == digest), None)

    def with_user(self, name: str, role: str, token: str) -> Team:
        if role not in (READER, WRITER):
            raise UsageError(f"A role is {READER} or {WRITER}.")
        if not re.fullmatch(r"\w[\w.@+-]{0,127}", name) or name.casefold() == OWNER:
            raise UsageError(f"A user's name has up to 128 letters, digits and . @ + - _, and is not {OWNER!r}.")
        if any(user.name.casefold() == name.casefold() for user in self.users):
            raise UsageError(f"There is a user {name!r} already. For a new token or role, remove it first.")
        if len(self.users) >= MAX_USERS:
            raise UsageError(f"A collection has at most {MAX_USERS:,} users.")
        return replace(self, users=(*self.users, User(name, role, digest_of(token))))

    def without_user(self, name: str) -> Team:
        if len(others := tuple(user for user in self.users if user.name != name)) == len(self.users):
            raise NotFoundError(f"There is no user {name!r}. `cluspr users list` shows them.")
        return replace(self, users=others)

    def with_made(self, name: str, made: Made | None) -> Team:
        return replace(self, made=(*(each for each in self.made if each.name != name), *filter(None, [made])))

    def replacing(self, old: Made, new: Made) -> Team:
        return self.with_made(old.name, new) if old in self.made else self
