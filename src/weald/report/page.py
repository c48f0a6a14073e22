"""The report: one HTML file that needs no network and reads without JavaScript."""

import re
from functools import cache
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined, pass_context
from jinja2.runtime import Context
from markupsafe import Markup

from weald.evaluation.baseline.result import Result
from weald.evaluation.baseline.selection import Trial
from weald.evaluation.baseline.summaries import summarise
from weald.evaluation.scores.calibration import brier_floor
from weald.evaluation.scores.catalogue import METRICS
from weald.evaluation.scores.intervals import Estimate
from weald.evaluation.scores.thresholds import negatives_needed
from weald.export.legends import ABOUT_SCORES
from weald.learners import RULES, TREE
from weald.report import alerts, charts, failures, findings, leaks, leaves, overview, phrases, survival, texts, verdict
from weald.report.glossary import glossary
from weald.report.omissions import Finding
from weald.report.phrases import TITLES
from weald.report.provenance import Provenance
from weald.wording import counted, listed

MOST_BYTES = 990_000
# Characters in a fold, and rows in a long table. They are tried in turn, until the page is small enough.
ROOMS = (200_000, 2_000), (50_000, 1_200), (10_000, 400), (2_000, 100), (200, 30)
_BETWEEN_WORDS = re.compile(r"(?<=[_./])(?=[^\W\d])|(?<=[a-z])(?=[A-Z])")
MOST_CAVEATS = 6
MOST_MATRIX_CLASSES = 30
MOST_LEVELS = 8
MOST_MISTAKES = 10
MOST_IMPORTANCES = 15
MOST_HISTOGRAMS = 6
_TOO_LONG = "\N{HORIZONTAL ELLIPSIS} (too long for this page; metrics.json and the saved models have the rest)"


def render_page(result: Result, found: list[Finding], provenance: Provenance) -> str:
    target = result.experiment.target
    metric = result.experiment.metric
    contenders = overview.contenders(result)
    budget = result.options.max_fpr
    chance = budget and Estimate(budget, budget, budget)
    scores = [estimate for estimate in (chance, *(row.scored.estimates[metric] for row in contenders)) if estimate]
    importances = dict(list(result.importances.items())[:MOST_IMPORTANCES])
    top = [name for name, importance in importances.items() if importance.value > 0][:MOST_HISTOGRAMS]
    score_label = phrases.asked_percent if METRICS[metric].style == "rate" else charts.tick_text
    lines = leaves.tree_lines(result, MOST_LEVELS)
    charted = [] if target.timing else [name for name in top if name not in result.experiment.rows.text_only]
    context = {
        "result": result,
        "target": target,
        "options": result.options,
        "provenance": provenance,
        "files": overview.file_names(result),
        "facts": overview.facts(result),
        "verdict": verdict.paragraphs(result),
        "short": overview.shortener(result),
        "short_names": phrases.told_apart(target.names, overview.SHORT_NAME),
        "thresholds": overview.thresholds(result),
        "glossary": glossary(result),
        "coverage": verdict.coverage(result),
        "readings": [
            file.how.replace(str(file.path), name, 1)
            for file, name in zip(result.experiment.source.files, overview.file_names(result), strict=True)
        ],
        "findings": found,
        "top_columns": leaks.top_columns(result),
        "unchecked": findings.unchecked(result),
        "contenders": contenders,
        "chance": chance,
        "metric": metric,
        "metrics": overview.compared_metrics(result),
        "score_axis": scores and charts.interval_axis(scores, score_label),
        "colours": charts.colour_numbers(target) if target.task.has_classes else [],
        "residuals": charts.residual_charts(result) if target.task.is_quantity else {},
        "calibration": charts.calibration_charts(result),
        "brier_floor": target.names and brier_floor(result.truth),
        "operating": alerts.operating_chart(result),
        "negatives_needed": budget and negatives_needed(budget),
        "lines": lines,
        "curves": target.timing and survival.curve_charts(result, lines),
        "rules": leaves.rule_lines(result),
        "tree_legends": texts.legends_of(result, TREE.name),
        "rule_legends": texts.legends_of(result, RULES.name),
        "texts": texts.text_summaries(result),
        "counted_on": leaves.counted_on(result),
        "importances": importances,
        "importance_axis": importances and charts.interval_axis(list(importances.values()), phrases.asked_percent),
        "histograms": {name: charts.histogram(result, name) for name in charted},
        "summaries": _summaries(result),
        "mistakes": None if target.timing else _mistakes(result, top[:3]),
    }
    template = _environment().get_template("report.html")
    for most_characters, most_rows in ROOMS:
        page = template.render(context, most_characters=most_characters, most_rows=most_rows)
        if len(page.encode()) <= MOST_BYTES:
            break
    return page


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("weald.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "prose": _prose,
        "closed": phrases.closed,
        "unbroken": texts.unbroken,
        "clauses": leaves.clauses,
        "model_title": overview.title,
        "asked_percent": phrases.asked_percent,
        "shown": phrases.shown,
        "breakable": _breakable,
        "number": phrases.number,
        "percent": phrases.percent,
        "change": failures.change,
        "counted": counted,
        "listed": listed,
        "settings": overview.describe_settings,
        "trial_score": _trial_score,
        "stacked": charts.stacked,
        "commas": lambda count: f"{count:,.0f}",
    }
    environment.globals |= {
        "ABOUT_SCORES": ABOUT_SCORES,
        "TITLES": TITLES,
        "figure": phrases.figure,
        "interval": phrases.interval,
        "COLOURS": charts.COLOURS,
        "MOST_CAVEATS": MOST_CAVEATS,
        "MOST_MATRIX_CLASSES": MOST_MATRIX_CLASSES,
    }
    return environment


@pass_context
def _prose(context: Context, sentence: str) -> Markup:
    """Turn a sentence's names and folds into HTML. A fold cannot stand in a `<p>`: there, use `closed` first."""
    texts = phrases.FOLD.split(sentence)
    most = context["most_characters"]
    markup = _with_code(texts[0])
    for summary, rest, after in zip(texts[1::3], texts[2::3], texts[3::3], strict=True):
        cut = _TOO_LONG if len(rest) > most else ""
        fold = Markup('<details class="more"><summary>{}</summary>{}{}</details>{}')
        markup += fold.format(summary, _with_code(rest[:most]), cut, _with_code(after))
    return markup


def _with_code(sentence: str) -> Markup:
    pieces = enumerate(sentence.split(phrases.CODE))
    return Markup().join(
        Markup("<code>{}</code>").format(_breakable(text)) if index % 2 else text for index, text in pieces
    )


def _trial_score(trial: Trial) -> str:
    """The loss by which settings were compared, as its metric; squared errors as their root."""
    if trial.metric in ("r2", "rmse"):
        return phrases.number(trial.loss**0.5)
    is_loss = trial.metric in ("mae", "brier")
    return phrases.figure(trial.metric, trial.loss if is_loss else abs(round(1 - trial.loss, 9)))


def _breakable(name: str) -> Markup:
    """A name that breaks between its words, as in Size_Of|Image or Size|Of|Image, and not inside one."""
    return Markup("<wbr>").join(_BETWEEN_WORDS.split(name))


def _cell_texts(values: list[Any]) -> list[str]:
    texts = phrases.distinct_numbers(values)
    return ["(missing)" if value is None else texts[value] for value in values]


def _summaries(result: Result) -> list[tuple[str, ...]]:
    """A row of text for each column: the important ones first, those left out last."""
    experiment = result.experiment
    status = {suspect.column: f"left out: {suspect.reason}" for suspect in experiment.left_out}
    names = list(dict.fromkeys([*result.importances, *experiment.rows.features.columns, *status]))
    rows: list[tuple[str, ...]] = []
    for name in names[: ROOMS[0][1]]:
        summary = summarise(experiment.table[name])
        kind = status.get(name, summary.kind)
        missing = phrases.percent(summary.missing_share, 0)
        values = " · ".join(_cell_texts(summary.typical))
        rows.append((phrases.shown(name), kind, missing, f"{summary.distinct:,}", values))
    return rows


def _mistakes(result: Result, columns: list[str]) -> dict[str, Any]:
    """The recommended model's most confident mistakes, or its largest errors; one from each set of duplicates."""
    experiment = result.experiment
    truth = result.truth
    scored = result.held_out[result.answer]
    wrong = np.flatnonzero(scored.predicted != truth.values)
    if truth.task.is_quantity:
        figures = badness = np.abs(scored.predicted - truth.values)[wrong]
    elif truth.positive is None:
        figures = badness = scored.confidence[wrong]
    else:
        figures = scored.scores[wrong, truth.positive]
        badness = scored.confidence[wrong]
    order = np.argsort(-badness, kind="stable")
    held_out = experiment.split.held_out
    duplicates = experiment.grouping.duplicates[held_out[wrong[order]]]
    first_of_each = np.sort(np.unique(duplicates, return_index=True)[1])
    order = order[first_of_each][:MOST_MISTAKES]
    worst = wrong[order]
    files = overview.file_names(result)
    places = np.flatnonzero(experiment.target.known)[held_out[worst]]
    by_column = [_cell_texts(experiment.table[name].gather(held_out[worst]).to_list()) for name in columns]
    rows = [
        {
            "file": files[experiment.source.file_of_row[place]] if files else None,
            "line": experiment.source.line_of_row[place],
            "actual": truth.decode(truth.values[index]).item(),
            "said": truth.decode(scored.predicted[index]).item(),
            "figure": float(figure),
            "cells": cells,
        }
        for place, index, figure, *cells in zip(places, worst, figures[order], *by_column, strict=True)
    ]
    return {"columns": columns, "rows": rows, "total": len(wrong), "rule": alerts.own_rule(result, result.answer)}
