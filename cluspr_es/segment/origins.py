"""Where a document came from."""

from typing import NamedTuple


class Origin(NamedTuple):
    """Both names are empty for a document from a stream or a program."""

    source: str = ""
    file: str = ""
    file_time: bool = False  # its field `modified` is the time of that file, and so no part of its content
    original: str = ""  # the SHA-256, in hex, of the bytes that it was made of, if the collection keeps those
    member: str = ""  # what follows the file's name in theirs, if they are a message or a member of an archive
    shared: bool = False  # they hold other documents too, as a table does

    @property
    def name(self) -> str:
        return self.file + self.member


NO_ORIGIN = Origin()
