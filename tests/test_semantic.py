from random import Random

import pytest

from cluspr_es import Collection, Document
from cluspr_es.text.model_files import DEFAULT_MODEL

SUBJECTS = {
    "road": "car engine driver wheel petrol garage brake traffic motorway tyre",
    "food": "bread flour oven butter recipe dough kitchen sugar pastry yeast",
    "song": "violin concert melody orchestra piano choir rhythm singer trumpet opera",
    "ward": "doctor nurse patient hospital surgery fever medicine clinic vaccine wound",
}
FILLER = "The committee met, read the minutes and approved the agenda. "
STORIES = {
    "museum": "The town museum shows one automobile among its looms, clocks, maps, coins and old farm tools.",
    "part": "Stores list: shelving, lamps, labels, twine, one gasket qx7741, paint, ladders and a broom.",
    "leak": "Water drips through the ceiling of the house whenever it rains, so the roof must be mended.",
    "idiom": "Fix the price, said the dealer, or the news will leak and rents will go through the roof.",
}


def corpus():
    random = Random(1)
    for subject, words in SUBJECTS.items():
        for number in range(60):
            text = " ".join(random.choices(words.split(), k=random.randint(6, 14)))
            yield Document(f"{subject}-{number}", text, fields={"shelf": number % 2})
    yield from (Document(id, text) for id, text in STORIES.items())


@pytest.fixture(scope="module")
def docs(tmp_path_factory):
    with Collection.open(home=tmp_path_factory.mktemp("semantic"), create=True, model=DEFAULT_MODEL) as collection:
        collection.add(corpus())
        yield collection


def ids(results):
    return [hit.id for hit in results.hits]


@pytest.mark.parametrize("mode", ["semantic", "neural"])
def test_a_synonym_finds_more_but_the_word_itself_comes_first(docs, mode):
    results = docs.search("automobile", mode=mode)
    assert ids(docs.search("automobile", mode="lexical")) == ["museum"]
    assert "car" in results.added
    assert [id.split("-")[0] for id in ids(results)] == ["museum"] + ["road"] * 9
    assert len(results.topics.searched) < results.topics.total


@pytest.mark.parametrize("mode", ["semantic", "neural"])
def test_a_code_is_not_pushed_down_by_a_crowd_of_loose_matches(docs, mode):
    assert ids(docs.search("qx7741 engine", mode="lexical"))[0] == "part"
    assert ids(docs.search("qx7741 engine", mode=mode))[0] == "part"


def test_related_words_obey_filters_and_negations_and_never_widen_all(docs):
    hits = docs.search("automobile shelf:1 -petrol", 50).hits
    assert hits
    assert all(hit.fields == {"shelf": 1} and "petrol" not in docs.get(hit.id).text for hit in hits)
    assert docs.search("automobile", all=True).total == 1


@pytest.mark.parametrize("mode", ["semantic", "neural"])
def test_pages_are_slices_of_one_list(docs, mode):
    whole = docs.search("car bread", 75, mode).hits
    pages = [hit for offset in (0, 25, 50) for hit in docs.search("car bread", 25, mode, offset=offset).hits]
    scores = [hit.score for hit in whole]
    assert len(whole) == 75
    assert [(hit.id, hit.score) for hit in pages] == [(hit.id, hit.score) for hit in whole]
    assert scores == sorted(scores, reverse=True)


def test_abstract_routing_reads_only_the_chosen_topics(docs):
    exact = docs.search("violin dough", 200, "lexical")
    pruned = docs.search("violin dough", 200, "lexical", routing="abstracts", topics=1)
    assert len(exact.topics.searched) == 2
    assert len(pruned.topics.matched) == 1
    assert pruned.topics.searched == pruned.topics.matched
    assert set() < set(ids(pruned)) < set(ids(exact))


def test_neural_reads_meaning_with_or_without_stored_vectors(local):
    query = "how to fix a leak in the roof when rain gets in"
    with local.create(model=DEFAULT_MODEL) as small:
        small.add(Document(id, text) for id, text in STORIES.items())
        small.add(Document(f"note-{n}", f"Minute {n}: fix the leak, the rain and the roof budget.") for n in range(3))
        fresh = small.search(query, mode="neural").hits
        semantic = {hit.id: hit.score for hit in small.search(query).hits}
        small.store_vectors()
        stored = small.search(query, mode="neural").hits
    neural = {hit.id: hit.score for hit in fresh}
    assert neural["leak"] - neural["idiom"] > semantic["leak"] - semantic["idiom"]
    assert {hit.id: hit.score for hit in stored} == pytest.approx(neural, rel=0.05)


def test_stored_vectors_find_a_document_that_shares_no_word(site):
    query = "physician treating sick people"
    ward = Document("ward", FILLER * 90 + "The surgeon examined the patient and prescribed an antibiotic. " * 30)
    with site.create(model=DEFAULT_MODEL, max_topics=1) as small:
        small.store_vectors()
        small.add(Document(id, text, fields={"shelf": 1}) for id, text in STORIES.items())
        small.add([ward, Document("gone", "A nurse cares for invalids.", fields={"shelf": 1})])
        assert ids(small.search(f"{query} shelf:1", mode="neural")) == ["gone"]
        small.delete(["gone"])
        results = small.search(query, mode="neural")
        assert [(hit.id, hit.related, "surgeon" in hit.snippet) for hit in results.hits] == [("ward", True, True)]
        assert results.total == 0
        for narrowed in (f"{query} -antibiotic", f"+{query}", f'"{query}"'):
            assert small.search(narrowed, mode="neural").hits == []


@pytest.mark.parametrize("mode", ["semantic", "neural"])
def test_a_long_document_is_judged_by_its_best_passage(local, mode):
    pieces = ["A glacier moves. " * 8, "Ice is heavy. " * 8, "The valley deepens. " * 8]
    scattered = FILLER * 300 + (FILLER * 50).join(pieces)
    together = FILLER * 400 + "".join(pieces)
    with local.create(model=DEFAULT_MODEL) as long:
        long.add([Document("scattered", scattered), Document("together", together)])
        assert ids(long.search("glacier ice valley", mode="lexical")) == ["scattered", "together"]
        assert ids(long.search("glacier ice valley", mode=mode)) == ["together", "scattered"]


def test_without_a_model_words_that_stand_together_win(local):
    with local.create() as plain:
        apart, together = "tide oak elm ash yew fir table", "tide table oak elm ash yew fir"
        plain.add([Document("apart", apart), Document("together", together), Document("other", "oak")])
        assert ids(plain.search("tide table", mode="lexical")) == ["apart", "together"]
        assert ids(plain.search("tide table")) == ["together", "apart"]


@pytest.mark.parametrize("query", ["the", "zzzzqq", "ᚠᚢᚦ car", "viol* car", '"car engine"', "shelf:1"])
def test_odd_queries_keep_lexical_matches_and_finite_scores(docs, query):
    hits = docs.search(query, 300).hits
    assert {hit.id for hit in hits} >= set(ids(docs.search(query, 300, "lexical")))
    assert all(0 <= hit.score < 1000 for hit in hits)
