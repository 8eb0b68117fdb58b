"""Outlook's files, older and open office formats, books and saved pages."""

import io
import lzma
from datetime import datetime
from email.message import EmailMessage
from pathlib import Path

import outlook_files as outlook
import pytest
import samples
import xlsxwriter
from samples import read_one, zipped

from cluspr_es.sources.formats import extract

SAVED = Path(__file__).parent / "data" / "office"  # written for these tests, and saved by LibreOffice 7.4

LEASE = [
    "repairs the gutter",
    "Storms excepted",
    "Ask the surveyor",
    "Договор аренды, Größe",
    "quarterly",
    "Letterhead",
]
BUDGET = ["Roof budget", "Slate costs more", "Mention the scaffold"]
MESSAGE = {
    outlook.SUBJECT: "Bail signé",
    outlook.BODY: "The keys are ready.",
    outlook.SENDER: "Sales",
    outlook.SENDER_ADDRESS: "sales@example.com",
    outlook.SENT: datetime(2024, 3, 15, 9, 30),
    "attached": [{outlook.FILE_NAME: "terms.pdf", outlook.METHOD: 1, outlook.DATA: samples.pdf("five year term")}],
}


def saved(name):
    return lzma.decompress((SAVED / f"{name}.xz").read_bytes())


@pytest.mark.parametrize("name", ["lease.doc", "lease.odt", "lease.rtf", "budget.ppt", "budget.odp"])
def test_text_with_its_notes_comments_and_headers(tmp_path, name):
    (document,), reasons = read_one(tmp_path, name, saved(name))
    assert [phrase for phrase in (LEASE if "lease" in name else BUDGET) if phrase not in document.text] + reasons == []


@pytest.mark.parametrize("name", ["lease.doc", "lease.odt", "lease.rtf", "budget.ppt", "budget.odp"])
def test_a_file_cut_short_is_reported(tmp_path, name):
    assert read_one(tmp_path, name, saved(name)[:1500])[1]


def test_the_content_decides_over_an_office_extension(tmp_path):
    for content, kind in [(saved("lease.rtf"), "rtf"), (samples.docx("gutter"), "docx"), ("<html>gutter", "html")]:
        (document,), _ = read_one(tmp_path, "a.doc", content)
        assert document.fields["type"] == kind and "gutter" in document.text


def test_rich_text_in_a_code_page():
    escaped = "".join(f"\\'{byte:x}" for byte in "Договор".encode("cp1251"))
    assert extract("rtf", rf"{{\rtf1\ansi\ansicpg1251 {escaped}\par next}}".encode()).text == "Договор\nnext"


def test_an_outlook_message_with_a_message_attached(tmp_path):
    inner = {outlook.CODE_PAGE: 1251, outlook.SUBJECT: outlook.Narrow("Счёт".encode("cp1251")), outlook.HTML: b"<p>due"}
    people = [{outlook.NAME: "Büro, Nord", outlook.ADDRESS: "north@example.com", outlook.ROLE: 2}]
    attached = [*MESSAGE["attached"], {outlook.NAME: "Earlier", outlook.METHOD: 5, outlook.DATA: inner}]
    (document,), reasons = read_one(tmp_path, "a.msg", outlook.msg(MESSAGE | {"to": people, "attached": attached}))
    assert (document.title, reasons) == ("Bail signé", [])
    assert document.text == "The keys are ready.\n\nfive year term\n\nСчёт\ndue"
    assert [document.fields[name] for name in ("from", "cc", "date", "attachments")] == [
        "Sales <sales@example.com>",
        ["Büro, Nord <north@example.com>"],
        "2024-03-15T09:30:00+00:00",
        ["terms.pdf", "Earlier"],
    ]


@pytest.mark.parametrize("packed", [False, True])
def test_an_outlook_data_file_has_a_document_for_each_message(tmp_path, packed):
    data = outlook.pst("Tenants", [MESSAGE, {outlook.SUBJECT: "Second", outlook.BODY: "No more."}])
    documents, reasons = read_one(tmp_path, *(("a.zip", zipped({"a.pst": data})) if packed else ("a.pst", data)))
    assert [(one.title, one.text, one.fields["label"]) for one in documents] + reasons == [
        ("Bail signé", "The keys are ready.\n\nfive year term", ["Tenants"]),
        ("Second", "No more.", ["Tenants"]),
    ]
    assert documents[0].fields["date"] == "2024-03-15T09:30:00+00:00"
    assert "corrupt or cut short" in read_one(tmp_path, "b.pst", data[:300])[1][0]


def test_a_book_is_read_in_order_and_a_lost_chapter_costs_only_itself(tmp_path):
    items = "".join(f'<item id="{name}" href="{name}%20x.html" media-type="application/xhtml+xml"/>' for name in "abc")
    spine = "".join(f'<itemref idref="{name}"/>' for name in "bca")
    files = {
        "META-INF/container.xml": '<container><rootfile full-path="book/all.opf"/></container>',
        "book/all.opf": f"<package><metadata><title>Roofs</title></metadata>{items}{spine}</package>",
        "book/a x.html": "<title/><p>last",
        "book/b x.html": "<p>first",
    }
    (document,), (reason,) = read_one(tmp_path, "a.epub", zipped(files))
    assert (document.title, document.text, reason[:13]) == ("Roofs", "first\n\nlast", "book/c x.html")


def test_a_saved_page(tmp_path):
    page = EmailMessage()
    page.set_content("<title>Tarif</title><p>Größe zählt", subtype="html", charset="iso-8859-1", cte="quoted-printable")
    page.add_related("p {color: red}", subtype="css")
    (document,), reasons = read_one(tmp_path, "a.mht", bytes(page))
    assert (document.title, document.text, reasons) == ("Tarif", "Größe zählt", [])


@pytest.mark.parametrize(
    ("value", "code", "shown"),
    [
        (1067, "00000", "01067"),
        (1250.5, "#,##0.00", "1,250.50"),
        (0.075, "0.0%", "7.5%"),
        (5551234, "000-0000", "555-1234"),
    ],
)
def test_a_cell_is_read_as_the_sheet_shows_it(value, code, shown):
    with xlsxwriter.Workbook(stream := io.BytesIO(), {"in_memory": True}) as book:
        book.add_worksheet().write("B2", value, book.add_format({"num_format": code}))
    text = extract("xlsx", stream.getvalue()).text
    assert text.startswith(shown) and str(value) in text
