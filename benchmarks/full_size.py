"""Files of everyday size in each format, for formats.py: python benchmarks/full_size.py PASSAGES.jsonl FOLDER

A document has about 100 pages of the passages, a show 60 slides, a workbook 10,000 rows, and a table or a mailbox
20,000 entries. It needs the `dev` extra, and LibreOffice's Writer and Impress.
"""

import csv
import json
import shutil
import subprocess
import sys
from email.message import EmailMessage
from itertools import islice
from pathlib import Path

import docx
import pptx
import pypdfium2
import xlsxwriter


def convert(path: Path, *extensions: str) -> None:
    for extension in extensions:
        command = ["soffice", "--headless", "--convert-to", extension, "--outdir", path.parent, path]
        subprocess.run(command, check=True, capture_output=True)


def office(folder: Path, texts: list[str]) -> None:
    document, show = docx.Document(), pptx.Presentation()
    for text in texts[:700]:
        document.add_paragraph(text)
    document.save(str(folder / "report.docx"))
    convert(folder / "report.docx", "doc", "odt", "rtf", "pdf", "epub", "html", "txt")
    for text in texts[:60]:
        slide = show.slides.add_slide(show.slide_layouts[1])
        slide.shapes.title.text, slide.placeholders[1].text = text[:40], text
    show.save(folder / "talk.pptx")
    convert(folder / "talk.pptx", "ppt", "odp")
    with xlsxwriter.Workbook(folder / "list.xlsx") as book:
        sheet, money = book.add_worksheet(), book.add_format({"num_format": "#,##0.00"})
        for row, text in enumerate(texts[:10_000]):
            sheet.write_row(row, 0, [row, text[:30], text[30:120]])
            sheet.write(row, 3, len(text) * 7.25, money)
    pypdfium2.PdfDocument(folder / "report.pdf")[20].render(300 / 72, grayscale=True).to_pil().save(folder / "scan.png")


def records(folder: Path, texts: list[str]) -> None:
    rows = [{"id": at, "date": f"{at % 28 + 1}.03.2026", "text": text} for at, text in enumerate(texts)]
    (folder / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    with open(folder / "rows.csv", "w", newline="") as file:
        table = csv.DictWriter(file, rows[0])
        table.writeheader()
        table.writerows(rows)
    event = "BEGIN:VEVENT\nSUMMARY:{}\nDTSTART:20260315T093000Z\nDESCRIPTION:{}\nEND:VEVENT\n"
    events = "".join(event.format(text[:40], text) for text in texts[:1000])
    (folder / "year.ics").write_text(f"BEGIN:VCALENDAR\n{events}END:VCALENDAR\n")


def message(texts: list[str], subtype: str = "plain") -> EmailMessage:
    made = EmailMessage()
    made["Subject"], made["From"], made["To"] = (
        " ".join(texts[0].split()[:8]),
        "sales@example.com",
        "office@example.com",
    )
    made.set_content("\n\n".join(texts), subtype=subtype, cte="quoted-printable")
    return made


def mail(folder: Path, texts: list[str]) -> None:
    letters = (bytes(message(texts[at : at + 6])) for at in range(len(texts)))
    (folder / "all.mbox").write_bytes(b"".join(b"From - Sun Mar 15 09:30:00 2026\n%b\n" % each for each in letters))
    (folder / "page.mhtml").write_bytes(bytes(message([(folder / "report.html").read_text()], "html")))
    letter = message(texts[:6])
    letter.add_attachment((folder / "report.docx").read_bytes(), "application", "octet-stream", filename="report.docx")
    (folder / "letter.eml").write_bytes(bytes(letter))
    (folder / "letter.emlx").write_bytes(b"%d\n%b" % (len(bytes(letter)), bytes(letter)))


def main(passages: Path, folder: Path) -> None:
    with passages.open() as lines:
        texts = [" ".join(json.loads(line)["text"].split()) for line in islice(lines, 0, 800_000, 40)]
    (folder / "packed").mkdir(parents=True)
    office(folder, texts)
    for report in folder.glob("report.*"):
        shutil.copy(report, folder / "packed")
    for kind in ("zip", "tar"):
        shutil.make_archive(str(folder / "reports"), kind, folder / "packed")
    shutil.rmtree(folder / "packed")
    records(folder, texts)
    mail(folder, texts)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
