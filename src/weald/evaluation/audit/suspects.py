"""What the audit says of a column, and how much evidence that takes."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from weald.arrays import Array

# The limits are set by judgement.
MIN_ROWS = 20  # fewer rows, or fewer distinct values, show no pattern
SMALL_PART = 1 / 5  # of the rows; a column may be missing in so small a file or block and be no leak
LOG_SIGNIFICANCE = np.log(1e-5)  # a pattern counts when chance makes it less often than this
LOG_UNLIKELY = np.log(0.01)  # a weaker level, for one part of a pattern


@dataclass(frozen=True)
class Suspect:
    column: str
    reason: str  # "leak", "id", "constant" or "asked"; for a column that stays in, "doubt", "group" or "possible group"
    evidence: str  # completes a sentence that begins with the column's name
    links_rows: bool = False  # rows that share a value are one thing seen again; for a leak, may be
    may_be_missing: bool = False  # the doubt is whether its zeros stand for missing values
    is_follow_up: bool = False  # the doubt is whether it is the time to the target's event
    positive: str | None = None  # that event, if a survival model must be told which it is


def log_probability_of_purity(sizes: Array, labels: Array) -> float:
    """The log of the probability that sets of these sizes, drawn from `labels`, each hold a single label."""
    counts = np.bincount(labels)
    log_shares = np.log(counts[counts > 0] / counts.sum())
    kinds = zip(*np.unique(sizes, return_counts=True), strict=True)
    return float(sum(times * logsumexp(size * log_shares) for size, times in kinds))


def merge(found: dict[str, Suspect], more: Iterable[Suspect]) -> None:
    """Add suspects to those found. The first finding on a column stands, unless it was only a doubt."""
    for suspect in more:
        earlier = found.get(suspect.column)
        if earlier is None or (earlier.reason == "doubt" and suspect.reason != "doubt"):
            found[suspect.column] = suspect
