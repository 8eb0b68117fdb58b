"""What a search gives besides its order: filters, totals, likeness, duplicates, passages, and the terminal's view."""

import random
import re

import pytest
from corpus import documents
from samples import mail, write

from cluspr_es import Document, NotFoundError


def ids(results):
    return [hit.id for hit in results.hits]


def prose(seed, sentences):
    rng = random.Random(seed)
    return " ".join(
        " ".join(f"w{rng.randrange(3000)}" for _ in range(rng.randint(5, 20))) + "." for _ in range(sentences)
    )


def test_a_filter_narrows_and_never_scores(site):
    with site.create(max_topics=2) as docs:
        docs.add(documents(200))
        everything = {hit.id: hit.score for hit in docs.search("violin tide", all=True).hits}
        allowed = {document.id for document in docs.export("(chord OR mast) AND n:<150")}
        for plain in (False, True):
            found = docs.search("violin tide", 200, "lexical", filter=["chord OR mast", "n:<150"], plain=plain)
            assert {hit.id: hit.score for hit in found.hits} == {
                id: everything[id] for id in allowed & everything.keys()
            }
            assert 0 < found.total == len(found.hits) < len(everything)
        assert set(ids(docs.search(filter="n:[3 TO 5]"))) == {"d3", "d4", "d5"}
        assert docs.search("n:3 (", plain=True, filter="-n:>3").total == 1


def test_the_total_leaves_out_hits_that_have_only_related_words(local):
    texts = {"car": "car engine", "automobile": "automobile engine", "quiz": "quiz lawyer"}
    with local.create(model=None) as docs:
        docs.add(
            [Document(f"{id}{n}", f"{id} {text}", fields={"n": n}) for id, text in texts.items() for n in range(3)]
        )
        for filter in ((), "n:<2"):
            found = docs.search("automobile", facets="n", filter=filter)
            assert {hit.id[:-1]: hit.related for hit in found.hits} == {"automobile": False, "car": True}
            assert found.total == sum(bucket.count for bucket in found.facets["n"]) == len(found.hits) // 2
    assert (
        "3 documents in all, besides 3 hits above with only related words." in local.run("search", "automobile").stdout
    )


def test_documents_like_one_share_its_subject(site):
    with site.create(max_topics=2) as docs:
        docs.add(documents(200, words=60))
        for mode in ("lexical", "semantic"):
            found = ids(docs.search(like="d7", mode=mode))
            assert len(found) == 10 and "d7" not in found and {int(id[1:]) % 4 for id in found} == {3}
        assert all(hit.fields["n"] > 150 for hit in docs.search("n:>150", like="d7").hits)
        with pytest.raises(NotFoundError):
            docs.search(like="absent")
    assert site.ids("*", "--like", "d7") == site.ids("", "--like", "d7") != []


def test_near_duplicates_fold_into_the_first_and_pages_join_up(site):
    texts = [f"price caps {prose(seed, 20 if seed else 900)}" for seed in range(25)]
    copies = {
        f"t{at}-{n}": (f"Forwarded by desk {n}. " * (n % 2) + text) for at, text in enumerate(texts) for n in range(12)
    }
    halves = {"half": texts[1][: len(texts[1]) // 2], "short-a": "price up", "short-b": "price down"}
    with site.create(max_topics=2) as docs:
        docs.add([Document(id, text) for id, text in (copies | halves).items()])
        everything = docs.search("price", all=True, collapse=True)
        groups = {hit.id.partition("-")[0]: {hit.id, *hit.duplicates} for hit in everything.hits if hit.duplicates}
        assert groups == {f"t{at}": {f"t{at}-{n}" for n in range(12)} for at in range(25)}
        assert len(everything.hits) == 25 + len(halves) and everything.total == len(copies | halves)
        pages = [
            hit for at in (0, 10, 20) for hit in docs.search("price", 10, "lexical", offset=at, collapse=True).hits
        ]
        assert [(hit.id, hit.duplicates) for hit in pages] == [(hit.id, hit.duplicates) for hit in everything.hits]
        assert len({id.partition("-")[0] for id in ids(docs.search("caps", collapse=True, sort="id"))}) == 10
    assert "and 11 like it: " in site.run("search", "caps", "--collapse").stdout


def test_records_without_text_are_duplicates_only_if_their_values_are(local):
    rows = {"a": "rent paid", "b": "rent paid", "c": "rent due"}
    with local.create() as docs:
        docs.add([Document(id, fields={"note": note, "path": id}) for id, note in rows.items()])
        assert {hit.id: hit.duplicates for hit in docs.search("rent", collapse=True).hits} == {"a": ["b"], "c": []}


def test_a_passage_is_the_text_at_its_offsets(site):
    rng, made = random.Random(0), {}
    for number in range(60):
        before, after = (prose(rng.random(), rng.choice([0, 3, 50, 54, 300])) for _ in range(2))
        lead = rng.choice(["", "Zürich 東京 😀\r\n\r\n  "])
        made[str(number)] = f"{lead}golden {before} The golden needle was found. {after} needle"
    with site.create(max_topics=2) as docs:
        docs.add([Document(id, text, "A title") for id, text in made.items()])
        for query in ('"golden needle"', "needle w/1 golden", "golden needle found"):
            hits = docs.search(query, 60, passages=True).hits
            assert len(hits) == 60
            for hit in hits:
                text, passage = made[hit.id], hit.passage
                assert passage.text == text[passage.start : passage.end] and "golden needle was" in passage.text
                assert min(700, len(text)) <= len(passage.text) <= 1300
                assert passage.end == len(text) or passage.text.endswith(".")
        assert docs.search("needle").hits[0].passage is None
    [hit] = site.json("search", "needle", "--passages", "--limit", 1)["hits"]
    assert made[hit["id"]][hit["passage"]["start"] : hit["passage"]["end"]] == hit["passage"]["text"]


@pytest.fixture(scope="module")
def mails(shared_site):
    messages = {
        "caps.eml": mail(
            "Price caps", "The cap is too low.", "Ana <ana@example.com>", "Wed, 13 Jun 2001 09:30:00 -0700"
        ),
        "lunch.eml": mail(
            "Lunch", "Noon, at the usual price.", "whalley@example.com", "Mon, 2 Jul 2001 08:00:00 -0700"
        ),
        "odd.eml": mail(
            "Odd price", "Text.", "=?utf-8?q?=1B[31m?= <odd@example.com>", "Tue, 3 Jul 2001 08:00:00 -0700"
        ),
    }
    folder = write(shared_site.folder / "mail", {name: each.as_bytes() for name, each in messages.items()})
    shared_site.run("index", folder, "--model", "none")
    return shared_site


def test_the_terminal_shows_who_and_when_and_why(mails):
    shown = mails.run("search", "caps", "whalley").stdout
    assert "Price *caps*  [mail/caps.eml]" in shown
    assert "    Ana <ana@example.com> · 2001-06-13T09:30:00-07:00\n    The *cap* is too low." in shown
    assert (
        "    from: *whalley*@example.com · 2001-07-02T08:00:00-07:00\n    Noon" in shown and shown.count("from: ") == 1
    )
    assert "\n    to: *office*@example.com\n    Noon" in mails.run("search", "office").stdout
    assert "*Lunch*" in mails.run("search", "title:lunch").stdout


def test_facets_and_sorting_in_the_command(mails):
    found = mails.json("search", "price", "--facet", "from", "--facet", "date:month", "--sort", "date:desc")
    assert [hit["id"] for hit in found["hits"]] == ["mail/odd.eml", "mail/lunch.eml", "mail/caps.eml"]
    assert found["facets"]["date"] == [{"value": "2001-06", "count": 1}, {"value": "2001-07", "count": 2}]
    shown = mails.run("search", "--filter", "price", "--facet", "from", "--facet", "date:month", "--buckets", 2).stdout
    assert re.search(r"\ndate\n  2001-06  1  #+\n  2001-07  2  #+\n\n3 documents in all", shown)
    assert "and 1 other value" in shown and "\x1b" not in shown


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["price from:nobody@example.com"], "Nothing matches from:nobody@example.com."),
        (["price", "--filter", "date:[1990 TO 1991]"], "Nothing matches date:[1990 TO 1991]."),
        (["cap AND noon"], "1 document matches cap, but noon leaves none."),
        (["price date:2001-06 -low"], "1 document matches price AND date:2001-06, but NOT low leaves none."),
        (['"low cap" price'], 'Nothing matches "low cap".'),
        (["noon w/2 price"], "Nothing matches noon NEAR/2 price."),
        (["+price +zebra"], "Nothing matches zebra.\nNo document has: zebra"),
    ],
)
def test_no_hits_are_explained(mails, arguments, said):
    assert mails.run("search", *arguments).stdout.startswith(f"No hits. {said}")


@pytest.mark.parametrize(("query", "text"), [("flies", "fly flying flies"), ("tried", "try trying tries")])
def test_a_word_is_marked_though_it_ends_otherwise_than_its_short_term(local, query, text):
    with local.create(model="none") as docs:
        docs.add([Document("a", text)])
        [hit] = docs.search(query, mode="lexical").hits
    assert [hit.snippet[start:end] for start, end, _ in hit.highlights] == text.split()
