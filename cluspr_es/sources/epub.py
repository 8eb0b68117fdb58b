"""The chapters of an EPUB, in the order of reading."""

import posixpath
import re
from urllib.parse import unquote

from cluspr_es.sources.decoding import decode
from cluspr_es.sources.html import html_content
from cluspr_es.sources.model import Content, Reading, UnreadableError, reported
from cluspr_es.sources.packages import Package

_EMPTY = re.compile(r"<(title|script|style|textarea|iframe)\b[^<>]*/>")  # to an HTML parser, these would never end


def read_epub(data: bytes, how: Reading) -> Content:
    package, texts = Package(data, how), []
    main = package.xml("META-INF/container.xml").xpath("string(//@full-path)")
    contents = package.xml(main)
    pages = {
        item.get("id"): item.get("href", "")
        for item in contents.iter("{*}item")
        if "html" in item.get("media-type", "")
    }
    order = [entry.get("idref") for entry in contents.iter("{*}itemref")]
    locked = {
        unquote(uri) for name in package.named(r"META-INF/encryption\.xml") for uri in package.xml(name).xpath("//@URI")
    }
    for href in [pages[id] for id in dict.fromkeys([*order, *pages]) if id in pages]:
        name = posixpath.normpath(posixpath.join(posixpath.dirname(main), unquote(href)))
        with reported(package.problems, name):
            if name in locked:
                raise UnreadableError("copy-protected")
            texts.append(html_content(_EMPTY.sub("", decode(package.read(name)))).text)
    return Content("\n\n".join(filter(None, texts)), package.title(re.escape(main)), problems=package.problems)
