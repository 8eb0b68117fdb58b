"""Small files in each format, made on the spot."""

import io
import zipfile
from email.message import EmailMessage
from pathlib import Path

from cluspr_es.documents import Document, Skipped
from cluspr_es.sources import ReadOptions, read_files, walk


def write(folder: Path, files: dict[str, str | bytes]) -> Path:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def read(root: Path, **options: str) -> tuple[list[Document], list[Skipped]]:
    batches = list(read_files(walk(root, "s"), ReadOptions(**options)))
    return [one for batch in batches for one in batch.documents], [one for batch in batches for one in batch.skipped]


def read_one(folder: Path, name: str, content: str | bytes, **options: str) -> tuple[list[Document], list[str]]:
    """The documents of a lone file, and the reasons for what was skipped."""
    documents, skipped = read(write(folder, {name: content}) / name, **options)
    assert {one.path for one in skipped} <= {name}
    return documents, [one.reason for one in skipped]


def pdf(text: str = "", note: str = "", locked: bool = False, value: str = "") -> bytes:
    """One page. `locked` adds an encryption dictionary that the empty password does not open, and `value` a field."""
    drawing = f"BT /F 12 Tf 72 720 Td ({text}) Tj ET" if text else "72 72 100 100 re f"
    annotations = [f"/Subtype/Text/Contents({note})"] * bool(note) + [f"/Subtype/Widget/FT/Tx/V({value})"] * bool(value)
    notes = f"/Annots[{''.join(f'<</Type/Annot/Rect[0 0 9 9]{each}>>' for each in annotations)}]"
    font = "/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Contents 4 0 R{font}{notes}>>",
        f"<</Length {len(drawing)}>>stream\n{drawing}\nendstream",
    ]
    lock = f"/ID[(a)(a)]/Encrypt<</Filter/Standard/V 1/R 2/P -4/O({'o' * 32})/U({'u' * 32})>>" if locked else ""
    body, table, size = "%PDF-1.4\n", "0000000000 65535 f \n", len(objects) + 1
    for number, item in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{item}\nendobj\n"
    end = f"trailer\n<</Size {size}/Root 1 0 R{lock}>>\nstartxref\n{len(body)}\n%%EOF\n"
    return f"{body}xref\n0 {size}\n{table}{end}".encode()


def zipped(files: dict[str, str | bytes]) -> bytes:
    with zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return stream.getvalue()


def docx(*paragraphs: str) -> bytes:
    import docx

    document = docx.Document()
    for paragraph in paragraphs:
        document.add_paragraph(paragraph)
    return saved(document)


def saved(document) -> bytes:
    stream = io.BytesIO()
    document.save(stream)
    return stream.getvalue()


def mail(
    subject: str = "Lease",
    body: str = "See the attachment.",
    sender: str = "sales@example.com",
    date: str = "Fri, 15 Mar 2024 09:30:00 +0100",
    attachments: dict[str, bytes] | None = None,
) -> EmailMessage:
    message = EmailMessage()
    message["Subject"], message["From"], message["To"], message["Date"] = subject, sender, "office@example.com", date
    message.set_content(body)
    for name, data in (attachments or {}).items():
        message.add_attachment(data, "application", "octet-stream", filename=name)
    return message


def mbox(*messages: EmailMessage) -> bytes:
    return b"".join(b"From - Fri Mar 15 09:30:00 2024\n" + message.as_bytes() + b"\n" for message in messages)
