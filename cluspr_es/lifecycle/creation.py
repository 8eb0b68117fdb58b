"""The settings of a new collection, and whether an existing one has those asked for."""

import os
from pathlib import Path

from cluspr_es.commit.settings import POLICIES, Settings
from cluspr_es.errors import UsageError
from cluspr_es.lifecycle.options import Creation
from cluspr_es.text.analysis import Analyzer
from cluspr_es.text.model import choose_model
from cluspr_es.text.model_files import DEFAULT_MODEL


def _model_name(model: str) -> str | None:
    return None if model == "none" else str(Path(model).resolve()) if os.path.isdir(model) else model


def stop_list(language: str) -> str:
    return " ".join(sorted(Analyzer(language).stop_words))


def new_settings(asked: Creation) -> Settings:
    from cluspr_es.topics.forming import check_choices

    if asked.statistics not in (None, "sealed", "open") or asked.preset not in POLICIES:
        raise UsageError("Statistics are sealed or open, and the only preset is paper.")
    policy, language = POLICIES[asked.preset], asked.language or "en"
    if policy.statistics and asked.statistics not in (None, policy.statistics):
        raise UsageError(f"The {asked.preset} preset has open statistics; it cannot be combined with sealed ones.")
    check_choices(None, asked.max_topics)
    stop_words = stop_list(language)
    name = _model_name(asked.model or (DEFAULT_MODEL if language == "en" else "none"))  # it knows only English
    model = choose_model(name) if name else None
    return Settings(
        language=language,
        stop_words=stop_words,
        model=name,
        model_digest=model.digest if model else None,
        model_revision=model.revision if model else None,
        statistics=policy.statistics or asked.statistics or "sealed",
        preset=asked.preset,
        method=policy.method,
        max_topics=asked.max_topics or policy.max_topics,
    )


def require_settings(name: str, settings: Settings, asked: Creation) -> None:
    if asked.max_topics not in (None, settings.max_topics):
        raise UsageError("The collection exists. Change its number of topics with `cluspr cluster --max-topics`.")
    for option in ("language", "model", "statistics", "preset"):
        wanted, current = getattr(asked, option), getattr(settings, option)
        if wanted is not None and (_model_name(wanted) if option == "model" else wanted) != current:
            raise UsageError(
                f"The {option} of {name!r} was fixed at creation as {current or 'none'}. "
                "For another, export the collection and index it under a new name."
            )
