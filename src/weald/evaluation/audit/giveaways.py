"""Columns that give the class away for many rows, though not for all: by missing values, or by labels."""

import numpy as np
import polars as pl
from scipy.special import bdtr

from weald.arrays import Array
from weald.evaluation.audit.suspects import (
    LOG_SIGNIFICANCE,
    LOG_UNLIKELY,
    MIN_ROWS,
    SMALL_PART,
    Suspect,
    log_probability_of_purity,
)
from weald.evaluation.columns import count_runs, is_text, label_by_code, level_codes, some_rows
from weald.evaluation.target import TargetColumn

# The limits are set by judgement.
_MOST_ROWS = 10_000  # to judge a column's labels on
_SPARSE_COLUMNS = 10
_FEWER_EXCEPTIONS = 10  # times fewer than chance would give
_LARGE_MAJORITY = 2 / 3  # of the rows
_MUCH_OF_A_CLASS = 1 / 2  # of its rows
_SOME_OF_A_CLASS = 1 / 10  # of its rows
_MOSTLY_PURE = 3 / 4  # of the rows, for a leak
_TOLD_FOR_A_DOUBT = 1 / 3  # the mean share of a class that labels give away


def missing_means_none(frame: pl.DataFrame) -> bool:
    """Whether a missing value is this table's way to say "none", as in counts of the calls that a program made."""
    n_mostly_missing = sum(count > frame.height / 2 for count in frame.null_count().row(0))
    return n_mostly_missing >= max(_SPARSE_COLUMNS, frame.width / 2)


def judge_missing(column: pl.Series, target: TargetColumn, in_sparse_table: bool) -> Suspect | None:
    """Suspect a column if the rows where it is filled, or those where it is missing, are of one class."""
    if not target.task.has_classes or not column.has_nulls():
        return None
    is_missing = column.is_null().to_numpy()
    sides = {"filled": ~is_missing}
    if len(target.classes) == 2:  # among many classes, a measurement often does not apply to one
        sides = {"missing": is_missing, **sides}
    found = (_judge_side(column.name, state, rows, target, in_sparse_table) for state, rows in sides.items())
    return min(filter(None, found), key=lambda suspect: suspect.reason == "doubt", default=None)


def _judge_side(name: str, state: str, rows: Array, target: TargetColumn, in_sparse_table: bool) -> Suspect | None:
    totals = np.bincount(target.values)
    counts = np.bincount(target.values[rows], minlength=len(totals))
    label = int(counts.argmax())
    size = int(counts.sum())
    usual_share = totals[label] / len(rows)
    covered = counts[label] / totals[label]
    exceptions = size - int(counts[label])
    answer = target.quoted(label)
    is_exact = covered == 1 and not exceptions
    in_class = (target.values == label).astype(int)
    if is_exact and log_probability_of_purity(np.bincount(rows), in_class) < LOG_SIGNIFICANCE:
        return Suspect(name, "leak", f"is {state} exactly when the target is {answer}")
    expected_exceptions = size * (1 - usual_share)
    if exceptions > expected_exceptions / _FEWER_EXCEPTIONS:
        return None
    if bdtr(exceptions, size, 1 - usual_share) >= np.exp(LOG_SIGNIFICANCE):
        return None
    how_many = f"{counts[label]:,}" if exceptions else "all"
    evidence = f"is {state} in {size:,} rows, and the target is {answer} in {how_many} of them"
    # A field that is filled for one class only may have been filled in because of it. But a measurement may be
    # missing for a few of the sickest, a test may clear a small part of a large majority, and a rare sign is a sign.
    may_follow_the_answer = not exceptions and state == "filled" and usual_share <= _LARGE_MAJORITY
    if not exceptions:
        is_block = count_runs(rows) <= 3 and min(size, len(rows) - size) >= MIN_ROWS  # as where files were joined
        if is_block and (state == "filled" or rows.mean() > SMALL_PART):
            return Suspect(name, "leak", f"is {state} only in a block of rows of one class")
        if covered >= _MUCH_OF_A_CLASS or (
            may_follow_the_answer and covered >= _SOME_OF_A_CLASS and not in_sparse_table
        ):
            return Suspect(name, "leak", evidence)
    if covered < _SOME_OF_A_CLASS and not may_follow_the_answer:
        return None
    return Suspect(name, "doubt", evidence)


def judge_labels(column: pl.Series, target: TargetColumn) -> Suspect | None:
    """Suspect text of which many values each go with one class, as a malware family does beside "unknown"."""
    if not target.task.has_classes or not is_text(column):
        return None
    rows = np.arange(len(column))
    if len(rows) > _MOST_ROWS:
        rows = some_rows(len(rows), _MOST_ROWS)
    codes = level_codes(column.gather(rows))
    labels = np.unique(target.values[rows], return_inverse=True)[1]
    label_of_code = label_by_code(codes, labels)
    sizes = np.bincount(codes)
    totals = np.bincount(labels)
    is_mixed = np.bincount(codes, weights=label_of_code[codes] != labels) > 0
    is_pure = ~is_mixed & (sizes > 0)
    is_pure[0] = False  # missing values have their own check
    if not is_pure.any() or log_probability_of_purity(sizes[is_pure], labels) >= LOG_SIGNIFICANCE:
        return None
    # A value of a few rows is pure by luck, above all in the largest class.
    log_probabilities = sizes * np.log(totals[label_of_code] / len(labels))
    is_telling = is_pure & (log_probabilities < LOG_UNLIKELY)
    told = np.bincount(labels[is_telling[codes]], minlength=len(totals)) / totals
    share = float(is_pure[codes].mean())
    names_the_classes = is_pure.sum() > len(totals) and len(np.unique(label_of_code[is_telling])) > 1
    if names_the_classes and is_mixed.sum() == 1 and share >= _MOSTLY_PURE and told.mean() >= _MUCH_OF_A_CLASS:
        mixed = column.gather(rows)[int(is_mixed[codes].argmax())]
        exception = "missing values" if mixed is None else repr(mixed)
        evidence = f"gives the target away in {share:.0%} of rows: but for {exception}, each value goes with one answer"
        return Suspect(column.name, "leak", evidence)
    if told.mean() >= _TOLD_FOR_A_DOUBT:
        return Suspect(column.name, "doubt", f"has values that each go with one answer, in {share:.0%} of rows")
    return None
