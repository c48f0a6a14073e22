"""The leak audit: which columns are not measurements, judged by what their values do.

A column is suspect only on structural evidence that chance does not explain. Being a very good predictor is
no such evidence: a measurement that separates the classes at a threshold stays in.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from scipy.special import logsumexp

from weald.data.tables import Source
from weald.evaluation.columns import as_floats, count_runs, is_moment, is_text, is_whole, level_codes
from weald.evaluation.metrics import Array
from weald.evaluation.target import Target
from weald.evaluation.twins import find_twins

MIN_ROWS = 20  # fewer rows, or fewer distinct values, show no pattern
LOG_CHANCE = np.log(1e-5)  # a pattern counts when chance makes it less often than this


@dataclass(frozen=True)
class Suspect:
    column: str
    reason: str  # "leak", "id", "constant" or "asked"
    evidence: str  # completes a sentence that begins with the column's name
    links_rows: bool = False  # rows that share a value are one thing seen again


def audit(frame: pl.DataFrame, target: Target) -> list[Suspect]:
    """Every column of `frame` that is constant, an id, or the target in disguise."""
    evidence = _Evidence(frame, target)
    found = {column.name: suspect for column in frame if (suspect := evidence.judge(column))}
    for source in [name for name, suspect in found.items() if suspect.reason == "leak"]:
        if 1 < evidence.distinct[source] <= MIN_ROWS:
            for name in _filled_by_source(frame, level_codes(frame[source])):
                blank = f"is blank for some values of the leak {source!r} and filled for the others"
                found.setdefault(name, Suspect(name, "leak", blank))
    return list(found.values())


def partial_columns(source: Source, frame: pl.DataFrame, file_of_row: Array) -> Iterator[Suspect]:
    """Columns that a file lacks or leaves wholly blank: the blanks tell which file a row is from."""
    if len(source.files) < 2:
        return
    lacking: dict[str, list[str]] = {}
    for index, file in enumerate(source.files):
        rows = frame.filter(file_of_row == index)
        for column in rows:
            is_blank = column.null_count() == rows.height >= MIN_ROWS
            if is_blank or (rows.height and column.name in file.absent):
                lacking.setdefault(column.name, []).append(file.path.name)
    for name, files in lacking.items():
        if frame[name].count():
            more = f" and {len(files) - 2} more" if len(files) > 2 else ""
            yield Suspect(name, "leak", f"has no values in {', '.join(files[:2])}{more}, so it names the file")


class _Evidence:
    def __init__(self, frame: pl.DataFrame, target: Target) -> None:
        self.frame, self.target = frame, target
        self.labels = np.unique(target.values, return_inverse=True)[1]
        self.n_labels = int(self.labels.max()) + 1
        self._glance = pl.Series(np.arange(0, frame.height, frame.height // 200 + 1), dtype=pl.UInt32)
        self.distinct = {column.name: column.n_unique() - column.has_nulls() for column in frame}

    def judge(self, column: pl.Series) -> Suspect | None:
        if self.distinct[column.name] + column.has_nulls() < 2:
            evidence = "is the same in every row" if column.count() else "is blank in every row"
            return Suspect(column.name, "constant", evidence)
        checks = self._text_id, self._row_number, self._blank_block, self._relabelling, self._rescaling
        return next((suspect for check in checks if (suspect := check(column))), None)

    def _text_id(self, column: pl.Series) -> Suspect | None:
        distinct, filled = self.distinct[column.name], column.count()
        if not is_text(column) or distinct <= filled / 2 or distinct < min(MIN_ROWS, max(len(column), 8)):
            return None
        if filled < len(column) / 2 and (leak := self._blank_block(column)):
            return leak
        evidence = f"has {distinct:,} different values in {filled:,} rows"
        return Suspect(column.name, "id", evidence, links_rows=True)

    def _row_number(self, column: pl.Series) -> Suspect | None:
        distinct, rows = self.distinct[column.name], len(column)
        if distinct < max(MIN_ROWS, rows / 20) or is_text(column) or column.null_count() > rows / 100:
            return None
        values = as_floats(column.drop_nulls())
        if not np.isfinite(values).all():
            return None
        steps, whole = np.diff(values), is_whole(column)
        in_order = bool((steps >= 0).all() or (steps <= 0).all())
        is_unique = distinct == len(values)
        if whole and ((in_order and is_unique) or (np.mean(steps == 1) > 0.9 and np.sum(steps < 0) < 10)):
            evidence = "numbers the rows"
        elif whole and is_unique and _expected_collisions(values) > -LOG_CHANCE / 2:
            evidence = "never repeats a number, as a measurement of its range would"
        elif in_order and self._is_sorted and (is_moment(column) or (whole and distinct > rows / 2)):
            evidence = "follows the order of the rows"
        else:
            return None
        hint = ", which are sorted by the target" if self._is_sorted and evidence.endswith("rows") else ""
        return Suspect(column.name, "id", evidence + hint)

    def _blank_block(self, column: pl.Series) -> Suspect | None:
        """Blank for exactly one of two classes, or in a block of one class as where files were joined."""
        if self.n_labels != 2 or not column.has_nulls():
            return None
        blank = column.is_null().to_numpy()
        if self._is_pure(blank + 1) and self._log_chance(np.bincount(blank)) < LOG_CHANCE:
            label = self.target.decode(self.target.values[blank][:1]).item()
            return Suspect(column.name, "leak", f"is blank exactly when the target is {label!r}")
        if count_runs(blank) <= 3 and min(blank.sum(), (~blank).sum()) >= MIN_ROWS:
            for block, state in (blank, "blank"), (~blank, "filled"):
                if np.ptp(self.labels[block]) == 0 and self._log_chance(np.array([block.sum()])) < LOG_CHANCE:
                    return Suspect(column.name, "leak", f"is {state} only in a block of rows of one class")
        return None

    def _relabelling(self, column: pl.Series) -> Suspect | None:
        """Each value goes with one value of the target, and the values are names rather than amounts."""
        distinct = self.distinct[column.name]
        if not 1 < distinct <= column.count() * 0.75 or not self._may_be_pure(column):
            return None
        codes = level_codes(column)
        if column.count() < len(column) / 2 or not self._is_pure(codes):
            return None
        sizes = np.bincount(codes)[1:]
        labels = np.empty(distinct + 1, np.intp)
        labels[codes] = self.labels
        values_of_label = np.bincount(labels[1:])
        if self._log_chance(sizes, codes > 0) >= LOG_CHANCE:
            return None
        is_entity = distinct >= MIN_ROWS and sizes.max() <= len(column) / 10
        is_named = is_text(column) or (
            is_entity
            and is_whole(column)
            and count_runs(labels[1:]) > distinct / 5
            and self._distinct_rows >= 2 * distinct
        )
        is_recoded = self.target.classes is not None and (
            distinct <= self.n_labels + 3 or (self.n_labels == 2 and values_of_label.min() == 1)
        )
        if not (is_named or is_recoded):
            return None
        evidence = f"gives the target away: each of its {distinct:,} values goes with one answer"
        return Suspect(column.name, "leak", evidence, links_rows=is_entity and is_named)

    def _rescaling(self, column: pl.Series) -> Suspect | None:
        """A numeric target in other units: both put the rows in exactly the same order."""
        if self.target.classes is not None or is_text(column) or self.distinct[column.name] < MIN_ROWS:
            return None
        values = as_floats(column)
        filled = np.flatnonzero(~np.isnan(values))
        for sign in (1, -1):
            if len(filled) >= len(values) / 2 and all(
                _rise_together(sign * values[rows], self.labels[rows]) for rows in (filled[:100], filled)
            ):
                return Suspect(column.name, "leak", "is the target rescaled: it puts the rows in the same order")
        return None

    @cached_property
    def _is_sorted(self) -> bool:
        if self.target.classes is None:
            return bool(abs(np.corrcoef(self.labels, np.arange(len(self.labels)))[0, 1]) > 0.99)
        return count_runs(self.labels) <= min(3 * self.n_labels, len(self.labels) / 10)

    @cached_property
    def _distinct_rows(self) -> int:
        return self.frame.height - find_twins(self.frame).n_repeats

    def _may_be_pure(self, column: pl.Series) -> bool:
        """A glance at a few rows, which clears nearly every column."""
        answers: dict[object, int] = {}
        pairs = zip(column.gather(self._glance).to_list(), self.labels[self._glance.to_numpy()], strict=True)
        return all(value is None or answers.setdefault(value, label) == label for value, label in pairs)

    def _is_pure(self, codes: Array) -> bool:
        """Whether rows with the same code have the same label. Code 0 is a blank, which is not compared."""
        label_of_code = np.empty(codes.max() + 1, np.intp)
        label_of_code[codes] = self.labels
        return bool((label_of_code[codes] == self.labels)[codes > 0].all())

    def _log_chance(self, sizes: Array, rows: Array | slice = slice(None)) -> float:
        """The log of the chance that random sets of rows of these sizes each hold a single label."""
        counts = np.bincount(self.labels[rows])
        log_shares = np.log(counts[counts > 0] / counts.sum())
        kinds = zip(*np.unique(sizes, return_counts=True), strict=True)
        return float(sum(times * logsumexp(size * log_shares) for size, times in kinds))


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
            blanks = np.bincount(sources, weights=column.is_null().to_numpy())
            if ((blanks == 0) | (blanks == sizes)).all():
                yield column.name
