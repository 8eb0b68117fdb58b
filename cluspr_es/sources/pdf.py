"""The text layer of a PDF, with its comments and filled-in form fields."""

import ctypes
from collections.abc import Iterator
from contextlib import closing

import pypdfium2
from pypdfium2 import raw

from cluspr_es.sources.model import Content, UnreadableError, stated_title


def read_pdf(data: bytes) -> Content:
    try:
        pdf = pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        locked = error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY)
        raise UnreadableError("password-protected" if locked else "corrupt or cut short: not a whole PDF") from None
    pages, problems, scanned = [], [], []
    with pdf:
        for number in range(len(pdf)):
            try:
                with closing(pdf[number]) as page:
                    pages.append(_page_text(page))
                    if not pages[-1].strip() and any(page.get_objects([raw.FPDF_PAGEOBJ_IMAGE])):
                        scanned.append(str(number + 1))
            except pypdfium2.PdfiumError:
                problems.append(f"page {number + 1} is corrupt")
        title = pdf.get_metadata_value("Title")
    if not any(page.strip() for page in pages):
        raise UnreadableError("corrupt: no page can be read" if problems else "no text in it; a scan needs OCR first")
    if scanned:
        numbers = ", ".join(scanned[:20]) + (f" and {len(scanned) - 20:,} more" if len(scanned) > 20 else "")
        problems.append(f"a picture and no text on page {numbers}; a scan needs OCR first")
    return Content("\n\n".join(pages), stated_title(title), problems=problems)


def _page_text(page: pypdfium2.PdfPage) -> str:
    text = "\n".join([page.get_textpage().get_text_range(), *_annotations(page)])
    return text.replace("\r\n", "\n").replace("\ufffe", "")  # PDFium's mark for a hyphen at the end of a line


def _annotations(page: pypdfium2.PdfPage) -> Iterator[str]:
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        for key in (b"Contents", b"V"):
            size = raw.FPDFAnnot_GetStringValue(annotation, key, None, 0)
            if size > 2:
                buffer = (ctypes.c_ushort * (size // 2))()
                raw.FPDFAnnot_GetStringValue(annotation, key, buffer, size)
                yield bytes(buffer)[:-2].decode("utf-16-le", "replace")
        raw.FPDFPage_CloseAnnot(annotation)
