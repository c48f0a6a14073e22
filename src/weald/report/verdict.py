"""The verdict in three sentences: how good, which model, and how far to trust it."""

import numpy as np

from weald.evaluation.baseline.learners import DUMMY, FOREST, REFINED, RULES
from weald.evaluation.baseline.run import Result
from weald.evaluation.baseline.scoring import COVERAGE, HeldOut
from weald.report.leaks import score_without, suspicion
from weald.report.overview import leakiest, main_metric, title
from weald.report.phrases import asked_percent, code, figure, interval, named, number, percent
from weald.wording import listed

WIDEST_TIE = 0.05  # a wider gap that may be chance is unsettled, and no tie
_ONLY_YOU = "Only you can tell whether each column is known before the answer is."


def verdict(result: Result) -> list[str]:
    how_good = _how_good(result)
    if result.suspected and result.beats_chance(result.answer):
        how_good = f"{how_good[:-1]}; but that may rest on a leak in {named(result.suspected, 3)}."
    return [how_good, _which_model(result), _how_far_to_trust(result)]


def short_verdict(result: Result) -> list[str]:
    """The sentences that say more than the comparison and the findings do."""
    trust, scored = _how_far_to_trust(result), result.held_out[result.answer]
    if not result.beats_chance(result.answer):
        sentences = [_how_good(result)]
    elif main_metric(result) == "accuracy" and _what_accuracy_hides(scored):
        sentences = [_how_good(result), _which_model(result)]
    else:
        sentences = [_which_model(result)]
    if result.suspected:
        return [trust, *sentences]
    return [*sentences, trust] if result.options.plain else sentences


def rival(result: Result) -> str:
    """The forest that the readable model is set against."""
    return REFINED.name if result.answer == REFINED.name else FOREST.name


def coverage(result: Result) -> str:
    """What the refined forest's intervals did on held-out rows; nothing if it gives none."""
    if (scored := result.held_out.get(REFINED.name)) is None or scored.bounds is None:
        return ""
    bounds, width = interval("coverage", scored.estimates["coverage"]), number(scored.metrics["interval_width"], 3)
    return (
        f"The refined forest's {asked_percent(COVERAGE)} intervals hold {percent(scored.metrics['coverage'])} of "
        f"held-out answers{bounds and f' ({bounds})'}; their median width is {width}."
    )


def _how_good(result: Result) -> str:
    best, metric, scored = title(result.answer), main_metric(result), result.held_out[result.answer]
    if (estimate := scored.estimates[metric]) is None:
        return "The held-out rows lack the variety to score a model on; choose another split."
    bounds = interval(metric, estimate)
    score = figure(metric, estimate.value) + (bounds and f" (95% interval {bounds})")
    has_learned = result.beats_chance(result.answer)
    if metric == "recall":
        return _how_much_is_caught(result, score)
    if metric == "r2":
        if not has_learned:
            return f"No model is clearly better than always guessing the mean: the {best} has an R² of {score}."
        errors = [figure("mae", one.metrics["mae"]) for one in (scored, result.held_out[DUMMY.name])]
        return (
            f"The {best} reaches an R² of {score} on held-out rows, and is off by {errors[0]} on average, "
            f"against {errors[1]} for always guessing the mean."
        )
    dummy = result.held_out[DUMMY.name]
    guess = code(result.truth.names[np.bincount(dummy.predicted).argmax()])
    floor = percent(dummy.metrics["accuracy"])
    if has_learned:
        but = _what_accuracy_hides(scored)
        return f"The {best} gets {score} of held-out rows right, against {floor} for always answering {guess}{but}."
    return (
        f"No model is clearly more accurate than always answering {guess} ({floor}): "
        f"the {best} gets {score}{_though_it_ranks(result)}."
    )


def _how_much_is_caught(result: Result, score: str) -> str:
    rate, budget = result.held_out[result.answer].metrics["false_positive_rate"], result.options.max_fpr or 0
    catches = f"{title(result.answer)} catches {score} of held-out positives"
    if rate is None:
        return f"The {catches}, but no held-out row is negative, so the budget is untested."
    catches += f", at a false-positive rate of {percent(rate)}"
    if result.breaks_budget(result.answer):
        catches += f", which breaks the {asked_percent(budget)} budget"
    elif rate > budget:
        catches += f", over the {asked_percent(budget)} budget but perhaps by chance"
    if result.beats_chance(result.answer):
        return f"The {catches}."
    return (
        f"The alerts are no better than chance, as far as these rows can tell: the {catches}{_though_it_ranks(result)}."
    )


def _though_it_ranks(result: Result) -> str:
    area = result.held_out[FOREST.name].estimates.get("auc")
    is_better = area and area.low > 0.5
    return f", though the forest ranks rows better than chance (AUC {area.value:.3f})" if area and is_better else ""


def _what_accuracy_hides(scored: HeldOut) -> str:
    classes = scored.metrics["per_class"]
    commonest = max(classes, key=lambda name: classes[name]["rows"])
    if (share := classes[commonest]["rows"] / len(scored.predicted)) > scored.metrics["accuracy"]:
        return f", but these rows are unlike the training rows: {percent(share)} of them are {code(commonest)}"
    lost = [name for name, row in classes.items() if row["recall"] == 0]
    return f", but misses every {named(lost, 3)}" if lost else ""


def _which_model(result: Result) -> str:
    metric, pair = main_metric(result), (result.readable, rival(result))
    if silent := [title(name) for name in pair if result.never_alerts(name)]:
        but = ", and the rule list breaks it" * (RULES.name not in pair and result.breaks_budget(RULES.name))
        return f"The saved {listed(silent)} can never alert within this budget{but}."
    small, large = "rule list" if result.readable == RULES.name else "small tree", title(pair[1])
    does = {"accuracy": "gets", "recall": "catches", "r2": "reaches an R² of"}[metric]
    own, other = (figure(metric, result.held_out[name].metrics[metric]) for name in pair)
    both = f"The {small} {does} {own} and the {large} {other}"
    if result.diagnosis.has_few_groups:
        column = result.design.named["group"]
        groups = named(list(result.diagnosis.breakdowns[column]), 9)
        return (
            f"{both}, but there are too few groups to say how either would do in a new one: "
            f"held-out {code(column)} is only {groups}."
        )
    if broken := [title(name) for name in pair if result.breaks_budget(name)]:
        return f"{both}, but {'both break' if len(broken) > 1 else f'the {broken[0]} breaks'} the budget."
    lead = result.lead(pair[1], over=pair[0])
    if lead.may_be_zero:
        if abs(lead.value) / ((result.truth.values.var() or 1) if metric == "r2" else 1) > WIDEST_TIE:
            return f"{both}, but the gap may be chance."
        return f"The {small} ({own}) and the {large} ({other}) tie: these rows cannot tell them apart."
    low, high = sorted(100 * abs(end) for end in lead[1:])
    gap = "clearly" if metric == "r2" else f"{100 * abs(lead.value):.1f} points ({low:.1f} to {high:.1f})"
    subject = "A rule list short" if result.readable == RULES.name else "A tree small"
    side = "behind" if lead.value > 0 else "ahead of"
    return f"{subject} enough to read {does} {own}, which is {gap} {side} the {large}."


def _how_far_to_trust(result: Result) -> str:
    design, metric = result.design, main_metric(result)
    if result.options.plain:
        return f"With {code('--plain')} nothing was checked for leaks, so these scores may flatter."
    if result.suspected:
        return suspicion(result)
    if result.is_flawless:
        return "A score this close to perfect is suspect: make sure the target was not worked out from the columns."
    if seen := [name for name in design.linking if design.count_seen_in_training(name)]:
        return f"Held-out rows share values of {named(seen, 3)} with training rows, so new cases may score lower."
    if design.leaks:
        leaks = [suspect.column for suspect in sorted(design.leaks, key=lambda suspect: suspect.reason != "leak")]
        if set(leaks) <= set(design.linking):  # the split has already taken away what they would give
            return f"Rows that share a value of {named(leaks, 3)} stayed on one side, so the scores are for new cases."
        was, them = ("was", "it") if len(leaks) == 1 else ("were", "them")
        if (best := leakiest(result)) is None:
            return f"{named(leaks, 3)} {was} left out, at no cost to the score. {_ONLY_YOU}"
        score = figure(metric, result.with_leaks[best].metrics[metric])
        return f"{named(leaks, 3)} {was} left out; with {them}, the {best} would have claimed {score}."
    first = list(result.importances)[:1]
    return f"{_ONLY_YOU} {score_without(result, first, named(first))}".strip()
