"""Which of an estimator's columns `text_features` means."""

from typing import Any

import numpy as np

from weald.data.encoding import chosen_positions, column_names, is_sparse
from weald.data.frames import frame_of, is_frame
from weald.errors import InputError
from weald.training.text.columns import TextUse
from weald.training.text.gate import FEWEST_TEXTS, are_ids


def text_uses(X: Any, text_features: Any, categorical_features: Any) -> dict[str, TextUse]:
    """The columns that are named or, for "auto", a frame's columns of many different texts."""
    is_automatic = isinstance(text_features, str)
    if text_features is None or (is_automatic and not is_frame(X)):
        return {}
    if is_sparse(X):
        raise InputError("a sparse matrix holds no text; leave out text_features")
    frame = frame_of(X)
    names, is_named = column_names(frame)
    as_labels: set[int] = set()
    if not isinstance(categorical_features, str | None):
        as_labels = chosen_positions("categorical_features", categorical_features, names, is_named)
    if is_automatic:
        holding_text = (j for j in range(len(names)) if frame.kind(j) == "category" and not frame.grades(j))
        chosen = set() if categorical_features is None else set(holding_text) - as_labels
    else:
        chosen = chosen_positions("text_features", text_features, names, is_named)
    uses = {}
    for j in sorted(chosen):
        indexes, cells = frame.factorize(j)
        is_text = all(isinstance(cell, str) for cell in cells)
        if not is_automatic and not is_text:
            raise InputError(f"text_features names {names[j]!r}, which holds values that are no text")
        if not is_automatic or (is_text and len(cells) >= FEWEST_TEXTS):
            keeps_labels = j in as_labels or not are_ids(np.bincount(indexes[indexes >= 0]), len(indexes))
            uses[names[j]] = TextUse(keeps_labels, is_named=not is_automatic)
    return uses
