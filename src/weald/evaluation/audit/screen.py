"""Which columns to learn from: the whole audit, as `weald baseline` and `weald fit` both run it."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from weald.arrays import Array
from weald.data.encoding import learn_schema
from weald.data.tables import Source
from weald.data.tables.names import near_miss
from weald.errors import InputError
from weald.evaluation.audit.entities import find_repeats, is_seen_again
from weald.evaluation.audit.follow_up import find_follow_ups, find_time_giveaways
from weald.evaluation.audit.run import audit
from weald.evaluation.audit.suspects import MIN_ROWS, SMALL_PART, Suspect, merge
from weald.evaluation.audit.texts import audit_texts
from weald.evaluation.audit.zeros import find_zeros_for_missing
from weald.evaluation.columns import is_learnable, is_moment, level_codes
from weald.evaluation.target import TargetColumn, prepare_target
from weald.evaluation.timing import as_plain_targets
from weald.training.text.columns import TextUse
from weald.wording import listed, listing

_MOST_NAMED = 10
_MOST_RENAMED = 50  # columns among which to look for one under two names


class Choice(NamedTuple):
    features: pl.DataFrame
    left_out: list[Suspect]
    overruled: list[Suspect]  # suspects that --keep kept
    doubts: list[Suspect]  # to use, with a warning
    ids: list[str]  # columns whose repeated values should keep rows on one side of a split
    possible_ids: list[str]  # and those for which the evidence is weak
    calendar_only: tuple[str, ...]  # dates among those left out, whose weekday, month and hour are used
    texts: dict[str, TextUse]  # the features whose words the models may learn


class _Screened(NamedTuple):
    suspects: list[Suspect]  # with the doubts
    ids: list[str]
    possible_ids: list[str]


def labelled_rows(source: Source, target: TargetColumn) -> pl.DataFrame:
    """The rows that have a label, with every column but the target, and null for every kind of missing value."""
    table = source.frame.filter(target.known).drop(target.columns, strict=False)
    return table.with_columns(pl.selectors.float().fill_nan(None), pl.selectors.decimal().cast(pl.Float64))


def choose_columns(
    source: Source,
    table: pl.DataFrame,
    target: TargetColumn,
    asked: list[Suspect],
    kept: Sequence[str],
    *,
    plain: bool,
    texts: Sequence[str] = (),
    groups: Sequence[str] = (),
    training: Array | None = None,
    is_timed: bool = False,
    ordered_by: Sequence[str] = (),
    keeps_constants: bool = False,
    stops_at_leaks: bool = False,
) -> Choice:
    """Of `table`, which is `labelled_rows`, leave out the columns `asked` and the suspects that are not `kept`.

    `groups` are columns that already keep rows together. Given `training` rows, no other row's label is seen.
    If the split `is_timed`, a thing seen again stays in: a shop's past is a fair guide to its future.
    A date that it is `ordered_by` still gives its calendar parts. `texts` are read as text whatever they tell.
    """
    unused = [suspect.column for suspect in asked]
    if odd := [column.name for column in table.drop(unused) if not is_learnable(column)]:
        raise InputError(f"{listing(odd)} must hold numbers, text or times; leave out the rest with --drop")
    if plain:
        screened = _Screened([], [], [])
    else:
        screened = _screen(source, table, target, unused, groups, training, is_timed, kept)
    as_labels = {*source.conventions.categorical, *(source.orders or ())}.difference(texts)
    candidates = table.drop(*unused, *as_labels, strict=False)
    found, uses = _with_texts(screened.suspects, candidates, target, training, texts, kept, plain)
    suspects = [suspect for suspect in found if suspect.reason != "doubt"]
    left_out = asked + [suspect for suspect in suspects if suspect.column not in kept]
    if stops_at_leaks and (leaks := [suspect for suspect in left_out if suspect.reason == "leak"]):
        names = shlex.quote(",".join(leak.column for leak in leaks))
        raise InputError(
            f"no model was saved, since there may be a leak: {_reasons(leaks, _MOST_NAMED)}. "
            f"Pass --keep {names} for what is known before the answer is, or --drop {names} for what is not"
        )
    left_out, dates = _with_calendar_parts(left_out, table, training, ordered_by)
    if len(left_out) == table.width and not dates:
        raise InputError(
            f"no column is left to learn from ({_reasons(left_out, 3)}); "
            "if one is a real measurement, name it with --keep"
        )
    left_out = [suspect for suspect in left_out if not (keeps_constants and suspect.reason == "constant")]
    overruled = [suspect for suspect in suspects if suspect.column in kept]
    doubts = [suspect for suspect in found if suspect.reason == "doubt"]
    features = table.drop(suspect.column for suspect in left_out)
    uses = {name: use for name, use in uses.items() if name in features}
    return Choice(features, left_out, overruled, doubts, screened.ids, screened.possible_ids, dates, uses)


def _with_texts(
    suspects: list[Suspect],
    table: pl.DataFrame,
    target: TargetColumn,
    training: Array | None,
    named: Sequence[str],
    kept: Sequence[str],
    plain: bool,
) -> tuple[list[Suspect], dict[str, TextUse]]:
    """Find the texts, and revise the suspects: a column whose words tell something is no id, but may be a leak."""
    if not target.task.has_target:
        return suspects, {}
    settled = [s.column for s in suspects if s.reason in ("leak", "constant") and s.column not in kept]
    table = table.drop(settled, strict=False)
    if training is not None and table.width:
        table = table[training]
        target = target.take(training)
    uses, of_texts = audit_texts(table, target, [name for name in named if name in table], plain)
    is_text_id = {name for name, use in uses.items() if use.is_named or not use.keeps_labels}
    found = {s.column: s for s in suspects if not (s.reason == "id" and s.column in is_text_id)}
    merge(found, of_texts)
    return list(found.values()), uses


def _with_calendar_parts(
    left_out: list[Suspect], table: pl.DataFrame, training: Array | None, ordered_by: Sequence[str]
) -> tuple[list[Suspect], tuple[str, ...]]:
    """Find the dates that are left out only because they order the rows: their calendar parts leak nothing."""
    found = {}
    for suspect in left_out:
        name = suspect.column
        if name in ordered_by and is_moment(table[name]):
            schema, _ = learn_schema(table[[name]] if training is None else table[[name]][training], calendar=True)
            if parts := [str(derived.recipe) for derived in schema.derived.values()]:
                found[name] = replace(
                    suspect, evidence=f"{suspect.evidence}, so the models get only its {listed(parts)}"
                )
    return [found.get(suspect.column, suspect) for suspect in left_out], tuple(found)


def _reasons(suspects: list[Suspect], most: int) -> str:
    more = f"; and {len(suspects) - most:,} more" if len(suspects) > most else ""
    return "; ".join(f"{suspect.column!r} {suspect.evidence}" for suspect in suspects[:most]) + more


def _screen(
    source: Source,
    table: pl.DataFrame,
    target: TargetColumn,
    unused: Sequence[str],
    groups: Sequence[str],
    training: Array | None,
    is_timed: bool,
    kept: Sequence[str],
) -> _Screened:
    learnable = table.drop(column.name for column in table if not is_learnable(column))
    candidates = learnable.drop(unused, strict=False)
    found = {suspect.column: suspect for suspect in _partial_columns(source, candidates, target, training)}
    targets = _readings(source, target)
    if training is not None:
        learnable = learnable[training]
        targets = [one.take(training) for one in targets]
    if (candidates := learnable.drop([*unused, *found], strict=False)).width:
        if target.timing:
            audited = target if training is None else target.take(training)
            merge(found, find_time_giveaways(candidates, audited.timed))
        for one in targets:
            # Without the end of the follow-up, its start is in no formula for the duration, and is fair to use.
            rest = candidates.drop(found, strict=False) if target.timing and one.task.is_quantity else candidates
            merge(found, audit(rest, one) if rest.width else [])
        merge(found, find_follow_ups(candidates, targets[0]) if not target.timing else [])

    # An id that was dropped by name still tells which rows belong together.
    left_out = [suspect for suspect in found.values() if suspect.reason != "doubt"]
    used = candidates.drop((suspect.column for suspect in left_out), strict=False)
    linking = [
        suspect.column
        for suspect in left_out
        if suspect.links_rows and (suspect.reason == "id" or is_seen_again(learnable[suspect.column], used, targets[0]))
    ]
    links = [level_codes(learnable[name]) for name in [*groups, *linking] if name in learnable.columns]
    # What counts the rows and starts again may number the patients of each round of visits.
    counters = [s.column for s in left_out if s.reason == "id" and not s.links_rows and _repeats(table[s.column])]
    rest = learnable.drop([*groups, *(s.column for s in left_out if s.column not in counters)], strict=False)
    repeats = list(find_repeats(rest, targets[0], links)) if target.task.has_target else []
    # A column that is `kept` would teach nothing if each of its values stayed on one side.
    guessed = [suspect for suspect in repeats if suspect.column not in kept]
    linking += [suspect.column for suspect in guessed if suspect.reason != "possible group"]
    possible_ids = [suspect.column for suspect in guessed if suspect.reason == "possible group" and not is_timed]
    if not is_timed:
        merge(found, [suspect for suspect in repeats if suspect.reason == "id" and suspect.column not in unused])
    merge(found, find_zeros_for_missing(used))
    ids = [name for name in linking if name not in kept and _repeats(table[name])]
    return _Screened(list(found.values()), ids, possible_ids)


def _repeats(column: pl.Series) -> bool:
    return bool(column.drop_nulls().is_duplicated().any())


def _readings(source: Source, target: TargetColumn) -> list[TargetColumn]:
    """The target and, where --positive merged its numbers, the target as it was before; or an event and its time."""
    if target.timing:
        return as_plain_targets(target)
    column = None if target.positive is None else source.frame[target.name]
    if column is not None and column.dtype.is_numeric() and column.drop_nulls().n_unique() > 3:
        return [target, prepare_target(column)]
    return [target]


def _partial_columns(
    source: Source, table: pl.DataFrame, target: TargetColumn, training: Array | None
) -> Iterator[Suspect]:
    """Find columns that a file lacks or leaves empty: their missing values tell which file a row is from."""
    if len(source.files) < 2 or not table.width:
        return
    file_of_row = source.file_of_row[target.known]
    lacking: dict[str, list[int]] = {}
    for index, file in enumerate(source.files):
        rows = table.filter(file_of_row == index)
        for column in rows:
            is_missing = column.null_count() == rows.height >= MIN_ROWS
            if is_missing or (rows.height and column.name in file.absent):
                lacking.setdefault(column.name, []).append(index)
    for name, indexes in lacking.items():
        if table[name].count() and not _is_small_part(np.isin(file_of_row, indexes), target, training):
            files = [source.files[index].path.name for index in indexes]
            more = f" and {len(files) - 2} more" if len(files) > 2 else ""
            evidence = f"has no values in {', '.join(files[:2])}{more}, so it names the file"
            if len(lacking) <= _MOST_RENAMED:
                elsewhere = [other for other in lacking if set(indexes).isdisjoint(lacking[other])]
                if close := near_miss(name, elsewhere):
                    evidence += f"; if it is {close!r} there, give them one name"
            yield Suspect(name, "leak", evidence)


def _is_small_part(rows: Array, target: TargetColumn, training: Array | None) -> bool:
    """Whether these are a few of the training rows, and not the bulk of any class."""
    if training is not None:
        if rows[training].sum() < rows.sum():
            return False
        rows = rows[training]
        target = target.take(training)
    if rows.mean() > SMALL_PART or not target.task.has_classes:
        return bool(rows.mean() <= SMALL_PART)
    inside = np.bincount(target.values[rows], minlength=len(target.classes))
    outside = np.bincount(target.values[~rows], minlength=len(target.classes))
    return not ((inside >= outside) & (inside >= MIN_ROWS / 2)).any()
