import os
import subprocess
import sys

import numpy as np
import pytest

from cluspr_es.errors import UsageError
from cluspr_es.text.model import choose_model, load_model
from cluspr_es.text.model_files import DEFAULT_MODEL


@pytest.fixture(scope="module")
def model():
    return choose_model(DEFAULT_MODEL)


def test_word_vectors_follow_meaning_not_spelling(model):
    car, automobile, care, unknown = model.word_vectors(["car", "automobile", "care", "ᚠᚢᚦ"])
    assert car @ automobile > 0.7 > 0.3 > car @ care
    assert np.linalg.norm(car) == pytest.approx(1, abs=1e-5)
    assert not unknown.any()
    assert model.word_vectors([]).shape == (0, model.dimensions)


def test_a_vector_does_not_depend_on_its_batch(model):
    alone = model.embed(["The ferry leaves at noon."])
    together = model.embed(["Bread needs time to rise. " * 20, "The ferry leaves at noon.", "\ud800"])
    assert np.array_equal(alone[0], together[1])


def test_the_end_of_a_long_text_has_its_own_passage(model):
    text = "The committee approved the minutes. " * 50 + "Bees gather nectar and store honey in the hive. " * 6
    empty, long = model.passage_vectors(["", text])
    first, last = long @ model.embed(["beekeeping"])[0]
    assert len(empty) == 1
    assert last > first + 0.1


def test_another_model_than_the_pinned_one_is_refused(model):
    assert load_model(DEFAULT_MODEL, model.digest) is model
    with pytest.raises(UsageError, match="not the one"):
        load_model(DEFAULT_MODEL, "0" * 64)


def test_an_empty_or_broken_folder_is_refused(tmp_path):
    with pytest.raises(UsageError, match=r"must hold model\.onnx.*--model none"):
        choose_model(str(tmp_path))
    for name in ("model.onnx", "tokenizer.json"):
        (tmp_path / name).write_text("not a model")
    with pytest.raises(UsageError, match="cannot be used"):
        choose_model(str(tmp_path))


def python(code):
    offline = os.environ | {"HF_HUB_OFFLINE": "1"}
    source = f"import sys; from cluspr_es.text.model import *; from cluspr_es.text.model_files import *; {code}"
    return subprocess.run([sys.executable, "-c", source], env=offline, capture_output=True, text=True)


def test_word_vectors_need_neither_the_hub_nor_the_network(model):
    done = python("choose_model(DEFAULT_MODEL).word_vectors(['car']); print(*sys.modules)")
    assert done.returncode == 0, done.stderr
    assert not {"onnxruntime", "huggingface_hub"} & set(done.stdout.split())


def test_a_model_that_cannot_be_fetched_says_how_to_do_without():
    last_line = python("choose_model('nobody/nothing')").stderr.splitlines()[-1]
    assert "ModelError" in last_line
    assert "--model none" in last_line
