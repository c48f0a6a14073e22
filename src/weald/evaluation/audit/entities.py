"""Columns that name a thing seen again, such as a patient with several visits.

Rows that share such a value agree in the target and in many other columns. Rows that share a size or a postcode
may agree too, but then so do the rows of the next size or postcode: only agreement beyond that counts.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from weald.arrays import Array
from weald.data.related import are_even
from weald.evaluation.audit.suspects import MIN_ROWS, Suspect
from weald.evaluation.columns import is_text, level_codes
from weald.evaluation.target import TargetColumn

# The limits are set by judgement. Agreement is 0 where rows differ as much as any two do, and 1 where they are equal.
_TARGET_AGREES = 0.15
_AGREES = 0.3
_HARDLY_VARIES = 0.7
_STANDARD_ERRORS = 3
_MOST_ROWS_EACH = 100
_HASH = r"^[0-9a-fA-F-]{8,}$"
_MOST_PAIRS = 2_000
_MOST_COMPARED = 64  # columns
_GLANCE = 500  # rows
_ANSWERS_A_CELL = 1.5  # on average, where a column joins other columns to the answer
_USUAL_AMOUNT = 8  # a value with so many times the mean number of rows is a round amount
_FEWEST_PARTS = 8  # no value of an id has more than one part in so many of the rows
_GLANCE_MARGIN = 4  # for the noise in a glance
_UNEVEN = 0.05  # the distance from an even spread, beyond chance, at which numbers are amounts
_CONSECUTIVE = 0.9  # the share of steps of one at which numbers are serial
_COLUMNS_FOR_ONE_AGREEING = 10  # at least one column in so many must agree


class _Pairs(NamedTuple):
    """Rows to compare, in arrays of one length."""

    first: Array
    same: Array  # another row with the first one's value
    neighbour: Array  # a row with the next value
    stranger: Array  # any row

    def where(self, kept: Array) -> "_Pairs":
        return _Pairs(*(rows[kept] for rows in self))


class _Candidate(NamedTuple):
    column: pl.Series
    sizes: Array  # the rows of each value
    may_be_an_amount: bool

    def likeness_to_a_name(self) -> tuple[bool, bool, int]:
        return is_text(self.column), not self.may_be_an_amount, len(self.sizes)

    def is_handed_out(self) -> bool:
        """Whether its values are serial numbers, with or without a prefix, or hashes: such values measure nothing."""
        if not is_text(self.column):
            return not self.may_be_an_amount
        labels = self.column.drop_nulls().unique().cast(pl.String)
        return labels.str.replace(r"\d+$", "").n_unique() == 1 or bool(labels.str.contains(_HASH).all())

    def has_even_groups(self) -> bool:
        return are_even(np.repeat(np.arange(len(self.sizes)), self.sizes))


def find_repeats(frame: pl.DataFrame, target: TargetColumn, links: Sequence[Array] = ()) -> Iterator[Suspect]:
    """Find the columns whose repeated values name a patient, a shop or the like.

    An "id" is no feature; a "group" may be one; a "possible group" has only weak evidence.

    `links` are the codes of columns that are already known to keep rows together.
    """
    search = _Search(frame, target, list(links))
    candidates = [candidate for column in frame if (candidate := _as_candidate(column))]
    doubtful = []
    # A patient's exact income repeats just as the patient's number does, so the likelier name goes first.
    for candidate in sorted(candidates, key=_Candidate.likeness_to_a_name, reverse=True):
        suspect = search.judge(candidate)
        if suspect and suspect.reason != "possible group":
            search.links.append(level_codes(candidate.column))
            yield suspect
        elif suspect:
            doubtful.append(candidate)
    yield from filter(None, map(search.judge, doubtful))  # again, since a later id may explain them


def is_seen_again(leak: pl.Series, others: pl.DataFrame, target: TargetColumn) -> bool:
    """Whether a column whose every value goes with one answer also names things, as a patient's number does.

    A year joined to the answer does not. Kept together, a year's passes would be tested on its failures alone.
    """
    codes = level_codes(leak)
    answers = level_codes(pl.Series(target.values))
    by_answer = level_codes(pl.Series(answers * (codes.max() + 1) + codes).set(leak.is_null(), None))
    pairs = _draw_pairs(by_answer)  # so a neighbour has the same answer, which then explains no agreement
    differences = {other.name: _differences(other, pairs, is_text(other)) for other in _some_columns(others)}
    if not any(rows[2].any() and _agreement(*rows) >= _AGREES for rows in differences.values()):
        return False
    if not (fixed := [name for name, rows in differences.items() if not rows[0].any()]):
        return True
    cells = pl.DataFrame({"cell": others[fixed].hash_rows(), "answer": answers}).filter(codes > 0)
    # "2019-pass" is a year joined to the answer: it names no patient or shop.
    n_values = codes.max()
    has_one_value_a_cell_and_answer = cells.n_unique() == n_values
    cells_have_several_answers = n_values >= _ANSWERS_A_CELL * cells["cell"].n_unique()
    return not (has_one_value_a_cell_and_answer and cells_have_several_answers)


def _some_columns(frame: pl.DataFrame) -> list[pl.Series]:
    return frame.get_columns()[:: frame.width // (_MOST_COMPARED + 1) + 1]


def _as_candidate(column: pl.Series) -> _Candidate | None:
    """Text or whole numbers, with many values that repeat and none that is common."""
    step = len(column) // _GLANCE + 1
    if is_text(column):
        if not _are_spread_thinly(column.gather_every(step).drop_nulls().unique_counts().to_numpy(), len(column)):
            return None
        sizes = column.drop_nulls().unique_counts().to_numpy()
        may_be_an_amount = False
    elif column.dtype.is_numeric():
        values = column.to_numpy()
        glance = values[::step][np.isfinite(values[::step])]
        if (glance != glance.round()).any():
            return None
        if not _are_spread_thinly(np.unique(glance, return_counts=True)[1], len(column)):
            return None
        levels, sizes = np.unique(values[np.isfinite(values)], return_counts=True)
        may_be_an_amount = _are_uneven(levels.astype(float))
    else:
        return None
    has_usual_amounts = (
        may_be_an_amount and sizes.max() > _USUAL_AMOUNT * sizes.mean()
    )  # as sizes have in round numbers
    if has_usual_amounts or np.sum(sizes > 1) < MIN_ROWS or sizes.mean() > _MOST_ROWS_EACH:
        return None
    return _Candidate(column, sizes, may_be_an_amount)


def _are_spread_thinly(sizes: Array, n_rows: int) -> bool:
    """Whether each value has few rows, judged by a glance, which clears nearly every column of a large table."""
    if len(sizes) < MIN_ROWS or sizes.max() > sizes.sum() / _FEWEST_PARTS:
        return False
    probability_to_meet = np.sum(sizes * (sizes - 1.0)) / sizes.sum() ** 2
    return bool(probability_to_meet * n_rows <= _GLANCE_MARGIN * _MOST_ROWS_EACH)


def _are_uneven(levels: Array) -> bool:
    """Whether numbers thin out as amounts do. Serial numbers run on one by one, or cover their range evenly."""
    unevenness = np.abs((levels - levels[0]) / (np.ptp(levels) or 1) - np.linspace(0, 1, len(levels))).max()
    by_chance = 2 / np.sqrt(len(levels))  # a high quantile of Kolmogorov's statistic
    run_on = np.mean(np.diff(levels) == 1) >= _CONSECUTIVE
    return bool(unevenness > by_chance + _UNEVEN and not run_on)


class _Search:
    def __init__(self, frame: pl.DataFrame, target: TargetColumn, links: list[Array]) -> None:
        self._compared = _some_columns(frame)
        self.target = target
        self.links = links

    def judge(self, candidate: _Candidate) -> Suspect | None:
        column = candidate.column
        if not self._may_agree_in_target(column):
            return None
        pairs = _draw_pairs(level_codes(column))
        for link in self.links:
            pairs = pairs.where((link[pairs.first] != link[pairs.same]) | (link[pairs.first] == 0))
        others = [other for other in self._compared if other.name != column.name]
        if len(others) < 2 or not self._agree_in_target(pairs):
            return None
        differences = np.array([_differences(other, pairs, is_text(other)) for other in others])
        if candidate.may_be_an_amount:  # duplicates share every amount, so they show nothing
            is_duplicate = np.count_nonzero(differences[:, 0], axis=0) == 0
            differences = differences[:, :, ~is_duplicate]
            if not self._agree_in_target(pairs.where(~is_duplicate)):
                return None
        return _verdict(candidate, np.array([_agreement(*rows) for rows in differences if rows[2].any()]))

    def _may_agree_in_target(self, column: pl.Series) -> bool:
        """A quick look at the rows in the order of the column, which clears most columns of a wide table."""
        if is_text(column) or column.has_nulls():
            return True
        values = column.to_numpy()
        order = values.argsort()
        first = order[:-1]
        same = order[1:]
        is_pair = values[first] == values[same]
        answers = self._answers
        gaps = answers[first[is_pair]] - answers[same[is_pair]]
        apart = np.mean(gaps**2 if self.target.task.is_quantity else gaps != 0)
        return bool(apart <= (1 - _TARGET_AGREES / 2) * self._usually_apart)

    @cached_property
    def _answers(self) -> Array:
        """Each row's class, or the rank of its number."""
        values = self.target.values
        return pl.Series(values).rank().to_numpy() if self.target.task.is_quantity else values

    @cached_property
    def _usually_apart(self) -> float:
        if self.target.task.is_quantity:
            return float(2 * self._answers.var())
        return self.target.task.dummy_loss(self._answers)

    def _agree_in_target(self, pairs: _Pairs) -> bool:
        """Whether rows that share a value agree in the target.

        They are compared with strangers and not neighbours, since patients are often numbered class by class.
        """
        if len(pairs.first) < MIN_ROWS:
            return False
        same, _, stranger = _differences(pl.Series(self.target.values), pairs, self.target.task.has_classes)
        return bool(stranger.any() and _agreement(same, stranger, stranger) >= _TARGET_AGREES)


def _verdict(candidate: _Candidate, agreement: Array) -> Suspect | None:
    """Decide whether a candidate is an id, a group, a possible group or none of those.

    `agreement` has a figure for each other column. A postcode fixes a few of them, and a patient most.
    """
    name = candidate.column.name
    n_columns = len(agreement)
    n_agreeing = np.sum(agreement >= _AGREES)
    n_steady = np.sum(agreement >= _HARDLY_VARIES)
    if n_agreeing < max(2, n_columns / _COLUMNS_FOR_ONE_AGREEING) or not n_steady:
        return None
    fixes_most = (n_steady if candidate.may_be_an_amount else n_agreeing) > n_columns / 2
    if candidate.may_be_an_amount and not fixes_most:
        return None
    evidence = f"rows that share one of its {len(candidate.sizes):,} values agree in the target and in other columns"
    is_handed_out = candidate.is_handed_out()
    if candidate.has_even_groups() or (fixes_most and is_handed_out):
        return Suspect(name, "id" if is_handed_out else "group", f"looks like a patient or group id: {evidence}")
    return Suspect(name, "possible group", f"may be a patient or group id: {evidence}")


def _draw_pairs(codes: Array) -> _Pairs:
    random = np.random.default_rng(0)
    rows = random.permutation(np.flatnonzero(codes))
    rows = rows[np.argsort(codes[rows], kind="stable")]
    places = np.flatnonzero(np.diff(codes[rows]) == 0)
    places = random.choice(places, min(len(places), _MOST_PAIRS), replace=False)
    ends = np.bincount(codes[rows]).cumsum()
    own = codes[rows[places]]
    next_code = np.where(own < codes.max(), own + 1, own - 1)
    neighbours = random.integers(ends[next_code - 1], ends[next_code])
    return _Pairs(rows[places], rows[places + 1], rows[neighbours], random.choice(rows, len(places)))


def _differences(column: pl.Series, pairs: _Pairs, is_nominal: bool) -> Array:
    """How far each first row is from the same, the neighbour and the stranger. Ranks keep outliers from deciding."""
    ranks = column.gather(np.concatenate(pairs)).rank().fill_null(0).to_numpy().reshape(len(pairs), -1)
    gaps = ranks[1:] - ranks[0]
    return np.asarray(gaps != 0 if is_nominal else gaps**2, float)


def _agreement(same: Array, rival: Array, stranger: Array) -> float:
    """By how much rows of one value are closer than the rivals are; 0 if chance explains it."""
    gains = rival - same
    is_clear = gains.mean() > _STANDARD_ERRORS * gains.std() / np.sqrt(len(gains))
    return float(gains.mean() / stranger.mean()) if is_clear else 0.0
