"""From a table to a fair test: name the target, leave out the leaks, find the duplicates, and only then split."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from weald.arrays import Array
from weald.data.frames import Orders
from weald.data.linking import link_rows
from weald.data.tables import Source, match_column, match_columns
from weald.errors import InputError
from weald.evaluation.audit.duplicates import Duplicates, find_duplicates
from weald.evaluation.audit.screen import choose_columns, labelled_rows
from weald.evaluation.audit.suspects import Suspect
from weald.evaluation.baseline import splits
from weald.evaluation.baseline.options import Options, flag
from weald.evaluation.baseline.splits import DataSplit, Fold
from weald.evaluation.columns import level_codes
from weald.evaluation.target import TargetColumn, prepare_target
from weald.wording import listing

FEWEST_ROWS = 10
TEST_SIZE = 0.2
FOLDS = 5
SMALL_TABLE = 2_000  # below this, one split is too noisy
PERIODS = 20
RARE_CLASS = 50  # rows; one split would hold out fewer than ten of them


@dataclass(frozen=True)
class Dataset:
    """Labelled rows, with all that is needed to split them again."""

    features: pl.DataFrame
    target: TargetColumn
    groups: Array  # for each row, a number that it shares with the rows that must stay on its side of a split
    times: Array | None
    orders: Orders | None = None
    calendar_only: tuple[str, ...] = ()  # dates of which the models get the weekday, month and hour, and no more
    has_groups: bool = False  # `groups` joins more than twins

    def __len__(self) -> int:
        return self.features.height

    def take(self, rows: Array) -> "Dataset":
        times = None if self.times is None else self.times[rows]
        return replace(
            self, features=self.features[rows], target=self.target.take(rows), groups=self.groups[rows], times=times
        )

    def units(self) -> Array:
        """What the refined forest must leave out together: groups or, with times, periods of whole groups."""
        if self.times is None:
            return self.groups
        _, groups, sizes = np.unique(self.groups, return_inverse=True, return_counts=True)
        order = np.argsort(np.bincount(groups, self.times) / sizes, kind="stable")
        periods = (sizes[order].cumsum() - sizes[order] / 2) * PERIODS // len(self)
        return np.asarray(periods.astype(np.intp)[order.argsort()][groups])


@dataclass(frozen=True)
class Design:
    source: Source
    table: pl.DataFrame  # the rows that have a label, with every column but the target
    rows: Dataset
    split: DataSplit
    left_out: list[Suspect]
    overruled: list[Suspect]  # suspects that --keep kept
    doubts: list[Suspect]  # columns that stay in, with a warning
    duplicates: Duplicates | None  # None with --plain
    linking: list[str]  # ids whose repeated values keep rows on one side of a random split
    named: dict[str, str]  # the columns of "time", "group" and "by", if they were given

    @property
    def split_by(self) -> list[str]:
        return [name for option, name in self.named.items() if option != "by"]

    @property
    def target(self) -> TargetColumn:
        return self.rows.target

    @property
    def leaks(self) -> list[Suspect]:
        return [suspect for suspect in self.left_out if suspect.reason in ("leak", "id")]

    @property
    def withheld(self) -> Array:
        """The rows that were kept out of training because their twin is held out."""
        return np.flatnonzero(np.bincount(np.concatenate(self.split.folds[0]), minlength=len(self.rows)) == 0)

    def count_seen_in_training(self, name: str) -> int:
        """How many held-out rows have a value in this column that a training row has too."""
        codes = level_codes(self.table[name])
        return sum(
            int(np.sum(np.isin(codes[test], codes[train]) & (codes[test] > 0))) for train, test in self.split.folds
        )


def make_design(source: Source, options: Options, is_test: Array | None = None) -> Design:
    """`is_test` marks the rows of the source that came from a test file."""
    target = _target(source, options)
    table = labelled_rows(source, target)
    column = {name: _named(options, name, table, target) for name in ("drop", "keep", "time", "group", "by")}
    times = splits.time_ranks(table[column["time"][0]]) if column["time"] else None
    fixed = _fixed_split(options, times, None if is_test is None else is_test[target.known])
    if is_test is not None and not is_test[target.known].any():
        raise InputError(f"no test row has a value in {target.name!r}; to predict it, use weald predict")
    if fixed:
        _check_fold(fixed.folds[0], target)
    features, left_out, overruled, doubts, linking, dates = choose_columns(
        source,
        table,
        target,
        _asked(column),
        column["keep"],
        plain=options.plain,
        groups=column["group"],
        training=fixed.folds[0].train if fixed else None,
        is_timed=times is not None,
        ordered_by=[name for name in column["time"] if name not in column["drop"]],
    )
    with_dates = table[[name for name in table.columns if name in features or name in dates]] if dates else features

    duplicates = None if options.plain else find_duplicates(features if features.width else with_dates)
    if duplicates and times is not None and duplicates.count_conflicts(target.values) > duplicates.n_repeats:
        duplicates = replace(duplicates, are_natural=True)  # one shop week after week, not copies: their answers differ
    copies = [duplicates.sets + 1] if duplicates and not duplicates.are_natural else []
    groups = link_rows(table.height, [level_codes(table[name]) - 1 for name in column["group"] + linking] + copies)
    split = fixed or _random_split(target, groups, options)
    if fixed and copies:
        train, test = fixed.folds[0]
        unseen = train[~np.isin(copies[0][train], copies[0][test])]
        split = DataSplit(fixed.kind, [Fold(unseen, test)])
        if not len(unseen):
            raise InputError("every training row is also a held-out row; hold out rows that are new")
    if not split.is_cross_validation:
        _check_fold(split.folds[0], target)
    rows = Dataset(with_dates, target, groups, times, source.orders, dates, bool(column["group"] + linking))
    named = {option: column[option][0] for option in ("time", "group", "by") if column[option]}
    return Design(source, table, rows, split, left_out, overruled, doubts, duplicates, linking, named)


def _target(source: Source, options: Options) -> TargetColumn:
    frame = source.frame
    if frame.width < 2 or frame.height < FEWEST_ROWS:
        raise InputError(
            f"a baseline needs at least {FEWEST_ROWS} rows and 2 columns, "
            f"but the table is {frame.height} by {frame.width}"
        )
    name = source.last_column if options.target is None else match_column(options.target, frame.columns)
    target = prepare_target(frame[name], options.positive, options.task)
    if len(target.values) < FEWEST_ROWS:
        raise InputError(f"only {len(target.values)} rows have a value in {name!r}; a baseline needs {FEWEST_ROWS}")
    for option in "max_fpr", "base_rate":
        if getattr(options, option) is not None and target.positive is None:
            raise InputError(f"{flag(option)} needs two classes; say what counts as positive with --positive")
    if options.also and target.task == "regression":
        raise InputError(f"a perceptron predicts classes, but {name!r} is a quantity; leave out --also")
    return target


def _named(options: Options, option: str, table: pl.DataFrame, target: TargetColumn) -> list[str]:
    """The columns that an option names."""
    names = match_columns(getattr(options, option) or (), [*table.columns, target.name])
    if target.name in names and option in ("time", "group", "by"):
        raise InputError(f"{flag(option)} names the target {target.name!r}; name another column")
    if len(names) > 1 and option in ("time", "group", "by"):
        raise InputError(f"{flag(option)} takes one column, not {listing(names)}")
    return [name for name in names if name != target.name]


def _asked(column: dict[str, list[str]]) -> list[Suspect]:
    if both := [name for name in column["drop"] if name in column["keep"]]:
        raise InputError(f"{listing(both)} is in both --drop and --keep; choose one")
    options = {name: option for option in ("drop", "time", "group") for name in column[option]}
    return [
        Suspect(name, "asked", f"is named by {flag(option)}")
        for name, option in options.items()
        if name not in column["keep"]
    ]


def _fixed_split(options: Options, times: Array | None, is_test: Array | None) -> DataSplit | None:
    if is_test is not None:
        options.refuse_beside("--test", "time", "group", "folds", "test_size")
        return DataSplit("file", [splits.hold_out(is_test)])
    if times is not None:
        if len(np.unique(times)) < 2:
            raise InputError(f"--time {options.time} has one value only, so no rows come later than others")
        return DataSplit("time", [splits.latest_fold(times, options.test_size or TEST_SIZE)])
    return None


def _random_split(target: TargetColumn, groups: Array, options: Options) -> DataSplit:
    if groups.max() == 0:
        raise InputError("all rows are in one group, so none can be held out; choose another --group")
    if options.plain and not (options.group or options.folds):
        return DataSplit("random", [splits.plain_fold(target, options.test_size or TEST_SIZE, options.seed)])
    if options.folds or (options.test_size is None and _is_small(target, groups)):
        return DataSplit("folds", splits.cross_folds(target, groups, options.folds or FOLDS, options.seed))
    return DataSplit("random", [splits.random_fold(target, groups, options.test_size or TEST_SIZE, options.seed)])


def _is_small(target: TargetColumn, groups: Array) -> bool:
    has_rare_class = target.task == "classification" and np.bincount(target.values).min() < RARE_CLASS
    n_rows, n_groups = len(groups), groups.max() + 1
    return bool(n_rows < SMALL_TABLE or n_groups < 100 or (has_rare_class and n_rows < 10 * SMALL_TABLE))


def _check_fold(fold: Fold, target: TargetColumn) -> None:
    if len(fold.test) < 2 or len(fold.train) < FEWEST_ROWS / 2:
        raise InputError(
            f"this split leaves {len(fold.train):,} labelled rows to train on and {len(fold.test):,} "
            "to test on; choose another split"
        )
    if np.ptp(target.values[fold.train]) == 0:
        only = target.decode(target.values[fold.train[:1]]).item()
        raise InputError(f"in every training row, {target.name!r} is {only!r}; choose another split")
    if target.task == "classification" and not np.isin(target.values[fold.test], target.values[fold.train]).any():
        trained, held = (listing(np.unique(target.labels[rows])) for rows in fold)
        raise InputError(f"the training labels are {trained} but the test labels are {held}; spell them alike")
