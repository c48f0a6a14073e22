"""What `weald evaluate` prints: plain tables, or a record for JSON."""

from collections.abc import Iterator
from typing import Any

from weald.evaluation.baseline.scoring import COVERAGE
from weald.evaluation.evaluated import Evaluated
from weald.export.rule_list import rule_table, rule_texts
from weald.report import failures, survival
from weald.report.phrases import TITLES, figure, interval, percent, shown
from weald.report.records import figures_record

_WIDEST_CONFUSION = 8  # classes
_LONGEST_CLASS = 20  # characters
_LONGEST_GROUP = 24


def evaluation_record(found: Evaluated) -> dict[str, Any]:
    truth = found.truth
    record: dict[str, Any] = {"target": truth.name, "rows": len(truth.values)}
    if truth.task.has_classes:
        record["positive"] = None if truth.positive is None else truth.names[truth.positive]
    if truth.timing:
        record |= survival.timing_record(truth.timing)
    record |= figures_record(found.scored)
    if found.horizon_calibration:
        record["calibration"] = survival.horizon_record(found.horizon_calibration)
    record["shifted"] = failures.shift_records(found.shifts)
    record["lean"] = failures.lean_record(found.lean)
    if (counts := found.rule_counts) is not None:
        by_rule = zip(rule_texts(found.model), counts.caught, counts.false_alarms, strict=True)
        record["rules"] = [{"rule": text, "caught": caught, "false_alarms": alarms} for text, caught, alarms in by_rule]
    if found.calibration:
        record["calibration"] = failures.calibration_record(found.calibration)
    if found.by is not None:
        groups = {label: {"rows": len(one.predicted)} | figures_record(one) for label, one in found.groups.items()}
        record["by"] = {found.by: groups}
    return record


def evaluation_text(found: Evaluated) -> str:
    return "\n\n".join("\n".join(lines) for lines in _blocks(found) if lines)


def _blocks(found: Evaluated) -> Iterator[list[str]]:
    truth = found.truth
    metrics = found.scored.metrics
    alert = "" if truth.positive is None else f", positive class {truth.names[truth.positive]!r}"
    if truth.timing:
        yield [f"Target: {failures.plain(survival.target_text(truth))}"]
    else:
        yield [f"{len(truth.values):,} rows, target {truth.name!r}{alert}"]
    yield _figures(found)
    if at_horizon := found.horizon_calibration:
        if sentence := survival.calibration_text(truth.timed, at_horizon, "model"):
            yield [failures.plain(sentence)]
        yield _table([["Risk", "Rows", "Expected", "Observed", "95% interval"], *survival.risk_group_rows(at_horizon)])
    if truth.task.has_classes:
        yield from _classes(metrics)
    if found.rule_counts is not None:
        yield rule_table(found.rule_counts, rule_texts(found.model))
    if found.scored.bounds is not None:
        held = f"Its {COVERAGE:.0%} intervals hold the truth in {percent(metrics['coverage'])} of these rows"
        yield [f"{held}; their median width is {figure('mae', metrics['interval_width'])}."]
    if found.calibration:
        counts = failures.observed_and_expected(found.calibration, truth.positive is not None)
        yield [f"Observed against the scores: {counts}."]
    if found.by is not None:
        yield _groups(found.by, found)
    if found.lean:
        yield [failures.plain(failures.lean_sentence(found.lean, "model"))]
    if found.shifts:
        yield [failures.shift_notice(found.shifts)]


def _figures(found: Evaluated) -> list[str]:
    scored = found.scored
    rows = [["", "", "95% interval"]]
    for metric in *found.truth.shown_metrics, "auc", "brier":
        if metric in scored.metrics:
            bounds = interval(metric, scored.estimates.get(metric))
            rows.append([TITLES[metric], figure(metric, scored.metrics[metric]), bounds])
    return _table(rows)


def _classes(metrics: dict[str, Any]) -> Iterator[list[str]]:
    """Each class's figures and, for a few classes, the confusion matrix."""
    names = [shown(name, _LONGEST_CLASS) for name in metrics["per_class"]]
    rows = [["Class", "Rows", "Precision", "Recall", "F1"]]
    for name, row in zip(names, metrics["per_class"].values(), strict=True):
        rows.append([name, f"{row['rows']:,}", *(percent(row[key]) for key in ("precision", "recall", "f1"))])
    yield _table(rows)
    if len(names) <= _WIDEST_CONFUSION:
        counts = [[name, *map("{:,}".format, row)] for name, row in zip(names, metrics["confusion"], strict=True)]
        yield _table([["Truth \\ predicted", *names], *counts])


def _groups(column: str, found: Evaluated) -> list[str]:
    first, *others = [metric for metric in found.truth.group_metrics if metric in found.scored.metrics]
    rows = [[shown(column, _LONGEST_GROUP), "Rows", TITLES[first], "95% interval", *(TITLES[key] for key in others)]]
    for label, scored in found.groups.items():
        lead = figure(first, scored.metrics[first])
        rest = [figure(metric, scored.metrics[metric]) for metric in others]
        bounds = interval(first, scored.estimates[first], compact=True)
        rows.append([shown(label, _LONGEST_GROUP), f"{len(scored.predicted):,}", lead, bounds, *rest])
    return _table(rows)


def _table(rows: list[list[str]]) -> list[str]:
    """Lay out rows of text, with the first column aligned left and the others right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]).rstrip() for first, *rest in rows]
