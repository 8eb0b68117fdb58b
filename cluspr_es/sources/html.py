"""The text that a browser would show for a page."""

from dataclasses import replace

from selectolax.lexbor import LexborHTMLParser

from cluspr_es.sources.decoding import read_text
from cluspr_es.sources.model import Content, Reading

_BLOCKS = (
    "address,article,aside,blockquote,br,button,caption,center,dd,details,div,dt,fieldset,figcaption,footer,form,"
    "h1,h2,h3,h4,h5,h6,header,hr,legend,li,main,nav,option,p,pre,section,summary,table,tr,ul,ol"
)
_APART = "td,th,img,input,label,textarea,sup,rt,text"
_BREAK = "\u2029"  # line ends in the source are only spaces


def read_html(data: bytes, how: Reading) -> Content:
    source = read_text(data, how.options.encoding)
    return replace(html_content(source.text), problems=source.problems)


def html_content(source: str) -> Content:
    page = LexborHTMLParser(source)
    heading = page.css_first("title:not(svg title)") or page.css_first("h1")
    title = " ".join(heading.text().split()) if heading else ""
    page.strip_tags(["script", "style", "template", "title", "iframe"], recursive=True)
    for selector, gap in ((_BLOCKS, _BREAK), (_APART, " ")):
        for node in page.css(selector):
            node.insert_before(gap)
            node.insert_after(gap)
    lines = (" ".join(line.split()) for line in (page.body.text() if page.body else "").split(_BREAK))
    return Content("\n".join(filter(None, lines)), title)
