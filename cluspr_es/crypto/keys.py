"""Everything derived from a master key: HMAC tokens, page ids, sealed pages and the sealed manifest."""

import hashlib
import os
import struct
import zlib
from base64 import urlsafe_b64encode
from collections.abc import Iterable
from functools import lru_cache
from operator import methodcaller
from typing import NamedTuple

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.hmac import HMAC
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from cluspr_es.errors import IntegrityError, UsageError

FORMAT = 2  # of what this version writes; every earlier one is migrated
PAGE = 4096
NONCE, TAG = 12, 16
PAYLOAD = PAGE - NONCE - TAG

_MAGIC = b"cluspr"
_HEADER = struct.Struct(">6sH16s8s16s")  # magic, format, collection id, key id, salt of this manifest
_SMALLEST_MANIFEST = 16384


def derive(secret: bytes, purpose: bytes, salt: bytes | None = None) -> bytes:
    return HKDF(SHA256(), 32, salt, b"cluspr " + purpose).derive(secret)


def key_id(secret: bytes) -> str:
    return derive(secret, b"key id")[:8].hex()


def seal(cipher: AESGCM, data: bytes, context: bytes) -> bytes:
    nonce = os.urandom(NONCE)
    return nonce + cipher.encrypt(nonce, data, context)


def unseal(cipher: AESGCM, sealed: bytes, context: bytes) -> bytes:
    try:
        return cipher.decrypt(sealed[:NONCE], sealed[NONCE:], context)
    except InvalidTag, ValueError:
        raise _altered() from None


def _altered() -> IntegrityError:
    return IntegrityError("Stored data was altered: it fails authentication.")


def _mac(keyed: HMAC, message: bytes) -> bytes:
    mac = keyed.copy()
    mac.update(message)
    return mac.finalize()


class Header(NamedTuple):
    """The readable part of a manifest, which says which key opens the rest, and in what format it is."""

    collection: str
    key: str
    format: int = FORMAT


def read_header(sealed: bytes) -> Header:
    """The checksum only tells damage from a wrong key. Authentication comes when the manifest is opened."""
    body, checksum = sealed[:-4], sealed[-4:]
    if len(body) < _HEADER.size or not body.startswith(_MAGIC) or zlib.crc32(body).to_bytes(4) != checksum:
        raise IntegrityError("The collection's manifest is damaged. Restore the store from a backup.")
    _, version, collection, key, _ = _HEADER.unpack_from(body)
    if not 1 <= version <= FORMAT:
        raise UsageError(f"The collection has format {version}; this version knows up to {FORMAT}. Upgrade cluspr-es.")
    return Header(collection.hex(), key.hex(), version)


class FileCipher:
    """Names, seals and opens the pages of one file."""

    def __init__(self, key: bytes, names: HMAC, owner: bytes, file: bytes) -> None:
        """`owner` is the collection's format and id."""
        self._cipher = AESGCM(key)
        self._names = names
        self._file = file
        self._context = owner + file

    def page_id(self, number: int) -> str:
        return urlsafe_b64encode(_mac(self._names, self._file + number.to_bytes(8))[:15]).decode()

    def seal(self, number: int, data: bytes) -> bytes:
        return seal(self._cipher, data.ljust(PAYLOAD, b"\0"), self._context + number.to_bytes(8))

    def open(self, number: int, page: bytes) -> bytes:
        return unseal(self._cipher, page, self._context + number.to_bytes(8))

    def open_run(self, first: int, pages: bytes) -> bytes:
        """Neighbouring pages, end to end."""
        decrypt, context, opened = self._cipher.decrypt, self._context, []
        try:
            for number, at in enumerate(range(0, len(pages), PAGE), first):
                opened.append(
                    decrypt(pages[at : at + NONCE], pages[at + NONCE : at + PAGE], context + number.to_bytes(8))
                )
        except InvalidTag, ValueError:
            raise _altered() from None
        return b"".join(opened)

    def opens(self, number: int, page: bytes) -> bool:
        try:
            return len(self.open(number, page)) == PAYLOAD
        except IntegrityError:
            return False


class Keys:
    """The keys of one collection.

    `legacy` opens nothing. A later key's manifests quote it, to show that whoever made that key held this one.
    """

    def __init__(self, secret: bytes, collection: str, format: int = FORMAT) -> None:
        self.header = Header(collection, key_id(secret), format)
        self._collection = salt = bytes.fromhex(collection)
        self.legacy = derive(secret, b"legacy", salt).hex()
        self._tokens = HMAC(derive(secret, b"tokens", salt), SHA256())
        self._names = HMAC(derive(secret, b"page ids", salt), SHA256())
        self._pages = derive(secret, b"pages", salt)
        self._manifest = derive(secret, b"manifest", salt)
        self._cache = derive(secret, b"cache", salt)
        self._audit = derive(secret, b"audit", salt)
        self._ids = _keyed_hash(derive(secret, b"document ids", salt), 10)
        self._contents = _keyed_hash(derive(secret, b"contents", salt), 6)

    def tokens(self, terms: Iterable[str]) -> bytes:
        """Eight bytes for each term."""
        return b"".join([_mac(self._tokens, term.encode())[:8] for term in terms])

    def identities(self, ids: Iterable[str]) -> bytes:
        """Ten bytes for each document id. One that is not valid Unicode gets an identity that no document has."""
        return _digests(self._ids, map(methodcaller("encode", "utf-8", "surrogatepass"), ids))

    def digests(self, contents: Iterable[bytes]) -> bytes:
        """Six bytes for each content, to tell whether a document has changed."""
        return _digests(self._contents, contents)

    def file(self, file: bytes) -> FileCipher:
        owner = self.header.format.to_bytes(2) + self._collection
        return FileCipher(derive(self._pages, b"file", file), self._names, owner, file)

    def seal_manifest(self, data: bytes) -> bytes:
        """Padded to a power of two. Each has its own key, since a busy collection writes very many."""
        salt = os.urandom(16)
        header = _HEADER.pack(_MAGIC, self.header.format, self._collection, bytes.fromhex(self.header.key), salt)
        size = max(_SMALLEST_MANIFEST, 1 << (len(data) + 3).bit_length())
        padded = (len(data).to_bytes(4) + data).ljust(size, b"\0")
        body = header + seal(AESGCM(derive(self._manifest, b"file", salt)), padded, header)
        return body + zlib.crc32(body).to_bytes(4)

    def open_manifest(self, sealed: bytes) -> bytes:
        header = sealed[: _HEADER.size]
        padded = unseal(AESGCM(derive(self._manifest, b"file", header[-16:])), sealed[_HEADER.size : -4], header)
        return padded[4 : 4 + int.from_bytes(padded[:4])]

    def seal_entry(self, data: bytes, run: bytes) -> bytes:
        """Of an audit trail. Each run of the service has its own key, since it may write very many."""
        return seal(_run_cipher(self._audit, run), data, b"")

    def open_entry(self, sealed: bytes, run: bytes) -> bytes:
        return unseal(_run_cipher(self._audit, run), sealed, b"")

    def seal_cache(self, data: bytes) -> bytes:
        return seal(AESGCM(self._cache), data, b"")

    def open_cache(self, sealed: bytes) -> bytes:
        return unseal(AESGCM(self._cache), sealed, b"")


@lru_cache(64)
def _run_cipher(key: bytes, run: bytes) -> AESGCM:
    return AESGCM(derive(key, b"file", run))


def new_fingerprint_key() -> bytes:
    return os.urandom(32)


def fingerprints(key: bytes, messages: Iterable[bytes]) -> bytes:
    """Eight bytes for each message, under a key that is no master key's, and so outlives a rotation."""
    return _digests(_keyed_hash(key, 8), messages)


def _keyed_hash(key: bytes, size: int) -> hashlib.blake2b:
    """Every message starts with a zero byte, which makes BLAKE2b absorb its key here, once."""
    return hashlib.blake2b(b"\0", key=key, digest_size=size)


def _digests(keyed: hashlib.blake2b, messages: Iterable[bytes]) -> bytes:
    found = []
    for message in messages:
        state = keyed.copy()
        state.update(message)
        found.append(state.digest())
    return b"".join(found)
