"""Where a document came from."""

from typing import NamedTuple


class Origin(NamedTuple):
    """Both names are empty for a document from a stream or a program."""

    source: str = ""
    file: str = ""
    file_time: bool = False  # its field `modified` is the time of that file, and so no part of its content


NO_ORIGIN = Origin()
