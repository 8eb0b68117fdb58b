import numpy as np
import pytest
from scipy.sparse import csr_array

from cluspr_es import Document
from cluspr_es.cli.evaluate_topics import read_corpus
from cluspr_es.evaluation.batches import run_batches
from cluspr_es.evaluation.clusterings import compare, plot
from cluspr_es.evaluation.homomorphic import encrypted
from cluspr_es.evaluation.topic_metrics import coherencies, npmi
from cluspr_es.evaluation.wordnet import wu_palmer

SUBJECTS = ["violin cello oboe flute horn", "glacier moraine valley ridge scree", "harbour ferry anchor quay hull"]
LABELS = [str(n % 3) for n in range(45)]
DOCUMENTS = [Document(str(n), SUBJECTS[n % 3]) for n in range(45)]


def test_npmi_of_words_always_never_and_by_chance_together():
    rows = csr_array([[1, 1, 0, 0], [3, 1, 0, 0], [0, 0, 1, 1], [1, 0, 1, 0]])
    assert [npmi(rows, [abstract]) for abstract in ([0, 1], [0, 2], [0, 3], [0])] == pytest.approx([1, -1, 0, 0])


def test_coherency_is_the_mean_cosine_of_different_words():
    vectors = np.array([[1, 0], [1, 0], [0, 1], [0, 1]], float)
    assert coherencies(vectors, np.array([0, 0, 0, 1])) == pytest.approx([1 / 3, 0])


def test_wu_palmer_on_a_small_tree(tmp_path, monkeypatch):
    (tmp_path / "index.noun").write_text("cat n 1 1 @ 1 0 2\ndog n 1 1 @ 1 0 3\n")
    (tmp_path / "data.noun").write_text(
        "1 03 n 01 animal 0 000 | a\n2 05 n 01 cat 0 001 @ 1 n 0\n3 05 n 01 dog 0 001 @ 1 n 0\n"
    )
    monkeypatch.setenv("WNSEARCHDIR", str(tmp_path))
    assert wu_palmer(["cat", "zzz", "dogs"], 2).tolist() == [[1, 0.5], [0, 0], [0.5, 1]]


def test_every_scheme_is_scored_or_says_why_not(tmp_path, monkeypatch):
    monkeypatch.setenv("WNSEARCHDIR", str(tmp_path))
    rows = {row["scheme"]: row for row in compare(DOCUMENTS, LABELS, model=None)}
    assert [name for name, row in rows.items() if row["note"]] == ["NMF", "W2V K-means", "WordNet"]
    assert (rows["refined"]["npmi"], rows["refined"]["class_nmi"]) == pytest.approx((1, 1))
    assert (rows["HK-means++"]["npmi"], rows["refined"]["coverage"]) == pytest.approx((1, 1))
    assert rows["random"]["npmi"] < 0.5
    plot({"tiny": list(rows.values())}, tmp_path / "plot.png")
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_distances_on_ciphertexts_are_those_in_the_clear():
    points = np.random.default_rng(0).standard_normal((2500, 4)) / 3  # more than one ciphertext holds
    assert encrypted(points)(points[7]) == pytest.approx(((points - points[7]) ** 2).sum(axis=1), abs=1e-3)


def test_nmf_is_scored_beside_ours():
    subjects = [[f"{a}{b}word" for b in "abcdefghijkl"] for a in "abcdefghij"]
    rng = np.random.default_rng(0)
    documents = [Document(str(n), " ".join(rng.choice(subjects[n % 10], 12))) for n in range(200)]
    rows = compare(documents, [str(n % 10) for n in range(200)], max_topics=10, model=None)
    assert [(row["scheme"], row["class_nmi"] > 0.9, row["coverage"] > 0.9) for row in rows[:2]] == [
        ("refined", True, True),
        ("NMF", True, True),
    ]


def test_batches_run_in_a_scratch_store(tmp_path, monkeypatch):
    monkeypatch.setenv("CLUSPR_STORE", str(tmp_path / "real.db"))
    rows = run_batches(DOCUMENTS, max_topics=3, model="none", seeds=1)
    last = {row["scheme"]: row["npmi"] for row in rows if row["documents"] == len(DOCUMENTS)}
    assert last == pytest.approx({"SD-ClusPr": 1, "FD-ClusPr": 1})
    assert not list(tmp_path.iterdir())


def test_labels_come_from_subfolders_or_a_field_and_stay_out_of_the_text(tmp_path):
    for name in ("music", "sea"):
        (tmp_path / "tree" / name).mkdir(parents=True)
        (tmp_path / "tree" / name / "a.txt").write_text("some words")
    assert read_corpus(tmp_path / "tree", "label")[1] == ["music", "sea"]
    (tmp_path / "rows.csv").write_text("body,kind\nviolin,music\nferry,sea\n")
    documents, labels = read_corpus(tmp_path / "rows.csv", "kind")
    assert ([document.text for document in documents], labels) == (["violin", "ferry"], ["music", "sea"])
