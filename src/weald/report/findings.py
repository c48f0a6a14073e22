"""What the audit found and did, what deserves a second look, and what could not be checked."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from weald.evaluation.audit.suspects import MIN_ROWS, Suspect
from weald.evaluation.baseline.result import Result
from weald.evaluation.baseline.scoring import COVERAGE
from weald.evaluation.columns import is_text, looks_like_time
from weald.evaluation.scores.intervals import Estimate, precision_at
from weald.evaluation.scores.thresholds import negatives_needed, provable_budget
from weald.evaluation.wild_targets import wild_targets
from weald.learners import FOREST, REFINED, RULES, TREE
from weald.report.failures import lean_sentence, shift_sentences
from weald.report.leaks import score_without, warned
from weald.report.omissions import Finding, alike, handled_rows, omitted_columns, with_names
from weald.report.overview import title
from weald.report.phrases import (
    LONGEST_SENTENCE,
    asked_percent,
    code,
    figure,
    folded,
    interval,
    named,
    option,
    percent,
    shown,
    some_of,
)
from weald.report.survival import calibration_text
from weald.wording import counted, listed

# The limits are set by judgement.
MANY_UNSEEN = 0.2  # of held-out rows
MOST_DOUBTS = 3  # told one by one
MOST_MENDED = 6  # columns whose --missing is spelled out
FEW_ROWS = 20  # of a class, too few to score it
COVERAGE_SLACK = 0.02


def findings(result: Result) -> list[Finding]:
    """List what was done; then what to check, the gravest first; and then advice."""
    done = omitted_columns, handled_rows, _refined_limits
    doubts = _follow_ups, _broken_promises, _shifts, _suspicions, _wild_targets, _unlike_training
    limits = _base_rate, _budget, _rare_classes, _events
    advice = _time_split, _log_target
    return [finding for check in (*done, *doubts, *limits, *advice) for finding in check(result)]


def unchecked(result: Result) -> list[str]:
    options = result.options
    experiment = result.experiment
    gaps = ["Whether each column is known before the answer is. Values cannot show when they were recorded."]
    if options.plain:
        gaps.insert(0, f"Ids, leaks, constant columns and repeated rows: {code('--plain')} skips the audit.")
    elif len(experiment.rows) < MIN_ROWS:
        gaps.insert(0, f"Row numbers and copies of the target: under {MIN_ROWS} rows, they look like chance.")
    if result.truth.timing:
        gaps.append("Whether rows were censored for reasons that are tied to their risk, such as a competing event.")
    if experiment.split.kind != "time":
        gaps.append(f"Whether the score holds on later data. That needs {code('--time')} and a column of dates.")
    if not options.group:
        gaps.append(
            f"Whether rows share a patient, site or family that their values do not show; see {code('--group')}."
        )
    return gaps


def field_precision(result: Result, name: str, base_rate: float) -> Estimate | None:
    recall = result.held_out[name].estimates["recall"]
    alarms = result.held_out[name].estimates["false_positive_rate"]
    return recall and alarms and precision_at(base_rate, recall, alarms)


def _refined_limits(result: Result) -> Iterator[Finding]:
    if result.truth.task not in REFINED.tasks:
        return
    if REFINED.name not in result.held_out:
        yield Finding("model", f"The refined forest: it is slow beyond {REFINED.most_classes} classes.", "")
        return
    if result.truth.task.is_quantity and result.held_out[REFINED.name].bounds is None:
        evidence = f"There are too few independent rows or groups for {asked_percent(COVERAGE)} prediction intervals."
        yield Finding("handled", evidence, "")
    if sample := result.final[REFINED.name].settings.get("sample"):
        evidence = f"To save time, the refined forest learned from a sample of {sample:,} rows."
        yield Finding("handled", evidence, f"{code('weald fit --model refined')} learns from all.")


def _follow_ups(result: Result) -> Iterator[Finding]:
    follow_ups = [doubt for doubt in result.experiment.doubts if doubt.is_follow_up]
    for _, names, evidence in alike(follow_ups):
        command = f"{option('--target', [result.truth.name])} {option('--duration', names[:1])}"
        if positive := next(doubt.positive for doubt in follow_ups if doubt.column == names[0]):
            command += f" {option('--positive', [positive])}"
        action = f"Such a time is known only afterwards. To model the time to the event, use {command}."
        yield Finding("check", evidence, action)


def _events(result: Result) -> Iterator[Finding]:
    if (timing := result.truth.timing) is None:
        return
    calibration = result.diagnosis.horizon_calibrations[FOREST.name]
    if calibration.is_off:
        yield Finding(
            "check", calibration_text(timing, calibration, "forest"), "Do not take its probabilities at face value."
        )
    if (n_events := int(result.truth.values.sum())) < FEW_ROWS:
        evidence = f"The held-out rows have only {counted(n_events, 'event')}."
        yield Finding("check", evidence, "Figures from so few are rough.")


def _suspicions(result: Result) -> Iterator[Finding]:
    experiment = result.experiment
    for reason, _, evidence in alike(experiment.overruled):
        if reason != "constant":
            effect = "the scores may be too good" if result.may_flatter else "the score is as good without"
            yield Finding("check", evidence, f"Kept as you asked; {effect}.")
    told = {doubt.column for doubt in experiment.doubts if doubt.is_follow_up}
    yield from _doubts(result, [one for one in warned(result) if one.reason == "doubt" and one.column not in told])
    if result.is_flawless and not result.decisive:
        evidence = f"The score is close to perfect, mostly through {named(list(result.importances)[:2])}."
        yield Finding("check", evidence, "Make sure that the target was not worked out from the columns.")
    files = experiment.source.file_of_row[experiment.target.known]
    is_pure = (np.ptp(experiment.target.values[files == file]) == 0 for file in np.unique(files))
    if len(experiment.source.files) > 1 and np.ptp(experiment.target.values) and all(is_pure):
        action = "Any difference in how the files were collected will pass for signal."
        yield Finding("check", "Each file holds a single class.", action)


def _doubts(result: Result, doubts: list[Suspect]) -> Iterator[Finding]:
    """Word the doubts about columns that stayed in. The verdict gives the score without those that may leak."""
    giveaways = [doubt for doubt in doubts if not doubt.may_be_missing]
    told = [(names, evidence) for _, names, evidence in alike(giveaways)]
    if len(told) > MOST_DOUBTS:  # a sparse table has hundreds, which would bury the other findings
        names = [doubt.column for doubt in giveaways]
        told = [(names, f"{named(names)}: each gives the answer away in some rows.")]
    for names, evidence in told:
        is_one = len(names) == 1
        stayed = "It stayed in" if is_one else "They stayed in"
        it = "it" if is_one else "them"
        it_is = "it is" if is_one else "they are"
        if not result.may_flatter:
            stayed += f", though the score is as good without {it}"
        advice = f"If {it_is} recorded after the answer, use {with_names('--drop', names)}."
        yield Finding("check", evidence, f"{stayed}. {advice}")
    for _, names, evidence in alike([doubt for doubt in doubts if doubt.may_be_missing]):
        options = [option("--missing", [f"{name}=0"]) for name in names]
        mend = " ".join(options[:MOST_MENDED])
        if len(names) > MOST_MENDED:
            mend += f", {folded('and so on', ' '.join(options[MOST_MENDED:]))}"
        without = score_without(result, names, "that column" if len(names) == 1 else "those columns")
        action = f"If 0 stands for a missing value, use {mend}. {without}"
        yield Finding("check", evidence, action.strip())


def _wild_targets(result: Result) -> Iterator[Finding]:
    experiment = result.experiment
    if told := wild_targets(experiment.source, experiment.target, result.options.log_target):
        yield Finding("check", shown(told, LONGEST_SENTENCE), "A few such rows can decide R² and RMSE.")


def _shifts(result: Result) -> Iterator[Finding]:
    if shifts := result.diagnosis.shifts:
        first, *others = shift_sentences(shifts, 8)
        yield Finding("check", f"Held-out rows have shifted. {first}", " ".join(others))
    if lean := result.diagnosis.lean:
        yield Finding("check", lean_sentence(lean, title(result.rival)), "")


def _unlike_training(result: Result) -> Iterator[Finding]:
    """What only a split that was given, by a file or by time, can get wrong."""
    experiment = result.experiment
    if experiment.split.kind not in ("file", "time"):
        return
    train, test = experiment.split.folds[0]
    for name in experiment.linking:
        if seen := experiment.count_seen_in_training(name):
            evidence = f"In {seen:,} of {len(test):,} held-out rows, {code(name)} has a value that training has too."
            yield Finding("check", evidence, f"For a score on new cases, use {option('--group', [name])}.")
    for column in experiment.rows.features:
        is_told = any(shift.column == column.name for shift in result.diagnosis.shifts)
        if not is_told and column.null_count() >= len(test) and not column[test].count():
            yield Finding("check", f"{code(column.name)} is missing in every held-out row.", "")
        elif is_text(column) and column.name not in experiment.rows.texts:
            held = column[test].cast(pl.String).drop_nulls()
            grades = experiment.source.orders.get(column.name)  # all of which have their place, seen or not
            known = pl.Series(grades, strict=False) if grades else column[train]
            unseen = held.filter(~held.is_in(known.cast(pl.String).unique().implode()))
            if len(unseen) >= len(test) * MANY_UNSEEN:
                rows = f"{len(unseen):,} of {len(test):,} held-out rows"
                labels = named(unseen.unique(maintain_order=True).to_list(), 3)
                evidence = f"In {rows}, {code(column.name)} has a label that training never saw: {labels}."
                yield Finding("check", evidence, "These count as missing; if they are old labels, spell them alike.")


def _broken_promises(result: Result) -> Iterator[Finding]:
    is_unlike = result.experiment.split.kind in ("time", "file") or result.options.group
    action = "Held-out rows may differ from training's; expect the same in use." if is_unlike else ""
    rates = {name: scored.metrics.get("false_positive_rate") for name, scored in result.held_out.items()}
    broken = [f"the {title(name)} ({percent(rates[name])})" for name in rates if result.breaks_budget(name)]
    if broken:
        budget = asked_percent(result.options.max_fpr or 0)
        verb = "breaks" if len(broken) == 1 else "break"
        who = f"{listed(broken, len(broken))} {verb}"
        yield Finding("check", f"On held-out rows {who} the {budget} budget.", action)
    covered = result.held_out.get(REFINED.name, result.held_out[FOREST.name]).estimates.get("coverage")
    if covered and covered.high < COVERAGE - COVERAGE_SLACK:
        held = f"they hold {percent(covered.value)} of held-out answers"
        yield Finding("check", f"The {asked_percent(COVERAGE)} intervals are too narrow: {held}.", action)


def _budget(result: Result) -> Iterator[Finding]:
    if (budget := result.options.max_fpr) is None:
        return
    asked = asked_percent(budget)
    needed = negatives_needed(budget)
    for name, who in (FOREST.name, "Too few negatives"), (TREE.name, "Too few negatives for the tree"):
        out_of_fold = result.final[name].out_of_fold
        assert out_of_fold is not None
        groups = out_of_fold.groups[out_of_fold.truth != result.truth.positive]
        if 0 < (negatives := len(np.unique(groups))) < needed:
            counting = " (a group or a set of duplicates counts once)" if negatives < len(groups) else ""
            yield Finding(
                "check",
                f"{who}: a {asked} budget needs {needed:,} to set a threshold, not {negatives:,}{counting}.",
                f"The strictest threshold was used; it can promise only {percent(provable_budget(negatives))}.",
            )
            break
    if shortfall := result.final[RULES.name].fitted.shortfall:
        yield Finding("check", f"Do not rely on the rule list: {shown(shortfall, LONGEST_SENTENCE)}.", "")
    for name in filter(result.never_alerts, result.models):
        evidence = f"The saved {title(name)}, {code(name + '.weald')}, never alerts"
        if name != RULES.name:
            evidence += f": even at its highest score, it has too many false positives to promise the {asked} budget"
        if recall := result.held_out[name].metrics["recall"]:
            evidence += f". The {percent(recall)} recall in the table is of the ones fitted during cross-validation"
        if recall or name != RULES.name:
            yield Finding("check", f"{evidence}.", f"Use another model or a larger {code('--max-fpr')}.")


def _rare_classes(result: Result) -> Iterator[Finding]:
    target = result.experiment.target
    split = result.experiment.split
    if not target.task.has_classes:
        return
    total = np.bincount(target.values, minlength=len(target.names))
    held = np.bincount(result.truth.values, minlength=len(target.names))
    trained = total if split.is_cross_validation else total - held
    if len(rare := np.flatnonzero((held < FEW_ROWS) & (trained > 0))):
        counts = some_of([f"{code(target.names[i])} ({held[i]})" for i in rare])
        action = "Nothing was dropped, but figures for so few rows are rough."
        yield Finding("check", f"Few held-out rows of {counts}.", action)
    if len(unseen := np.flatnonzero(trained == 0)):
        evidence = f"No training row is {named([target.names[i] for i in unseen])}."
        yield Finding("check", evidence, "Held-out rows of that class all count as mistakes.")


def _base_rate(result: Result) -> Iterator[Finding]:
    best = result.answer
    rate = result.options.base_rate
    if rate is None or (field := field_precision(result, best, rate)) is None:
        return
    here = percent(result.held_out[best].metrics["precision"])
    share = f"{percent(field.value)} ({interval('precision', field)})"
    if field.value == 1:  # no false alarm among a few hundred negatives proves little
        share = f"perhaps as few as {percent(field.low)}"
    evidence = (
        f"At a base rate of {asked_percent(rate)}, {share} of the {title(best)}'s alerts would be right. "
        f"Its precision on the held-out rows is {here}."
    )
    yield Finding("check", evidence, "")


def _time_split(result: Result) -> Iterator[Finding]:
    """Suggest a split by time, if a column looks like one.

    Values cannot tell when a row was recorded from a birth date or the year that a house was built.
    """
    experiment = result.experiment
    if experiment.split.kind in ("random", "folds"):
        usable = experiment.table.drop(s.column for s in experiment.left_out if s.reason in ("constant", "leak"))
        if timed := next((column.name for column in usable if looks_like_time(column)), None):
            evidence = f"If {code(timed)} is when each row was recorded, a random split lets a model see the future."
            yield Finding("advice", evidence, f"In that case, use {option('--time', [timed])}.")


def _log_target(result: Result) -> Iterator[Finding]:
    if (tried := result.with_log_target) is not None:
        logged = figure("mae", tried.without.metrics["mae"])
        plain = figure("mae", tried.with_all.metrics["mae"])
        forest = "a quick forest" if tried.is_quick else "the forest"
        evidence = f"The target is skewed: on its logarithm, {forest} is off by {logged} on average, against {plain}."
        yield Finding("advice", evidence, f"To learn that, use {code('--log-target')}.")
