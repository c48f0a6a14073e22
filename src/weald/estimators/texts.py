"""Which of an estimator's columns `text_features` means."""

from typing import Any

import numpy as np

from weald.data.encoding import chosen_positions, column_names, is_sparse
from weald.data.frames import frame_of, is_frame
from weald.data.schema import Column
from weald.data.targets import Target
from weald.errors import InputError
from weald.training.text.columns import TextUse, telling_sample
from weald.training.text.gate import FEWEST_TEXTS, are_serial, repeat_as_labels, repeats_agree
from weald.training.text.sample import Texts, goal_of, read_texts


def text_uses(X: Any, target: Target, text_features: Any, categorical_features: Any) -> dict[str, TextUse]:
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
        if is_automatic and not (is_text and len(cells) >= FEWEST_TEXTS):
            continue
        use = TextUse(j in as_labels or repeat_as_labels(indexes), is_named=not is_automatic)
        is_settled = use.keeps_labels or use.is_named
        if is_settled or not _are_only_labels(read_texts(Column(names[j]), indexes, cells), target):
            uses[names[j]] = use
    return uses


def _are_only_labels(texts: Texts, target: Target) -> bool:
    """Whether texts that hardly repeat are labels: their words tell nothing, and they are codes or their repeats agree.

    Other such texts, like people's names, stay out of the model.
    """
    goal = goal_of(target, None, np.arange(len(texts.indexes)))
    may_be_labels = are_serial(texts.distinct) or repeats_agree(texts, goal)
    return may_be_labels and telling_sample(texts, goal, TextUse(keeps_labels=False)) is None
