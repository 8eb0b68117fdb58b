"""Cuts an mbox into its messages. The standard library's class wants a plain, writable file and holds its index."""

import re
from collections.abc import Iterator
from typing import IO

from cluspr_es.sources.model import BATCH_BYTES, MAX_BYTES, too_large

# An envelope line followed by a header, so that a sentence starting with "From" does not split a message.
_ENVELOPE = re.compile(rb"\nFrom \S*(?: .{0,200}\d:\d\d.{0,20} \d{4}.{0,80})? ?\r?\n(?=>From |[!-9;-~]{1,100}:)")
_OVERLAP = 2048  # longer than any envelope line


def split_mailbox(stream: IO[bytes]) -> Iterator[list[bytes]]:
    """The messages, without their envelope lines, a few megabytes of them at a time."""
    buffer = bytearray(b"\n" + stream.read(3).removeprefix(b"\xef\xbb\xbf"))
    while block := stream.read(BATCH_BYTES):
        searched = max(len(buffer) - _OVERLAP, 0)
        buffer += block
        messages, start = [], 0
        for envelope in _ENVELOPE.finditer(buffer, searched):
            messages.append(bytes(buffer[start : envelope.start() + 1]))
            start = envelope.end()
        buffer = buffer[start:] if start else buffer
        if len(buffer) > MAX_BYTES:
            raise too_large("a message is")
        yield [message for message in messages if not message.isspace()]
    if buffer.strip():
        yield [bytes(buffer)]


def as_sent(message: bytes) -> bytes:
    """Without the empty line that parts it from the next."""
    return message[:-2] if message.endswith(b"\n\r\n") else message[:-1] if message.endswith(b"\n\n") else message
