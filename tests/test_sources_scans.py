"""Pictures, scanned pages, and what typesetting does to a PDF's words."""

import io
import shutil

import pypdfium2
import pytest
import samples
from conftest import unavailable
from PIL import Image, ImageDraw, ImageFont
from samples import read_one, write

from cluspr_es.sources.formats import extract

NEXT_LINE = ") Tj 0 -14 Td ("


@pytest.fixture
def tesseract():
    if not shutil.which("tesseract"):
        unavailable("no Tesseract")


def scan(format, *lines):
    pages = [Image.new("RGB", (1100, 200), "white") for _ in lines]
    for page, line in zip(pages, lines, strict=True):
        ImageDraw.Draw(page).text((40, 60), line, "black", ImageFont.load_default(48))
    more = {"save_all": True, "append_images": pages[1:]} if pages[1:] else {}
    pages[0].save(stream := io.BytesIO(), format, resolution=300, **more)
    return stream.getvalue()


def joined(*files, attached=()):
    pdf = pypdfium2.PdfDocument.new()
    for data in files:
        pdf.import_pages(pypdfium2.PdfDocument(data))
    for name, data in attached:
        pdf.new_attachment(name).set_data(data)
    return samples.saved(pdf)


MIXED = joined(samples.pdf("Typed cover"), scan("PDF", "The gutter is blocked"))


def test_pictures_and_scanned_pages_are_read(tmp_path, tesseract):
    files = {
        "a.png": scan("PNG", "The rent is due"),
        "b.tif": scan("TIFF", "First notice", "Second notice"),
        "c.pdf": MIXED,
    }
    documents, skipped = samples.read(write(tmp_path, files))
    texts = ["The rent is due", "First notice Second notice", "Typed cover The gutter is blocked"]
    assert ([" ".join(document.text.split()) for document in documents], skipped) == (texts, [])


def test_without_ocr_each_such_page_is_reported_and_read_once_it_can_be(local, tesseract):
    folder = write(local.folder / "in", {"a.png": scan("PNG", "The rent is due"), "c.pdf": MIXED})
    for options, env, why in [(["--no-ocr"], {}, "--no-ocr"), ([], {"PATH": str(local.folder)}, "install Tesseract")]:
        picture, page = local.json("index", folder, "--model", "none", *options, env=env, code=3)["skipped"]
        assert why in picture["reason"] and why in page["reason"] and "on page 2" in page["reason"]
        assert (local.ids("cover"), local.ids("gutter")) == (["in/c.pdf"], [])
    local.run("index", folder)
    local.run("index", folder, "--no-ocr")
    assert (local.ids("gutter"), local.ids("rent")) == (["in/c.pdf"], ["in/a.png"])


def test_a_list_of_paths_is_not_taken_for_a_picture(tmp_path, tesseract):
    write(tmp_path, {"private.png": scan("PNG", "The rent is due")})
    documents, (reason,) = read_one(tmp_path, "a.png", f"{tmp_path / 'private.png'}\n")
    assert (documents, reason[:7]) == ([], "corrupt")


def test_a_word_broken_at_a_lines_end_is_found_either_way():
    text = extract(
        "pdf", samples.pdf(NEXT_LINE.join(["The main-", "tenance by a third-", "party, or any third-party"]))
    ).text
    assert text.startswith("The maintenance by a third-party, or") and "main-tenance" in text


def test_an_accent_that_is_drawn_apart_joins_its_letter():
    assert extract("pdf", samples.pdf(r"caf) Tj [(\302) 440 (e ferm)] TJ (")).text == "café ferm"


def test_form_values_and_attachments(tmp_path):
    data = joined(samples.pdf("Claim form", value="burst pipe"), attached=[("a.txt", b"plumber"), ("b.pdf", b"%PDF-")])
    (document,), (reason,) = read_one(tmp_path, "a.pdf", data)
    assert (document.text, reason[:25]) == ("Claim form\nburst pipe\n\nplumber", "attachment b.pdf: corrupt")
