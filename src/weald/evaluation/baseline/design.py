"""From a table to a fair test: name the target, leave out the leaks, find the duplicates, and only then split."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from weald.arrays import Array
from weald.data.folds import effective_count
from weald.data.frames import Orders
from weald.data.related import Relations
from weald.data.tables import Source, match_column, match_columns
from weald.errors import InputError
from weald.evaluation.audit.screen import choose_columns, labelled_rows
from weald.evaluation.audit.suspects import Suspect
from weald.evaluation.baseline import splits
from weald.evaluation.baseline.options import Options, flag
from weald.evaluation.baseline.splits import DataSplit, Fold
from weald.evaluation.columns import level_codes
from weald.evaluation.grouping import Grouping, count_conflicts, group_rows, relations_of
from weald.evaluation.scores.losses import choose_metric
from weald.evaluation.target import TargetColumn, check_alert_class, check_logarithm, prepare_target
from weald.wording import listing

FEWEST_ROWS = 10
TEST_SIZE = 0.2
FOLDS = 5
SMALL_TABLE = 2_000  # below this, one split is too noisy
FEW_GROUPS = 500  # of one size, or as lumpy; one split would hold out fewer than a hundred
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
    grouping: Grouping
    metric: str  # that ranks the models
    named: dict[str, str]  # the columns of "time", "group" and "by", if they were given

    @property
    def split_by(self) -> list[str]:
        return [name for option, name in self.named.items() if option != "by"]

    @property
    def linking(self) -> list[str]:
        """The ids whose repeated values keep rows on one side of a random split."""
        return self.grouping.sure.ids

    @property
    def target(self) -> TargetColumn:
        return self.rows.target

    @property
    def leaks(self) -> list[Suspect]:
        return [suspect for suspect in self.left_out if suspect.reason in ("leak", "id")]

    @property
    def withheld(self) -> Array:
        """The rows that were kept out of training because their duplicate is held out."""
        if self.split.is_cross_validation:
            return np.arange(0)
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
    metric = choose_metric(target, options.metric, options.max_fpr is not None)
    table = labelled_rows(source, target)
    column = {name: _named(options, name, table, target) for name in ("drop", "keep", "time", "group", "by")}
    times = splits.time_ranks(table[column["time"][0]]) if column["time"] else None
    fixed = _fixed_split(options, times, None if is_test is None else is_test[target.known])
    if is_test is not None and not is_test[target.known].any():
        raise InputError(f"no test row has a value in {target.name!r}; to predict it, use weald predict")
    if fixed:
        _check_fold(fixed.folds[0], target)
    choice = choose_columns(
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
    dates = choice.calendar_only
    features = table[[name for name in table.columns if name in choice.features or name in dates]]
    compared = choice.features if choice.features.width else features
    relations = None if options.plain else relations_of(compared)
    if relations and times is not None:
        relations = _through_time(relations, target)
    grouping = group_rows(table, relations, compared.columns, column["group"], choice.ids, choice.possible_ids)
    split = fixed or random_split(target, grouping.sure.groups, options)
    split = splits.without_duplicates_of_held_out(split, grouping.duplicates)
    if not split.is_cross_validation:
        _check_fold(split.folds[0], target)
    groups = (grouping.sure if options.max_fpr is None else grouping.cautious).groups
    rows = Dataset(features, target, groups, times, source.orders, dates)
    named = {option: column[option][0] for option in ("time", "group", "by") if column[option]}
    return Design(source, table, rows, split, choice.left_out, choice.overruled, choice.doubts, grouping, metric, named)


def _through_time(relations: Relations, target: TargetColumn) -> Relations:
    """A shop's past is a fair guide to its future, so only true copies count: equal rows with equal answers."""
    duplicates = relations.duplicates
    if count_conflicts(duplicates, target.values) > relations.n_repeats:
        duplicates = np.arange(len(duplicates))
    return replace(relations, duplicates=duplicates, groups=duplicates, alike=duplicates)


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
        if getattr(options, option) is not None:
            check_alert_class(target, flag(option))
    if "perceptron" in options.references and target.task == "regression":
        raise InputError(f"a perceptron predicts classes, but {name!r} is a quantity; try --also linear")
    if options.log_target:
        check_logarithm(target)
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


def random_split(target: TargetColumn, groups: Array, options: Options) -> DataSplit:
    """One split or, where that would be too noisy, every row in turn."""
    if groups.max() == 0:
        raise InputError("all rows are one group or copies of one row, so none can be held out")
    if options.plain and not (options.group or options.folds):
        return DataSplit("random", [splits.plain_fold(target, options.test_size or TEST_SIZE, options.seed)])
    if options.folds or (options.test_size is None and _is_small(target, groups)):
        return DataSplit("folds", splits.cross_folds(target, groups, options.folds or FOLDS, options.seed))
    return DataSplit("random", [splits.random_fold(target, groups, options.test_size or TEST_SIZE, options.seed)])


def _is_small(target: TargetColumn, groups: Array) -> bool:
    has_rare_class = target.task == "classification" and np.bincount(target.values).min() < RARE_CLASS
    is_lumpy = effective_count(groups) < FEW_GROUPS
    return bool(len(groups) < SMALL_TABLE or is_lumpy or (has_rare_class and len(groups) < 10 * SMALL_TABLE))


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
