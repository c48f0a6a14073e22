"""The report: one HTML file that needs no network and reads without JavaScript."""

from functools import cache
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from weald.evaluation.baseline.learners import FOREST
from weald.evaluation.baseline.run import Result
from weald.evaluation.baseline.summaries import summarise
from weald.evaluation.scores.calibration import brier_floor
from weald.report import charts, failures, findings, leaks, overview, phrases
from weald.report.leaves import tree_lines
from weald.report.phrases import TITLES
from weald.report.provenance import Provenance
from weald.wording import counted, listed

# Caps that keep the page under 1 MB, whatever the table.
MOST_SUMMARIES = 1_200
SUMMARY_BYTES = 250_000
MOST_FINDINGS = 60
MOST_CLASSES = 100
MOST_MATRIX_CLASSES = 30
MOST_LEVELS = 24
MOST_MISTAKES = 10
MOST_IMPORTANCES = 15
MOST_HISTOGRAMS = 6


def render_page(result: Result, found: list[findings.Finding], provenance: Provenance) -> str:
    target, metric = result.design.target, overview.main_metric(result)
    contenders = overview.contenders(result)
    scores = [estimate for row in contenders if (estimate := row.scored.estimates[metric])]
    importances = dict(list(result.importances.items())[:MOST_IMPORTANCES])
    top = [name for name, importance in importances.items() if importance.value > 0][:MOST_HISTOGRAMS]
    score_label = phrases.number if metric == "r2" else phrases.asked_percent
    context = {
        "result": result,
        "target": target,
        "options": result.options,
        "provenance": provenance,
        "files": overview.file_names(result),
        "facts": overview.facts(result),
        "verdict": overview.verdict(result),
        "findings": found,
        "top_columns": leaks.top_columns(result),
        "unchecked": findings.unchecked(result),
        "contenders": contenders,
        "metric": metric,
        "metrics": overview.compared_metrics(result) + ["auc"] * (target.positive is not None),
        "score_axis": scores and charts.interval_axis(scores, score_label),
        "colours": charts.colour_numbers(target) if target.task == "classification" else [],
        "residuals": charts.residual_charts(result) if target.task == "regression" else {},
        "calibration": charts.calibration_charts(result),
        "brier_floor": target.names and brier_floor(result.truth),
        "operating": charts.operating_chart(result),
        "base_rate": result.options.base_rate or findings.USUAL_BASE_RATE,
        "lines": tree_lines(result, MOST_LEVELS),
        "importances": importances,
        "importance_axis": importances and charts.interval_axis(list(importances.values()), phrases.asked_percent),
        "histograms": {name: charts.histogram(result, name) for name in top},
        "summaries": _summaries(result),
        "mistakes": _mistakes(result, top[:3]),
    }
    return _environment().get_template("report.html").render(context)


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
        "shown": phrases.shown,
        "number": phrases.number,
        "percent": phrases.percent,
        "change": failures.change,
        "counted": counted,
        "listed": listed,
        "settings": overview.describe_settings,
        "stacked": charts.stacked,
        "commas": lambda count: f"{count:,.0f}",
    }
    environment.globals |= {
        "TITLES": TITLES,
        "figure": phrases.figure,
        "interval": phrases.interval,
        "group_metrics": phrases.group_metrics,
        "COLOURS": charts.COLOURS,
        "MOST_FINDINGS": MOST_FINDINGS,
        "MOST_CLASSES": MOST_CLASSES,
        "MOST_MATRIX_CLASSES": MOST_MATRIX_CLASSES,
    }
    return environment


def _prose(sentence: str) -> Markup:
    pieces = enumerate(sentence.split(phrases.CODE))
    return Markup().join(Markup("<code>{}</code>").format(text) if index % 2 else text for index, text in pieces)


def _summaries(result: Result) -> list[tuple[str, ...]]:
    """A row of text for each column: the important ones first, those left out last."""
    design = result.design
    status = {suspect.column: f"left out: {suspect.reason}" for suspect in design.left_out}
    names = list(dict.fromkeys([*result.importances, *design.rows.features.columns, *status]))
    rows: list[tuple[str, ...]] = []
    budget = SUMMARY_BYTES
    for name in names[:MOST_SUMMARIES]:
        kind, blank, distinct, typical = summarise(design.table[name])[1:]
        values = " · ".join(phrases.shown(phrases.number(value), 22) for value in typical)
        row = (phrases.shown(name, 40), status.get(name, kind), phrases.percent(blank, 0), f"{distinct:,}", values)
        if (budget := budget - len(Markup().join(row).encode())) < 0:
            break
        rows.append(row)
    return rows


def _mistakes(result: Result, columns: list[str]) -> dict[str, Any]:
    """The forest's most confident mistakes, or its largest errors; one from each set of duplicates."""
    design, truth, forest = result.design, result.truth, result.held_out[FOREST.name]
    wrong = np.flatnonzero(forest.predicted != truth.values)
    if truth.task == "regression":
        figures = badness = np.abs(forest.predicted - truth.values)[wrong]
    elif truth.positive is None:
        figures = badness = forest.confidence[wrong]
    else:
        figures, badness = forest.scores[wrong, truth.positive], forest.confidence[wrong]
    order = np.argsort(-badness, kind="stable")
    held_out = design.split.held_out
    if design.duplicates and not design.duplicates.are_natural:
        order = order[np.sort(np.unique(design.duplicates.sets[held_out[wrong[order]]], return_index=True)[1])]
    order = order[:MOST_MISTAKES]
    worst, files = wrong[order], overview.file_names(result)
    places = np.flatnonzero(design.target.known)[held_out[worst]]
    rows = [
        {
            "file": files[design.source.file_of_row[place]] if files else None,
            "line": design.source.line_of_row[place],
            "actual": truth.decode(truth.values[index]).item(),
            "said": truth.decode(forest.predicted[index]).item(),
            "figure": float(figure),
            "cells": [design.table[name][int(held_out[index])] for name in columns],
        }
        for place, index, figure in zip(places, worst, figures[order], strict=True)
    ]
    return {"columns": columns, "rows": rows, "total": len(wrong)}
