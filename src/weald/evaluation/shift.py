"""Which columns of new rows differ from training's, by more than chance and by enough to matter.

Each thing that the training summary knows ("is missing", "is at most 190") has a share of rows then and now.
"""

from collections.abc import Collection, Iterator
from dataclasses import replace
from math import asin, log, sqrt
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl

from weald.arrays import Array
from weald.data.encoding import encode
from weald.data.schema import Column, Schema
from weald.data.summary import FEWEST_ROWS, ColumnShares, TrainingSummary, column_shares
from weald.model.model import Model

# The limits are set by judgement.
SAMPLE = 5_000  # rows, on either side
MOST_COLUMNS = 300
LEAST_GAP = 0.1  # between the two shares
LEAST_EFFECT = 0.4  # Cohen's h: from 50% to 70%, or from 10% to 25%
RISK = 0.01  # of naming any column, if the rows are like training's

_TREES_TO_RANK_BY = 10
_NEW_LABEL = -1.0

Relation = Literal["blank", "equal_to", "piled_at", "at_most", "above", "rare"]


class Shift(NamedTuple):
    column: str
    relation: Relation
    value: Any  # a number or a label
    share: float
    training_share: float  # for "piled_at", an upper bound
    skips_missing: bool = False  # the shares are of the filled rows, which are not all
    group: str | None = None


class RowSample:
    """An even sample of rows that come a batch at a time: those that draw the lowest random keys."""

    def __init__(self, model: Model, names: Collection[str] | None = None) -> None:
        if names is None:
            names = {column.name for column in model.summary.columns} if model.summary else ()
        self.columns = tuple(column for column in model.schema.columns if column.name in names) if names else ()
        self.matrix = np.empty((0, len(self.columns)))
        self._keys = np.empty(0)
        self._random = np.random.default_rng(0)

    def add(self, frame: pl.DataFrame, as_read: pl.DataFrame | None = None) -> None:
        """Offer a batch of rows to the sample.

        `as_read` has the labels that training never saw, if `frame` has nulls for them.
        """
        if not (self.columns and frame.height):
            return
        keys = self._random.random(frame.height)
        rows = _lowest(keys)
        if len(self._keys) == SAMPLE:
            rows = rows[keys[rows] < self._keys.max()]
        if not len(rows):
            return
        chosen = pl.DataFrame([frame[column.name] for column in self.columns])[rows]
        matrix = np.array(encode(Schema(self.columns), chosen), np.float64)
        for values, column in zip(matrix.T, self.columns, strict=True):
            if column.kind == "category":
                labels = (frame if as_read is None else as_read)[column.name].gather(rows)
                values[np.isnan(values) & labels.is_not_null().to_numpy()] = _NEW_LABEL
        self._keep(matrix, keys[rows])

    def merge(self, other: "RowSample") -> None:
        self._keep(other.matrix, other._keys)

    def _keep(self, matrix: Array, keys: Array) -> None:
        keys = np.append(self._keys, keys)
        kept = _lowest(keys)
        self.matrix = np.vstack([self.matrix, matrix])[kept]
        self._keys = keys[kept]

    def filled(self) -> Iterator[tuple[Column, Array]]:
        return ((column, row[~np.isnan(row)]) for column, row in zip(self.columns, self.matrix.T, strict=True))


def _lowest(keys: Array) -> Array:
    return np.sort(np.argpartition(keys, SAMPLE)[:SAMPLE]) if len(keys) > SAMPLE else np.arange(len(keys))


def with_summary(model: Model, features: pl.DataFrame, exempt: Collection[str] = ()) -> Model:
    """The model with a summary of the rows that it was trained on. `exempt` columns are meant to differ."""
    names = set(features.columns).intersection(model.schema.names).difference(exempt)
    if len(names) > MOST_COLUMNS:
        names = set([name for name in by_reliance(model) if name in names][:MOST_COLUMNS])
    sample = RowSample(model, names)
    sample.add(features)
    if (n_rows := len(sample.matrix)) < FEWEST_ROWS:
        return model
    columns = tuple(column_shares(column, filled, n_rows) for column, filled in sample.filled())
    return replace(model, summary=TrainingSummary(n_rows, columns))


def find_shifts(model: Model, sample: RowSample, comparisons: int = 1) -> list[Shift]:
    """For each column that has shifted, its plainest change. `comparisons` is how many samples are being tried."""
    if (summary := model.summary) is None or (n_rows := len(sample.matrix)) < FEWEST_ROWS:
        return []
    n_tests = 2 * comparisons * sum(2 + len(one.equal_to) + len(one.at_most) for one in summary.columns)
    needed = log(n_tests / RISK)
    trained = {one.name: one for one in summary.columns}
    found = []
    for column, filled in sample.filled():
        then = trained[column.name]
        missing = Shift(column.name, "blank", None, 1 - len(filled) / n_rows, then.blank)
        changes = [(missing, n_rows, summary.rows)]
        if len(filled) >= FEWEST_ROWS:
            n_trained = round(summary.rows * (1 - then.blank))
            changes += [(change, len(filled), n_trained) for change in _changes(column, then, np.sort(filled))]
        real = [one for one, n_new, n_old in changes if _matters(one) and _evidence(one, n_new, n_old) > needed]
        if real:
            shift = max(real, key=plainness)
            has_missing = bool(missing.share or then.blank)
            found.append(shift._replace(skips_missing=shift is not missing and has_missing))
    return found


def plainness(shift: Shift) -> float:
    """Score how plainly a shift shows a fault, to choose which one to report.

    Rows piled on one value are the likeliest sign of a fault; otherwise the larger gap, and a rise before a fall.
    """
    gap = shift.share - shift.training_share
    return abs(gap) * (2 if shift.relation == "piled_at" else 1) + 0.01 * (gap > 0)


def important_first(model: Model, shifts: list[Shift]) -> list[Shift]:
    """Order shifts by what the model relied on in training: shuffling shows nothing of a column gone missing."""
    places = {name: place for place, name in enumerate(by_reliance(model))} if len(shifts) > 1 else {}
    return sorted(shifts, key=lambda shift: places.get(shift.column, 0))


def by_reliance(model: Model, n_trees: int = _TREES_TO_RANK_BY) -> list[str]:
    shares = replace(model, trees=model.trees[:n_trees]).feature_importances()
    return [model.schema.names[place] for place in np.argsort(-shares, kind="stable")]


def _changes(column: Column, then: ColumnShares, ordered: Array) -> Iterator[Shift]:
    def share(value: float, is_equal: bool = True) -> float:
        return float(ordered.searchsorted(value, "right") - is_equal * ordered.searchsorted(value)) / len(ordered)

    name = column.name
    is_category = column.kind == "category"
    for value, before in then.equal_to:
        yield Shift(name, "equal_to", column.categories[int(value)] if is_category else value, share(value), before)
    if is_category and then.equal_to:
        rare_now = 1 - sum(share(code) for code, _ in then.equal_to)
        rare_before = 1 - sum(before for _, before in then.equal_to)
        yield Shift(name, "rare", None, max(rare_now, 0), max(rare_before, 0))
    for cut, before in then.at_most:
        now = share(cut, is_equal=False)
        if now > before:
            yield Shift(name, "at_most", cut, now, before)
        else:
            yield Shift(name, "above", cut, 1 - now, 1 - before)
    if then.at_most:
        values, counts = np.unique(ordered, return_counts=True)
        mode = float(values[counts.argmax()])
        cuts, running = zip(*then.at_most, strict=True)
        span = np.searchsorted(cuts, mode)  # whose share, less that of its common values, bounds the mode's
        taken = sum(before for value, before in then.equal_to if np.searchsorted(cuts, value) == span)
        bound = max(round(float(np.diff([0, *running, 1])[span]) - taken, 3), 0)
        if mode not in dict(then.equal_to) and share(mode) > bound:
            yield Shift(name, "piled_at", mode, share(mode), bound)


def effect(one: float, other: float) -> float:
    """Cohen's h: the gap between two shares, on a scale where chance is alike everywhere."""
    return 2 * abs(asin(sqrt(one)) - asin(sqrt(other)))


def _matters(shift: Shift) -> bool:
    gap = abs(shift.share - shift.training_share)
    return gap >= LEAST_GAP and effect(shift.share, shift.training_share) >= LEAST_EFFECT


def _evidence(shift: Shift, n_new: int, n_trained: int) -> float:
    """The log-likelihood ratio of two shares against one. Chance reaches x about once in exp(x) times, or less."""
    pooled = (shift.share * n_new + shift.training_share * n_trained) / (n_new + n_trained)
    return sum(
        n * part * log(part / whole)
        for n, share in ((n_new, shift.share), (n_trained, shift.training_share))
        for part, whole in ((share, pooled), (1 - share, 1 - pooled))
        if n and part > 0 and whole > 0
    )
