"""Columns that restate a part of the target: a range of its numbers, or one of its classes."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import gammaln

from weald.arrays import Array
from weald.evaluation.audit.suspects import LOG_SIGNIFICANCE, LOG_UNLIKELY, MIN_ROWS, Suspect
from weald.evaluation.columns import is_text, level_codes, some_rows
from weald.evaluation.target import TargetColumn

# The limits are set by judgement.
_MOST_ROWS = 20_000  # to look for ranges in
_MOST_LEVELS = 50
_MISPLACED = 0.005  # of the rows, which rounding may put across the edge of a range
_NEIGHBOURS = 10  # values on each side of an edge, which show how wide a gap is usual there
_FEW_EXCEPTIONS = 1 / 30  # of those that chance would give
_ROWS_TO_PROVE = 50  # a small class may well have a trait of its own, as birds have feathers
_MOST_FLAGS = 10  # among more, as among the calls that programs make, some will cover a class between them
_WHOLE_CLASS = 0.9
_MOST_ON_EDGES = 1 / 5  # of the rows
_FEWEST_ORDERED_CLASSES = 5  # to be cut into ranges
_WIDE_GAP = 8  # times the usual gap between values: such an edge is a natural one
_GAPS_IN_A_DEVIATION = 3  # a gap is also wide if fewer fit in the target's standard deviation
_PART_OF_A_CLASS = 1 / 4  # that flags must cover to raise a doubt


def find_markers(
    frame: pl.DataFrame, target: TargetColumn, distinct: dict[str, int], is_sorted: bool
) -> Iterator[Suspect]:
    """Find the columns that restate a range of the target, or one of its classes.

    `distinct` counts each column's values. If the target `is_sorted`, it may only have grown from era to era.
    """
    few_levels = [column for column in frame if 1 < distinct[column.name] <= _MOST_LEVELS]
    if len(target.classes) == 2:
        may_be_flags = [column for column in frame if column.dtype.is_numeric() or distinct[column.name] == 2]
        yield from _flags(may_be_flags, target)
        return
    if target.task.is_quantity or target.may_be_a_quantity:
        rows = some_rows(frame.height, _MOST_ROWS)
        rows = rows[np.argsort(target.values[rows], kind="stable")]
        for column in few_levels:
            if _are_ranges(level_codes(column.gather(rows)), target.values[rows], target.task.has_classes):
                evidence = f"has {distinct[column.name]} values, which are ranges of the target"
                yield Suspect(column.name, "doubt" if is_sorted else "leak", evidence)
    if target.task.has_classes:
        yield from _class_marks(few_levels, target)


def _are_ranges(codes: Array, answers: Array, are_classes: bool) -> bool:
    """Whether levels cut the sorted `answers` where nothing else would. Mice and whales differ too, but by a gap."""
    answers = answers[codes > 0]
    codes = codes[codes > 0]
    sizes = np.bincount(codes)
    if len(codes) < 2 * MIN_ROWS or len(codes) - sizes.max() < MIN_ROWS / 2:
        return False
    order = np.argsort(np.bincount(codes, weights=np.arange(len(codes))) / np.maximum(sizes, 1))
    in_bands = np.repeat(order, sizes[order])
    ends = np.flatnonzero(np.diff(in_bands))
    lows = np.empty(len(sizes))
    highs = np.empty(len(sizes))
    lows[in_bands[::-1]] = answers[::-1]
    highs[in_bands] = answers
    misplaced = np.sum((answers < lows[codes]) | (answers > highs[codes]))
    if misplaced > _MISPLACED * (len(codes) - sizes.max()):
        return False
    # Rounding leaves one value on both sides of an edge; but where most rows have that value, nothing is shown.
    on_edge = np.isin(answers, answers[ends][answers[ends] == answers[ends + 1]])
    clear = np.bincount(codes[~on_edge], minlength=len(sizes))
    log_probability = gammaln(np.count_nonzero(clear) + 1) + gammaln(clear + 1).sum() - gammaln(clear.sum() + 1)
    if on_edge.mean() > (0 if are_classes else _MOST_ON_EDGES) or log_probability >= 2 * LOG_SIGNIFICANCE:
        return False
    levels = np.unique(answers)
    if are_classes:  # numbers may only name the classes, and then a trait that two neighbours share is chance
        classes_in_ranges = np.diff([0, *np.searchsorted(levels, answers[ends + 1]), len(levels)])
        return bool(len(levels) >= _FEWEST_ORDERED_CLASSES and classes_in_ranges.min() > 1)
    gaps = np.diff(levels)
    edges = np.minimum(np.searchsorted(levels, answers[ends]), len(gaps) - 1)
    usual = np.array([np.median(gaps[max(0, edge - _NEIGHBOURS) : edge + _NEIGHBOURS + 1]) for edge in edges])
    return bool(
        np.median(gaps[edges] / usual) < _WIDE_GAP and np.median(gaps[edges]) < answers.std() / _GAPS_IN_A_DEVIATION
    )


def _nearly_marks(hits: Array, size: Array, class_size: Array, n_rows: int) -> Array:
    """Whether `size` rows, of which `hits` are of a class, hold most of that class and hardly any other."""
    by_chance = size * (1 - class_size / n_rows)
    holds_most = hits >= np.maximum(_ROWS_TO_PROVE, class_size / 2)
    exceptions = size - hits + 1  # with one more, so that none among few rows proves nothing
    return np.asarray(holds_most & (exceptions <= _FEW_EXCEPTIONS * by_chance))


class _Mark(NamedTuple):
    column: str
    evidence: str
    is_exact: bool
    is_large: bool


def _class_marks(columns: list[pl.Series], target: TargetColumn) -> Iterator[Suspect]:
    """Each of many classes against the rest. One exact mark of a large class condemns the other exact marks too."""
    marks = [mark for column in columns if (mark := _plainest_mark(column, target))]
    is_proven = any(mark.is_exact and mark.is_large for mark in marks)
    for mark in marks:
        if is_proven and mark.is_exact:
            yield Suspect(mark.column, "leak", mark.evidence)
        elif mark.is_large:
            yield Suspect(mark.column, "doubt", mark.evidence)


def _plainest_mark(column: pl.Series, target: TargetColumn) -> _Mark | None:
    """A value that the rows of one class have and others lack, or the other way round."""
    codes = level_codes(column)
    totals = np.bincount(target.values, minlength=len(target.classes))
    counts = np.bincount(codes * len(totals) + target.values, minlength=(codes.max() + 1) * len(totals))
    counts = counts.reshape(-1, len(totals))[1:]  # missing values have their own check
    hits = np.stack([counts, counts.sum(axis=0) - counts])  # with each value, and with any other
    sizes = hits.sum(axis=2, keepdims=True)
    smaller_side = np.minimum(totals, len(codes) - totals)
    is_exact = (hits == sizes) & (hits == totals) & (smaller_side >= MIN_ROWS / 4)
    is_large = np.where(is_exact, smaller_side >= _ROWS_TO_PROVE, _nearly_marks(hits, sizes, totals, len(codes)))
    strength = (is_exact | is_large) * (hits + len(codes) * is_exact)
    if not strength.any():
        return None
    is_other, code, label = best = np.unravel_index(strength.argmax(), strength.shape)
    value = column[int(np.argmax(codes == code + 1))]
    state = f"{'is not' if is_other else 'is'} {repr(value) if is_text(column) else value}"
    if is_exact[best]:
        evidence = f"{state} exactly when the target is {target.quoted(label)}"
    else:
        evidence = _mostly(state, int(sizes[is_other, code, 0]), int(hits[best]), target.quoted(label))
    return _Mark(column.name, evidence, bool(is_exact[best]), bool(is_large[best]))


def _mostly(state: str, size: int, hits: int, answer: str) -> str:
    return f"{state} in {size:,} rows, and the target is {answer} in {'all' if hits == size else f'{hits:,}'} of them"


def _flags(columns: list[pl.Series], target: TargetColumn) -> Iterator[Suspect]:
    """Columns that are set for one of two classes only. If between them they cover it, they spell it out."""
    totals = np.bincount(target.values, minlength=2)
    if not totals.all():
        return
    is_second = pl.Series(target.values == 1)
    flags: tuple[dict[str, pl.Series], ...] = {}, {}
    for column in columns:
        is_set = _is_set(column)
        size = int(is_set.sum())
        seconds = int((is_set & is_second).sum())
        label = int(seconds > size / 2)
        hits = seconds if label else size - seconds
        share = totals[label] / totals.sum()
        if hits == size and size * np.log(share) < LOG_UNLIKELY:
            flags[label][column.name] = is_set
        elif _nearly_marks(np.array(hits), np.array(size), totals[label], totals.sum()):
            yield Suspect(column.name, "doubt", _mostly(_state(column), size, hits, target.quoted(label)))
    for label, found in enumerate(flags):
        log_share = np.log(totals[label] / totals.sum())
        clear = [name for name, is_set in found.items() if is_set.sum() * log_share < LOG_SIGNIFICANCE]
        if not clear:
            continue
        covered = int(pl.DataFrame(found).select(pl.any_horizontal(clear).sum()).item())
        is_few = len(clear) <= _MOST_FLAGS
        is_proven = is_few and covered >= max(_WHOLE_CLASS * totals[label], _ROWS_TO_PROVE)
        for column in columns:
            if column.name not in found:
                continue
            evidence = f"{_state(column)} only where the target is {target.quoted(label)}"
            n_marked = covered if is_few else found[column.name].sum()
            if is_proven:
                yield Suspect(column.name, "leak", evidence)
            elif column.name in clear and n_marked >= _PART_OF_A_CLASS * totals[label]:
                yield Suspect(column.name, "doubt", evidence)


def _state(column: pl.Series) -> str:
    return "is non-zero" if column.dtype.is_numeric() else f"is {column.filter(_is_set(column))[0]!r}"


def _is_set(column: pl.Series) -> pl.Series:
    """Where a number is not 0, a truth value is true, or one of two labels is the rarer."""
    if column.dtype.is_numeric():
        return (column != 0).fill_null(False)
    if column.dtype == pl.Boolean:
        return column.fill_null(False)
    is_rarer: pl.Series = column != column.drop_nulls().mode().sort()[0]
    return is_rarer.fill_null(False)
