"""Lexical ranking against an independent BM25."""

import random

import bm25s
import numpy as np
import pytest
from corpus import COMMON, SUBJECTS, documents

from cluspr_es import Document
from cluspr_es.query.tree import Bool, Words
from cluspr_es.search.rank import bm25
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
    """In a small collection, pruning has to be forced."""
    if request.param == "pruned":
        monkeypatch.setattr(bm25, "_FEW", 0)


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


def skewed(count):
    """Zipf's law, so that some words are in nearly every block and others in few. One count needs over 16 bits."""
    rng = np.random.default_rng(0)
    texts = [" ".join(f"w{rank}" for rank in rng.zipf(1.3, size) % 3000) for size in rng.integers(1, 60, count)]
    texts[count // 2] += " w7" * 70_000
    return [Document(f"d{number}", text, fields={"n": f"{number % 1000}.5"}) for number, text in enumerate(texts)]


def test_pruning_and_filters_lose_nothing_in_a_skewed_collection(site):
    made, rng = skewed(30_000), random.Random(4)
    with site.create(max_topics=4) as docs:
        docs.add(made[:28_000])
        docs.add(made[28_000:], delete=[document.id for document in made[1:28_000:50]])
        live = list(docs.export())
        tokens = [Analyzer().terms(f"{document.text} {document.fields['n']}") for document in live]
        reference = bm25s.BM25(k1=1.2, b=0.75, method="lucene")
        reference.index(tokens, show_progress=False)
        numbers = np.array([float(document.fields["n"]) for document in live])
        lacks_w2 = np.array(["w2" not in each for each in tokens])
        limits = {"": True, "n:<20": numbers < 20, "n:<600": numbers < 600, "-w2": lacks_w2}
        for _ in range(40):
            words = [f"w{int(3000 ** rng.random())}" for _ in range(rng.randint(1, 6))]
            limit = rng.choice([1, 10, 150])
            for clause, allowed in limits.items():
                scores = reference.get_scores(words) * allowed
                expected = dict(zip([document.id for document in live], scores.tolist(), strict=True))
                hits = docs.search(f"{' '.join(words)} {clause}", limit, "lexical").hits
                found = [hit.score for hit in hits]
                assert found == pytest.approx(np.sort(scores[scores > 0])[::-1][:limit].tolist(), rel=1e-5)
                assert found == pytest.approx([expected[hit.id] for hit in hits], rel=1e-5)
        for _ in range(60):
            a, b, c, d = (f"w{int(300 ** rng.random())}" for _ in range(4))
            query = rng.choice([f"{a}-{b} {c}", f"({a} AND {b}) {c} -{d}", f"{a} {b} -{c}-{d}", f"{a} OR NOT {b}"])
            best, everything = docs.search(query, 10, "lexical"), docs.search(query, 10, all=True)
            assert [(hit.id, hit.score) for hit in best.hits] == [(hit.id, hit.score) for hit in everything.hits]
        rare = ["w2997", "w2998", "w2999"]
        for minimum in (1, 2):
            some = Bool(should=tuple(map(Words, rare + rare[:2])), minimum=minimum)
            sought = set(rare[: 4 - minimum])
            assert docs.count(some) == sum(not sought.isdisjoint(each) for each in tokens) > 0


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
