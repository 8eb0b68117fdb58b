"""No part of a query is dropped, or read as something else."""

import os
import unicodedata

import pytest
from conftest import Site
from samples import mail, write

from cluspr_es import Document, QueryError

DOCUMENTS = [
    Document("cap", "a price cap for the senate", fields={"from": "ana@example.com", "date": "2001-06-13T09:00:00Z"}),
    Document("caps", "price capping in the senate", fields={"from": "anabel@example.com", "date": "2001-07-01"}),
    Document("five", "w 5 near price c p", fields={"Status": "open", "n": -5, "path": "w/hr/a.txt"}),
    Document("will", "the will and the contract", fields={"status": "open", "n": 3, "path": "w/hr-public/a.txt"}),
    Document("contract", "a contract", fields={"status": "shut", "month": "May", "n": 8}),
]


@pytest.fixture(scope="module")
def docs(shared_site):
    with shared_site.create(max_topics=2) as collection:
        collection.add(DOCUMENTS)
        yield collection


def found(docs, query):
    hits = {hit.id for hit in docs.search(query, all=True).hits}
    assert hits == {hit.id for hit in docs.search(query, mode="lexical").hits}
    return hits


UNDERSTOOD = {
    '"price cap*"': "cap caps",
    "price w/5 cap": "cap caps",
    "senate NEAR/3 cap*": "cap caps",
    "senate near/4 price": "cap caps",
    "senate NEAR/2 (cap OR contract)": "",
    "c?p": "cap",
    "ca?": "cap",
    '"pri* cap"': "cap",
    '"price c?p"': "cap",
    '"price ca?"': "cap",
    '"in the senate?"': "caps",
    '"price * for"': "cap",
    '"cap price"~2': "cap",
    "*ping": "caps",
    "from:*@example.com": "cap caps",
    "from:ana???@*": "caps",
    "id:*ap*": "cap caps",
    "path.keyword:w/hr?public/*.txt": "will",
    "*": "cap caps five will contract",
    "* -price": "will contract",
    "from: ana@example.com senate": "cap",
    "senate -from: ana@example.com": "caps",
    "date: [2001-06-01 TO 2001-06-30]": "cap",
    "date: > 2001-06-30": "caps",
    "date:06/13/2001": "cap",
    "date:2001-6-13": "cap",
    "date:13.06.2001": "cap",
    'date:"13 June 2001"': "cap",
    "(will) AND contract": "will",
    "(the will) AND (senate)": "cap caps",
    "will OR near": "will five",
    "STATUS:open": "five will",
    "status:open": "five will",
    "status:(+open OR absent)": "five will",
    "from:ana@*": "cap",
    "path:w/hr/*": "five",
}


@pytest.mark.parametrize(("query", "expected"), UNDERSTOOD.items())
def test_what_was_meant(docs, query, expected):
    assert found(docs, query) == set(expected.split())


REFUSED = {
    "price NEAR cap": "price NEAR/5 cap",
    "price /s cap": "price NEAR/5 cap",
    "price pre/5 cap": "price NEAR/5 cap",
    "w/5 cap": "on each side",
    "price w/5": "ends too early",
    "price w/0 cap": "at least 1",
    "price w/1001 cap": "limit of 1,000",
    '"price cap"~1001': "limit of 1,000",
    '"price cap"~': "Give the slop",
    '"price * cap"~2': "add 1 to the slop",
    "price w/5 -cap": "Each side",
    "price w/5 status:open": "Each side",
    "price w/5 (cap senate)": "Each side",
    '"a price"~2 w/5 cap': "Each side",
    "status:open w/5 cap": "title:\\(price w/5 cap\\)|unexpected",
    "price * cap": "every document",
    "price && cap": "AND, OR and NOT",
    "price !cap": "AND, OR and NOT",
    "price –cap": "not a minus",
    "price^2 cap": "Boosts",
    "price~0.8": "distance",
    "/pr.*ce/": "Regular",
    "price AND &": "no word",
    "[2001 TO 2002]": "needs a field",
    "senate from:": "no value",
    "n>3": "n:>VALUE",
    "status:-open": "minus before",
    "status:NOT open": "minus before",
    "n:(-5 OR 3)": "number or an exclusion",
    "n:3..8": r"\[low TO high\]",
    "n:[8 TO 3]": r"reversed.*\[3 TO 8\]",
    "date:2001-06-01..2001-12-31": r"\[low TO high\]",
    "date:[2001-12-31 TO 2001-06-01]": "reversed",
    "date:06/07/2001": "2024-12-31",
    "date:2001-06*": "2024-12-31",
    "id:<5": "id.keyword",
}


@pytest.mark.parametrize(("query", "cause"), REFUSED.items())
def test_or_a_refusal_that_says_what_to_write(docs, query, cause):
    with pytest.raises(QueryError, match=cause):
        docs.search(query)


@pytest.mark.parametrize("query", ["what is a price cap?", "Re: price w/o cap", "http://example.com/a?price=1 senate"])
def test_punctuation_in_running_text_is_no_operator(docs, query):
    assert "cap" in found(docs, query)


def test_a_day_is_the_one_that_the_document_states(site):
    dates = {"west.eml": "Mon, 9 Apr 2001 18:12:00 -0700", "east.eml": "Tue, 10 Apr 2001 01:00:00 +0900"}
    folder = write(site.folder, {name: mail(date=date).as_bytes() for name, date in dates.items()})
    with site.create() as docs:
        docs.index([folder / name for name in dates])
        assert found(docs, "date:2001-04-09") == found(docs, "date:<2001-04-10") == {"west.eml"}
        assert found(docs, "date:[2001-04-10 TO *]") == {"east.eml"}
        assert found(docs, "date:>2001-04-10T00:00:00Z") == found(docs, "date:2001-04-10T03:12+02:00") == {"west.eml"}


def test_a_phrase_is_found_wherever_the_parts_are_cut(site):
    gaps = [" " * 4100, "-" * 9000, "— " * 7000]
    texts = [f"{'x ' * lead}red{gap}deer{gap}park" for gap in gaps for lead in (0, 1, 1998, 1999, 2000, 3000)]
    with site.create(max_topics=2) as docs:
        docs.add([Document(str(at), text) for at, text in enumerate(texts)])
        docs.add([Document("broken", f"red{gaps[1]}x{gaps[1]}deer park")])
        for query in ('"red deer"', '"red deer park"', "red-deer", "red-de*"):
            assert docs.count(query) == len(texts), query


def test_a_word_that_the_model_only_spells_out_has_no_relatives(local):
    words = "xenon xylophone henin bitumen biting coin quiz car engine lawyer".split()
    with local.create(model=None) as docs:
        docs.add([Document(f"{word}{n}", f"{word} {word} report") for word in words for n in range(3)])
        for word in ("xqzzyv", "bitcoin", "xenonix", "hening"):
            results = docs.search(word)
            assert (results.hits, results.added) == ([], []) and results.unknown == [word]
        assert "car" in docs.search("automobiles").added
    assert "No document has: bitcoin" in local.run("search", "bitcoin", "engine").stdout


def test_a_long_run_of_marks_is_never_normalised_whole(local, monkeypatch):
    """That takes the square of its length."""
    longest, normalize = [0], unicodedata.normalize

    def counting(form, text):
        longest.append(sum(map(unicodedata.combining, text)) // 230)
        return normalize(form, text)

    monkeypatch.setattr(unicodedata, "normalize", counting)
    with local.create() as docs:
        docs.add([Document(base, f"needle {base}" + marks * 2000) for base, marks in MARKS.items()])
        assert len(docs.search("needle").hits) == len(MARKS) and found(docs, "a") == {"a"}
    assert 0 < max(longest) <= 40


MARKS = {"a": "\u0301\u0316", "क": "\u0301\u0316\u200d", "ｶ": "\u0301\uff9e"}


@pytest.mark.parametrize(
    ("language", "texts", "queries"),
    [
        ("pt", ["informação", "informações"], ["informação", "informações"]),
        ("fr", ["il a annulé", "vous annulez"], ["annuler", "annulé", "text:annulées"]),
        ("fr", ["l'événement", "l’évènement"], ["evenement", "l'evenement", "événements"]),
        ("de", ["März", "Marz"], ["marz", "März", '"märz"', "mär*"]),
        ("es", ["la canción", "las canciones"], ["cancion", "canción", "canciones"]),
    ],
)
def test_words_are_stemmed_with_their_accents_and_found_without(local, language, texts, queries):
    with local.create(language=language) as docs:
        docs.add([Document(text, text) for text in [*texts, "other"]])
        for query in queries:
            assert found(docs, query) == set(texts), query
            assert all(hit.highlights for hit in docs.search(query).hits) or ":" in query
        assert docs.verify().damage == []


def test_an_accented_word_is_still_found_by_its_bare_spelling(local):
    with local.create(language="pt") as docs:
        docs.add([Document("with", "informação"), Document("without", "informacao")])
        assert found(docs, "informacao") == found(docs, "informação") == {"with", "without"}


def test_a_collection_keeps_its_stop_words_whatever_the_library_says_later(tmp_path):
    site = Site(tmp_path)
    with site.create(language="no") as docs:
        docs.add([Document("both", "hund og katt"), Document("stop", "fisk og fugl")])
    later = write(tmp_path / "later", {"stop_words.py": "def safe_get_stop_words(language): return ['hund']"})
    for env in ({}, {"PYTHONPATH": f"{later}:{os.environ.get('PYTHONPATH', '')}"}):
        assert [hit["id"] for hit in site.json("search", "hund og", "--all", env=env)["hits"]] == ["both"]
