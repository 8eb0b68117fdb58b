"""Messages, their attachments and mailboxes."""

import gzip
import struct

import pytest
import samples
import trustme
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.serialization import pkcs7
from samples import mail, mbox, read, read_one, write

from cluspr_es.sources import mailboxes
from cluspr_es.sources.mail import read_mail


def test_headers_become_fields_and_attachments_text():
    attachments = {"März.pdf": samples.pdf("five year term"), "notes.docx": samples.docx("roof tiles")}
    message = mail("Bail signé", "> quoted\nreply", '"Büro, Nord" <north@example.com>', attachments=attachments)
    message["Cc"] = "Legal <legal@example.com>, audit@example.com"
    content = read_mail(bytes(message))
    assert (content.title, content.text) == ("Bail signé", "> quoted\nreply\n\nfive year term\n\nroof tiles")
    assert content.fields == {
        "from": "Büro, Nord <north@example.com>",
        "to": ["office@example.com"],
        "cc": ["Legal <legal@example.com>", "audit@example.com"],
        "attachments": ["März.pdf", "notes.docx"],
        "date": "2024-03-15T09:30:00+01:00",
    }


def test_what_any_alternative_says_is_read_once_and_logos_are_ignored():
    message = mail(body="offer\nCode 4711")
    message.add_alternative("<p>The whole <i>offer</i> in full</p>", subtype="html")
    message.get_payload()[1].add_related(b"\x89PNG", "image", "png", cid="<logo>")
    content = read_mail(bytes(message))
    assert (content.text, content.fields["attachments"], content.problems) == (
        "The whole offer in full\n\nCode 4711",
        [],
        [],
    )


def test_raw_bytes_and_wrong_charsets_still_read():
    head = "Subject: Größe\nFrom: Büro <a@example.com>\nContent-Type: text/plain; charset=utf-8\n\n".encode()
    content = read_mail(head + "Le café est fermé en été.".encode("cp1252"))
    assert (content.title, content.fields["from"]) == ("Größe", "Büro <a@example.com>")
    assert content.text == "Le café est fermé en été."


def test_an_unreadable_attachment_is_reported_and_its_mail_kept(tmp_path):
    attachments = {"scan.pdf": samples.pdf(), "key.txt": b'{"cluspr_key": 1}', "log.txt.gz": gzip.compress(b"fine")}
    (document,), reasons = read_one(tmp_path, "a.eml", bytes(mail(attachments=attachments)))
    assert document.text == "See the attachment.\n\nfine"
    assert [reason[:28] for reason in reasons] == ["attachment scan.pdf: no text", "attachment key.txt: a cluspr"]


def test_a_message_cut_short_is_reported():
    data = bytes(mail(attachments={"a.txt": b"word " * 100}))
    assert read_mail(data[:-200]).problems[0].startswith("cut short")


def test_forwarded_mail_is_read_to_a_stated_depth():
    message = mail("Origin", "innermost", "first@example.com")
    for depth in range(1, 12):
        message, inner = mail(), message
        message.add_attachment(inner)
        content = read_mail(bytes(message))
        assert ("innermost" in content.text and "first@example.com" in content.text) == (depth <= 10)
    assert content.problems[0].endswith("nested more than 10 deep")


def test_ids_survive_reordering_appending_flags_and_line_ends(tmp_path):
    one, two = mail("One"), mail("Two")
    before, _ = read_one(tmp_path, "in.mbox", mbox(one, two))
    one["Status"] = "RO"
    after, _ = read_one(tmp_path, "in.mbox", mbox(two, one, mail("Three")).replace(b"\n", b"\r\n"))
    assert [document.id for document in before] == [after[1].id, after[0].id]
    assert len({document.id for document in after}) == 3
    assert before[0].id.startswith("in.mbox#")


def test_a_mailbox_splits_only_at_envelopes_wherever_blocks_end(tmp_path, monkeypatch):
    monkeypatch.setattr(mailboxes, "BATCH_BYTES", 37)
    body = "Hello\n\nFrom now on we meet at 10:30\nin the hall.\n>From the board"
    data = mbox(*(mail(str(number), body) for number in range(30)))
    documents, reasons = read_one(tmp_path, "in.mbox.gz", gzip.compress(data))
    assert ([document.title for document in documents], reasons) == ([str(number) for number in range(30)], [])
    assert {document.text for document in documents} == {body.replace(">", "")}


def test_a_bad_message_is_numbered(tmp_path):
    undated = mbox(mail()).replace(b"Fri, 15 Mar 2024", b"someday")
    documents, reasons = read_one(tmp_path, "in.mbox", mbox(mail()) + undated)
    assert ["date" in document.fields for document in documents] == [True, False]
    assert reasons == ["message 2: its Date header is not a date, so date filters will not find it"]


@pytest.mark.parametrize(
    ("label", "codec", "text"),
    [
        ("iso-8859-1", "cp1252", "“Prix” € 5"),
        ("us-ascii", "utf-8", "Größe"),
        ("ks_c_5601-1987", "cp949", "똠방 계약"),
        ("gb2312", "gb18030", "朱镕基 合同"),
        ("x-sjis", "cp932", "請求書 ①"),
        ("iso-8859-8-i", "iso8859-8", "חוזה שכירות"),
        ("windows-874", "cp874", "สัญญาเช่า"),
    ],
)
def test_charset_labels_are_read_as_browsers_do(label, codec, text):
    word = "".join(f"={byte:02X}" for byte in text.encode(codec))
    subject = f"=?{'utf-8' if label == 'us-ascii' else label}?Q?{word}?="
    content = read_mail(
        f"Subject: {subject}\nContent-Type: text/plain; charset={label}\n\n".encode() + text.encode(codec)
    )
    assert (content.title, content.text) == (text, text)


def test_flowed_text_is_joined_again():
    head = b"Subject: a\nContent-Type: text/plain; format=flowed; delsp=yes\n\n"
    assert read_mail(head + b"main \ntenance is  \ndue\n> quo \n> ted\n").text == "maintenance is due\n> quoted"


INVITATION = (
    "BEGIN:VCALENDAR\r\nVERSION:2.0\r\nBEGIN:VEVENT\r\nSUMMARY:Roof inspec\r\n tion\r\nLOCATION:Yard\\, north gate\r\n"
    "DTSTART:20240315T093000Z\r\nATTENDEE;CN=Office:mailto:office@example.com\r\nEND:VEVENT\r\nEND:VCALENDAR\r\n"
)


def test_an_invitation_alone_or_in_a_message(tmp_path):
    (event,), _ = read_one(tmp_path, "a.ics", INVITATION)
    assert (event.title, event.fields["date"]) == ("Roof inspection", "2024-03-15T09:30:00+00:00")
    assert "Yard, north gate\nOffice <office@example.com>" in event.text
    message = mail()
    message.add_alternative(INVITATION, subtype="calendar")
    assert (
        read_mail(bytes(message)).text
        == f"See the attachment.\n\nRoof inspection\n2024-03-15T09:30:00+00:00\n{event.text}"
    )


@pytest.mark.parametrize("in_the_clear", [True, False])
def test_signed_mail(in_the_clear):
    issued = trustme.CA().issue_cert("sales@example.com")
    certificate = x509.load_pem_x509_certificate(issued.cert_chain_pems[0].bytes())
    key = serialization.load_pem_private_key(issued.private_key_pem.bytes(), None)
    signer = pkcs7.PKCS7SignatureBuilder().set_data(b"Content-Type: text/plain\n\nThe rent is agreed.")
    signer, message = signer.add_signer(certificate, key, hashes.SHA256()), mail()
    message.set_content(signer.sign(serialization.Encoding.DER, []), "application", "pkcs7-mime", filename="smime.p7m")
    clear = signer.sign(serialization.Encoding.SMIME, [pkcs7.PKCS7Options.DetachedSignature])
    content = read_mail(clear if in_the_clear else bytes(message))
    assert (content.text, content.fields["attachments"], content.problems) == ("The rent is agreed.", [], [])


def test_winmail_dat():
    def attribute(level, name, data):
        return struct.pack("<BII", level, name, len(data)) + data + struct.pack("<H", sum(data) % 65536)

    parts = [(1, 0x2800C, b"Wrapped body\0"), (2, 0x69002, bytes(14)), (2, 0x18010, b"terms.pdf\0")]
    parts.append((2, 0x6800F, samples.pdf("five year term")))
    wrapper = b"\x78\x9f\x3e\x22\1\0" + b"".join(attribute(*part) for part in parts)
    text = read_mail(bytes(mail(attachments={"winmail.dat": wrapper}))).text
    assert text == "See the attachment.\n\nterms.pdf\nWrapped body\n\nfive year term"


def test_mail_saved_as_text_or_by_apple_is_mail_and_a_memo_is_not(tmp_path):
    message = mail(body="Größe")
    message["Message-ID"], message["Reply-To"] = "<a@example.com>", "desk@example.com"
    apple = b"%d\n%s<?xml version='1.0'?><plist>flags</plist>" % (len(bytes(message)), bytes(message))
    files = {"a.txt": bytes(message), "b.emlx": apple, "memo.txt": "From: The board\nTo: All staff\n\nParking"}
    (first, second, memo), _ = read(write(tmp_path, files))
    assert [(one.title, one.text, one.fields["reply_to"]) for one in (first, second)] == [
        ("Lease", "Größe", ["desk@example.com"])
    ] * 2
    assert (memo.text, memo.fields["type"]) == (files["memo.txt"], "txt")


def test_labels_come_from_headers_or_else_from_the_folder(tmp_path):
    labelled = mail("Labelled")
    labelled["X-Gmail-Labels"] = 'Inbox,"Rent, late"'
    files = {"Old.mbox": mbox(mail(), labelled), ".Sent/cur/1:2,S": bytes(mail()), ".Sent/new/2": bytes(mail())}
    labels = [document.fields["label"] for document in read(write(tmp_path, files))[0]]
    assert labels == [["Sent"], ["Sent"], ["Old"], ["Inbox", "Rent, late"]]
