"""Lexical ranking against an independent BM25."""

import random

import bm25s
import pytest
from corpus import COMMON, SUBJECTS, documents

from cluspr_es import Document
from cluspr_es.search import ranking
from cluspr_es.text.analysis import Analyzer

WORDS = [word for words in SUBJECTS.values() for word in words] + ["report", "running", "week"]


def corpus():
    made = documents(1500, words=60)
    for document in made:
        document.fields = {}
    long = " ".join(random.Random(1).choices(WORDS + COMMON, k=9000))
    return [*made, Document("long", long, "A long report"), Document("many", "violin " * 700)]


@pytest.fixture(scope="module")
def docs(shared_site):
    with shared_site.create() as collection:
        collection.add(corpus()[:1200])
        collection.add(corpus()[1200:])
        yield collection


@pytest.fixture(params=["summed", "pruned"])
def either_way(request, monkeypatch):
    """Only a large collection is worth pruning, so this one has to be made to."""
    if request.param == "pruned":
        monkeypatch.setattr(ranking, "_FEW", 0)
        monkeypatch.setattr(ranking, "_FIRST_ROUND", 0)


def test_scores_equal_bm25s_on_the_same_tokens(docs, either_way):
    analyzer, made, rng = Analyzer(), corpus(), random.Random(0)
    reference = bm25s.BM25(k1=1.2, b=0.75, method="lucene")
    reference.index([analyzer.terms(f"{d.title} {d.text}") for d in made], show_progress=False)
    for _ in range(60):
        query = " ".join(rng.choices(WORDS, k=rng.randint(1, 7)))
        expected = dict(zip([d.id for d in made], reference.get_scores(analyzer.terms(query)), strict=True))
        hits = docs.search(query, 10, "lexical").hits
        assert [hit.score for hit in hits] == pytest.approx(sorted(expected.values(), reverse=True)[:10], rel=1e-5)
        assert [hit.score for hit in hits] == pytest.approx([expected[hit.id] for hit in hits], rel=1e-5)


def test_the_best_few_are_the_head_of_all_matches_and_pages_join_up(docs, either_way):
    rng = random.Random(1)
    for _ in range(15):
        query = " ".join(rng.sample(WORDS, rng.randint(1, 5)))
        everything = [(hit.id, hit.score) for hit in docs.search(query, all=True).hits]
        assert everything == sorted(everything, key=lambda pair: (-pair[1], pair[0]))
        pages = [docs.search(query, 7, "lexical", offset=offset).hits for offset in (0, 7, 14)]
        assert [(hit.id, hit.score) for page in pages for hit in page] == everything[:21]


@pytest.mark.parametrize("mode", ["lexical", "semantic"])
def test_a_word_of_one_document_is_always_found(docs, mode):
    for number in range(0, 1500, 37):
        assert docs.search(f"onlyd{number}", mode=mode).hits[0].id == f"d{number}"


def test_ties_go_by_id_across_segments(site):
    ids = [f"t{number:04}" for number in range(3000)]
    random.Random(2).shuffle(ids)
    with site.create() as docs:
        docs.add(Document(id, "the same words") for id in ids[:2900])
        docs.add(Document(id, "the same words") for id in ids[2900:])
        assert docs.status().segments == 2
        for query in ("words", '"same words"', "NOT absent"):
            assert [hit.id for hit in docs.search(query, 50, "lexical").hits] == sorted(ids)[:50]


def test_a_hit_in_a_very_long_document_reads_little_of_it(site):
    rng = random.Random(3)
    filler = " ".join(f"w{rng.randrange(5000)}" for _ in range(600_000))
    with site.create() as docs:
        docs.add([Document("big", f"{filler} a golden needle {filler}")])
        pages = docs.status().pages
    for query in ("needle", '"golden needle"', "needl*"):
        with site.open() as docs:
            results = docs.search(query, mode="lexical")
        assert "golden needle" in results.hits[0].snippet
        assert results.pages_read < pages / 10
