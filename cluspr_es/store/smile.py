"""Pages as lines of a `_bulk` request in Smile, Jackson's binary JSON.

A server keeps a document as it was sent. In JSON a page would be base64, and a third larger; Smile has raw bytes.
But the byte FF ends a line there, so it is escaped, which costs under 1%. A mark tells such a value from one that was
sent as JSON. Either way, the server answers in JSON.
"""

CONTENT_TYPE = "application/smile"

_HEADER = b":)\n\x04"  # the flag allows raw bytes
_OPEN, _CLOSE, _TEXT, _END_OF_TEXT, _RAW, _END_OF_LINE = b"\xfa", b"\xfb", b"\xe4", b"\xfc", b"\xfd", b"\xff"
_ESCAPED = b"escaped:"


def page_lines(index: str, id: str, page: bytes) -> bytes:
    """`{"index": {"_index": index, "_id": id}}`, then `{"page": page}`."""
    place = _member(b"_index", _TEXT + index.encode() + _END_OF_TEXT) + _member(
        b"_id", _TEXT + id.encode() + _END_OF_TEXT
    )
    value = _ESCAPED + page.replace(b"\xfe", b"\xfe\x00").replace(b"\xff", b"\xfe\x01")
    return _line(b"index", _OPEN + place + _CLOSE) + _line(b"page", _RAW + _size(len(value)) + value)


def unescaped(value: bytes) -> bytes:
    if not value.startswith(_ESCAPED):
        return value
    return value[len(_ESCAPED) :].replace(b"\xfe\x01", b"\xff").replace(b"\xfe\x00", b"\xfe")


def _line(name: bytes, value: bytes) -> bytes:
    return b"".join([_HEADER, _OPEN, _member(name, value), _CLOSE, _END_OF_LINE])


def _member(name: bytes, value: bytes) -> bytes:
    return bytes([0x7F + len(name)]) + name + value


def _size(size: int) -> bytes:
    """Seven bits a byte, the highest first. The last byte has six, and its top bit set."""
    return bytes([size >> 20, (size >> 13) & 0x7F, (size >> 6) & 0x7F, 0x80 | (size & 0x3F)])
