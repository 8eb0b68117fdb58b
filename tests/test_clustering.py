"""What the rest of the package relies on in `cluspr_es.clustering`."""

import numpy as np
import pytest
from scipy.sparse import csr_array

from cluspr_es.clustering import METHODS, SHIFT_THRESHOLD, cluster, key_tokens, methods, spread, subject_shift
from cluspr_es.clustering.matrices import best_with_room

WORDS = 30  # of each planted subject


def planted(subjects, total=8, seed=0):
    """One document for each subject given: ten words of that subject, and two of any."""
    random = np.random.default_rng(seed)
    counts = np.zeros((len(subjects), total * WORDS), np.int32)
    for row, subject in zip(counts, subjects, strict=True):
        row[subject * WORDS + random.choice(WORDS, 10, replace=False)] = random.integers(1, 5, 10)
        row[random.choice(len(row), 2)] += 1
    return csr_array(counts)


def random_counts(seed):
    random = np.random.default_rng(seed)
    shape = random.choice([0, 1, 2, 5, 40, 300]), random.choice([1, 3, 50, 600])
    present = random.random(shape) < random.choice([0.01, 0.1, 1])
    return csr_array((present * random.integers(1, random.choice([2, 9]), shape)).astype(np.int32))


def reversed_rows(matrix):
    order = np.lexsort((-matrix.indices, np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))))
    return csr_array((matrix.data[order], matrix.indices[order], matrix.indptr), matrix.shape)


def purity(labels):
    subjects = np.arange(len(labels)) // WORDS
    return sum(np.bincount(subjects[labels == topic]).max() for topic in range(labels.max() + 1)) / len(labels)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("seed", range(60))
def test_any_matrix_gets_a_deterministic_partition(method, seed):
    keys, limit = random_counts(seed), [1, 3, 64, None][seed % 4]
    shuffled = reversed_rows(keys)
    labels = cluster(shuffled, method, limit)
    assert labels.dtype == np.int32
    assert np.array_equal(labels >= 0, keys.sum(axis=0) > 0)
    sizes = np.bincount(labels[labels >= 0])
    assert sizes.all() and len(sizes) <= (limit or len(labels))
    assert np.array_equal(labels, cluster(keys, method, limit))
    assert np.array_equal(shuffled.indices, reversed_rows(keys).indices), "the input was changed"
    if method == "refined" and len(sizes):
        assert sizes.max() <= 4 * sizes.mean()


def test_refined_finds_planted_subjects():
    assert purity(cluster(planted(np.arange(400) % 8), "refined", 8)) > 0.98


def test_a_word_in_every_document_does_not_leave_one_topic():
    keys = planted(np.arange(30) % 5, total=5).toarray()
    keys[:, 0] = 1
    labels = cluster(csr_array(keys))
    assert 5 <= labels.max() + 1 <= 8
    assert purity(labels) > 0.8


def test_words_of_no_subject_do_not_blur_the_subjects():
    noise = np.random.default_rng(0).random((1200, 1500)) < 0.004
    labels = cluster(csr_array(np.hstack([planted(np.arange(1200) % 16, total=16).toarray(), noise])), max_topics=16)
    assert purity(labels[: 16 * WORDS]) > 0.9


def test_a_large_matrix_is_sampled_and_still_labelled_whole(monkeypatch):
    monkeypatch.setattr(methods, "MAX_SAMPLE", 60)
    keys = planted(np.arange(400) // 50)
    keys.resize((400, 8 * WORDS + 1))
    labels = cluster(keys, max_topics=8)
    assert labels[-1] == -1 and labels[:-1].min() == 0
    assert purity(labels[:-1]) > 0.7


@pytest.mark.parametrize("arguments", [{"method": "other"}, {"max_topics": 0}])
def test_bad_arguments_are_refused(arguments):
    with pytest.raises(ValueError):
        cluster(planted([0]), **arguments)


@pytest.mark.parametrize("seed", range(20))
def test_key_tokens_are_the_best_eligible_by_tf_idf(seed):
    counts, random = random_counts(seed), np.random.default_rng(seed)
    eligible, idf = random.random(counts.shape[1]) < 0.7, random.random(counts.shape[1]) * 5
    expected = np.zeros(counts.shape)
    for kept, row in zip(expected, counts.toarray(), strict=True):
        best = sorted(np.flatnonzero(row * eligible), key=(-row * idf).__getitem__)[:4]
        kept[best] = row[best]
    keys = key_tokens(reversed_rows(counts), eligible, 4, idf)
    assert np.array_equal(keys.toarray(), expected) and keys.data.all()


def test_a_token_of_one_document_is_chosen_last():
    counts, eligible = csr_array([[9, 1], [0, 1], [0, 0]]), np.ones(2, bool)
    assert key_tokens(counts, eligible, 1).toarray()[0].tolist() == [0, 1]
    assert key_tokens(counts, eligible, 1, rarest=0).toarray()[0].tolist() == [9, 0]


@pytest.mark.parametrize("seed", range(20))
def test_spread_labels_everything_and_keeps_what_was_labelled(seed):
    counts, random = random_counts(seed), np.random.default_rng(seed)
    labels = random.integers(-5, 5 * (seed % 2), counts.shape[1]).clip(-1).astype(np.int32)
    result = spread(counts.tocsc(), labels, 5)
    assert result.min() >= 0 and result.max() < 5
    assert np.array_equal(result[labels >= 0], labels[labels >= 0])


def test_spread_follows_the_documents_and_gathers_common_tokens():
    subjects = np.arange(8 * WORDS) // WORDS
    counts = csr_array(np.hstack([planted(np.arange(160) % 8).toarray(), np.eye(160)[:, :3] == 0]))
    labels = np.concatenate([np.where(np.arange(len(subjects)) % 2, subjects, -1), [-1, -1, -1]])
    result = spread(counts.tocsc(), labels, 8)
    assert np.mean(result[:-3:2] == subjects[::2]) > 0.95
    assert result[-3:].tolist() == [0, 0, 0]


def test_a_full_column_keeps_its_highest_scores():
    assert best_with_room(np.array([[5.0, 4, 0], [9, 0, 1], [7, 6, 0]]), 1).tolist() == [2, 0, 1]


@pytest.mark.parametrize("size", [25, 200])
def test_a_shift_is_seen_only_for_another_subject(size):
    old = planted(np.arange(400) % 3)
    assert subject_shift(old, planted([5] * size, seed=1)) > SHIFT_THRESHOLD + 0.3
    assert subject_shift(old, planted(np.arange(size) % 3, seed=1)) < SHIFT_THRESHOLD - 0.2
    assert subject_shift(old, planted([2] * size, seed=1)) < SHIFT_THRESHOLD
    assert subject_shift(old[:0], old) == subject_shift(old, old[:0]) == 0
