"""The results for programs: what metrics.json and predictions.csv hold."""

import json
import re
from math import isfinite
from typing import Any

import numpy as np
import polars as pl

from weald.data.tasks import MOST_SCORED_CLASSES
from weald.evaluation.baseline.ablation import Ablation
from weald.evaluation.baseline.regrouping import BothWays
from weald.evaluation.baseline.result import Result
from weald.evaluation.baseline.scoring import HeldOut
from weald.evaluation.scores.intervals import Estimate
from weald.learners import RULES
from weald.report import survival
from weald.report.failures import calibration_record, lean_record, plain, shift_records
from weald.report.findings import field_precision
from weald.report.leaks import warned
from weald.report.leaves import clauses, counted_on, rule_lines
from weald.report.omissions import Finding, line_runs, omitted_rows
from weald.report.overview import file_names
from weald.report.provenance import Provenance
from weald.report.verdict import verdict


def metrics_record(result: Result, found: list[Finding], provenance: Provenance) -> dict[str, Any]:
    experiment = result.experiment
    target = result.experiment.target
    split = result.experiment.split
    return {
        "task": target.task,
        "target": target.name,
        **(survival.timing_record(target.timing) if target.timing else {}),
        "classes": target.names or None,
        "positive": None if target.positive is None else target.names[target.positive],
        "rows": len(experiment.rows),
        "rows_without_target": target.n_missing,
        "repeated_rows": experiment.grouping.relations and experiment.grouping.relations.n_repeats,
        "features": experiment.rows.features.columns,
        "left_out": [{"column": s.column, "reason": s.reason, "evidence": s.evidence} for s in experiment.left_out],
        "left_out_rows": [
            {"reason": reason, "file": file, "lines": ",".join(runs)}
            for reason, places in omitted_rows(result).items()
            for file, runs in line_runs(result, places).items()
        ],
        "shifted": shift_records(result.diagnosis.shifts),
        "lean": lean_record(result.diagnosis.lean),
        "warned": [{"column": s.column, "reason": s.evidence} for s in warned(result)],
        "split": {
            "kind": split.kind,
            "folds": len(split.folds),
            "training_rows": len(experiment.rows if split.is_cross_validation else split.folds[0].train),
            "held_out_rows": len(result.truth.values),
        },
        "max_fpr": result.options.max_fpr,
        "base_rate": result.options.base_rate,
        "models": {name: _model(result, name) for name in result.held_out},
        "metric": experiment.metric,
        "answer": result.answer,
        "both_ways": [_both_ways(ways, experiment.metric) for ways in result.both_ways],
        "with_leaks": {name: figures_record(scored) for name, scored in result.with_leaks.items()},
        **_breakdowns(result),
        "without": [_ablation(names, ablation) for names, ablation in result.ablations.items()],
        "importances": {name: _estimate(importance) for name, importance in result.importances.items()},
        "verdict": [plain(sentence) for sentence in verdict(result)],
        "findings": [plain(f"{f.evidence} {f.action}".strip()) for f in found],
        "seed": result.options.seed,
        "command": provenance.command,
        "versions": provenance.versions,
        "sha256": provenance.hashes,
    }


def metrics_json(record: dict[str, Any]) -> str:
    """The record as JSON, with each row of a confusion matrix on one line."""
    return re.sub(r"\n +(?=\d+,?\n)", "", json.dumps(record, indent=2, allow_nan=False)) + "\n"


def _model(result: Result, name: str) -> dict[str, Any]:
    selected = result.final[name]
    record = figures_record(result.held_out[name]) | {"settings": selected.settings, "threshold": selected.threshold}
    if calibration := result.diagnosis.calibrations.get(name):
        record["calibration"] = calibration_record(calibration)
    if at_horizon := result.diagnosis.horizon_calibrations.get(name):
        record["calibration"] = survival.horizon_record(at_horizon)
    if name == RULES.name:
        record["counted_on"] = counted_on(result).lower()
        record["rules"] = [
            {"rule": " and ".join(clauses(conditions)), "caught": caught, "false_alarms": false_alarms}
            for conditions, caught, false_alarms in rule_lines(result)
        ]
    if result.options.base_rate:
        field = field_precision(result, name, result.options.base_rate)
        record["precision_at_base_rate"] = field and _estimate(field)
    if len(selected.trials) > 1:
        record["trials"] = [
            {"settings": t.settings, "loss": t.loss, "ties_best": t.behind_best.may_be_zero, "chosen": t.is_chosen}
            for t in selected.trials
        ]
    return record


def _breakdowns(result: Result) -> dict[str, Any]:
    """`by` for --by, and `group` for a --group with too few values."""
    found = result.diagnosis.breakdowns
    return {
        option: {column: {label: _group(scored) for label, scored in found[column].items()}}
        for option, column in result.experiment.named.items()
        if option == "by" or (option == "group" and result.has_few_groups)
    }


def _group(scored: dict[str, HeldOut]) -> dict[str, Any]:
    rows = len(next(iter(scored.values())).predicted)
    return {"rows": rows, "models": {name: figures_record(one) for name, one in scored.items()}}


def figures_record(scored: HeldOut) -> dict[str, Any]:
    return scored.metrics | {"intervals": {name: e and _bounds(e) for name, e in scored.estimates.items()}}


def _ablation(names: tuple[str, ...], ablation: Ablation) -> dict[str, Any]:
    keys = [
        key for key in ("accuracy", "auc", "r2", "concordance", "integrated_brier") if key in ablation.without.metrics
    ]
    without = {key: ablation.without.metrics[key] for key in keys}
    with_all = {key: ablation.with_all.metrics[key] for key in keys}
    return {"columns": list(names), "quick": ablation.is_quick, "without": without, "with": with_all}


def _both_ways(ways: BothWays, metric: str) -> dict[str, Any]:
    return {
        "columns": ways.guess.ids or ways.guess.shared,
        "headline": "new_groups" if ways.is_cautious else "like_these",
        "differ": ways.differ(metric),
        "like_these": figures_record(ways.like_these),
        "new_groups": figures_record(ways.new_groups),
    }


def _estimate(estimate: Estimate) -> dict[str, Any]:
    return {"value": estimate.value, "interval": _bounds(estimate)}


def _bounds(estimate: Estimate) -> list[float | None]:
    return [bound if isfinite(bound) else None for bound in estimate[1:]]


def predictions_table(result: Result) -> pl.DataFrame:
    """Every held-out row, in the order of the input: where it is, the truth, and what each model said."""
    experiment = result.experiment
    truth = result.truth
    places = np.flatnonzero(experiment.target.known)[experiment.split.held_out]
    columns: dict[str, Any] = {"row": places}
    if names := file_names(result):
        files = pl.Series(names).gather(experiment.source.file_of_row[places])
        columns = {"file": files, "line": experiment.source.line_of_row[places]}
    if experiment.split.is_cross_validation:
        sizes = [len(fold.test) for fold in experiment.split.folds]
        columns["fold"] = np.repeat(np.arange(len(sizes)) + 1, sizes)
    if truth.timing:
        return pl.DataFrame(columns | survival.prediction_columns(result))[np.argsort(places)]
    columns["actual"] = truth.labels
    columns |= {name: truth.decode(scored.predicted) for name, scored in result.held_out.items()}
    for name in [name for name in result.models if name != RULES.name]:
        if (bounds := result.held_out[name].bounds) is not None:
            columns[f"{name}_low"], columns[f"{name}_high"] = bounds.T
        if len(truth.names) > MOST_SCORED_CLASSES:
            columns[f"{name}_p"] = result.held_out[name].confidence
            continue
        for index, label in enumerate(truth.names):
            if truth.positive in (None, index):
                columns[f"{name}_p_{label}"] = result.held_out[name].scores[:, index]
    return pl.DataFrame(columns)[np.argsort(places)]
