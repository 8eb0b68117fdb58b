"""The items of an Outlook data file, folder by folder. A worker is given a few at a time."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import pypff

from cluspr_es.sources.model import Allowance, Content, Reading, UnreadableError, reason, reported
from cluspr_es.sources.outlook import DATA, Attached, Item, Narrow, Properties, read_item
from cluspr_es.sources.workers import keep_alive

Place = tuple[int, ...]  # of a folder: its number in each folder above it
Outline = tuple[list[tuple[Place, str, int]], list[str]]  # each folder's place, path and count of items; and problems

_DEEPEST = 64
_INTEGER, _NARROW, _WIDE, _TIME, _BINARY = 0x0003, 0x001E, 0x001F, 0x0040, 0x0102
_SIZE, _METHOD, _BY_VALUE = 0x0E08, 0x3705, 1


@contextmanager
def _opened(source: str | bytes) -> Iterator[Any]:
    with open(source, "rb") if isinstance(source, str) else io.BytesIO(source) as stream:
        file = pypff.file()
        try:
            file.open_file_object(stream)
        except OSError:
            raise UnreadableError("corrupt or cut short: not a whole Outlook data file") from None
        yield file.root_folder
        file.close()


def outline(source: str | bytes) -> Outline:
    found: Outline = [], []

    def visit(folder: Any, place: Place, names: tuple[str, ...]) -> None:
        path = "/".join(names[1:] or names)  # the first is only "Top of Outlook data file"
        with reported(found[1], f"folder {path}"):
            found[0].append((place, path, folder.number_of_sub_messages))
        if len(place) > _DEEPEST:
            raise UnreadableError(f"its folders are nested more than {_DEEPEST} deep")
        for at in range(folder.number_of_sub_folders):
            with reported(found[1], f"a folder in {path}"):
                inner = folder.get_sub_folder(at)
                visit(inner, (*place, at), (*names, inner.name or ""))

    with _opened(source) as root:
        visit(root, (), ())
    return found


def read_items(source: str | bytes, place: Place, start: int, end: int, how: Reading) -> list[tuple[str, Content]]:
    """Each with a suffix for its id. One that cannot be read has no suffix, and only a problem."""
    found = []
    with _opened(source) as folder:
        for at in place:
            folder = folder.get_sub_folder(at)
        for at in range(start, end):
            keep_alive()
            try:
                message = folder.get_sub_message(at)
                item = _item(message)
                own = Reading(how.options, Allowance(item.properties.get(_SIZE, 0)), how.depth)
                found.append((f"{message.identifier:x}", read_item(item, own)))
            except Exception as error:
                found.append(("", Content("", problems=[reason(error)])))
    return found


def _item(message: Any) -> Item:
    recipients = []
    with suppress(OSError):  # the names that Outlook shows are left
        recipients = list(map(_properties, message.recipients.record_sets)) if message.recipients else []
    attachments = [partial(_attached, message, at) for at in range(message.number_of_attachments)]
    return Item(_properties(message.get_record_set(0)), recipients, attachments)


def _attached(message: Any, at: int) -> Attached:
    attachment = message.get_attachment(at)
    properties = _properties(attachment.get_record_set(0))
    if properties.get(_METHOD, _BY_VALUE) == _BY_VALUE:
        return Attached(properties)
    inner = next((each for each in attachment.sub_items if isinstance(each, pypff.message)), None)
    return Attached(properties | {DATA: None}, inner and _item(inner))


def _properties(record_set: Any) -> Properties:
    found: Properties = {}
    for entry in record_set.entries:
        kind = entry.value_type
        if kind in (_INTEGER, _TIME):
            with suppress(OSError, ValueError, OverflowError):  # "never" is a time past the year 9999
                found[entry.entry_type] = entry.data_as_integer if kind == _INTEGER else entry.data_as_datetime
        elif kind in (_NARROW, _WIDE, _BINARY) and (data := entry.data):
            found[entry.entry_type] = (
                data.decode("utf-16-le", "replace") if kind == _WIDE else Narrow(data) if kind == _NARROW else data
            )
    return found
