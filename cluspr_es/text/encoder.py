"""Running a sentence model: text to word pieces, word pieces to vectors."""

import os
import threading
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

_TABLE_BATCH = 256


def unit(rows: np.ndarray) -> np.ndarray:
    """Rows scaled to length 1. Zero rows stay zero."""
    lengths = np.sqrt(np.vecdot(rows, rows))[..., None]
    return rows / np.maximum(lengths, np.float32(1e-12))


def in_bytes(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rows with a byte for each number, and what each must be multiplied by."""
    scales = np.maximum.reduce(np.abs(rows), axis=1, initial=1e-9) / 127
    return np.rint(rows / scales[:, None]).astype(np.int8), scales


def cosines(some: tuple[np.ndarray, np.ndarray], others: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    """Some × others, of unit rows `in_bytes`."""
    from simsimd import cdist

    products = np.asarray(cdist(some[0], others[0], metric="dot", out_dtype="float32"))
    return products * some[1][:, None] * others[1]


class Encoder:
    """Each file is opened when first needed, since most searches never run the network."""

    def __init__(self, network: Path, tokenizer: Path) -> None:
        self._network_file, self._tokenizer_file = network, tokenizer
        self._opening = threading.Lock()
        self._opened: Any = None

    @cached_property
    def _tokenizer(self) -> Any:
        from tokenizers import Tokenizer

        with self._opening:
            self._opened = self._opened or Tokenizer.from_file(str(self._tokenizer_file)).compile()
        return self._opened

    @cached_property
    def _session(self) -> Any:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # as it loads, it would write a device id and queue reports
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # callers run one text on each core, which scales better
        return onnxruntime.InferenceSession(str(self._network_file), options, providers=["CPUExecutionProvider"])

    @cached_property
    def _markers(self) -> list[int]:
        """The pieces that open and close every input."""
        return list(self._tokenizer.encode("", padding=None).ids)

    @cached_property
    def commonest(self) -> int:
        """Where the words start, after the single characters."""
        return min(self.pieces("the"), default=0)

    def pieces(self, text: str) -> list[int]:
        return self.pieces_of_each([text])[0]

    def pieces_of_each(self, texts: Sequence[str]) -> list[list[int]]:
        texts = [text.encode(errors="replace").decode() for text in texts]  # lone surrogates
        found = self._tokenizer.encode_batch(texts, add_special_tokens=False, padding=None, truncation=None)
        return [list(each.ids) for each in found]

    def is_unknown(self, pieces: Sequence[int]) -> bool:
        return not pieces or not self._special.isdisjoint(pieces)

    @cached_property
    def _special(self) -> frozenset[int]:
        return frozenset(self._tokenizer.added_tokens)

    def run(self, rows: Sequence[Sequence[int]]) -> np.ndarray:
        """One mean-pooled unit vector for each of some equally long rows of pieces."""
        ids = np.array([[*self._markers[:-1], *row, *self._markers[-1:]] for row in rows], np.int64)
        known = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        states = self._session.run(None, {put.name: known[put.name] for put in self._session.get_inputs()})[0]
        return unit((states.mean(axis=1) if states.ndim == 3 else states).astype(np.float32))

    def static_table(self) -> np.ndarray:
        """Every word piece's vector on its own, less the direction that they all share."""
        pieces = [[piece] for piece in range(self._tokenizer.get_vocab_size())]
        table = np.vstack([self.run(pieces[at : at + _TABLE_BATCH]) for at in range(0, len(pieces), _TABLE_BATCH)])
        return unit(table - table.mean(axis=0))
