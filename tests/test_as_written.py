"""Words, numbers and dates as people write them."""

import json

import pytest
from samples import read_one, write

from cluspr_es import Document, QueryError

DOCUMENTS = [
    Document("cpp", "Knows C++, and a little “g++”."),
    Document("cpp17", "C++17 only"),
    Document("sharp", "F# and (C#)"),
    Document("plain", "Plan C: order# 12, notepad++ and a++b"),
    Document("spaced", "Pay to NL91 ABNA 0417 1643 00 by Friday"),
    Document("joined", "IBAN:NL91ABNA0417164300"),
    Document("other", "NL91 ABNA 0417 1643 01"),
    Document("amex", "card 3782 822463 10005"),
    Document("dashed", "card 3782-8224-6310-005"),
    Document("table", "3 7 8 2 8 2 2 4 6 3 1 0 0 0 5"),
    Document("row", "", fields={"card": "4000 0566 5566 5556"}),
    Document("number", "", fields={"card": 4000056655665556}),
    Document("negative", "", fields={"card": -4000056655665556}),
    Document("arabic", "فاتورة ٧٣١٩", fields={"sum": "٢٥٠", "day": "٢٠٢٤-٠٣-٠٩"}),
    Document("hindi", "बिल ७३१९", fields={"sum": 90}),
    Document("latin", "bill 7319"),
    Document("persian", "کتاب یک"),
    Document("typed-in-arabic", "كتاب يك"),
    Document("tokyo", "東京都の請求書"),
]
CASES = {
    "C++": "cpp cpp17",
    '"c++ and"': "cpp",
    "g++": "cpp",
    "c#": "sharp",
    '"F#"': "sharp",
    "+C": "plain",
    "order AND notepad AND b": "plain",
    "NL91ABNA0417164300": "spaced joined",
    '"nl91 abna 0417 1643 00"': "spaced joined",
    "NL91-ABNA-0417-1643-00": "spaced joined",
    "NL91ABNA0417164300 w/2 friday": "spaced",
    "378282246310005": "amex dashed",
    '"3782 8224 6310 005"': "amex dashed",
    "card:4000056655665556": "row number",
    'card:"4000 0566 5566 5556"': "row number",
    "7319": "arabic hindi latin",
    "۷۳۱۹": "arabic hindi latin",
    "sum:>100": "arabic",
    "sum:<१००": "hindi",
    "day:2024-03": "arabic",
    '"کتاب یک"': "persian typed-in-arabic",
    "*請求*": "tokyo",
    "東?都": "tokyo",
}


@pytest.fixture(scope="module")
def docs(shared_site):
    with shared_site.create(max_topics=2) as collection:
        collection.add(DOCUMENTS)
        yield collection


@pytest.mark.parametrize(("query", "expected"), CASES.items())
def test_cases(docs, query, expected):
    assert {hit.id for hit in docs.search(query, mode="lexical").hits} == set(expected.split())
    assert set(docs.delete(query=query, dry_run=True).ids) == set(expected.split())


def marked(docs, query, **options):
    return {h.id: [h.snippet[a:b] for a, b, _ in h.highlights] for h in docs.search(query, **options).hits}


def test_they_are_marked(docs):
    assert marked(docs, "c++ c#") == {"cpp": ["C++"], "cpp17": ["C++"], "sharp": ["C#"]}
    assert marked(docs, "378282246310005")["amex"] == ["3782", "822463", "10005"]
    assert marked(docs, "pay NL91 ABNA 0417 1643 00", plain=True)["joined"] == ["NL91ABNA0417164300"]


def test_the_words_of_a_file_name(site):
    names = ["HomeOfficeRules_v2.txt", "PDFExport.txt", "Invoice2024.txt", "homeoffice.txt"]
    with site.create() as docs:
        docs.index(write(site.folder / "f", dict.fromkeys(names, "Heading\nText.")))
        for query in ('"home office"', "path:rules", "HomeOfficeRules"):
            assert [document.id for document in docs.export(query)] == ["f/HomeOfficeRules_v2.txt"]
        assert (docs.count("pdf AND export"), docs.count("invoice AND 2024")) == (1, 1)


AMOUNTS = {
    "$1,250": 1250,
    "US$ 19.90": 19.9,
    "-$5": -5,
    "($7.25)": -7.25,
    "£1,234,567.50": 1234567.5,
    "1.250,50 €": 1250.5,
    "€80": 80,
    "EUR 1.000.000": 1e6,
    "CHF 2’500.-": 2500,
    "₹1,00,000": 1e5,
    "−3": -3,
}


def test_amounts_are_numbers(local):
    with local.create() as docs:
        docs.add([Document(written, "x", fields={"sum": written}) for written in AMOUNTS])
        assert [hit.id for hit in docs.search(sort="sum", all=True).hits] == sorted(AMOUNTS, key=AMOUNTS.get)
        for written, number in AMOUNTS.items():
            assert [document.id for document in docs.export(f"sum:[{number} TO {number}]")] == [written]
        assert (docs.count("sum:>$100,000"), docs.count("sum:eur")) == (2, 1)
        docs.add([Document("fuel or rent", fields={"sum": "1.749 €"})])
        with pytest.raises(QueryError, match="thousands or decimals"):
            docs.count("sum:>5")


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (["28.02.2025", "01.03.2025"], ["2025-02-28", "2025-03-01"]),
        (["03/01/2025", "02/28/2025 5:30 PM"], ["2025-03-01", "2025-02-28T17:30:00"]),
        (["1 March 2025", "2025-02-28"], ["2025-03-01", "2025-02-28"]),
        (["03/01/2025", "04/01/2025"], ["03/01/2025", "04/01/2025"]),
        (["28.02.2025", "soon, by 5"], ["28.02.2025", "soon, by 5"]),
    ],
)
def test_json_has_the_dates_that_a_table_has(local, written, expected):
    rows = [{"id": str(at), "due": due, "more": {"paid": [due]}} for at, due in enumerate(written)]
    lines, table = "\n".join(map(json.dumps, rows)), "id;due\n" + "".join(f"{row['id']};{row['due']}\n" for row in rows)
    for name, content in {"a.csv": table, "a.json": json.dumps(rows), "a.jsonl": lines}.items():
        documents, skipped = read_one(local.folder, name, content)
        assert ([document.fields["due"] for document in documents], skipped) == (expected, []), name
    assert [document.fields["more"]["paid"][0] for document in documents] == expected
    local.run("index", "-", "--model", "none", input=lines + "\n")
    assert [json.loads(line)["due"] for line in local.run("export").stdout.splitlines()] == expected


@pytest.mark.parametrize("name", ["a.jsonl", "a.json"])
def test_json_keeps_every_digit_and_takes_nan_for_no_value(tmp_path, name):
    records = [
        '{"id": "a", "text": "NaN \\" NaN", "x": NaN, "y": [-Infinity, 0.1]}',
        '{"id": "b", "x": 12345678901234567890.12}',
    ]
    (a, b), skipped = read_one(tmp_path, name, "\n".join(records) if name == "a.jsonl" else f"[{','.join(records)}]")
    assert (a.text, a.fields, skipped) == ('NaN " NaN', {"x": None, "y": [None, 0.1]}, [])
    assert b.fields == {"x": "12345678901234567890.12"}
