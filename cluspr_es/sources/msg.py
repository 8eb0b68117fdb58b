"""An Outlook item saved as a file."""

import io
import re
from contextlib import suppress
from functools import partial

from olefile import OleFileIO
from oxmsg.domain import model
from oxmsg.properties import Properties as Listed
from oxmsg.storage import Storage

from cluspr_es.sources.model import Content, Reading
from cluspr_es.sources.outlook import Attached, Item, Narrow, Properties, read_item

_STREAM = re.compile(r"__substg1\.0_([0-9A-F]{4})(001E|001F|0102)", re.IGNORECASE)
_ATTACHED_MESSAGE = "__substg1.0_3701000D"
_ATTACHED_HEADER = 24  # bytes before the properties of a message within another
_INTEGER, _TIME = 0x0003, 0x0040


def read_msg(data: bytes, how: Reading) -> Content:
    with OleFileIO(io.BytesIO(data)) as file:
        return read_item(_item(Storage.from_ole(file), model.MSG_HDR_OFFSET), how)


def _item(storage: Storage, header: int) -> Item:
    recipients = [_properties(each, model.RECIP_HDR_OFFSET) for each in storage.iter_recipient_storages()]
    attachments = [partial(_attached, each) for each in storage.iter_attachment_storages()]
    return Item(_properties(storage, header), recipients, attachments)


def _attached(storage: Storage) -> Attached:
    inner = next((each for each in storage.storages if each.name == _ATTACHED_MESSAGE), None)
    is_message = inner and any(stream.name.startswith("__properties") for stream in inner.streams)
    message = _item(inner, _ATTACHED_HEADER) if inner and is_message else None
    return Attached(_properties(storage, model.ATTACH_HDR_OFFSET), message)


def _properties(storage: Storage, header: int) -> Properties:
    """Text is taken as bytes, since only the whole message tells its code page."""
    found: Properties = {}
    for stream in storage.streams:
        if named := _STREAM.fullmatch(stream.name):
            data, kind = stream.bytes_, named[2].upper()
            found[int(named[1], 16)] = (
                data.decode("utf-16-le", "replace") if kind == "001F" else Narrow(data) if kind == "001E" else data
            )
    for each in Listed(storage, header):
        if each.ptyp in (_INTEGER, _TIME):
            with suppress(OverflowError):  # "never" is a time past the year 9999
                found[each.pid] = each.value
    return found
