"""The compiled loops against plain statements of what they do. Ranking and positions have their own tests."""

import re
import shutil
import subprocess
import sys
from pathlib import Path
from random import Random

import numpy as np
import pytest

import cluspr_es
from cluspr_es.kernels.blocks import Blocks
from cluspr_es.kernels.chunking import chunked, evened
from cluspr_es.kernels.decoding import by_document, kinds_of_parts, wanted_positions
from cluspr_es.kernels.marking import merits
from cluspr_es.kernels.numbering import Numbering


def test_chunks_keep_only_the_signs_of_a_lone_letter():
    rng = Random(0)
    chunk = re.compile(rb"(?<![a-z0-9])[a-z](?:\+\+(?![a-z+])|#(?![a-z0-9#]))|[a-z0-9\x80-\xff]|(.)", re.DOTALL)
    for size in [*rng.choices(range(9), k=20_000), 100_000]:
        data = bytes(rng.choices(b"cZ1+++## @[\n\xc3", k=size))
        assert chunked(data) == chunk.sub(lambda found: b" " if found[1] else found[0], data.lower())


def test_evening_changes_only_white_space():
    rng = Random(1)
    for _ in range(5000):
        text = "".join(rng.choices("aé語  \t\n\r\f\x08\x0e", k=rng.randrange(9)))
        assert evened(text) == " ".join(text.split())


def test_chunks_are_numbered_as_a_dictionary_would_while_the_table_grows():
    rng, numbering, expected = Random(2), Numbering(), {}
    for _ in range(30):
        chunks = [bytes(rng.choices(b"a\xff", k=rng.choice([1, 7, 8, 9, 10, 16, 17, 300]))) for _ in range(500)]
        known, numbers = len(expected), [expected.setdefault(chunk, len(expected)) for chunk in chunks]
        assert numbering.number(b"  ".join(chunks) + b" ").tolist() == numbers
        assert numbering.latest(len(numbering) - known) == list(expected)[known:]


@pytest.mark.parametrize("largest", [255, 256, 70_000])
def test_a_list_gives_back_its_documents_and_counts_in_any_order(largest):
    rng = np.random.default_rng(3)
    for size in (0, 1, 30, 3000):
        docs = np.sort(rng.choice(4096, size, replace=False)).astype(np.int32)
        counts = np.zeros(4096, np.int32)
        counts[docs] = rng.choice([1, 2, largest], size)
        held = Blocks(docs, counts[docs], 5, np.ones(4096, np.float32))
        assert held.docs.tolist() == docs.tolist()
        for wanted in (np.arange(4096, dtype=np.int32), rng.integers(4096, size=500, dtype=np.int32)):
            assert held.counts_of(wanted).tolist() == counts[wanted].tolist()


def test_parts_are_summed_into_their_live_documents():
    rng = np.random.default_rng(4)
    for _ in range(200):
        is_head = np.append(True, rng.random(39) < 0.5)
        owners = np.maximum.accumulate(np.arange(40) * is_head)
        is_alive = is_head & (rng.random(40) < 0.8)
        parts = np.flatnonzero(rng.random(40) < 0.4).astype(np.int32)
        values = (2 * rng.integers(1, 100, len(parts)) + is_head[parts] * (parts % 2)).astype(np.uint8)
        docs, counts, long, headed = by_document(parts, values, kinds_of_parts(is_head, is_alive), 100)
        sums, live = np.bincount(owners[parts], values // 2, 40) * is_alive, is_alive[owners[parts]]
        assert (docs - 100).tolist() == sums.nonzero()[0].tolist() and counts.tolist() == sums[sums > 0].tolist()
        assert (long - 100).tolist() == parts[live & (np.bincount(owners)[owners[parts]] > 1)].tolist()
        assert (headed - 100).tolist() == parts[live & (values % 2 == 1)].tolist()


def test_a_stretch_has_the_merit_of_the_marks_within_its_reach():
    rng, weights = Random(5), [2, 3, 7]
    for _ in range(300):
        starts = sorted(rng.sample(range(0, 200, 5), 12))
        marks, cut = [(start, start + 4, rng.randrange(3)) for start in starts], rng.randrange(13)
        expected = []
        for at, (_, end, _) in enumerate(marks):
            low = cut if at >= cut else 0
            inside = [each for each in range(low, at + 1) if starts[each] + 30 >= end]
            beside = [
                n for n in inside if n > low and starts[n] - starts[n - 1] == 5 and marks[n][2] != marks[n - 1][2]
            ]
            merit = 100 * sum(weights[term] for term in {marks[each][2] for each in inside})
            expected.append(merit + sum(weights[marks[each][2]] * (30 if each in beside else 1) for each in inside))
        assert merits(marks, [0, cut, 12], weights, 30) == expected


def test_numbers_that_do_not_fit_together_raise_and_touch_no_other_memory():
    two, flags = np.array([0, 1], np.int32), np.ones(2, bool)
    with pytest.raises(IndexError):
        wanted_positions(two, np.array([200, 200], np.uint8), two, flags, two)
    with pytest.raises(IndexError):
        by_document(two + 1000, two, flags, 0)


def test_a_checkout_that_was_not_built_says_so(tmp_path):
    ignore = shutil.ignore_patterns("*.so", "*.pyd", "__pycache__")
    shutil.copytree(Path(cluspr_es.__file__).parent, tmp_path / "cluspr_es", ignore=ignore)
    program = [sys.executable, "-c", "from cluspr_es import Collection"]
    done = subprocess.run(program, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode and "pip install" in done.stderr
