"""The settings that made a model, as plain values that its file can hold. They never change a prediction."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

ESTIMATOR = "estimator"  # the setting that names the class, if an estimator made the model
_OF_THE_RUN = {"n_jobs", "verbose", "warm_start", "oob_score"}  # which change no tree
_PAIRS = "pairs"  # JSON's keys are text, and the labels of a `class_weight` need not be


def plain_settings(given: Mapping[str, Any]) -> dict[str, Any]:
    """Turn keyword arguments into JSON's types. What has no such form, such as a random generator, is left out."""
    settings = {}
    for name, value in given.items():
        if name not in _OF_THE_RUN:
            with suppress(TypeError):
                settings[name] = _plain(value)
    return settings


def keywords_of(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Turn plain settings back into keyword arguments."""
    return {name: _restored(value) for name, value in settings.items()}


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        return {_PAIRS: [_plain(pair) for pair in value.items()]}
    return [_plain(item) for item in value]


def _restored(value: Any) -> Any:
    if isinstance(value, dict):
        return dict(value[_PAIRS])
    return [_restored(item) for item in value] if isinstance(value, list) else value
