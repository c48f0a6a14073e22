"""What the terminal and the page both say first: what was read, the comparison and the verdict."""

from typing import NamedTuple

import numpy as np

from weald.evaluation.baseline.candidates import Settings
from weald.evaluation.baseline.learners import DUMMY, FOREST, TREE
from weald.evaluation.baseline.run import Result
from weald.evaluation.baseline.scoring import HeldOut
from weald.evaluation.scores.intervals import Estimate
from weald.report.leaks import score_without, suspicion
from weald.report.phrases import asked_percent, code, figure, interval, named, number, percent, task_metrics
from weald.wording import counted, listed

WIDEST_TIE = 0.05  # a wider gap that may be chance is unsettled, and no tie
_ONLY_YOU = "Only you can tell whether each column is known before the answer is."


class Contender(NamedTuple):
    name: str
    scored: HeldOut
    is_leaky: bool

    def value(self, metric: str) -> str:
        return figure(metric, self.scored.metrics[metric])

    def interval(self, metric: str) -> str:
        return interval(metric, self.scored.estimates.get(metric), compact=True)


def contenders(result: Result) -> list[Contender]:
    honest = [Contender(name, scored, False) for name, scored in result.held_out.items()]
    leaky = _leakiest(result)
    return [*honest, Contender(leaky, result.with_leaks[leaky], True)] if leaky else honest


def _leakiest(result: Result) -> str | None:
    """The model that scores most with the ids and leaks, if they help it: a small tree may be unable to use them."""
    metric = main_metric(result)
    scores = {name: scored.metrics[metric] or 0 for name, scored in result.with_leaks.items()}
    helped = [name for name, score in scores.items() if score > (result.held_out[name].metrics[metric] or 0)]
    best = max(scores.values(), default=0)
    return next((name for name in reversed(helped) if scores[name] == best), None)


def compared_metrics(result: Result) -> list[str]:
    return task_metrics(result.truth.task == "classification", result.truth.positive is not None)


def main_metric(result: Result) -> str:
    if result.truth.task == "regression":
        return "r2"
    return "accuracy" if result.options.max_fpr is None else "recall"


def file_names(result: Result) -> list[str]:
    """The files' own names; their paths where two names are alike."""
    paths = [file.path for file in result.design.source.files]
    names = [path.name for path in paths]
    return names if len(set(names)) == len(names) else [str(path) for path in paths]


def facts(result: Result) -> dict[str, str]:
    design = result.design
    used = f"{design.rows.features.width:,} of {counted(design.table.width, 'column')} used"
    told = {"Data": f"{counted(len(design.rows), 'row')}, {used}", "Target": _target(result), "Split": _split(result)}
    if result.options.max_fpr is not None:
        told["Alerts"] = _alerts(result, result.options.max_fpr)
    return told


def _alerts(result: Result, budget: float) -> str:
    cuts = [
        f"{name} never" if result.never_alerts(name) else f"{name} above {selected.threshold:.3g}"
        for name, selected in result.final.items()
        if selected.fitted.model and selected.threshold is not None
    ]
    return f"{listed(cuts)}, set on training rows for at most {asked_percent(budget)} false positives"


def _target(result: Result) -> str:
    target = result.design.target
    name = code(target.name) + (" (the last column)" if result.options.target is None else "")
    if target.task == "regression":
        return f"{name}: a number from {number(target.values.min())} to {number(target.values.max())}"
    if target.positive is None:
        may_be_a_quantity = target.may_be_a_quantity and result.options.task is None
        hint = f"; for a quantity, use {code('--task regression')}" if may_be_a_quantity else ""
        return f"{name}: {len(target.names)} classes, {named(target.names)}{hint}"
    share = percent(float(np.mean(target.values == target.positive)), 0)
    positive, negative = code(target.names[target.positive]), code(target.names[1 - target.positive])
    return f"{name}: {positive} is positive ({share} of rows), {negative} is negative"


def _split(result: Result) -> str:
    split, options = result.design.split, result.options
    train, test = (len(rows) for rows in split.folds[0])
    how = f"keeping each {code(options.group)} together" if options.group else "stratified"
    if split.is_cross_validation:
        return f"{len(split.folds)}-fold cross-validation, {how}, seed {options.seed}"
    if split.kind == "time":
        return f"the latest {test:,} rows by {code(options.time)} held out; {train:,} earlier rows to train"
    if split.kind == "file":
        return f"{test:,} test rows held out; {train:,} rows to train"
    if options.plain and not options.group:
        how = "as train_test_split"
    return f"{train:,} rows to train, {test:,} held out, {how}, seed {options.seed}"


def describe_settings(settings: Settings) -> str:
    wording = {
        "n_estimators": "{} trees",
        "criterion": "{}",
        "lookahead": "look-ahead",
        "max_depth": "depth {}",
        "min_samples_leaf": "leaves {}+",
        "max_features": "max_features {}",
        "negative_weight": "negatives \N{MULTIPLICATION SIGN}{}",
    }
    if "max_depth" in settings and "lookahead" not in settings:
        wording["max_depth"] = "greedy, depth {}"
    if settings.get("min_samples_leaf") == 1:
        del wording["min_samples_leaf"]
    return ", ".join(text.format(settings[key]) for key, text in wording.items() if settings.get(key))


def verdict(result: Result) -> list[str]:
    how_good = _how_good(result)
    if result.suspected and DUMMY.name not in result.leaders:
        how_good = f"{how_good[:-1]}; but that may rest on a leak in {named(result.suspected, 3)}."
    return [how_good, _which_model(result), _how_far_to_trust(result)]


def short_verdict(result: Result) -> list[str]:
    """The sentences that say more than the comparison and the findings do."""
    how_good, which_model, trust = verdict(result)
    scored = result.held_out[result.ranking[0]]
    is_news = DUMMY.name in result.leaders or (main_metric(result) == "accuracy" and _what_accuracy_hides(scored))
    sentences = [how_good, which_model] if is_news else [which_model]
    if result.suspected:
        return [trust, *([_how_good(result)] if is_news else []), which_model]
    return [*sentences, trust] if result.options.plain else sentences


def _how_good(result: Result) -> str:
    best, metric = result.ranking[0], main_metric(result)
    scored = result.held_out[best]
    if (estimate := scored.estimates[metric]) is None:
        return "The held-out rows lack the variety to score a model on; choose another split."
    bounds = interval(metric, estimate)
    score = figure(metric, estimate.value) + (bounds and f" (95% interval {bounds})")
    has_learned = DUMMY.name not in result.leaders
    if metric == "recall":
        alarms = percent(scored.metrics["false_positive_rate"])
        return f"The {best} catches {score} of held-out positives, at a false-positive rate of {alarms}."
    if metric == "r2":
        if not has_learned:
            return f"No model is clearly better than always guessing the mean: the {best} has an R² of {score}."
        errors = [number(result.held_out[name].metrics["mae"], 3) for name in (best, DUMMY.name)]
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
    area = result.held_out[FOREST.name].estimates.get("auc")
    ranks = f", though the forest ranks rows better than chance (AUC {area.value:.2f})" if area else ""
    return (
        f"No model is clearly more accurate than always answering {guess} ({floor}): "
        f"the {best} gets {score}{ranks if area and area.low > 0.5 else ''}."
    )


def _what_accuracy_hides(scored: HeldOut) -> str:
    classes = scored.metrics["per_class"]
    commonest = max(classes, key=lambda name: classes[name]["rows"])
    if (share := classes[commonest]["rows"] / len(scored.predicted)) > scored.metrics["accuracy"]:
        return f", but these rows are unlike the training rows: {percent(share)} of them are {code(commonest)}"
    lost = [name for name, row in classes.items() if row["recall"] == 0]
    return f", but misses every {named(lost, 3)}" if lost else ""


def _which_model(result: Result) -> str:
    metric = main_metric(result)
    ahead, behind = [name for name in result.ranking if name in (TREE.name, FOREST.name)]
    lead = result.lead(ahead, over=behind)
    noun = "an R² of " if metric == "r2" else ""
    verb = {"accuracy": "gets", "recall": "catches", "r2": "reaches"}[metric]
    tree, forest = (figure(metric, result.held_out[one.name].metrics[metric]) for one in (TREE, FOREST))
    if silent := [name for name in result.models if result.never_alerts(name)]:
        return f"The saved {listed(silent)} can never alert: no threshold keeps this budget and catches anything."
    if result.diagnosis.has_few_groups:
        column = result.design.named["group"]
        groups = named(list(result.diagnosis.breakdowns[column]), 9)
        return (
            f"The small tree {verb} {noun}{tree} and the forest {forest}, but there are too few groups to say how "
            f"either would do in a new one: held-out {code(column)} is only {groups}."
        )
    gap_size = lead.value / (result.truth.values.var() or 1) if metric == "r2" else lead.value
    if lead.may_be_zero and gap_size > WIDEST_TIE:
        return f"The small tree {verb} {noun}{tree} and the forest {forest}, but the gap may be chance."
    if lead.may_be_zero:
        return f"The small tree ({tree}) and the forest ({forest}) tie: these rows cannot tell them apart."
    if result.tree_has_no_threshold:
        return f"The small tree has no useful threshold in this budget: it catches {tree}, and the forest {forest}."
    gap = f"clearly behind the {ahead}" if metric == "r2" else f"{_points(lead)} behind the {ahead}"
    if behind == TREE.name:
        return f"A tree small enough to read {verb} {noun}{tree}, which is {gap}."
    return f"The forest {verb} {noun}{forest}, which is {gap}."


def _points(lead: Estimate) -> str:
    return f"{100 * lead.value:.1f} points ({100 * lead.low:.1f} to {100 * lead.high:.1f})"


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
        if (best := _leakiest(result)) is None:
            return f"{named(leaks, 3)} {was} left out, at no cost to the score. {_ONLY_YOU}"
        score = figure(metric, result.with_leaks[best].metrics[metric])
        return f"{named(leaks, 3)} {was} left out; with {them}, the {best} would have claimed {score}."
    first = list(result.importances)[:1]
    return f"{_ONLY_YOU} {score_without(result, first, named(first))}".strip()
