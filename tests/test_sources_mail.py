"""Messages, their attachments and mailboxes."""

import gzip

import samples
from samples import mail, mbox, read_one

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


def test_the_fuller_alternative_is_read_once_and_logos_are_ignored():
    message = mail(body="View online")
    message.add_alternative("<p>The whole <i>offer</i> in full</p>", subtype="html")
    message.get_payload()[1].add_related(b"\x89PNG", "image", "png", cid="<logo>")
    content = read_mail(bytes(message))
    assert (content.text, content.fields["attachments"], content.problems) == ("The whole offer in full", [], [])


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
