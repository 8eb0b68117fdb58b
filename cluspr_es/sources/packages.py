"""A ZIP of XML parts, as Office, OpenDocument and EPUB files are."""

import io
import re

from lxml import etree

from cluspr_es.sources.archives import open_zip, read_zipped
from cluspr_es.sources.model import MAX_BYTES, Reading, reported, stated_title, too_large

PARSER = etree.XMLParser(resolve_entities=False, no_network=True, huge_tree=True)


class Package:
    def __init__(self, data: bytes, how: Reading) -> None:
        self.problems: list[str] = []
        self._archive = open_zip(io.BytesIO(data), how.allowance)
        if sum(entry.file_size for entry in self._archive.infolist()) > MAX_BYTES:
            raise too_large("it expands to")

    def named(self, pattern: str) -> list[str]:
        """With numbers in their natural order."""
        names = [name for name in self._archive.namelist() if re.fullmatch(pattern, name)]
        return sorted(names, key=lambda name: (re.sub(r"\d", "", name), len(name), name))

    def read(self, name: str) -> bytes:
        return read_zipped(self._archive, self._archive.getinfo(name))

    def xml(self, name: str) -> etree._Element:
        return etree.fromstring(self.read(name), PARSER)

    def title(self, pattern: str) -> str:
        """From the part with the file's properties."""
        for name in self.named(pattern):
            with reported(self.problems, name):
                return stated_title(self.xml(name).findtext(".//{*}title") or "")
        return ""


def tidied(text: str) -> str:
    return "\n".join(filter(None, map(str.strip, text.split("\n"))))
