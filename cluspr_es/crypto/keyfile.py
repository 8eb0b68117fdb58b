"""A master key as a small JSON document, plain or under a passphrase."""

import os
import unicodedata
from typing import Annotated, Literal, Self

import msgspec
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.argon2 import Argon2id

from cluspr_es.crypto.keys import key_id, seal, unseal
from cluspr_es.errors import IntegrityError, WrongKeyError


class Stretch(msgspec.Struct):
    """Argon2id's settings. The defaults are RFC 9106's second recommendation."""

    salt: Annotated[bytes, msgspec.Meta(min_length=16)]
    iterations: Annotated[int, msgspec.Meta(ge=1, le=64)] = 3
    lanes: Annotated[int, msgspec.Meta(ge=1, le=64)] = 4
    memory_kib: Annotated[int, msgspec.Meta(ge=512, le=4 << 20)] = 64 << 10

    def cipher(self, passphrase: str) -> AESGCM:
        argon = Argon2id(
            salt=self.salt, length=32, iterations=self.iterations, lanes=self.lanes, memory_cost=self.memory_kib
        )
        return AESGCM(argon.derive(unicodedata.normalize("NFC", passphrase).encode(errors="surrogateescape")))


class KeyFile(msgspec.Struct):
    cluspr_key: Literal[1]
    id: Annotated[str, msgspec.Meta(pattern=r"^[0-9a-f]{16}\Z")]
    secret: bytes
    argon2id: Stretch | None = None

    def __repr__(self) -> str:
        return f"KeyFile({self.id})"

    @classmethod
    def wrap(cls, secret: bytes, passphrase: str | None) -> Self:
        name = key_id(secret)
        if passphrase is None:
            return cls(1, name, secret)
        stretch = Stretch(os.urandom(16))
        return cls(1, name, seal(stretch.cipher(passphrase), secret, name.encode()), stretch)

    @classmethod
    def parse(cls, data: bytes, origin: str) -> Self:
        try:
            return msgspec.json.decode(data, type=cls)
        except ValueError:
            raise WrongKeyError(f"{origin} is not a cluspr key.") from None

    def encode(self) -> bytes:
        return msgspec.json.encode(self) + b"\n"

    def unwrap(self, passphrase: str = "") -> bytes:
        secret = self.secret
        if self.argon2id:
            try:
                secret = unseal(self.argon2id.cipher(passphrase), secret, self.id.encode())
            except IntegrityError:
                raise WrongKeyError("Wrong passphrase for the key.") from None
        if key_id(secret) != self.id:
            raise WrongKeyError("The key file is damaged. Move it away, and `cluspr keys import` a backup.")
        return secret


def new_secret() -> bytes:
    return AESGCM.generate_key(256)
