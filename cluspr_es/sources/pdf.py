"""A PDF's text, with its scanned pages, comments, filled-in form fields and attachments."""

import ctypes
import re
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from typing import Any

import pypdfium2
from pypdfium2 import raw

from cluspr_es.sources.attachments import Attachments
from cluspr_es.sources.bodies import fullest
from cluspr_es.sources.model import Content, Reading, UnreadableError, reported, stated_title
from cluspr_es.sources.pdf_text import dehyphenated, with_accents

_STAMP = 200  # characters; a page that a picture fills and that has no more is a scan with a number or a notice on it
_OUTLINES = 300  # shapes; a page with so many and no text has its letters drawn
_DOTS_AN_INCH, _LONGEST_SIDE = 300, 7000


def read_pdf(data: bytes, how: Reading) -> Content:
    try:
        pdf = pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        locked = error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY)
        raise UnreadableError("password-protected" if locked else "corrupt or cut short: not a whole PDF") from None
    with pdf:
        reader = _Reader(pdf, how)
        for number in range(len(pdf)):
            with reported(reader.attachments.problems, f"page {number + 1}"), closing(pdf[number]) as page:
                reader.read(page, number + 1)
        for at in range(pdf.count_attachments()):
            reader.attach(pdf.get_attachment(at))
        return reader.content()


class _Reader:
    def __init__(self, pdf: pypdfium2.PdfDocument, how: Reading) -> None:
        pdf.init_forms()
        self.attachments = Attachments(how)
        self._pdf = pdf
        self._options = how.options
        self._pages: list[str] = []
        self._notes: list[str] = []
        self._unread: list[str] = []
        self._obstacle: str | None = None

    def read(self, page: pypdfium2.PdfPage, number: int) -> None:
        text = with_accents(page.get_textpage()).replace("\r\n", "\n").strip()
        self._pages.append(text)
        self._notes += dict.fromkeys(self._annotations(page))
        if len(text) <= _STAMP and _is_scan(page, has_text=bool(text)):
            from cluspr_es.sources import pictures

            self._obstacle = pictures.obstacle(self._options)
            if self._obstacle:
                self._unread.append(str(number))
                return
            picture = page.render(min(_DOTS_AN_INCH / 72, _LONGEST_SIDE / max(page.get_size())), grayscale=True)
            seen = pictures.recognised(picture.to_pil(), self._options)
            self._pages[-1] = fullest([text, re.sub(r"(?<=\w)-\n(?=\w)", "\ufffe", seen)])

    def _annotations(self, page: pypdfium2.PdfPage) -> Iterator[str]:
        for index in range(raw.FPDFPage_GetAnnotCount(page)):
            annotation = raw.FPDFPage_GetAnnot(page, index)
            yield _text_from(partial(raw.FPDFAnnot_GetStringValue, annotation, b"Contents"))
            value = _text_from(partial(raw.FPDFAnnot_GetStringValue, annotation, b"V"))
            if self._pdf.formenv and not value:  # it may be kept by the field that the widget belongs to
                value = _text_from(partial(raw.FPDFAnnot_GetFormFieldValue, self._pdf.formenv, annotation))
            yield "" if value == "Off" else value
            if attached := raw.FPDFAnnot_GetFileAttachment(annotation):
                self.attach(pypdfium2.PdfAttachment(attached, self._pdf))
            raw.FPDFPage_CloseAnnot(annotation)

    def attach(self, attachment: pypdfium2.PdfAttachment) -> None:
        with reported(self.attachments.problems, "an attachment"):
            data = bytes(attachment.get_data())
            self.attachments.how.allowance.spend(len(data))
            self.attachments.add(attachment.get_name(), data)

    def content(self) -> Content:
        problems, names = self.attachments.problems, self.attachments.names
        if self._unread:
            more = f" and {len(self._unread) - 20:,} more" if len(self._unread) > 20 else ""
            problems.insert(0, f"a picture and no text on page {', '.join(self._unread[:20])}{more}: {self._obstacle}")
        text = self.attachments.after("\n".join(filter(None, [dehyphenated(self._pages), *self._notes])))
        if not text.strip():
            raise UnreadableError(problems[0] if problems else "no text in it")
        title = stated_title(self._pdf.get_metadata_value("Title"))
        return Content(text, title, {"attachments": names} if names else {}, problems)


def _is_scan(page: pypdfium2.PdfPage, has_text: bool) -> bool:
    objects = list(page.get_objects())
    boxes = [each.get_bounds() for each in objects if each.type == raw.FPDF_PAGEOBJ_IMAGE]
    if not has_text:
        return bool(boxes) or len(objects) > _OUTLINES
    is_recognised = any(
        raw.FPDFTextObj_GetTextRenderMode(each) == raw.FPDF_TEXTRENDERMODE_INVISIBLE for each in objects
    )
    covered = sum((right - left) * (top - bottom) for left, bottom, right, top in boxes)
    return not is_recognised and covered > 0.7 * page.get_width() * page.get_height()


def _text_from(fill: Callable[[Any, int], int]) -> str:
    """PDFium first tells the size of a text, and then fills a buffer with it."""
    buffer = (ctypes.c_ushort * ((size := fill(None, 0)) // 2))()
    fill(buffer, size)
    return bytes(buffer)[:-2].decode("utf-16-le", "replace")
