"""From a table to rows that can be learned from: leave out the leaks and ids, and find the related rows."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from weald.arrays import Array
from weald.data.related import Relations
from weald.data.tables import Source, match_columns
from weald.errors import InputError
from weald.evaluation.audit.screen import Choice, choose_columns
from weald.evaluation.audit.suspects import Suspect
from weald.evaluation.baseline.options import Options, flag
from weald.evaluation.dataset import Dataset
from weald.evaluation.grouping import Grouping, count_conflicts, group_rows, relations_of
from weald.evaluation.target import TargetColumn, prepare_target
from weald.evaluation.timing import survival_target
from weald.wording import listing


class NamedColumns(NamedTuple):
    """The columns that each option names, as the table spells them."""

    drop: list[str]
    keep: list[str]
    text: list[str]
    time: list[str]
    group: list[str]
    by: list[str]


@dataclass(frozen=True)
class Prepared:
    rows: Dataset
    choice: Choice  # of columns
    grouping: Grouping


def read_target(source: Source, name: str, options: Options) -> TargetColumn:
    if options.duration is None:
        return prepare_target(source.frame[name], options.positive, options.task)
    return survival_target(source, name, options.duration, options.entry, options.positive, options.horizon)


def named_columns(options: Options, table: pl.DataFrame, target: TargetColumn) -> NamedColumns:
    def named(option: str) -> list[str]:
        names = match_columns(getattr(options, option) or (), [*table.columns, *target.columns])
        takes_one = option in ("time", "group", "by")
        if takes_one and (own := [name for name in names if name in target.columns]):
            raise InputError(f"{flag(option)} names the target {own[0]!r}; name another column")
        if takes_one and len(names) > 1:
            raise InputError(f"{flag(option)} takes one column, not {listing(names)}")
        return [name for name in names if name not in target.columns]

    return NamedColumns(*map(named, NamedColumns._fields))


def prepare(
    source: Source,
    table: pl.DataFrame,
    target: TargetColumn,
    options: Options,
    *,
    training: Array | None = None,
    times: Array | None = None,
    will_score: bool = True,
) -> Prepared:
    """Audit the columns and group the related rows.

    `table` holds the source's `labelled_rows`. Given `training` rows, the audit sees no other row's answer.

    Unless the model `will_score` on held-out rows, nothing would show what a leak does, so one is refused.
    """
    columns = named_columns(options, table, target)
    asked = _asked_to_leave_out(columns)
    if len(asked) == table.width and not will_score:
        raise InputError(f"there is no column to learn {repr(target.name) if target.name else 'anything'} from")
    choice = choose_columns(
        source,
        table,
        target,
        asked,
        columns.keep,
        plain=options.plain,
        texts=columns.text,
        groups=columns.group,
        training=training,
        is_timed=times is not None,
        ordered_by=[name for name in columns.time if name not in columns.drop],
        keeps_constants=not will_score,
        stops_at_leaks=not will_score,
    )
    features = table[[name for name in table.columns if name in choice.features or name in choice.calendar_only]]
    compared = choice.features if choice.features.width else features

    # Learners find related rows by themselves. Only a split or a threshold outside them needs a search here.
    needs_relations = not options.plain if will_score else options.max_fpr is not None
    relations = relations_of(compared) if needs_relations else None
    if relations and times is not None:
        relations = _through_time(relations, target)
    grouping = group_rows(table, relations, compared.columns, columns.group, choice.ids, choice.possible_ids)
    guess = grouping.sure if options.max_fpr is None else grouping.cautious
    rows = Dataset(features, target, guess.groups, times, source.orders, choice.calendar_only, choice.texts)
    return Prepared(rows, choice, grouping)


def _asked_to_leave_out(columns: NamedColumns) -> list[Suspect]:
    if both := [name for name in columns.drop if name in columns.keep]:
        raise InputError(f"{listing(both)} is in both --drop and --keep; choose one")
    options = {name: option for option in ("drop", "time", "group") for name in getattr(columns, option)}
    if both := [name for name in columns.text if name in options and name not in columns.keep]:
        raise InputError(f"--text names {both[0]!r}, which {flag(options[both[0]])} leaves out; choose one")
    return [
        Suspect(name, "asked", f"is named by {flag(option)}")
        for name, option in options.items()
        if name not in columns.keep
    ]


def _through_time(relations: Relations, target: TargetColumn) -> Relations:
    """Narrow the relations for a split by time.

    A shop's past is a fair guide to its future, so only true duplicates count: equal rows with equal answers.
    """
    duplicates = relations.duplicates
    if count_conflicts(duplicates, target.answers) > relations.n_repeats:
        duplicates = np.arange(len(duplicates))
    return replace(relations, duplicates=duplicates, groups=duplicates, alike=duplicates)
