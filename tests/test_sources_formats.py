"""Text, HTML, PDF, Office and gzip: what is read, and the reason for what is not."""

import datetime
import gzip
import io
import os
import zipfile

import docx
import pptx
import pytest
import samples
import xlsxwriter
from samples import read, read_one, write

from cluspr_es.errors import UsageError
from cluspr_es.sources import ReadOptions, decoding
from cluspr_es.sources.formats import extract, title_of

FRENCH = "Le café est fermé en été, et la crème brûlée coûte très cher."
RUSSIAN = "Договор аренды помещения подписан в марте этого года."
JAPANESE = "東京都の請求書を確認してください。"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *((FRENCH, name) for name in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32", "cp1252")),
        pytest.param(FRENCH + "\0" * 20 + FRENCH, "utf-8", id="padding"),
        *((RUSSIAN, name) for name in ("cp1251", "koi8-r", "utf-16-be")),
        *((JAPANESE, name) for name in ("shift_jis", "euc-jp", "iso-2022-jp")),
    ],
)
def test_encodings_are_detected(tmp_path, text, encoding):
    (document,), reasons = read_one(tmp_path, "a.txt", text.encode(encoding))
    assert (document.text, reasons) == (text, [])


def test_a_named_encoding_is_used_and_checked(tmp_path):
    assert read_one(tmp_path, "a.txt", b"\x9b", encoding="cp850")[0][0].text == "ø"
    with pytest.raises(UsageError, match="unknown encoding"):
        ReadOptions(encoding="base64")


def test_one_damaged_byte_does_not_garble_a_text(tmp_path):
    (document,), reasons = read_one(tmp_path, "a.txt", b"\xff" + FRENCH.encode())
    assert document.text == "\ufffd" + FRENCH
    assert reasons[0].startswith("byte 0: not valid utf-8")


@pytest.mark.parametrize(
    ("text", "title"),
    [
        ("\r\nRoof repair\r\n\r\nTiles.", "Roof repair"),
        ("## Notes on C# ##\nbody", "Notes on C#"),
        ("[![badge](b.svg)](c)\n\n# Manual\n", "Manual"),
        ('---\ntitle: "Budget"\n---\n# Other', "Budget"),
        ("=====\nMinutes\n=====", "Minutes"),
        ("word " * 50, ""),
    ],
)
def test_titles(text, title):
    assert title_of(text) == title


def test_a_file_has_fields_and_falls_back_on_its_name(tmp_path):
    os.utime(write(tmp_path, {"a/Long.MD.gz": gzip.compress(b"word " * 50)}) / "a/Long.MD.gz", (1e9, 1e9))
    (document,), _ = read(tmp_path)
    assert (document.id, document.title, document.text) == ("s/a/Long.MD.gz", "Long.MD.gz", "word " * 50)
    assert document.fields == {"path": "s/a/Long.MD.gz", "type": "md", "modified": "2001-09-09T01:46:40+00:00"}


def test_files_with_no_extension_are_known_by_their_start(tmp_path):
    message = samples.mail()
    files = {"a": samples.pdf("x"), "b": samples.mbox(message), "c": b"Received: by a\n" + bytes(message), "d": "Hi"}
    assert [one.fields["type"] for one in read(write(tmp_path, files))[0]] == ["pdf", "mbox", "eml", "txt"]


def test_html_reads_as_a_browser_shows_it():
    page = (
        "<meta charset=koi8-r><title>Аренда</title><style>p {color: red}</style><script>hidden()</script>"
        "<h1>Head</h1><p><b>W</b>ord &amp;\nmore<br>next<!-- aside --><table><tr><td>a<td>b</table><footer>foot"
    )
    content = extract("html", page.encode("koi8-r"))
    assert (content.title, content.text) == ("Аренда", "Head\nWord & more\nnext\na b\nfoot")


def test_pdf_text_and_comments():
    assert extract("pdf", samples.pdf("Five year lease", note="check rent")).text == "Five year lease\ncheck rent"


def test_word_body_table_header_footer_and_comment():
    document = docx.Document()
    document.core_properties.title = "Lease"
    paragraph = document.add_paragraph("Sp")
    document.add_comment(paragraph.add_run("lit\tword"), "remark")
    left, right = document.add_table(1, 2).rows[0].cells
    left.text, right.text = "left", "right"
    document.sections[0].header.paragraphs[0].text = "top"
    document.sections[0].footer.paragraphs[0].text = "bottom"
    content = extract("docx", samples.saved(document))
    assert (content.title, content.text) == ("Lease", "Split\tword\nleft\nright\nremark\nbottom\ntop")


def test_slides_come_in_order_with_tables_and_notes():
    show = pptx.Presentation()
    for title in ("second", "first"):
        slide = show.slides.add_slide(show.slide_layouts[5])
        slide.shapes.title.text = title
    slide.shapes.add_table(1, 1, 0, 0, 99, 99).table.cell(0, 0).text = "cell"
    slide.notes_slide.notes_text_frame.text = "spoken"
    order = show.element.sldIdLst
    order.append(order[0])
    content = extract("pptx", samples.saved(show))
    assert (content.title, content.text) == ("", "first\ncell\nsecond\nspoken")


def test_every_sheet_with_comments_and_margins():
    stream = io.BytesIO()
    with xlsxwriter.Workbook(stream, {"in_memory": True, "default_date_format": "dd/mm/yyyy"}) as book:
        book.add_worksheet().write_row("B3", ["bolt", 4711, 0.1 + 0.2, datetime.date(2024, 2, 1)])
        sheet = book.add_worksheet("Spares")
        sheet.write("A1", "nut")
        sheet.write_comment("A1", "reorder")
        sheet.set_footer('&C&"Arial,Bold"Confidential')
    text = extract("xlsx", stream.getvalue()).text
    assert text == "bolt\t4711\t0.3\t01/02/2024 (2024-02-01)\nSpares\nnut\nreorder\nConfidential"


def test_columns_cannot_be_named_for_a_file_that_has_none(tmp_path):
    with pytest.raises(UsageError, match="--id-field can only name columns of CSV"):
        read_one(tmp_path, "a.xlsx", b"PK", id_field="ref")


def test_each_bad_file_is_named_with_its_reason(tmp_path):
    bomb = io.BytesIO()
    with zipfile.ZipFile(bomb, "w", zipfile.ZIP_DEFLATED) as package:
        package.writestr("word/document.xml", bytes(70 << 20))
    bad = {
        "bomb.docx": (bomb.getvalue(), "expands to more than 250 times"),
        "bomb.jsonl.gz": (gzip.compress(b'{"a": 1}\n' * 100_000) * 100, "expands to more than 250 times"),
        "cut.docx": (samples.docx("words")[:5000], "corrupt or cut short"),
        "cut.pdf": (samples.pdf("words")[:200], "corrupt or cut short"),
        "cut.txt.gz": (gzip.compress(FRENCH.encode())[:-9], "corrupt or cut short"),
        "empty.docx": (samples.docx(), "no text"),
        "empty.pdf": (b"", "an empty file"),
        "film.MP4": (b"\0\0\0 ftyp", "unknown format"),
        "locked.docx": (b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le"), "password-protected"),
        "locked.pdf": (samples.pdf("words", locked=True), "password-protected"),
        "program": (b"\x7fELF" + bytes(range(256)) * 4, "not text"),
        "scan.pdf": (samples.pdf(), "no text"),
    }
    write(tmp_path, {name: data for name, (data, _) in bad.items()} | {"z.pdf": samples.pdf("good")})
    documents, skipped = read(tmp_path)
    assert [one.text for one in documents] == ["good"]
    assert [one.path for one in skipped] == [f"s/{name}" for name in bad]
    assert [one for one, (_, reason) in zip(skipped, bad.values(), strict=True) if reason not in one.reason] == []


@pytest.mark.parametrize("name", ["a.txt", "a.csv"])
def test_an_oversized_document_is_refused_not_cut(tmp_path, monkeypatch, name):
    monkeypatch.setattr(decoding, "MAX_BYTES", 100)
    documents, (reason,) = read_one(tmp_path, name, "word " * 50)
    assert documents == []
    assert reason.startswith("too large")
