"""What every learner is given beside its data and settings, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from weald.arrays import Array
from weald.model.model import Model


@dataclass(frozen=True, kw_only=True)
class Request:
    seed: int
    n_threads: int
    log_target: bool = False
    max_fpr: float | None = None
    positive: int | None = None  # which of two classes is the alert
    n_workers: int = 0  # of joblib's backend, to grow a forest on
    on_progress: Callable[[int], Any] = lambda count: None  # is told of each further count of finished trees


@dataclass(frozen=True)
class Learned:
    model: Model
    out_of_bag: Array | None = None  # the rows' scores, if the settings asked for them
    shortfall: str | None = None  # why the model should not be relied on
