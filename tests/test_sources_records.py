"""Records from JSON, JSON Lines and a pipe."""

import gzip
import io
import json
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import read, read_one, write

from cluspr_es.documents import Document
from cluspr_es.errors import UsageError
from cluspr_es.sources import ReadOptions, from_record, read_files, read_stream, to_record, walk

RECORDS = [{"id": 1, "text": "Le café est fermé", "floor": 2}, {"id": "b", "title": "Été", "text": "Crème brûlée"}]
DOCUMENTS = [Document("1", "Le café est fermé", "", {"floor": 2}), Document("b", "Crème brûlée", "Été")]
LINES = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in RECORDS)

names = st.sampled_from(["id", "_id", "ID", "title", "text", "Text", "_fields", "other"])
values = st.recursive(
    st.none() | st.booleans() | st.integers(-9, 9) | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(names, inner, max_size=2),
    max_leaves=3,
)


@given(st.builds(Document, st.text(min_size=1), st.text(), st.text(), st.dictionaries(names, values)))
def test_every_document_survives_export(document):
    assert from_record(json.loads(json.dumps(to_record(document)))) == document


def test_an_ordinary_export_is_flat():
    assert to_record(DOCUMENTS[0]) == {"_id": "1", "title": "", "text": "Le café est fermé", "floor": 2}


def test_a_record_without_id_or_text_gets_a_hash_and_its_values():
    record = {"city": "Lyon", "tags": ["rail", 7]}
    document = from_record(record)
    assert (document.text, document.fields) == ("Lyon | rail | 7", record)
    assert document.id == from_record({"tags": ["rail", 7], "City": "Lyon"}).id != from_record({"city": "Oslo"}).id


def test_options_choose_the_columns():
    options = ReadOptions(id_field="ref", title_field="name", text_field="body")
    record = {"Ref": 0, "name": "Roof", "body": ["one", "two"], "id": "x", "text": "y"}
    assert from_record(record, options) == Document("0", "one\ntwo", "Roof", {"id": "x", "text": "y"})


@pytest.mark.parametrize("record", [[], {}, "text", {"text": "\ud800"}, {"text": object()}])
def test_unusable_records_are_refused(record):
    with pytest.raises(UsageError):
        from_record(record)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", LINES),
        ("A.NDJSON", "\ufeff\r\n" + LINES.replace("\n", "\r\n\r\n").rstrip()),
        ("a.jsonl", LINES.encode("utf-16")),
        ("a.jsonl", LINES.encode("cp1252")),
        ("a.jsonl", json.dumps(RECORDS, indent=1)),
        ("a.jsonl.gz", gzip.compress(LINES.encode())),
        ("a.json", LINES),
        ("a.json", json.dumps(RECORDS)),
        ("a.json", json.dumps({"items": RECORDS}, indent=1).encode("utf-16")),
    ],
    ids=range(9),
)
def test_records_read_the_same_however_they_were_saved(tmp_path, name, content):
    assert read_one(tmp_path, name, content) == (DOCUMENTS, [])


def test_what_stands_beside_a_wrapped_array_is_kept(tmp_path):
    documents, _ = read_one(tmp_path, "a.json", json.dumps({"owner": "Facilities", "items": RECORDS}))
    assert [one.text for one in documents] == ["Le café est fermé", "Crème brûlée", "Facilities"]


def test_records_in_a_folder_are_named_by_their_file(tmp_path):
    write(tmp_path, {"t/a.jsonl": '{"id": "1", "text": "x", "type": "memo"}'})
    os.utime(tmp_path / "t/a.jsonl", (1e9, 1e9))
    fields = {"path": "s/t/a.jsonl", "type": "memo", "modified": "2001-09-09T01:46:40+00:00"}
    assert read(tmp_path) == ([Document("s/t/a.jsonl#1", "x", "", fields)], [])


def test_broken_lines_are_numbered_and_the_rest_is_read(tmp_path):
    broken = [b'{"text": "open', b"[1]", b'{"text": "\\ud800"}', b'{"text": "\xff"}', b"[" * 100_000]
    documents, reasons = read_one(tmp_path, "a.jsonl", LINES.encode() + b"\n".join(broken) + b"\n" + LINES.encode())
    assert documents == DOCUMENTS * 2
    assert [reason.split(":")[0] for reason in reasons] == ["line 3", "line 4", "line 5", "line 6", "line 7"]


def test_repeated_reports_are_capped(tmp_path):
    _, reasons = read_one(tmp_path, "a.jsonl", "oops\n" * 50)
    assert (len(reasons), reasons[-1]) == (21, "and 30 more problems")


@pytest.mark.parametrize(("name", "content"), [("a.jsonl", LINES), ("a.json", json.dumps(RECORDS))], ids=["l", "j"])
def test_a_mapped_column_that_is_absent_is_an_error(tmp_path, name, content):
    with pytest.raises(UsageError, match=f"{name}: there is no column 'body' for --text-field.*floor, id, text"):
        read_one(tmp_path, name, content, text_field="body")


def test_a_record_without_its_mapped_id_is_reported(tmp_path):
    documents, reasons = read_one(tmp_path, "a.jsonl", LINES, id_field="floor")
    assert [one.id for one in documents] == ["2"]
    assert reasons == ["line 2: the record has no value in 'floor', which --id-field names"]


def test_a_large_file_comes_in_batches_that_add_up(tmp_path):
    lines = [json.dumps({"_id": str(number), "text": "word " * 200}) for number in range(5000)]
    path = write(tmp_path, {"a.jsonl": "\n".join([*lines, "oops"])}) / "a.jsonl"
    batches = list(read_files(walk(path, "s"), ReadOptions()))
    assert len([batch for batch in batches if batch.documents]) == 3
    assert [one.id for batch in batches for one in batch.documents] == [str(number) for number in range(5000)]
    assert sum(batch.done for batch in batches) == path.stat().st_size
    assert batches[-1].skipped[0].reason.startswith("line 5001:")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_waiting_input_is_read_whole(encoding):
    batches = list(read_stream(io.BytesIO((LINES * 2000 + "oops").encode(encoding)), ReadOptions()))
    assert [one for batch in batches for one in batch.documents] == DOCUMENTS * 2000
    assert [one.reason[:10] for batch in batches for one in batch.skipped] == ["line 4001:"]


def test_lines_are_yielded_while_the_pipe_stays_open():
    reading, writing = os.pipe()
    with open(reading, "rb") as stream, open(writing, "wb", buffering=0) as pipe:
        batches = read_stream(stream, ReadOptions())
        pipe.write(b'{"id": "a", "text": "first"}\n{"id": "b", "te')
        assert next(batches) == ([Document("a", "first")], [], ["a"])
        pipe.write(b'xt": "second"}')
        pipe.close()
        assert list(batches) == [([Document("b", "second")], [], ["b"])]
