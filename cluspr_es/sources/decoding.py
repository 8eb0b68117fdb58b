"""Stored bytes become text: compression, size limits and encodings."""

import bz2
import codecs
import gzip
import lzma
import re
import zlib
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any, cast

from cluspr_es.sources.model import MAX_BYTES, MB, Allowance, Content, UnreadableError, reason, too_large

HEAD_BYTES = 4096
_LARGE = 4 * MB
DAMAGE = EOFError, OSError, zlib.error, lzma.LZMAError  # what reading a compressed stream may raise

_COMPRESSED: list[tuple[re.Pattern[bytes], Callable[[IO[bytes]], Any]]] = [
    (re.compile(rb"\x1f\x8b"), gzip.open),
    (re.compile(rb"BZh[1-9]1AY&SY"), bz2.open),
    (re.compile(rb"\xfd7zXZ\0"), lzma.open),
]


def expanded(stream: IO[bytes], allowance: Allowance) -> IO[bytes]:
    """`stream`, unpacked if it is compressed. It is measured first, so a bomb is refused before any of it is used."""
    head = head_of(stream)
    unpack = next((unpack for signature, unpack in _COMPRESSED if signature.match(head)), None)
    if unpack is None:
        return stream
    unpacked = unpack(stream)
    with suppress(*DAMAGE):  # reported by the reader that gets that far
        while size := len(unpacked.read(MB)):
            allowance.spend(size)
    stream.seek(0)
    return cast(IO[bytes], unpack(stream))


def head_of(stream: IO[bytes]) -> bytes:
    head = stream.read(HEAD_BYTES)
    stream.seek(0)
    return head


def read_whole(stream: IO[bytes]) -> bytes:
    if stream.seek(0, 2) > MAX_BYTES:
        raise too_large("it holds")
    stream.seek(0)
    return stream.read()


def read_line[T: (str, bytes)](stream: IO[T]) -> T:
    line = stream.readline(MAX_BYTES)
    if len(line) >= MAX_BYTES:
        raise too_large("a line is")
    return line


def decode(data: bytes, encoding: str | None = None) -> str:
    return data.decode(encoding or encoding_of(data)).removeprefix("\ufeff")


def require_text(stream: IO[bytes], encoding: str | None) -> None:
    """A large file that is no text is told by its start, and need not be held in memory."""
    if stream.seek(0, 2) > _LARGE and not encoding:
        stream.seek(0)
        encoding_of(stream.read(MB))
    stream.seek(0)


def read_text(data: bytes, encoding: str | None) -> Content:
    """A damaged text is still read, and the damage is reported."""
    encoding = encoding or encoding_of(data)
    try:
        return Content(decode(data, encoding))
    except UnicodeDecodeError as error:
        text = data.decode(encoding, "replace").removeprefix("\ufeff")
        return Content(text, problems=[f"byte {error.start}: {reason(error)}"])


def encoding_of(sample: bytes) -> str:
    if _is_utf8(sample):
        return "utf-8"
    import chardet

    found = chardet.detect(sample, max_bytes=len(sample), prefer_superset=True, compat_names=False)["encoding"]
    if found is None:
        raise UnreadableError("not text, and not a format that can be read")
    return codecs.lookup(found).name


def _is_utf8(sample: bytes) -> bool:
    """Also with a few damaged bytes, for which a detector would name some code page and garble the whole text."""
    if _has_many_nuls(sample) or (b"\x1b" in sample and b"\x1b$" in sample):  # UTF-16 and ISO 2022 can pass for it
        return False
    if sample.isascii():
        return True
    sound = sample.decode(errors="ignore").encode()
    damaged = len(sample) - len(sound)
    return not damaged or 8 * damaged <= len(sound) - len(sound.decode("ascii", "ignore"))


def _has_many_nuls(sample: bytes) -> bool:
    """More than the padding that old text files have here and there."""
    if b"\0" not in sample:
        return False
    nuls = sample.count(b"\0")
    return 2 * nuls >= len(sample) or 50 * len(re.findall(rb"\0+", sample[:MB])) > min(len(sample), MB)


def encoding_of_stream(stream: IO[bytes]) -> str:
    """Judged from the first stretch that is not plain ASCII, however far in it is."""
    sample = b""
    with suppress(EOFError):
        while (sample := stream.read(MB)) and sample.isascii() and b"\0" not in sample and b"\x1b" not in sample:
            pass
        sample += stream.read(MB)
    stream.seek(0)
    return encoding_of(sample)


def valid(text: str) -> str:
    """Without the lone surrogates that a damaged file can yield, which UTF-8 cannot hold."""
    return text if text.isascii() else re.sub("[\ud800-\udfff]", "\ufffd", text)
