"""The paper's formulas against its test vector and against slow, literal versions of themselves."""

import math

import numpy as np
import pytest
from scipy.sparse import csr_array

from cluspr_es.clustering import due
from cluspr_es.clustering.centres import candidates, choose_centres, separation, trim
from cluspr_es.clustering.relatedness import assign, coded, rebuilt
from cluspr_es.evaluation.author_indexes import estimates

VECTOR = np.array(
    [[30, 0, 23, 4, 40, 0], [5, 0, 0, 60, 34, 0], [0, 23, 0, 30, 0, 0], [52, 49, 0, 23, 0, 26], [0, 45, 68, 0, 3, 5]],
    float,
)


def random_rows(seed):
    random = np.random.default_rng(seed)
    rows = random.integers(1, 9, (25, 12)) * (random.random((25, 12)) < 0.25)
    rows[np.arange(25), np.arange(25) % 12] += 1
    return rows.astype(float)


def in_documents(*documents_of_tokens):
    width = max(map(max, documents_of_tokens)) + 1
    return csr_array([[float(d in documents) for d in range(width)] for documents in documents_of_tokens])


def literal_coded(t, c):
    shared = [d for d in range(len(t)) if t[d] and c[d]]
    a, b = sum(t[shared]), sum(c[shared])
    return (a + b) / (sum(t) + sum(c)) - (1 - a / sum(t)) - (1 - b / sum(c))


def literal_rebuilt(t, c):
    shared = [d for d in range(len(t)) if t[d] and c[d]]
    apart = [d for d in range(len(t)) if bool(t[d]) != bool(c[d])]

    def share(row, d, documents):
        return row[d] / sum(row[documents]) if d in documents and row[d] else 0

    return sum(
        (share(t, d, shared) * share(c, d, shared) - share(t, d, apart) - share(c, d, apart)) * t[d] / sum(t)
        for d in range(len(t))
    )


def test_the_test_vector():
    q = separation(csr_array(VECTOR))
    assert q == pytest.approx([0.407, 0.459, 0.227, 0.571, 0.519], abs=5e-4)
    assert q.sum() == pytest.approx(2.18306, abs=5e-6)


@pytest.mark.parametrize("seed", range(5))
def test_separation_is_the_diagonal_of_the_whole_matrix(seed):
    rows = random_rows(seed)
    n = rows / rows.max(axis=0)
    q = (n / n.sum(axis=1, keepdims=True)) @ (n / n.sum(axis=0)).T
    assert q.sum(axis=1) == pytest.approx(1)
    assert separation(csr_array(rows)) == pytest.approx(q.diagonal())


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("fast", "literal"), [(coded, literal_coded), (rebuilt, literal_rebuilt)])
def test_relatedness_equals_its_formula(seed, fast, literal):
    rows = random_rows(seed)
    expected = np.array([[literal(token, centre) for centre in rows[:6]] for token in rows])
    assert fast(csr_array(rows), csr_array(rows[:6])) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(5))
def test_clustcrypt_distance_equals_its_formula(seed):
    from cluspr_es.evaluation.baselines import distances

    def literal(t, c):
        return sum(f / sum(t) * math.log(f / sum(t) / ((f + g) / sum(t + c))) for f, g in zip(t, c, strict=True) if f)

    rows = random_rows(seed)
    expected = np.array([[literal(token, centre) for centre in rows[:4]] for token in rows])
    assert distances(csr_array(rows), np.arange(4)) == pytest.approx(expected)


def test_a_candidate_must_lie_mostly_in_uncovered_documents():
    rows = in_documents({0, 1, 2, 3, 4}, {3, 4, 5, 6}, {4, 5, 6}, {7})
    assert list(candidates(rows)) == [(0, 5), (2, 2), (3, 1)]


def test_only_frequent_tokens_lead_and_the_limit_holds():
    rows = in_documents({0, 1, 2, 3}, {0, 1, 2}, {4, 5, 6}, {7}, {8}, {0})
    assert trim(rows).tolist() == [0, 1, 2]
    assert choose_centres(rows, None).tolist() == [0, 2]
    assert choose_centres(rows, 1).tolist() == [0]


def test_a_token_that_meets_no_centre_follows_its_neighbours():
    rows = in_documents({0, 1}, {2, 3}, {3, 4}, {4})
    assert assign(rows, np.array([0, 1])).tolist() == [0, 1, 1, 1]


@pytest.mark.parametrize(
    ("new", "old", "expected"),
    [(0, 0, False), (0, 2, False), (914, 1000, False), (915, 1000, True), (5000, 1000, True), (1, 0, True)],
)
def test_reclustering_is_due_when_the_tokens_have_about_doubled(new, old, expected):
    assert due(new, old) is expected


def test_the_authors_index_format_is_read(tmp_path):
    lines = [
        "|.|".join([f"a b{t}", *(f"d{d}|.|{f:.0f}" for d, f in enumerate(row) if f)]) for t, row in enumerate(VECTOR)
    ]
    (tmp_path / "small.idx").write_text("\n".join(lines) + "\n")
    assert estimates(tmp_path) == {"small": (pytest.approx(2.18306, abs=5e-6), 1)}
