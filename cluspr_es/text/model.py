"""The pretrained model: vectors for words, from a static table, and for passages, from the network."""

import hashlib
import json
import logging
import math
import os
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from platformdirs import user_cache_dir

from cluspr_es.errors import ModelError
from cluspr_es.kernels.judging import summed_rows
from cluspr_es.text.encoder import Encoder, unit
from cluspr_es.text.model_files import DEFAULT_MODEL, REVISIONS, model_files, require_plain, revision_of

PASSAGE_PIECES = 254
_SHORTEST_PASSAGE = 64
_RAREST = 30_000
_CACHED_WORDS = 20_000
_loading = threading.Lock()


class Model:
    """Safe to share between threads."""

    def __init__(self, encoder: Encoder, table: np.ndarray, digest: str, revision: str | None) -> None:
        self.digest, self.revision = digest, revision
        self.dimensions: int = table.shape[1]
        self._encoder, self._table = encoder, table
        self._pieces = lru_cache(_CACHED_WORDS)(encoder.pieces)

    def word_vectors(self, words: Sequence[str]) -> np.ndarray:
        """One unit row a word, or a zero row for a word that the model cannot spell. The network is not run."""
        return self._vectors(self._encoder.pieces_of_each(words))

    def _vectors(self, spelt: list[list[int]]) -> np.ndarray:
        return unit(summed_rows(self._table, [[] if self._encoder.is_unknown(each) else each for each in spelt]))

    def describe(self, words: Sequence[str]) -> tuple[np.ndarray, list[float]]:
        """Their `word_vectors`, and the `rarity` of each."""
        spelt = self._encoder.pieces_of_each(words)
        return self._vectors(spelt), list(map(self._rarity, words, spelt, strict=True))

    def knows(self, word: str) -> bool:
        """Whether it has the word whole. The vector of one that it spells out in pieces says only how that looks."""
        pieces = self._pieces(word)
        return len(pieces) == 1 and not self._encoder.is_unknown(pieces)

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        """One unit row a text, for as much of it as fits in one passage."""
        return self._run([self._encoder.pieces(text)[:PASSAGE_PIECES] for text in texts])

    def passage_vectors(self, texts: Sequence[str]) -> list[np.ndarray]:
        """For each text, one unit row a passage, and at least one."""
        passages = [_passages(self._encoder.pieces(text)) for text in texts]
        vectors = self._run([passage for of_text in passages for passage in of_text])
        return np.split(vectors, np.cumsum(list(map(len, passages)), dtype=int))[:-1]

    def rarity(self, word: str) -> float:
        """From about 0.5 to 1, by the logarithm of a word's rank: vocabularies list their commonest pieces first."""
        return self._rarity(word, self._pieces(word))

    def _rarity(self, word: str, pieces: list[int]) -> float:
        if len(word) < 2 or word.isdigit():
            return 0.57
        rank = pieces[0] - self._encoder.commonest if len(pieces) == 1 else _RAREST
        return math.log(min(max(rank, 0) + 100, _RAREST)) / 10

    def _run(self, passages: list[list[int]]) -> np.ndarray:
        """Passages go through one at a time: no padding is computed, and no vector depends on its batch."""
        vectors = [self._encoder.run([passage]) for passage in passages[:1]]  # opens the network, once
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            vectors += pool.map(self._encoder.run, ([passage] for passage in passages[1:]))
        return np.array(vectors, np.float32).reshape(len(passages), self.dimensions)


def _passages(pieces: list[int]) -> list[list[int]]:
    """Consecutive windows. The last reaches back if it would be a scrap."""
    last = max(0, len(pieces) - _SHORTEST_PASSAGE)
    return [pieces[min(at, last) : at + PASSAGE_PIECES] for at in range(0, len(pieces) or 1, PASSAGE_PIECES)]


def choose_model(name: str) -> Model:
    """The model with this hub name or in this folder, for a new collection."""
    try:
        require_plain(name)
        with _loading:
            return _load(name, REVISIONS.get(name))
    except ModelError as error:
        raise ModelError(f"{error} A collection created with `--model none` needs no model.") from error


def load_model(name: str, digest: str | None, revision: str | None = None) -> Model:
    """The very model that a collection was created with."""
    revision = revision or REVISIONS.get(name)
    try:
        with _loading:
            model = _load(name, revision)
            if model.digest != digest and revision:  # this machine first met the name at another revision
                model = _load(name, revision, apart=True)
        if model.digest != digest:
            raise ModelError(f"The model {name!r} is not the one that this collection was created with.")
    except ModelError as error:
        raise ModelError(f"{error} Put the model back; until then, search with `--mode lexical`.") from error
    return model


@cache
def _load(name: str, revision: str | None, apart: bool = False) -> Model:
    """A note in the cache says which files a name stood for, so that they are fetched and hashed only once."""
    place = Path(name).expanduser()
    note = _note(str(place.resolve()) if place.is_dir() else f"{name}@{revision}" if apart else name)
    try:
        return _open(note)
    except OSError, ValueError, KeyError, EOFError:
        files = model_files(name, revision)
    try:
        _prepare(note, files)
        return _open(note)
    except Exception as error:  # neither onnxruntime nor tokenizers has a base class for its errors
        raise ModelError(f"The model {name!r} cannot be used: {error}.") from error


def _note(key: str) -> Path:
    return Path(user_cache_dir("cluspr"), "models", f"{hashlib.sha256(os.fsencode(key)).hexdigest()[:32]}.json")


def warm_up() -> None:
    """If the default model is at hand, open its tokenizer on another core. It takes a tenth of a second."""
    with suppress(OSError, ValueError, KeyError, EOFError):
        model = _open(_note(DEFAULT_MODEL))
        threading.Thread(target=model.knows, args=["the"], daemon=True).start()


def _stamps(files: Sequence[Path]) -> list[list[Any]]:
    return [[str(file), file.stat().st_size, file.stat().st_mtime_ns] for file in files]


@lru_cache(4)
def _open(note: Path) -> Model:
    known = json.loads(note.read_bytes())
    files = [Path(stamp[0]) for stamp in known["files"]]
    if _stamps(files) != known["files"]:
        raise ValueError("its files have changed")
    table = np.load(note.with_suffix(".npy"), mmap_mode="r")
    return Model(Encoder(*files), np.asarray(table), known["digest"], revision_of(files[1]))


def _prepare(note: Path, files: list[Path]) -> None:
    """Write the table, then the note that vouches for it, each by one rename."""
    logging.getLogger("cluspr_es").info("Building the model's table of word vectors. This happens once.")
    digest = hashlib.sha256()
    for file in files:
        digest.update(file.read_bytes())
    table = Encoder(*files).static_table()
    note.parent.mkdir(parents=True, exist_ok=True)
    draft = note.with_suffix(f".{os.getpid()}.draft")
    with draft.open("wb") as out:
        np.save(out, table)
    draft.replace(note.with_suffix(".npy"))
    draft.write_text(json.dumps({"digest": digest.hexdigest(), "files": _stamps(files)}))
    draft.replace(note)
