"""The least that is an Outlook file, written from Microsoft's specifications (MS-CFB, MS-OXMSG, MS-PST).

A message is its properties by number. Under "to" and "attached" it may have lists of such.
"""

import struct
import zlib
from datetime import datetime

SUBJECT, SENT, SENDER, SENDER_ADDRESS, BODY, HTML, CODE_PAGE = 0x37, 0x39, 0xC1A, 0xC1F, 0x1000, 0x1013, 0x3FFD
NAME, ADDRESS, ROLE, DATA, FILE_NAME, METHOD = 0x3001, 0x3003, 0xC15, 0x3701, 0x3707, 0x3705

END, FREE = 0xFFFFFFFE, 0xFFFFFFFF


class Narrow(bytes):
    """Text in a code page."""


def typed(properties):
    for tag, value in sorted((tag, value) for tag, value in properties.items() if isinstance(tag, int)):
        if isinstance(value, datetime):
            yield tag, 0x40, struct.pack("<Q", int((value - datetime(1601, 1, 1)).total_seconds()) * 10**7)
        elif isinstance(value, int):
            yield tag, 0x03, struct.pack("<I", value)
        elif isinstance(value, str):
            yield tag, 0x1F, value.encode("utf-16-le")
        elif isinstance(value, bytes):
            yield tag, 0x1E if isinstance(value, Narrow) else 0x102, bytes(value)


def padded(data, size):
    return data + bytes(-len(data) % size)


def msg(message):
    return compound_file(storage(message, 32))


def storage(properties, header):
    tree, rows = {}, bytes(header)
    for tag, kind, data in typed(properties):
        if kind not in (0x03, 0x40):
            tree[f"__substg1.0_{tag:04X}{kind:04X}"], data = data, struct.pack("<I", len(data))
        rows += struct.pack("<HHI8s", kind, tag, 6, data)
    for key, name in (("to", "recip"), ("attached", "attach")):
        tree |= {f"__{name}_version1.0_#{at:08X}": storage(each, 8) for at, each in enumerate(properties.get(key, []))}
    if isinstance(properties.get(DATA), dict):
        tree["__substg1.0_3701000D"] = storage(properties[DATA], 24)
    return tree | {"__properties_version1.0": rows}


def chain(start, length):
    return [*range(start + 1, start + length), END][:length]


def compound_file(tree):
    """Every stream is under 4 KiB, and so lies in the root's stream of small sectors."""
    entries, small, small_links = [], bytearray(), []

    def add(name, node, sibling):
        at, child, start, size = len(entries), FREE, END, 0
        entries.append(None)
        if isinstance(node, dict):
            for inner in sorted(node, key=lambda name: (len(name), name.upper()), reverse=True):
                child = add(inner, node[inner], child)
        else:
            start, size = len(small_links), len(node)
            small.extend(padded(node, 64))
            small_links.extend(chain(start, -(-size // 64)))
        kind = 5 if not at else 1 if isinstance(node, dict) else 2
        start, size = (1, len(small)) if not at else (start, size)
        name = name.encode("utf-16-le")
        entries[at] = struct.pack("<64sHBBIII36xIQ", name, len(name) + 2, kind, 1, FREE, sibling, child, start, size)
        return at

    add("Root Entry", tree, FREE)
    runs = [
        padded(each, 512) for each in (small, struct.pack(f"<{len(small_links)}I", *small_links), b"".join(entries))
    ]
    links, starts = [0xFFFFFFFD], []
    for run in runs:
        starts.append(len(links))
        links += chain(len(links), len(run) // 512)
    header = bytes.fromhex("d0cf11e0a1b11ae1") + struct.pack("<16x5H6x", 0x3E, 3, 0xFFFE, 9, 6)
    header += struct.pack("<10I", 0, 1, starts[2], 0, 4096, starts[1], len(runs[1]) // 512, END, 0, 0)
    return b"".join([header.ljust(512, b"\xff"), struct.pack(f"<{len(links)}I", *links).ljust(512, b"\xff"), *runs])


def checksum(data):
    return zlib.crc32(data, FREE) ^ FREE


def heap(kind, items):
    """Item n, from 1, is referred to as 32 n. The first is the root."""
    ends = [12 + sum(map(len, items[:count])) for count in range(len(items) + 1)]
    body = padded(b"".join(items), 2)
    places = struct.pack(f"<HH{len(ends)}H", len(items), 0, *ends)
    return struct.pack("<HBBI4x", 12 + len(body), 0xEC, kind, 32) + body + places


def property_context(properties):
    rows, values = b"", []
    for tag, kind, data in typed(properties):
        if kind != 0x03:
            values.append(data)
            data = struct.pack("<I", 32 * (2 + len(values)))
        rows += struct.pack("<HH4s", tag, kind, data)
    return heap(0xBC, [struct.pack("<4BI", 0xB5, 2, 6, 0, 64), rows, *values])


def table_of(nodes):
    info = struct.pack("<BB4H3I", 0x7C, 1, 4, 4, 4, 5, 64, 128, 0) + struct.pack("<HHHBB", 3, 0x67F2, 0, 4, 0)
    index = b"".join(struct.pack("<II", node, at) for at, node in enumerate(nodes))
    rows = b"".join(struct.pack("<IB", node, 0x80) for node in nodes)
    return heap(0x7C, [info, struct.pack("<4BI", 0xB5, 4, 4, 0, 96), index, rows])


def pst(folder, messages):
    """One folder under the top one, with so few messages that each index fits one page."""
    data, blocks, nodes = bytearray(0x4800), [], []

    def signature(id):
        return ((len(data) ^ id) >> 16 ^ len(data) ^ id) & 0xFFFF

    def block(content, internal=0):
        id = 4 * len(blocks) + 4 + internal
        blocks.append(struct.pack("<QQHH4x", id, len(data), len(content), 2))
        trailer = struct.pack("<HHIQ", len(content), signature(id), checksum(content), id)
        data.extend(content + bytes(-(len(content) + 16) % 64) + trailer)
        return id

    def node(id, content, parent=0, attached=()):
        inner = {0x8005 + 32 * at: property_context(each) for at, each in enumerate(attached)}
        rows = [
            struct.pack("<QQ8x", key, block(each)) for key, each in ({0x671: table_of(inner)} | inner).items() if inner
        ]
        below = block(struct.pack("<BBH4x", 2, 0, len(rows)) + b"".join(rows), 2) if rows else 0
        nodes.append((id, block(content), below, parent))

    def page(kind, rows):
        data.extend(bytes(-len(data) % 512))
        body = struct.pack("<488s4B4x", b"".join(rows), len(rows), 488 // len(rows[0]), len(rows[0]), 0)
        place = struct.pack("<QQ", kind, len(data))
        data.extend(body + struct.pack("<BBHIQ", kind, kind, signature(kind), checksum(body), kind))
        return place

    root, top, own, items = 0x122, 0x8022, 0x8042, [0x200024 + 32 * at for at in range(len(messages))]
    node(0x21, property_context({NAME: "Store"}))
    for id, name, parent in ((root, "Root", root), (top, "Top of Outlook data file", root), (own, folder, top)):
        node(id, property_context({NAME: name}), parent)
    for id, rows in ((root + 11, [top]), (top + 11, [own]), (own + 12, items)):
        node(id, table_of(rows))
    for id, message in zip(items, messages, strict=True):
        node(id, property_context({0x1A: "IPM.Note"} | message), own, message.get("attached", ()))
    roots = page(0x81, [struct.pack("<QQQI4x", *each) for each in sorted(nodes)]) + page(0x80, blocks)
    header = struct.pack("<2sHHBB168xQQ16x32s8x256sB11x", b"SM", 23, 19, 1, 1, len(data), 0x4400, roots, b"", 0x80)
    data[:528] = b"!BDN" + struct.pack("<I", checksum(header[:471])) + header + struct.pack("<I", checksum(header))
    return bytes(data)
