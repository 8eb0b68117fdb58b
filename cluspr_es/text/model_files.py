"""Where a model's two files come from, a folder or the hub, and whether it can be run as we run models."""

import json
import logging
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from cluspr_es.errors import ModelError

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
REVISIONS = {DEFAULT_MODEL: "751bff37182d3f1213fa05d7196b954e230abad9"}

_FILES = ("onnx/model.onnx", "tokenizer.json")
_LONGEST_WAIT = 2_000_000  # seconds. With a longer HF_HUB_ETAG_TIMEOUT, the hub's HTTP client overflows as it connects
_PREFIXED = re.compile(r"(?<![a-z0-9])(e5|bge|nomic-embed|arctic-embed)(?![a-z0-9])")  # only their cards say so


def model_files(name: str, revision: str | None) -> list[Path]:
    """The network and the tokenizer. If the hub does not have the revision, they are the latest."""
    folder = Path(name).expanduser()
    if folder.is_dir():
        network = folder / "model.onnx"
        files = [network if network.is_file() else folder / _FILES[0], folder / _FILES[1]]
        if not all(file.is_file() for file in files):
            raise ModelError(f"The model folder {name} must hold model.onnx and tokenizer.json.")
        return [file.absolute() for file in files]
    if revision:
        with suppress(ModelError):
            return _download(name, revision, _FILES)
    return _download(name, None, _FILES)


def revision_of(tokenizer: Path) -> str | None:
    """The hub's cache keeps each revision in a folder of that name."""
    return tokenizer.parent.name if tokenizer.parent.parent.name == "snapshots" else None


def _download(name: str, revision: str | None, wanted: tuple[str, ...]) -> list[Path]:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import constants, hf_hub_download, try_to_load_from_cache

    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _LONGEST_WAIT)
    try:
        files = [try_to_load_from_cache(name, file, revision=revision) for file in wanted]
        if None in files:
            if wanted == _FILES:
                logging.getLogger("cluspr_es").info("Downloading the model %s from Hugging Face, once.", name)
            files = [hf_hub_download(name, file, revision=revision) for file in wanted]
        return [Path(file) for file in files]  # type: ignore[arg-type]  # raises for a file known to be absent
    except Exception as error:  # the hub client raises its own errors, its HTTP library's and the system's
        cause = str(error).partition("\n")[0].rstrip(".") or type(error).__name__
        raise ModelError(f"The model {name!r} is not a folder and could not be downloaded: {cause}.") from error


def _declared(name: str, file: str) -> dict[str, Any]:
    """One of the files in which Sentence Transformers notes how a model is meant to be run, if the model has it."""
    with suppress(ModelError, OSError, ValueError, TypeError):
        folder = Path(name).expanduser()
        return dict(json.loads((folder / file if folder.is_dir() else _download(name, None, (file,))[0]).read_bytes()))
    return {}


def require_plain(name: str) -> None:
    """Refuse a model that would give poor vectors in silence: we take the mean of its states, and add no prefix."""
    if name in REVISIONS:
        return
    pooling = _declared(name, "1_Pooling/config.json")
    modes = {key.removeprefix("pooling_mode_") for key, on in pooling.items() if key.startswith("pooling_mode_") and on}
    if other := sorted((modes | {str(pooling.get("pooling_mode", "mean"))}) - {"mean", "mean_tokens"}):
        raise ModelError(f"The model {name!r} pools by {other[0]}, and only mean pooling is supported.")
    prompts = _declared(name, "config_sentence_transformers.json").get("prompts") or {}
    if any(prompts.values()) or _PREFIXED.search(Path(name).name.lower()):
        raise ModelError(f"The model {name!r} needs a prefix before queries or passages, which is not supported.")
