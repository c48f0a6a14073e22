"""From a column to a target: which task it sets, which class is positive, which rows have no label."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from weald.arrays import Array
from weald.data.follow_up import FollowUp
from weald.data.tables.names import find_label, find_labels, match_label, split_names, unify_labels
from weald.data.targets import Target, class_target, numeric_target
from weald.data.tasks import ANOMALY, CLASSIFICATION, REGRESSION, Task
from weald.errors import InputError
from weald.model.merge import Comparison, Members, Merge
from weald.model.model import Model
from weald.wording import counted, listing

TASKS = (CLASSIFICATION, REGRESSION)  # that --task may name
MAX_CLASSES = 500
MAX_NUMBERED_CLASSES = 20  # more distinct whole numbers than this are a quantity
LARGEST = 1e60  # the spread of squared errors must not overflow

_ALARMING = re.compile(
    r"1|y|t|\+|yes|true|pos(itive)?|mal(ware|icious|ignant)|attack|fraud|spam|bad|fail(ed|ure)?|>.*"
    r"|sick|ill|diseased?|abnormal|dead|died|death|deceased"
)
_CALM = re.compile(
    r"0|n|f|-|no|none|false|neg(ative)?|benign|normal|healthy|alive|living|clean|good(ware)?|(no[tn]?[ _-]).+"
)

Positive = str | float | Sequence[str | float] | None
_ALWAYS_FEW_CLASSES = 10  # so many need not repeat
_ROWS_A_NUMBERED_CLASS = 3  # whole numbers that repeat less than this are a quantity


@dataclass(frozen=True)
class Timing:
    """What the target of a survival model has beside its event."""

    follow_up: FollowUp
    duration: str  # this and `entry` are columns' names
    entry: str | None
    event_label: str
    censored_label: str | None  # None if every row had the event
    scored_times: Array = field(default_factory=lambda: np.empty(0))  # over which the Brier score is integrated
    horizon: float = 0.0  # at which it is also given, with the calibration

    @property
    def all_times(self) -> Array:
        return np.append(self.scored_times, self.horizon)


@dataclass(frozen=True)
class TargetColumn:
    name: str
    task: Task
    known: Array  # for each row of the column, whether it has a label
    values: Array  # for each known row: an index into `classes`, or the number to predict
    classes: Array = field(default_factory=lambda: np.empty(0))  # none for a quantity
    positive: int | None = None  # set exactly when there are two classes
    merge: Merge | None = None
    is_positive_guessed: bool = False  # it is only the rarer class
    timing: Timing | None = None  # set exactly when the task has a follow-up; `values` are then 1 for an event

    @property
    def timed(self) -> Timing:
        assert self.timing is not None
        return self.timing

    @property
    def columns(self) -> list[str]:
        """Those of the table that make the target."""
        return [self.name, *filter(None, [self.timing.duration, self.timing.entry] if self.timing else [])]

    @property
    def shown_metrics(self) -> list[str]:
        return self.task.shown_metrics(len(self.classes))

    @property
    def group_metrics(self) -> list[str]:
        return self.task.group_metrics(len(self.classes))

    @property
    def is_negative(self) -> Array:
        """For each known row, whether an alert on it is a false one. With no target, every row is taken as ordinary."""
        return np.asarray(self.values != self.positive)

    def alert_scores(self, scores: Array) -> Array:
        """Of a model's scores, those that a threshold is set on."""
        return scores[:, self.positive or 0]

    @property
    def labels(self) -> Array:
        """What an estimator is fitted on, for each known row."""
        return self.decode(self.values)

    @property
    def answers(self) -> Array:
        """For each known row, a number that it shares with the rows of the same outcome and, if there is one, time."""
        if self.timing is None:
            return self.values
        return np.asarray(2 * np.unique(self.timing.follow_up.time, return_inverse=True)[1] + self.values)

    @property
    def may_be_a_quantity(self) -> bool:
        """Whether the classes are several whole numbers, as counts are too."""
        return len(self.classes) > 2 and self.classes.dtype.kind in "iu"

    @property
    def n_missing(self) -> int:
        return len(self.known) - len(self.values)

    @property
    def names(self) -> list[str]:
        return [str(label) for label in self.classes]

    def decode(self, values: Array) -> Array:
        return self.classes[values] if self.task.has_classes else values

    def quoted(self, index: int | np.integer) -> str:
        """A class, for a sentence."""
        return repr(self.classes.item(index))

    def for_training(self) -> Target:
        """The target as learners take it. Their classes are indexes into `classes`."""
        if self.timing:
            return self.timing.follow_up
        encode = class_target if self.task.has_classes else numeric_target
        return encode(self.values[:, None])

    def take(self, rows: Array) -> "TargetColumn":
        """The same target on some of its known rows."""
        values = self.values[rows]
        timing = self.timing and replace(self.timing, follow_up=self.timing.follow_up.take(rows))
        return replace(self, values=values, known=np.ones(len(values), bool), timing=timing)


def prepare_target(column: pl.Series, positive: Positive = None, task: str | None = None) -> TargetColumn:
    """Read a column as a target.

    Text, and up to 20 whole numbers that repeat, are classes unless `task` says otherwise. `positive` is a
    label, several labels or a comparison such as ">0".
    """
    if task not in (None, *TASKS):
        raise InputError(f"--task must be {' or '.join(TASKS)}, not {task!r}")
    column = plain_values(column)
    known = column.is_not_null().to_numpy()
    column = column.drop_nulls()
    if (distinct := column.n_unique()) < 2:
        if distinct and not known.all():
            raise InputError(
                f"the target {column.name!r} is {column[0]!r} in {counted(len(column), 'row')} and missing in the "
                f"other {np.sum(~known):,}, so there is nothing to learn. If an empty cell is a class, write a label "
                "such as 'no' there; if it is written like NA, pass --categorical with the column's name"
            )
        found = f"is always {column[0]!r}" if distinct else "is missing in every row"
        raise InputError(
            f"the target {column.name!r} {found}, so there is nothing to learn; "
            "add rows of another class, or name another column with --target"
        )
    if task == REGRESSION or (task is None and positive is None and _is_quantity(column, distinct)):
        if positive is not None or not column.dtype.is_numeric():
            raise InputError(f"regression needs numbers in {column.name!r}, and no --positive; omit --task")
        values = column.cast(pl.Float64).to_numpy()
        if np.abs(values).max() > LARGEST:
            raise InputError(f"the target {column.name!r} has values beyond {LARGEST:g}; rescale or delete them")
        return TargetColumn(column.name, REGRESSION, known, values)
    classes = np.array(column.unique().sort().to_list())
    codes = column.rank("dense").to_numpy().astype(np.intp) - 1
    if positive is not None:
        return _with_positive(TargetColumn(column.name, CLASSIFICATION, known, codes, classes), positive)
    if len(classes) > MAX_CLASSES or len(classes) > max(_ALWAYS_FEW_CLASSES, len(codes) / 2):
        raise InputError(
            f"the target {column.name!r} has {len(classes):,} labels in {len(codes):,} rows, but classes "
            f"must repeat and number at most {MAX_CLASSES}; name another column with --target"
        )
    return with_usual_positive(TargetColumn(column.name, CLASSIFICATION, known, codes, classes))


def no_target(n_rows: int) -> TargetColumn:
    """Make the stand-in target of a search for odd rows. No column gives it away, so the audit finds ids only."""
    return TargetColumn("", ANOMALY, np.ones(n_rows, bool), np.zeros(n_rows, np.intp))


def check_alert_class(target: TargetColumn, needed_by: str) -> None:
    """Refuse to alert unless the target has two classes, and it is plain which of them is the alert."""
    if target.positive is None:
        raise InputError(f"{needed_by} needs two classes; say what counts as positive with --positive")
    if target.is_positive_guessed:
        choices = f"{target.quoted(0)} or {target.quoted(1)}"
        raise InputError(f"which value of {target.name!r} should raise an alert, {choices}? Name it with --positive")


def check_logarithm(target: TargetColumn) -> None:
    if not target.task.is_quantity:
        raise InputError(f"--log-target is for an amount, but {target.name!r} was taken as classes; see --task")
    if n_others := int(np.sum(target.values <= 0)):
        raise InputError(
            f"--log-target needs amounts above 0, but {target.name!r} is 0 or less in {counted(n_others, 'row')}"
        )


def plain_values(column: pl.Series) -> pl.Series:
    """Numbers, booleans or trimmed text, with null for every kind of missing value."""
    if column.dtype.is_temporal() or column.dtype.is_nested():
        raise InputError(f"the target {column.name!r} holds {column.dtype} values; choose another --target")
    if column.dtype.is_float() or column.dtype.is_decimal():
        column = column.cast(pl.Float64).fill_nan(None)
        if column.is_infinite().any():
            raise InputError(f"the target {column.name!r} has infinite values; correct or delete them")
        is_whole = ((column == column.floor()) & (column.abs() < 2**53)).all()
        return column.cast(pl.Int64) if is_whole else column
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        return column
    text = column.cast(pl.String).str.strip_chars().replace("", None)
    labels = set(text.unique().drop_nulls())
    dotted = {label + ".": label for label in labels if label + "." in labels}  # as in UCI's test files
    return unify_labels(text.replace(dotted) if dotted else text)[0]


def _is_quantity(column: pl.Series, distinct: int) -> bool:
    if not column.dtype.is_numeric() or distinct == 2:
        return False
    return column.dtype.is_float() or distinct > min(MAX_NUMBERED_CLASSES, len(column) / _ROWS_A_NUMBERED_CLASS)


def is_alarming(label: str) -> bool:
    return bool(_ALARMING.fullmatch(label.casefold()))


def with_usual_positive(target: TargetColumn) -> TargetColumn:
    """Choose the positive of two classes: the larger number, the alarming word or else the rarer class."""
    if len(target.classes) != 2:
        return target
    if target.classes.dtype.kind != "U":
        return replace(target, positive=1)
    words = [label.casefold() for label in target.classes]
    alarm = [bool(_ALARMING.fullmatch(word)) - bool(_CALM.fullmatch(word)) for word in words]
    if alarm[0] != alarm[1]:
        return replace(target, positive=int(np.argmax(alarm)))
    return replace(target, positive=int(target.values.mean() <= 0.5), is_positive_guessed=True)


def _with_positive(target: TargetColumn, positive: Positive) -> TargetColumn:
    chosen, merge = _chosen_classes(target, positive)
    name, other_name = merge.names
    if chosen.all() or not chosen.any():
        raise InputError(
            f"--positive {name} matches {'every' if chosen.any() else 'no'} row of {target.name!r}, "
            f"whose values are {listing(target.names)}"
        )
    if len(chosen) == 2:
        return replace(target, positive=int(chosen.argmax()))
    classes, order = np.unique([other_name, name], return_inverse=True)
    merged = order[chosen.astype(np.intp)]
    return replace(target, values=merged[target.values], classes=classes, positive=int(order[1]), merge=merge)


def _chosen_classes(target: TargetColumn, positive: Any) -> tuple[Array, Merge]:
    """Which classes are positive, and by what rule."""
    if isinstance(positive, str) and find_label(positive, target.names) is None:  # ">50K" may be a label
        if (comparison := Comparison.parse(positive)) and target.classes.dtype.kind != "U":
            return comparison.passes(target.classes), comparison
        positive = split_names(positive, [])
    chosen = np.zeros(len(target.classes), bool)
    for label in np.atleast_1d(positive):
        chosen[match_label(label, target.names, f"the target {target.name!r}")] = True
    rest = target.classes[~chosen]
    return chosen, Members(tuple(map(str, target.classes[chosen])), str(rest[0]) if len(rest) == 1 else None)


def class_indexes(model: Model, labels: list[str]) -> list[int | None]:
    """The model's class for each label, if it has one. Labels that were merged in training are merged again."""
    places = find_labels(labels, [str(label) for label in model.classes])
    if None not in places or model.merge is None or model.positive is None:
        return places
    positive = model.positive
    negative = 1 - model.positive
    if isinstance(model.merge, Comparison):
        if (numbers := pl.Series(labels).cast(pl.Float64, strict=False)).has_nulls():
            return places
        return [positive if passes else negative for passes in model.merge.passes(numbers.to_numpy())]
    rest = negative if model.merge.rest is None else None
    indexes: list[int | None] = []
    for place, member in zip(places, find_labels(labels, model.merge.labels), strict=True):
        if place is None:
            place = rest if member is None else positive
        indexes.append(place)
    return indexes


def positive_class(model: Model, asked: str | None) -> int | None:
    if asked is not None and len(model.classes) != 2:
        raise InputError(f"--positive is for two classes, and the model has {len(model.classes)}")
    if asked is not None:
        return match_label(asked, model.classes.tolist(), "the model")
    if model.positive is not None or len(model.classes) != 2:
        return model.positive
    usual = prepare_target(pl.Series(model.classes.tolist(), strict=False))
    return 1 if usual.positive is None else find_label(usual.names[usual.positive], model.classes.tolist())
