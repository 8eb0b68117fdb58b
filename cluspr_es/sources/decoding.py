"""Bytes become text."""

import codecs

from cluspr_es.sources.model import UnreadableError


def encoding_of(sample: bytes) -> str:
    """The encoding of a text that starts with `sample`."""
    import chardet

    found = chardet.detect(sample, max_bytes=len(sample) or 1, prefer_superset=True, compat_names=False)["encoding"]
    if found is None:
        raise UnreadableError("not text, and not a format that can be read")
    return codecs.lookup(found).name


def decode(data: bytes, encoding: str | None) -> str:
    return data.decode(encoding or encoding_of(data)).removeprefix("\ufeff")
