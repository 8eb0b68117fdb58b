"""The queries that people type."""

import random
import re
import unicodedata
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cluspr_es import Document, QueryError, UsageError

ROOT = Path(__file__).parent.parent
TEXTS = {
    "w2": "Form W-2",
    "w-and-2": "Vitamin W comes in 2 forms",
    "tax": "Taxfile",
    "tokyo": "東京都の請求書",
    "kyoto": "京都の東",
    "nfc": unicodedata.normalize("NFC", "März"),
    "nfd": unicodedata.normalize("NFD", "März"),
    "address": "ana.ruiz@example.com",
    "band": "the who",
    "will": "last will",
    "pizzas": "nine pizzas",
    "filler": "lorem ipsum " * 17_000 + "needle",
    "hindi": "किताब मेज़ पर है",
    "other-hindi": "कातिब",
    "thai": "สัญญาเช่าอาคาร",
    "wide": "ＷＩＤＥ ﬁnance Straße",
    "dying": "The old elm is dying’s “best” example",
}
OTHERS = [
    Document("from-ana", "hello", fields={"from": "Ana <Ana@Example.com>", "date": "2024-01-31T23:59:59.5+00:00"}),
    Document("from-li", "hello", fields={"from": "li.ana@example.com", "date": "2024-02-01", "due": "01/02/2024"}),
    Document("from-longer", "hello", fields={"from": "ana@example.com.au", "price": "5.5"}),
    Document("sums", "", fields={"de": "1.234,50", "us": "1,234.50", "either": "1,234"}),
    Document("titled", "nothing here", "Zebulon"),
    Document("fielded", "", fields={"Owner": {"name": "Quillfeather"}, "price": 5, "first name": "Odo"}),
]


@pytest.fixture(scope="module")
def docs(shared_site):
    with shared_site.create() as collection:
        collection.add([*(Document(id, text) for id, text in TEXTS.items()), *OTHERS])
        yield collection


CASES = {
    "W-2": "w2",
    "Tax*": "tax",
    "請求書": "tokyo",
    "東京": "tokyo",
    "März": "nfc nfd",
    "marz": "nfc nfd",
    "ana.ruiz@example.com": "address",
    "ruiz": "address",
    "example.com": "address from-ana from-li from-longer",
    "from:ana@example.com": "from-ana",
    "FROM:ana": "from-ana from-li from-longer",
    "!!!": "",
    '"the who"': "band",
    "will": "will",
    '"nine pizzas"': "pizzas",
    "“nine pizzas”": "pizzas",
    '"pizzas nine"': "",
    '"pizza"': "",
    "zebulon": "titled",
    "quillfeather": "fielded",
    "owner.name:quillfeather": "fielded",
    '"first name":odo': "fielded",
    "price:5": "fielded",
    "price:[5 TO 6}": "fielded from-longer",
    "de:1234.5 us:[1234 TO 1235]": "sums",
    "date:2024-01-31": "from-ana",
    "date:[* TO 2024-01-31]": "from-ana",
    "date:{2024-01-31 TO 2024]": "from-li",
    "date:*": "from-ana from-li",
    "hello -from:ana@example.com": "from-li from-longer",
    "id:from-l*": "from-li from-longer",
    "किताब": "hindi",
    "เช่า": "thai",
    "+wide +finance +strasse": "wide",
    "piza~2": "pizzas",
    "Re: pizzas -- really": "pizzas",
}


@pytest.mark.parametrize(("query", "expected"), CASES.items())
def test_cases(docs, query, expected):
    assert {hit.id for hit in docs.search(query, mode="lexical").hits} == set(expected.split())
    assert {document.id for document in docs.export(query)} == set(expected.split())
    assert {hit.id for hit in docs.search(query, 30).hits} >= set(expected.split())


def test_a_sentence_without_spaces_is_ranked_by_its_pieces_but_never_deletes_by_them(docs):
    assert docs.search("東京の請求書はどこ", mode="lexical").hits[0].id == "tokyo"
    assert docs.delete(query="東京の請求書はどこ", dry_run=True).removed == 0


@pytest.mark.parametrize(
    ("query", "id", "marked"),
    [("needle", "filler", "needle"), ("pizza", "pizzas", "pizzas"), ("marz", "nfd", TEXTS["nfd"]),
     ("請求書", "tokyo", "請求書"), ("dying", "dying", "dying"), ("tax*", "tax", "Taxfile")],
)  # fmt: skip
def test_the_snippet_marks_the_word_as_it_was_written(docs, query, id, marked):
    [hit] = [hit for hit in docs.search(query, mode="lexical").hits if hit.id == id]
    assert [hit.snippet[start:end] for start, end, _ in hit.highlights] == [marked]
    assert len(hit.snippet) < 250


def test_snippets_of_many_hits_mark_exactly_the_words_sought(local):
    rng = random.Random(0)
    sought = ["lease", "Leases", "LEASING", "café", "Cafe", "ｃａｆｅ"]
    others = ["least", "release", "caftan", "naïve", "東京", "😀", "the", "x" * 30, "«so»", "İ", "ß"] * 4
    texts = ["".join(rng.choice(sought + others) + rng.choice([" ", "\n", ", ", "  ", "—"]) for _ in range(size))
             for size in rng.choices([1, 5, 40, 300], k=120)]  # fmt: skip
    with local.create() as docs:
        docs.add(Document(str(number), text) for number, text in enumerate(texts))
        hits = docs.search("lease cafe", 120, "lexical").hits
    assert len(hits) > 60
    for hit in hits:
        assert hit.snippet.strip("…") in " ".join(texts[int(hit.id)].split()) + " "
        expected = [word.span() for word in re.finditer(r"\w+", hit.snippet) if word[0] in sought]
        assert [(start, end) for start, end, _ in hit.highlights] == expected != []


def test_a_misspelt_word_gets_a_suggestion(docs):
    assert docs.search("nine pizzsa", mode="lexical").suggestion == "nine pizzas"
    assert docs.search("nine pizzas").suggestion is None


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("", "empty"),
        ('"open', r"not closed \(character 1\)"),
        ("(", "ends too early"),
        ("a AND", r"ends too early.*\n  a AND\n       \^"),
        ("a)", "character 2"),
        ("nosuch:x", "Known fields: Owner.name, date"),
        ("date:[a TO b]", "holds dates"),
        ("date:[2024", "not closed"),
        ("due:[2024-01-01 TO *]", "day first or month first"),
        ("either:[1 TO 2]", "thousands or decimals"),
        ("pi*a~1", "both a wildcard and ~"),
        ("NOT !!!", "no word to exclude"),
        ("(" * 5000 + "a" + ")" * 5000, "nested more than 32"),
        ("NOT " * 4000 + "a", "nested more than 32"),
        ("a:" * 4000 + "a", None),
        ("word " * 5000, "limit is 20,000"),
        ("w " * 5000, "2,048 words"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_query_is_refused_with_its_cause(docs, query, cause):
    with pytest.raises(QueryError, match=cause):
        docs.search(query)


def test_a_prefix_with_too_many_words_is_refused_not_cut(local):
    with local.create() as docs:
        docs.add([Document("a", " ".join(f"x{number}" for number in range(10_001)))])
        with pytest.raises(QueryError, match="10,000"):
            docs.search("x*")
        assert docs.search("x1*").hits


def test_all_is_refused_with_lossy_routing(docs):
    with pytest.raises(UsageError, match="loses matches"):
        docs.search("hello", all=True, routing="abstracts")


PIECES = [*'"()[]{}+-*~:\\ <>=@.\u0301\x00\ud800', " AND ", " OR ", "NOT ", " TO "]
PIECES += "title: date: price: id: from: text: hello the 2024-01 9999-12 5 東京".split()


@settings(max_examples=400, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=2), max_size=9).map("".join), st.booleans())
def test_any_text_gives_results_or_a_query_error(docs, query, everything):
    try:
        results = docs.search(query, all=everything)
    except QueryError as error:
        assert error.exit_code == 2
    else:
        assert {hit.id for hit in results.hits} <= {*TEXTS, *(document.id for document in OTHERS)}


def test_the_examples_in_the_manual(site):
    rows = re.findall(r"(?m)^\| `(.+?)` \| .+ \| (`\S+\.(?:md|eml)`.*) \|$", (ROOT / "docs/search.md").read_text())
    assert len(rows) > 12
    with site.create() as docs:
        docs.index(ROOT / "examples/notes")
        for query, names in rows:
            found = {hit.id.rpartition("/")[2] for hit in docs.search(query, all=True).hits}
            assert found == set(names.replace("`", "").split()), query


@pytest.mark.parametrize(
    ("language", "text", "query"),
    [("de", "Die Häuser am Fluss", "haus"), ("fr", "Les requêtes", "requete"), ("ru", "Новые договоры", "договор")],
)
def test_the_language_chooses_the_stemmer(local, language, text, query):
    with local.create(language=language) as docs:
        docs.add([Document("a", text), Document("b", "other")])
        assert [hit.id for hit in docs.search(query, mode="lexical").hits] == ["a"]
