"""What the terminal and the page both say first: what was read, and the comparison."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from weald.evaluation.baseline.contenders import contender_named
from weald.evaluation.baseline.fitting import Settings
from weald.evaluation.baseline.result import Result
from weald.evaluation.baseline.scoring import HeldOut
from weald.evaluation.scores.catalogue import loss_of
from weald.report.phrases import (
    CODE,
    asked_percent,
    code,
    figure,
    interval,
    named,
    number,
    percent,
    shown,
    told_apart,
)
from weald.report.survival import target_text
from weald.report.texts import read_as_text
from weald.wording import counted

SHORT_NAME = 40


class TableRow(NamedTuple):
    name: str
    scored: HeldOut
    is_leaky: bool

    def value(self, metric: str) -> str:
        return figure(metric, self.scored.metrics[metric])

    def interval(self, metric: str) -> str:
        return interval(metric, self.scored.estimates.get(metric), compact=True)


def title(name: str) -> str:
    return contender_named(name).title


def shortener(result: Result) -> Callable[[str], str]:
    """For where room is short: a sentence with its long names cut to the part that differs."""
    names = told_apart([*result.experiment.table.columns, *result.truth.names], SHORT_NAME)
    short = {shown(name): text for name, text in names.items()}

    def shorten(sentence: str) -> str:
        pieces = enumerate(sentence.split(CODE))
        return CODE.join(short.get(text, text) if index % 2 else text for index, text in pieces)

    return shorten


def contenders(result: Result) -> list[TableRow]:
    honest = [TableRow(name, scored, False) for name, scored in result.held_out.items()]
    leaky = leakiest(result)
    return [*honest, TableRow(leaky, result.with_leaks[leaky], True)] if leaky else honest


def leakiest(result: Result) -> str | None:
    """Of the models that the ids and leaks clearly help, the one that scores most with them."""
    metric = result.experiment.metric
    leaky = {name: loss_of(metric, result.truth, one.scores, one.predicted) for name, one in result.with_leaks.items()}
    helped = [name for name, loss in leaky.items() if result.losses[name].excess_over(loss, result.evidence).low > 0]
    return min(reversed(helped), key=lambda name: leaky[name].value, default=None)


def compared_metrics(result: Result) -> list[str]:
    """The metrics of the comparison, which include the one that ranks the models."""
    metrics = result.truth.shown_metrics
    if result.truth.positive is not None:
        metrics = ["auc", *metrics]
    return metrics if result.experiment.metric in metrics else [result.experiment.metric, *metrics]


def file_names(result: Result) -> list[str]:
    """The files' own names; their paths where two names are alike."""
    paths = [file.path for file in result.experiment.source.files]
    names = [path.name for path in paths]
    return names if len(set(names)) == len(names) else [str(path) for path in paths]


def facts(result: Result) -> dict[str, str]:
    experiment = result.experiment
    used = f"{experiment.rows.features.width:,} of {counted(experiment.table.width, 'column')} used"
    told = {
        "Data": "; ".join(filter(None, [f"{counted(len(experiment.rows), 'row')}, {used}", read_as_text(result)])),
        "Target": _target(result),
        "Split": _split(result),
    }
    if result.options.max_fpr is not None:
        budget = asked_percent(result.options.max_fpr)
        told["Budget"] = f"at most {budget} of negative rows may raise an alert; thresholds were set on training rows"
    return told


def thresholds(result: Result) -> dict[str, str]:
    """For each saved model that has a threshold, the scores that it alerts on."""
    return {
        name: "never" if result.never_alerts(name) else f"above {selected.threshold:.15g}"
        for name, selected in result.final.items()
        if selected.fitted.model and selected.threshold is not None
    }


def _target(result: Result) -> str:
    target = result.experiment.target
    if target.timing:
        return target_text(target)
    name = code(target.name) + (" (the last column)" if result.options.target is None else "")
    if target.task.is_quantity:
        learned = "; the models learn its logarithm" if result.options.log_target else ""
        return f"{name}: a number from {number(target.values.min())} to {number(target.values.max())}{learned}"
    if target.positive is None:
        may_be_a_quantity = target.may_be_a_quantity and result.options.task is None
        hint = f"; for a quantity, use {code('--task regression')}" if may_be_a_quantity else ""
        return f"{name}: {len(target.names)} classes, {named(target.names)}{hint}"
    share = percent(float(np.mean(target.values == target.positive)), 0)
    positive = code(target.names[target.positive])
    negative = code(target.names[1 - target.positive])
    return f"{name}: {positive} is positive ({share} of rows), {negative} is negative"


def _split(result: Result) -> str:
    split = result.experiment.split
    options = result.options
    train = len(split.folds[0].train)
    test = len(split.folds[0].test)
    how = "stratified"
    if options.group:
        how = f"keeping each {code(options.group)} together"
    elif result.experiment.grouping.sure.groups.max() + 1 < len(result.experiment.rows):
        how = "keeping related rows together"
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
        "min_samples_leaf": "leaves of {}+ rows",
        "max_features": "max_features {}",
        "negative_weight": "negatives weigh {}",
    }
    if "max_depth" in settings and "lookahead" not in settings:
        wording["max_depth"] = "greedy, depth {}"
    for key in "min_samples_leaf", "negative_weight":
        if settings.get(key) == 1:
            del wording[key]
    return ", ".join(text.format(settings[key]) for key, text in wording.items() if settings.get(key))
