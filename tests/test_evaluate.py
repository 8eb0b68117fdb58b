import json
from random import Random

import pytest
import pytrec_eval

from cluspr_es.errors import UsageError
from cluspr_es.evaluation.retrieval import evaluate, scratch
from cluspr_es.evaluation.retrieval_metrics import ndcg, recall, tsap
from cluspr_es.store import open_store


@pytest.fixture
def beir(tmp_path):
    def write(name, texts):
        (folder / name).write_text("".join(json.dumps({"_id": id, "text": text}) + "\n" for id, text in texts.items()))

    folder = tmp_path / "tiny"
    (folder / "qrels").mkdir(parents=True)
    write("corpus.jsonl", {"a": "Otters eat fish.", "b": "Herons wade in rivers.", "c": "Moles dig tunnels."})
    write("queries.jsonl", {"found": "otters", "missed": "herons", "unjudged": "moles"})
    (folder / "qrels/test.tsv").write_text("query-id\tcorpus-id\tscore\nfound\ta\t1\nmissed\tc\t1\n")
    return folder


@pytest.mark.parametrize("seed", range(20))
def test_metrics_agree_with_trec_eval(seed):
    random, names = Random(seed), [f"d{number}" for number in range(150)]
    grades = {name: random.randint(0, 3) for name in random.sample(names, random.randint(1, 60))}
    ranking = random.sample(names, random.randint(1, 150))
    run = {"q": {name: float(-rank) for rank, name in enumerate(ranking)}}
    expected = pytrec_eval.RelevanceEvaluator({"q": grades}, {"ndcg_cut.10", "recall.100"}).evaluate(run)["q"]
    assert ndcg(ranking, grades) == pytest.approx(expected["ndcg_cut_10"])
    assert recall(ranking, grades) == pytest.approx(expected["recall_100"])


def test_tsap_gives_half_for_a_partly_relevant_hit():
    assert tsap(["best", "none", "part"], {"best": 2, "part": 1}) == pytest.approx((1 + 1 / 6) / 10)


def test_one_row_for_each_mode_and_routing(beir):
    rows = {(row["mode"], row["routing"]): row for row in evaluate(beir, model="none")}
    assert set(rows) == {(mode, routing) for mode in ("lexical", "semantic") for routing in ("exact", "abstracts")}
    assert [rows["lexical", "exact"][key] for key in ("queries", "ndcg@10", "recall@100", "tsap@10")] == [
        2,
        0.5,
        0.5,
        0.05,
    ]


def test_the_command_scores_the_chosen_mode(beir, local):
    rows = local.json("evaluate", beir, "--model", "none", "--mode", "lexical")["rows"]
    assert {(row["corpus"], row["mode"]) for row in rows} == {("tiny", "lexical")}


def test_the_scratch_collection_is_dropped_after_a_failure(beir, server):
    with pytest.raises(ZeroDivisionError), scratch(beir, store=server, model="none") as collection:
        store = open_store(server, collection.name)
        assert store.indices()
        raise ZeroDivisionError
    assert not store.indices()
    store.close()


@pytest.mark.parametrize("name", ["corpus.jsonl", "queries.jsonl", "qrels/test.tsv"])
def test_a_broken_line_is_named(beir, name):
    with (beir / name).open("a") as file:
        file.write("broken\n")
    with pytest.raises(UsageError, match=f"{name}, line 4"):
        evaluate(beir, model="none")
