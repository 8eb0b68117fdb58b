"""Reads a collection in an SQLite file as docs/format.md describes it. It uses none of the project's code."""

import base64
import hashlib
import hmac
import json
import sqlite3
import struct
import zlib
from base64 import b64decode, urlsafe_b64encode
from contextlib import closing
from itertools import accumulate, pairwise

import zstandard
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.argon2 import Argon2id
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

PAYLOAD = 4068


def derive(key, purpose, salt=None):
    return HKDF(SHA256(), 32, salt, b"cluspr " + purpose).derive(key)


def unseal(key, sealed, context):
    return AESGCM(key).decrypt(sealed[:12], sealed[12:], context)


def read_key(text, passphrase=None):
    file = json.loads(text)
    secret = b64decode(file["secret"])
    if cost := file["argon2id"]:
        options = {"iterations": cost["iterations"], "lanes": cost["lanes"], "memory_cost": cost["memory_kib"]}
        stretched = Argon2id(salt=b64decode(cost["salt"]), length=32, **options).derive(passphrase.encode())
        secret = unseal(stretched, secret, file["id"].encode())
    assert derive(secret, b"key id")[:8].hex() == file["id"]
    return secret


def rows(planes, layout):
    count = len(planes) // struct.calcsize(layout)
    return [struct.unpack(layout, planes[row::count]) for row in range(count)]


def numbers(planes, width):
    count = len(planes) // width
    return [int.from_bytes(planes[row::count], "little") for row in range(count)]


def postings(data, packed):
    if not packed:
        return [(value >> 8, (value & 255) // 2) for (value,) in struct.iter_unpack("<I", data)]
    gap_width, count_width = divmod(data[3], 16)
    planes = zstandard.decompress(data[4:])
    cut = len(planes) // (gap_width + count_width) * gap_width
    parts = accumulate(numbers(planes[:cut], gap_width)[1:], initial=int.from_bytes(data[:3], "little"))
    return list(zip(parts, [value // 2 for value in numbers(planes[cut:], count_width)], strict=True))


def extents(layout, parts):
    """Each document's first part, and how many it has."""
    if "sizes" in layout:  # format 1
        sizes = numbers(layout["sizes"], 4)
        yield from zip(accumulate(sizes, initial=0), sizes, strict=False)
        return
    both, first = numbers(layout["long"], 4), 0
    long = dict(zip(both[: len(both) // 2], both[len(both) // 2 :], strict=True))
    while first < parts:
        yield first, long.get(first, 1)
        first += long.get(first, 1)


class Decoder:
    def __init__(self, path, name, secret):
        with closing(sqlite3.connect(path)) as db:
            [(sealed,)] = db.execute("SELECT value FROM manifests WHERE collection = ?", [name])
            query = "SELECT name, id, value FROM pages JOIN indices ON number = place WHERE collection = ?"
            self.records = {(index, id): value for index, id, value in db.execute(query, [name])}
        header, self.collection, self.secret = sealed[:48], sealed[8:24], secret
        assert header[:8] in (b"cluspr\0\1", b"cluspr\0\2") and header[24:32] == derive(secret, b"key id")[:8]
        self.format = header[6:8]
        assert zlib.crc32(sealed[:-4]).to_bytes(4, "big") == sealed[-4:]
        padded = unseal(derive(self.key(b"manifest"), b"file", header[32:]), sealed[48:-4], header)
        self.manifest = json.loads(zstandard.decompress(padded[4 : 4 + int.from_bytes(padded[:4], "big")]))

    def key(self, purpose):
        return derive(self.secret, purpose, self.collection)

    def file(self, entry):
        id, size, index, mirrored = b64decode(entry[0]), *entry[1:4]
        key, count, pages = derive(self.key(b"pages"), b"file", id), -(-size // PAYLOAD), []
        for number in range(count * (1 + mirrored) + sum(entry[4:])):
            place = id + number.to_bytes(8, "big")
            name = urlsafe_b64encode(hmac.digest(self.key(b"page ids"), place, "sha256")[:15]).decode()
            pages.append(unseal(key, self.records[index, name], self.format + self.collection + place))
        assert not mirrored or pages[:count] == pages[count : 2 * count]
        return b"".join(pages)[:size]

    def bundle(self, entry):
        data = self.file(entry[0])
        directory = json.loads(zstandard.decompress(data[entry[1] :]))
        return {name: zstandard.decompress(data[at : at + size]) for name, (at, size) in directory["blobs"].items()}

    def table(self, entry, name, layout):
        blocks = [blob for label, blob in self.bundle(entry).items() if label.startswith(f"{name}/")]
        return [row for block in blocks for row in rows(block, layout)]

    def segment(self, segment):
        """By number, each live document as (id, title, text, fields), and the numbers of its parts."""
        layout, text, parts, at = self.bundle(segment["layout"]), self.file(segment["text"]), [], 0
        dictionary = zstandard.ZstdCompressionDict(layout["dictionary"]) if layout["dictionary"] else None
        for _, size in rows(layout["blocks"], "<II"):
            parts += json.loads(zstandard.ZstdDecompressor(dictionary).decompress(text[at : at + size]))
            at += size
        deleted = numbers(zstandard.decompress(self.file(segment["deletions"])), 4) if segment["deletions"] else []
        for first, size in extents(layout, segment["parts"]):
            if first not in deleted:
                id, title, _, fields, *packed = parts[first]
                for name, data in packed[0].items() if packed else ():
                    fields[name] = [each for (each,) in struct.iter_unpack("<f", base64.b64decode(data))]
                whole = "".join(part[2] for part in parts[first : first + size])
                yield (id, title, whole, fields), range(first, first + size)

    def documents(self):
        return [document for segment in self.manifest["segments"] for document, _ in self.segment(segment)]

    def frequencies(self, term):
        """By id, how often each live document has this term."""
        token, found = int.from_bytes(hmac.digest(self.key(b"tokens"), term.encode(), "sha256")[:8], "little"), {}
        for segment in self.manifest["segments"]:
            owners = {part: document[0] for document, parts in self.segment(segment) for part in parts}
            files = segment["inverted"]["postings"]
            layout = "<QHIII?" + "I" * (self.format[1] > 1)
            for key, topic, df, at, size, packed, *_ in self.table(segment["inverted"]["lexicon"], "lexicon", layout):
                if key == token:
                    entries = postings(
                        self.file(files[0 if files[0][2] == "central" else topic])[at : at + size], packed
                    )
                    assert len(entries) == df
                    for part, count in entries:
                        if part in owners:
                            found[owners[part]] = found.get(owners[part], 0) + count
        return found

    def occurrences(self, term):
        """For each in the first segment: its part, its field, its place in that stretch, and its spelling."""
        segment = self.manifest["segments"][0]
        token = int.from_bytes(hmac.digest(self.key(b"tokens"), term.encode(), "sha256")[:8], "little")
        [row] = [row for row in self.table(segment["inverted"]["lexicon"], "lexicon", "<QHIII?I") if row[0] == token]
        _, topic, _, at, size, packed, first = row
        tables, data, pairs = self.bundle(segment["tables"]), self.file(segment["positions"]), []
        for start, end in pairwise(accumulate(numbers(tables["chunks"], 4), initial=0)):
            (wide, narrow), planes = divmod(data[start], 16), zstandard.decompress(data[start + 1 : end])
            cut = len(planes) // (wide + narrow) * wide
            pairs += zip(numbers(planes[:cut], wide), numbers(planes[cut:], narrow), strict=True)
        places, names, endings = [[]], json.loads(tables["fields"]), json.loads(tables["endings"])
        for words, field in rows(tables["stretches"], "<ii"):
            places[-1] += [(names[field], place) for place in range(words)]
            places += [[]] * (field == 0)
        for part, count in postings(self.file(segment["inverted"]["postings"][topic])[at : at + size], packed):
            steps, spelt = zip(*pairs[first : (first := first + count)], strict=True)
            for position, ending in zip(accumulate(steps), map(endings.__getitem__, spelt), strict=True):
                yield part, *places[part][position], term[: len(term) - ending.count("-")] + ending.lstrip("-")

    def column(self, name):
        """The first segment's documents' numbers, each with a value."""
        tables = self.bundle(self.manifest["segments"][0]["tables"])
        gaps, ordinals = zip(*rows(tables[f"field/{name}"], "<ii"), strict=True)
        return list(
            zip(accumulate(gaps), map(json.loads(tables[f"values/{name}/0"]).__getitem__, ordinals), strict=True)
        )

    def vectors(self, name):
        """Of a vector field in the first segment, by their documents' numbers."""
        segment = self.manifest["segments"][0]
        tables, data = self.bundle(segment["tables"]), self.file(dict(segment["field_vectors"])[name])
        order, owners = (numbers(tables[f"vectors:{name}/{part}"], 4) for part in ("order", "owners"))
        stored = struct.iter_unpack(f"{len(data) // len(order)}b", data)
        return {owners[number]: row for number, row in zip(order, stored, strict=True)}

    def holds(self, id):
        """Whether a table of ids lists this id, deleted or not."""
        hashed = hashlib.blake2b(b"\0" + id.encode(), key=self.key(b"document ids"), digest_size=10).digest()
        tables = [self.table(segment["tables"], "ids", "<10s6si") for segment in self.manifest["segments"]]
        return any(row[0] == hashed for table in tables for row in table)

    def originals(self):
        """By name, for the first segment's documents."""
        held = {}
        for pack in self.manifest["originals"]["packs"]:
            data, at = self.file(pack["data"]), 0
            for digest, size, stored in rows(zstandard.decompress(self.file(pack["table"])), "<32sqq"):
                held[digest.hex()] = zstandard.decompress(data[at : (at := at + stored)], size)
        origins = json.loads(self.bundle(self.manifest["segments"][0]["layout"])["origins"])
        return {file + member: held[digest] for _, file, _, digest, member, _ in origins if digest}
