"""Which columns are not measurements, judged by what their values do.

A column is suspect only on structural evidence that chance does not explain. Being a very good predictor is
no such evidence: a measurement that separates the classes at a threshold stays in.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import polars as pl

from weald.arrays import Array
from weald.evaluation.audit.formulas import find_formulas
from weald.evaluation.audit.giveaways import judge_labels, judge_missing, missing_means_none
from weald.evaluation.audit.markers import find_markers
from weald.evaluation.audit.suspects import (
    LOG_SIGNIFICANCE,
    MIN_ROWS,
    Suspect,
    log_probability_of_purity,
    merge,
)
from weald.evaluation.columns import (
    as_floats,
    count_runs,
    is_moment,
    is_text,
    is_whole,
    label_by_code,
    level_codes,
)
from weald.evaluation.grouping import relations_of
from weald.evaluation.target import TargetColumn
from weald.training.text.gate import are_ids

# The limits are set by judgement.
_GLANCE = 200  # rows
_FEWEST_IDS = 8  # in the smallest of tables
_MOST_ROUNDS = 20  # that a count of the rows may start again in
_ROWS_FOR_ONE_MISSING = 100  # a row number is missing at most once in so many rows
_CONSECUTIVE = 0.9  # the share of steps of one in a count of the rows
_FEW_RESTARTS = 10
_DAYS_IN_A_MONTH = 31  # which also count up and start again
_MOST_DISTINCT = 0.75  # of the rows, for values that repeat
_FEWEST_ENTITIES = 10  # no patient or shop has more than one part in so many of the rows
_SPARE_VALUES = 3  # that a recoded target may have beyond its classes
_VALUES_A_RUN = 5  # numbers are names if the answer changes at least once in so many
_SORTED = 0.99  # the correlation of a sorted quantity with the rows' order
_RUNS_A_CLASS = 3  # at most, in a table that is sorted by class
_ROWS_A_RUN = 10  # at least, in such a table


def audit(frame: pl.DataFrame, target: TargetColumn) -> list[Suspect]:
    """Every column of `frame` that is constant, an id, or the target in disguise; and those in doubt."""
    evidence = _Evidence(frame, target)
    found = {column.name: suspect for column in frame if (suspect := evidence.judge(column))}
    for source in [name for name, suspect in found.items() if suspect.reason == "leak"]:
        if 1 < evidence.distinct[source] <= MIN_ROWS:
            for name in _filled_by_source(frame, level_codes(frame[source])):
                if name not in found or found[name].reason == "doubt":
                    pattern = f"is missing for some values of the leak {source!r} and filled for the others"
                    found[name] = Suspect(name, "leak", pattern)
    rest = frame.drop(name for name, suspect in found.items() if suspect.reason != "doubt")
    if rest.width:
        merge(found, find_markers(rest, target, evidence.distinct, evidence.is_sorted))
        merge(found, find_formulas(rest, target))
    return list(found.values())


class _Evidence:
    def __init__(self, frame: pl.DataFrame, target: TargetColumn) -> None:
        self.frame = frame
        self.target = target
        self.labels = np.unique(target.values, return_inverse=True)[1]
        self.n_labels = int(self.labels.max()) + 1
        self._is_sparse = missing_means_none(frame)
        self._glance = pl.Series(np.arange(0, frame.height, frame.height // _GLANCE + 1), dtype=pl.UInt32)
        self.distinct = {column.name: column.n_unique() - column.has_nulls() for column in frame}

    def judge(self, column: pl.Series) -> Suspect | None:
        if self.distinct[column.name] + column.has_nulls() < 2:
            evidence = "is the same in every row" if column.count() else "is missing in every row"
            return Suspect(column.name, "constant", evidence)
        doubt = None
        for check in (
            self._text_id,
            self._row_number,
            self._missing_values,
            self._relabelling,
            self._rescaling,
            self._giveaway,
        ):
            if (suspect := check(column)) and suspect.reason != "doubt":
                return suspect
            doubt = doubt or suspect
        return doubt

    def _text_id(self, column: pl.Series) -> Suspect | None:
        distinct = self.distinct[column.name]
        filled = column.count()
        if not is_text(column) or distinct <= filled / 2 or distinct < min(MIN_ROWS, max(len(column), _FEWEST_IDS)):
            return None
        if not are_ids(column.drop_nulls().unique_counts().to_numpy(), len(column)):
            return None
        if filled < len(column) / 2 and (leak := self._missing_values(column)) and leak.reason == "leak":
            return leak
        evidence = f"looks like an id: it has {distinct:,} different values in {filled:,} rows"
        return Suspect(column.name, "id", evidence, links_rows=True)

    def _row_number(self, column: pl.Series) -> Suspect | None:
        distinct = self.distinct[column.name]
        rows = len(column)
        if (
            distinct < max(MIN_ROWS, rows / _MOST_ROUNDS)
            or is_text(column)
            or column.null_count() > rows / _ROWS_FOR_ONE_MISSING
        ):
            return None
        values = as_floats(column.drop_nulls())
        if not np.isfinite(values).all():
            return None
        steps = np.diff(values)
        whole = is_whole(column)
        in_order = bool((steps >= 0).all() or (steps <= 0).all())
        is_unique = distinct == len(values)
        steps_by_one = np.mean(steps == 1) > _CONSECUTIVE
        counts_up = steps_by_one and np.sum(steps < 0) < _FEW_RESTARTS and values.max() > _DAYS_IN_A_MONTH
        if whole and ((in_order and is_unique) or counts_up):
            evidence = "looks like a row number"
        elif whole and is_unique and _expected_collisions(values) > -LOG_SIGNIFICANCE / 2:
            evidence = "looks like a row id: no number repeats, though a measurement of its range would"
        elif in_order and self.is_sorted and (is_moment(column) or (whole and distinct > rows / 2)):
            evidence = "follows the order of the rows"
        else:
            return None
        if not counts_up and (leak := self._rescaling(column)):  # a table may be sorted by a real measurement
            return leak
        hint = ", which are sorted by the target" if self.is_sorted and evidence.endswith("rows") else ""
        return Suspect(column.name, "id", evidence + hint)

    def _giveaway(self, column: pl.Series) -> Suspect | None:
        return judge_labels(column, self.target)

    def _missing_values(self, column: pl.Series) -> Suspect | None:
        return judge_missing(column, self.target, self._is_sparse)

    def _relabelling(self, column: pl.Series) -> Suspect | None:
        """Each value goes with one value of the target, and the values are names rather than amounts."""
        distinct = self.distinct[column.name]
        if not 1 < distinct <= column.count() * _MOST_DISTINCT or not self._may_be_pure(column):
            return None
        codes = level_codes(column)
        labels = label_by_code(codes, self.labels)
        is_pure = (labels[codes] == self.labels)[codes > 0].all()  # code 0 is a missing value
        if column.count() < len(column) / 2 or not is_pure:
            return None
        sizes = np.bincount(codes)[1:]
        values_of_label = np.bincount(labels[1:])
        if log_probability_of_purity(sizes, self.labels[codes > 0]) >= LOG_SIGNIFICANCE:
            return None
        is_entity = distinct >= MIN_ROWS and sizes.max() <= len(column) / _FEWEST_ENTITIES
        is_serial = (
            is_entity
            and is_whole(column)
            and count_runs(labels[1:]) > distinct / _VALUES_A_RUN
            and self._distinct_rows >= 2 * distinct
        )
        is_named = is_text(column) or is_serial
        has_few_values = distinct <= self.n_labels + _SPARE_VALUES
        marks_one_class = self.n_labels == 2 and values_of_label.min() == 1
        is_recoded = self.target.task.has_classes and (has_few_values or marks_one_class)
        if not (is_named or is_recoded):
            return None
        evidence = f"gives the target away: each of its {distinct:,} values goes with one answer"
        return Suspect(column.name, "leak", evidence, links_rows=is_entity and is_named)

    def _rescaling(self, column: pl.Series) -> Suspect | None:
        """A numeric target in other units: both put the rows in exactly the same order."""
        if not self.target.task.is_quantity or is_text(column) or self.distinct[column.name] < MIN_ROWS:
            return None
        values = as_floats(column)
        filled = np.flatnonzero(~np.isnan(values))
        if len(filled) < len(values) / 2:
            return None
        for sign in (1, -1):
            if all(_rise_together(sign * values[rows], self.labels[rows]) for rows in (filled[:_GLANCE], filled)):
                return Suspect(column.name, "leak", "is the target rescaled: it puts the rows in the same order")
        return None

    @cached_property
    def is_sorted(self) -> bool:
        if self.target.task.is_quantity:
            return bool(abs(np.corrcoef(self.labels, np.arange(len(self.labels)))[0, 1]) > _SORTED)
        return 1 < count_runs(self.labels) <= min(_RUNS_A_CLASS * self.n_labels, len(self.labels) / _ROWS_A_RUN)

    @cached_property
    def _distinct_rows(self) -> int:
        return self.frame.height - relations_of(self.frame).n_repeats

    def _may_be_pure(self, column: pl.Series) -> bool:
        """A glance at a few rows, which clears nearly every column."""
        answers: dict[object, int] = {}
        pairs = zip(column.gather(self._glance).to_list(), self.labels[self._glance.to_numpy()], strict=True)
        return all(value is None or answers.setdefault(value, label) == label for value, label in pairs)


def _expected_collisions(values: Array) -> float:
    """The birthday problem, for whole numbers that lie as close together as these mostly do."""
    gaps = np.diff(np.sort(values))
    return float(len(values) / (2 * max(1, min(gaps.mean(), np.median(gaps) / np.log(2)))))


def _rise_together(values: Array, labels: Array) -> bool:
    ordered = values[np.lexsort((values, labels))]
    return bool((ordered[1:] >= ordered[:-1]).all())


def _filled_by_source(frame: pl.DataFrame, sources: Array) -> Iterator[str]:
    sizes = np.bincount(sources)
    for column in frame:
        if column.has_nulls():
            n_missing = np.bincount(sources, weights=column.is_null().to_numpy())
            if ((n_missing == 0) | (n_missing == sizes)).all():
                yield column.name
