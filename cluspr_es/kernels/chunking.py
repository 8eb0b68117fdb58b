"""Passes over UTF-8 that treat only its ASCII: cutting it into chunks, and evening its spaces."""

import cython

Index = cython.typedef(cython.Py_ssize_t)
Text = cython.typedef(cython.const[cython.uchar][::1])

_PLUS = cython.declare(cython.uchar, 43)
_SHARP = cython.declare(cython.uchar, 35)
_FOLDED = bytes(byte if byte > 127 else ord(chr(byte).lower()) if chr(byte).isalnum() else 32 for byte in range(256))
_LONG = 1 << 16  # bytes, during which other threads may run


def chunked(data: bytes) -> bytes:
    """As many bytes, with ASCII letters in lower case and with spaces between the chunks.

    A letter that stands alone keeps a `++` or a `#` after it.
    """
    found = bytearray(len(data))
    text: Text = data
    table: Text = _FOLDED
    chunks: cython.uchar[::1] = found
    if len(data) < _LONG:
        _fold(text, table, chunks)
    else:
        with cython.nogil:
            _fold(text, table, chunks)
    return bytes(found)


@cython.cfunc
@cython.nogil
@cython.exceptval(-1)
def _fold(text: Text, table: Text, chunks: cython.uchar[::1]) -> cython.int:
    for at in range(len(text)):
        chunks[at] = table[text[at]]
        if text[at] == _SHARP and _follows_lone_letter(text, at):
            after = _byte(text, at + 1)
            if not (_is_letter_or_digit(after) or after == _SHARP):
                chunks[at] = _SHARP
        elif text[at] == _PLUS and _byte(text, at - 1) == _PLUS and _follows_lone_letter(text, at - 1):
            after = _byte(text, at + 1)
            if not (_is_letter(after) or after == _PLUS):
                chunks[at - 1] = chunks[at] = _PLUS
    return 0


@cython.cfunc
@cython.nogil
def _follows_lone_letter(text: Text, at: Index) -> cython.bint:
    return _is_letter(_byte(text, at - 1)) and not _is_letter_or_digit(_byte(text, at - 2))


@cython.cfunc
@cython.nogil
def _byte(text: Text, at: Index) -> cython.uchar:
    return text[at] if 0 <= at < len(text) else 0


@cython.cfunc
@cython.nogil
def _is_letter(byte: cython.uchar) -> cython.bint:
    return 97 <= (byte | 32) <= 122


@cython.cfunc
@cython.nogil
def _is_letter_or_digit(byte: cython.uchar) -> cython.bint:
    return _is_letter(byte) or 48 <= byte <= 57


def evened(text: str) -> str:
    """With one space for each run of ASCII white space, and none at the ends."""
    data: Text = text.encode(errors="replace")
    found = bytearray(len(data) + 1)
    kept: cython.uchar[::1] = found
    size: Index = 0
    follows_space: cython.bint = True
    for at in range(len(data)):
        is_space: cython.bint = (data[at] == 32) | (cython.cast(cython.uchar, data[at] - 9) < 5)
        kept[size] = 32 if is_space else data[at]
        size += not (is_space & follows_space)
        follows_space = is_space
    return found[: size - (size > 0 and follows_space)].decode()
