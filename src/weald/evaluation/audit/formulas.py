"""Columns from which a numeric target is worked out: a linear fit that is exact, in the values or in their logs."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from weald.arrays import Array
from weald.evaluation.audit.suspects import MIN_ROWS, Suspect
from weald.evaluation.columns import as_floats, is_text, some_rows
from weald.evaluation.target import TargetColumn

# The limits are set by judgement.
_EXACT = 1e-4  # of the target's variance, left unexplained
_FLOAT_NOISE = 1e-12  # likewise
_FITTING = 0.97  # of the rows; the others may hold typing errors
_MOST_ROWS = 1_000
_MOST_PARTS = 24
_MOST_PARTS_IF_WIDE = 8
_WIDE = 200
_ROWS_A_PART = 5
_MOST_FORMULAS = 5
_WEIGHT_TOLERANCE = 0.02
_REFITS = 4  # each on the rows that the last one fitted best
_FEWEST_USABLE = 4  # one row in so many must have a usable target


class _Fit(NamedTuple):
    parts: list[int]
    weights: Array
    unexplained: float


def find_formulas(frame: pl.DataFrame, target: TargetColumn) -> Iterator[Suspect]:
    """Find every column of each formula. A price may be both area times rate, and list price times discount."""
    if not (target.task.is_quantity or target.may_be_a_quantity):
        return
    rows = some_rows(frame.height, _MOST_ROWS)
    numbers = {column.name: as_floats(column.gather(rows)) for column in frame if not is_text(column)}
    answers = target.labels[rows].astype(float)
    for in_logs in False, True:
        for earlier in range(_MOST_FORMULAS):
            if len(numbers) < 2:
                return
            table = np.column_stack([*numbers.values(), answers])
            with np.errstate(all="ignore"):
                table = np.log(table) if in_logs else np.where(np.abs(table) < 1e100, table, np.nan)
            table = table[np.isfinite(table[:, -1])]
            if len(table) < max(MIN_ROWS, len(rows) / _FEWEST_USABLE):
                break
            fit = _exact_fit(table[:, :-1], table[:, -1])
            if fit is None:
                break
            names = [name for place, name in enumerate(numbers) if place in fit.parts]
            is_plain = _is_plain(fit.weights, in_logs)
            plain_kind = "product or ratio" if in_logs else "sum or difference"
            kind = plain_kind if is_plain else "formula"
            evidence = f"is part of {'another' if earlier else 'a'} {kind} that gives the target"
            # Free weights also fit a law of nature, or a slow series by its last values.
            reason = "leak" if is_plain and len(names) < frame.width else "doubt"
            for name in names:
                del numbers[name]
                yield Suspect(name, reason, evidence)


def _is_plain(weights: Array, in_logs: bool) -> bool:
    """Whether the parts count alike, as in a sum or a mean; or in logs, have whole powers."""
    sizes = np.abs(weights)
    wanted = np.maximum(sizes.round(), 1) if in_logs else np.median(sizes)
    return bool(np.allclose(sizes, wanted, rtol=_WEIGHT_TOLERANCE, atol=0))


def _exact_fit(columns: Array, answers: Array) -> _Fit | None:
    """Two or more columns that give the answers, none of which can be spared."""
    parts = _choose_parts(columns, answers)
    if len(parts) < 2 or (fit := _fit(columns, answers, parts)).unexplained > _EXACT:
        return None
    for part in parts[::-1]:
        if len(fit.parts) > 1:
            fewer = _fit(columns, answers, [other for other in fit.parts if other != part])
            fit = fewer if fewer.unexplained < min(_EXACT, 2 * fit.unexplained + _FLOAT_NOISE) else fit
    return fit if len(fit.parts) > 1 else None


def _choose_parts(columns: Array, answers: Array) -> list[int]:
    """Forward selection: each time the column that explains most of what is left, among the rows that it fills."""
    is_filled = np.isfinite(columns)
    fewest_rows = max(MIN_ROWS, len(answers) / 2)
    columns = np.where(is_filled, columns, 0)
    columns = np.where(is_filled, columns - columns.sum(axis=0) / np.maximum(is_filled.sum(axis=0), 1), 0)
    columns /= np.maximum(np.abs(columns).max(axis=0), 1e-100)
    answers = answers - answers.mean()
    parts: list[int] = []
    for _ in range(_MOST_PARTS if columns.shape[1] <= _WIDE else _MOST_PARTS_IF_WIDE):
        basis = np.linalg.qr(np.column_stack([np.ones(len(answers)), columns[:, parts]]))[0]
        left = answers - basis @ (basis.T @ answers)
        if left @ left <= _FLOAT_NOISE * (answers @ answers):
            break
        news = (columns - basis @ (basis.T @ columns)) * is_filled
        sizes = np.einsum("ij,ij->j", news, news)
        is_usable = (is_filled.sum(axis=0) >= max(fewest_rows, _ROWS_A_PART * (len(parts) + 1))) & (sizes > 1e-16)
        if not is_usable.any():
            break
        gains = (left @ news) ** 2 / np.maximum(sizes * (left**2 @ is_filled), 1e-300)
        parts.append(int(np.where(is_usable, gains, -1).argmax()))
        if not (rows := is_filled[:, parts[-1]]).all():
            columns = columns[rows]
            answers = answers[rows]
            is_filled = is_filled[rows]
    return parts


def _fit(columns: Array, answers: Array, parts: list[int]) -> _Fit:
    """Least squares, again and again on the rows that fit best."""
    rows = np.isfinite(columns[:, parts]).all(axis=1)
    chosen = columns[:, parts][rows]
    answers = answers[rows]
    scales = np.maximum(chosen.std(axis=0), 1e-100)
    design = np.column_stack([(chosen - chosen.mean(axis=0)) / scales, np.ones(len(answers))])
    best = np.arange(len(answers))
    for _ in range(_REFITS):
        weights = np.linalg.lstsq(design[best], answers[best])[0]
        errors = (design @ weights - answers) ** 2
        best = np.argsort(errors)[: int(np.ceil(_FITTING * len(errors)))]
    # The middle of the answers sets the scale, or a few giants would make any fit look exact.
    spread = np.clip(answers, *np.quantile(answers, [0.05, 0.95])).var()
    is_varied = spread > _FLOAT_NOISE * answers.var()
    return _Fit(parts, weights[:-1] / scales, float(errors[best].mean() / spread) if is_varied else 1.0)
