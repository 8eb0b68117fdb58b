"""CSV and TSV as spreadsheets and people save them."""

import pytest
from samples import read_one

from cluspr_es.documents import Document
from cluspr_es.errors import UsageError

CLEAN = 'id,text,city\n007,"Café, crème et thé",Genève\n2,"Say ""yes""\nor no",Orléans\n'
DOCUMENTS = [
    Document("007", "Café, crème et thé", "", {"city": "Genève"}),
    Document("2", 'Say "yes"\nor no', "", {"city": "Orléans"}),
]
SEMICOLONS = 'id;text;city\n007;Café, crème et thé;Genève\n2;"Say ""yes""\nor no";Orléans\n'
SAVED = {
    "clean": CLEAN,
    "mark": CLEAN.encode("utf-8-sig"),
    "utf-16 tabs": SEMICOLONS.replace(";", "\t").encode("utf-16"),
    "cp1252 semicolons": SEMICOLONS.encode("cp1252"),
    "separator line": "sep=;\n" + SEMICOLONS,
    "title": "Branches,,\nExported:,2024-01-05,\n,,\n" + CLEAN,
    "two header rows": ",,Place\n" + CLEAN,
    "empty rows": "\n" + CLEAN.replace("Genève\n", "Genève\n,,\n\n") + ",,\n",
    "fenced": f"```csv\n{CLEAN}```\n",
    "header case": CLEAN.replace("id,text", " ID , Text"),
    "trailing separators": CLEAN.replace("city", "city,").replace("Genève", "Genève,,"),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, name):
    assert read_one(tmp_path, "a.CSV", SAVED[name]) == (DOCUMENTS, [])


@pytest.mark.parametrize(
    ("content", "fields"),
    [
        ("Stock list\n\npart,bin\rbolt,A\rnut,B\r", [{"part": "bolt", "bin": "A"}, {"part": "nut", "bin": "B"}]),
        ("part;price\nbolt;1,5\nnut;2,5\n", [{"part": "bolt", "price": "1,5"}, {"part": "nut", "price": "2,5"}]),
        ("part\nbolt\nwing nut\n", [{"part": "bolt"}, {"part": "wing nut"}]),
        ("bolt,12\nnut,7\n", [{"column_1": "bolt", "column_2": "12"}, {"column_1": "nut", "column_2": "7"}]),
        (",part,part\n0,bolt,nut\n", [{"column_1": "0", "part": "bolt", "part_3": "nut"}]),
        ("part,2023,2024\nbolt,1,2\n", [{"part": "bolt", "2023": "1", "2024": "2"}]),
        ("part,bin\n", []),
        ("", []),
    ],
)
def test_the_header_is_found(tmp_path, content, fields):
    documents, reasons = read_one(tmp_path, "a.csv", content)
    assert ([one.fields for one in documents], reasons) == (fields, [])


@pytest.mark.parametrize(
    ("written", "read"),
    [
        (["01/02/2024", "31/01/2024"], ["2024-02-01", "2024-01-31"]),
        (["1/2/24", "n/a", "1/31/24 2:05 PM"], ["2024-01-02", "n/a", "2024-01-31T14:05:00"]),
        (["01.02.2024", "3 May 2024", "March 4, 2024"], ["2024-02-01", "2024-05-03", "2024-03-04"]),
        (["01/02/2024", "03/03/2024"], None),
        (["31/01/2024", "01/31/2024"], None),
        (["1.2.10", "1.2.11"], None),
    ],
)
def test_dates_are_judged_by_their_column(tmp_path, written, read):
    documents, _ = read_one(tmp_path, "a.csv", "text;due\n" + "".join(f"x;{date}\n" for date in written))
    assert [one.fields["due"] for one in documents] == (read or written)


def test_the_last_row_can_settle_dates_and_encoding(tmp_path):
    rows = f"{'word ' * 200},01/02/2024\n" * 2500
    documents, reasons = read_one(tmp_path, "a.csv", f"text,due\n{rows}Le café est fermé,31/01/2024\n".encode("cp1252"))
    assert (documents[0].fields, documents[-1].text, reasons) == ({"due": "2024-02-01"}, "Le café est fermé", [])


def test_bad_rows_are_reported_and_the_rest_is_read(tmp_path):
    content = 'id,text\n1,ééééé\n2,one, two\n3,"a"b\n4,BAD\n5,fine\n6,"open\n7,lost\n'.encode().replace(b"BAD", b"\xff")
    documents, reasons = read_one(tmp_path, "a.csv", content)
    assert [one.id for one in documents] == ["1", "5"]
    assert [reason.split(":")[0] for reason in reasons] == ["line 3", "line 4", "line 5", "lines 7-8"]


def test_a_stray_quote_in_tsv_swallows_no_rows(tmp_path):
    documents, reasons = read_one(tmp_path, "a.tsv", 'id\ttext\n1\t"Open quote\n2\t"Yes" it is\n3\tplain\n')
    assert ([one.text for one in documents], reasons) == (['"Open quote', '"Yes" it is', "plain"], [])


def test_a_long_cell_is_whole(tmp_path):
    (document,), _ = read_one(tmp_path, "a.csv", f"id,text\n1,{'word ' * 100_000}needle\n")
    assert document.text.endswith("needle")


def test_a_mapped_column_that_is_absent_is_an_error(tmp_path):
    with pytest.raises(UsageError, match="no column 'ref' for --id-field; the columns are: city, id, text"):
        read_one(tmp_path, "a.csv", CLEAN, id_field="ref")


@pytest.mark.parametrize(
    "content",
    [
        "part,price,Due date\n,(EUR),\nbolt,1.5,2026-01-31\nnut,2,2026-02-14T12:00:00\n",
        "part,price,Due date\nbolt,1.5,2026-01-31\nnut,2,2026-02-14T12:00:00\nTotal:,3.5,\n",
        "part,price,Due date\nbolt,1.5,46053\nnut,2,46067.5\n",
    ],
)
def test_units_and_totals_are_no_records_and_counted_days_are_dates(tmp_path, content):
    rows = [list(document.fields.values()) for document in read_one(tmp_path, "a.csv", content)[0]]
    assert rows == [["bolt", "1.5", "2026-01-31"], ["nut", "2", "2026-02-14T12:00:00"]]


def test_records_that_only_resemble_those_stay(tmp_path):
    documents, _ = read_one(tmp_path, "a.csv", "name,note,zip\nm,,\nTotal,,46053\nTotal,fuel,46054\n")
    assert [document.text for document in documents] == ["m", "Total | 46053", "Total | fuel | 46054"]
