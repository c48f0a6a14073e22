"""From a table to a fair test: name the target, prepare the rows, and only then split."""

from dataclasses import replace

import numpy as np

from weald.arrays import Array
from weald.data.tables import Source, match_column
from weald.errors import InputError
from weald.evaluation.audit.screen import labelled_rows
from weald.evaluation.baseline import splits
from weald.evaluation.baseline.experiment import Experiment
from weald.evaluation.baseline.options import Options, flag
from weald.evaluation.baseline.splits import FEWEST_ROWS, TEST_SIZE, DataSplit, Fold
from weald.evaluation.scores.catalogue import choose_metric
from weald.evaluation.scores.survival import FEWEST_EVENTS
from weald.evaluation.target import TargetColumn, check_alert_class, check_logarithm
from weald.evaluation.timing import with_scored_times
from weald.wording import counted, listing
from weald.workflows.prepare import named_columns, prepare, read_target


def make_experiment(source: Source, options: Options, is_test: Array | None = None) -> Experiment:
    """Prepare and split the rows. `is_test` marks those of the source that came from a test file."""
    target = _target(source, options)
    metric = choose_metric(target, options.metric, options.max_fpr is not None)
    table = labelled_rows(source, target)
    columns = named_columns(options, table, target)
    times = splits.time_ranks(table[columns.time[0]]) if columns.time else None
    fixed = _fixed_split(options, times, None if is_test is None else is_test[target.known])
    if is_test is not None and not is_test[target.known].any():
        raise InputError(f"no test row has a value in {target.name!r}; to predict it, use weald predict")
    if fixed:
        _check_fold(fixed.folds[0], target)

    prepared = prepare(source, table, target, options, training=fixed.folds[0].train if fixed else None, times=times)
    split = fixed or splits.random_split(target, prepared.grouping.sure.groups, options)
    split = splits.without_duplicates_of_held_out(split, prepared.grouping.duplicates)
    if not split.is_cross_validation:
        _check_fold(split.folds[0], target)
    rows = prepared.rows
    if target.timing:
        follow_up = target.timing.follow_up
        if (n_events := int(target.values[split.held_out].sum())) < FEWEST_EVENTS:
            raise InputError(
                f"the held-out rows have {counted(n_events, 'event')}, and it takes {FEWEST_EVENTS} to compare models; "
                "add rows, or choose another split"
            )
        trained = follow_up if split.is_cross_validation else follow_up.take(split.folds[0].train)
        rows = replace(
            rows, target=with_scored_times(target, follow_up.take(split.held_out), trained.longest, options.horizon)
        )
    return Experiment(
        source=source,
        table=table,
        rows=rows,
        split=split,
        left_out=prepared.choice.left_out,
        overruled=prepared.choice.overruled,
        doubts=prepared.choice.doubts,
        grouping=prepared.grouping,
        metric=metric,
        named={option: names[0] for option in ("time", "group", "by") if (names := getattr(columns, option))},
    )


def _target(source: Source, options: Options) -> TargetColumn:
    frame = source.frame
    if frame.width < 2 or frame.height < FEWEST_ROWS:
        raise InputError(
            f"a baseline needs at least {FEWEST_ROWS} rows and 2 columns, "
            f"but the table is {frame.height} by {frame.width}"
        )
    name = source.last_column if options.target is None else match_column(options.target, frame.columns)
    target = read_target(source, name, options)
    if len(target.values) < FEWEST_ROWS:
        raise InputError(f"only {len(target.values)} rows have a value in {name!r}; a baseline needs {FEWEST_ROWS}")
    for option in "max_fpr", "base_rate":
        if getattr(options, option) is not None:
            check_alert_class(target, flag(option))
    if "perceptron" in options.references and target.task.is_quantity:
        raise InputError(f"a perceptron predicts classes, but {name!r} is a quantity; try --also linear")
    if options.log_target:
        check_logarithm(target)
    return target


def _fixed_split(options: Options, times: Array | None, is_test: Array | None) -> DataSplit | None:
    if is_test is not None:
        options.refuse_beside("--test", "time", "group", "folds", "test_size")
        return DataSplit("file", [splits.hold_out(is_test)])
    if times is not None:
        if len(np.unique(times)) < 2:
            raise InputError(f"--time {options.time} has one value only, so no rows come later than others")
        return DataSplit("time", [splits.latest_fold(times, options.test_size or TEST_SIZE)])
    return None


def _check_fold(fold: Fold, target: TargetColumn) -> None:
    if len(fold.test) < 2 or len(fold.train) < FEWEST_ROWS / 2:
        raise InputError(
            f"this split leaves {len(fold.train):,} labelled rows to train on and {len(fold.test):,} "
            "to test on; choose another split"
        )
    if target.timing:
        if not target.values[fold.train].any():
            raise InputError("no training row has the event; choose another split")
    elif np.ptp(target.values[fold.train]) == 0:
        only = target.decode(target.values[fold.train[:1]]).item()
        raise InputError(f"in every training row, {target.name!r} is {only!r}; choose another split")
    if target.task.has_classes and not np.isin(target.values[fold.test], target.values[fold.train]).any():
        trained = listing(np.unique(target.labels[fold.train]))
        held = listing(np.unique(target.labels[fold.test]))
        raise InputError(f"the training labels are {trained} but the test labels are {held}; spell them alike")
