"""The one-screen summary."""

import io
import textwrap
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TextIO

from rich.console import Console
from rich.table import Table
from rich.text import Text

from weald.evaluation.baseline.learners import DUMMY, FOREST, TREE
from weald.evaluation.baseline.run import Result
from weald.report import overview
from weald.report.failures import observed_and_expected
from weald.report.findings import Finding
from weald.report.leaks import top_columns
from weald.report.leaves import Line, tree_lines
from weald.report.phrases import CODE, TITLES, figure, group_metrics, interval, number, percent, shown
from weald.wording import counted, listed

WIDTH = 80
MOST_FINDINGS = 5
MOST_CLASSES = 6
MOST_GROUPS = 9
MOST_LEVELS = 5
MOST_BRANCHES = 20

_GLUE = "\N{BRAILLE PATTERN BLANK}"  # a space that Rich does not break at, so that options can be copied
_CUT = "see report"
_ENDS = ((0, "Says"), (1, "Held out"))
_SHORT_TITLES = {"false_positives": "FP", "false_negatives": "FN", "false_positive_rate": "FP rate"}


def summary(result: Result, found: list[Finding], written: str | None = None, stream: TextIO | None = None) -> str:
    """The screen as text; in colour if it is meant for a `stream` that is a terminal."""
    console = Console(file=stream or io.StringIO(), width=WIDTH, force_jupyter=False)
    with console.capture() as screen:
        for part in _parts(result, found, written):
            console.print(part, "")
    return "\n".join(line.rstrip() for line in screen.get().replace(_GLUE, " ").splitlines()).rstrip()


def _parts(result: Result, found: list[Finding], written: str | None) -> list[Table]:
    files = listed([shown(name) for name in overview.file_names(result)], 3)
    facts = overview.facts(result)
    facts["Data"] = ": ".join(filter(None, [files, facts["Data"]]))
    left_out = [finding for finding in found if finding.kind not in ("handled", "check")]
    top = [
        *facts.items(),
        *_labelled("Left out", left_out),
        *_labelled("Rows", [finding for finding in found if finding.kind == "handled"]),
    ]
    bottom = [
        ("Top", top_columns(result, with_score=result.suspected != list(result.importances)[:1])),
        ("Verdict", " ".join(overview.short_verdict(result))),
        *_brier(result),
        *_labelled("Check", [finding for finding in found if finding.kind == "check"]),
        *([("Wrote", written)] if written else []),
    ]
    return [_block(top), _comparison(result), *_per_class(result), *_per_group(result), _tree(result), _block(bottom)]


def _labelled(label: str, found: list[Finding]) -> Iterator[tuple[str, str]]:
    texts = [f"{finding.evidence} {finding.action}".strip() for finding in found]
    if len(texts) > MOST_FINDINGS + 1:
        texts[MOST_FINDINGS:] = [f"The report has {len(texts) - MOST_FINDINGS:,} more."]
    for index, text in enumerate(texts):
        yield "" if index else label, text


def _block(lines: Sequence[tuple[str, str]]) -> Table:
    table = Table.grid(padding=(0, 1))
    table.add_column(width=8, style="bold")
    table.add_column(overflow="fold")
    for label, sentence in lines:
        pieces = (
            (text.replace(" ", _GLUE), "cyan") if index % 2 else text for index, text in enumerate(sentence.split(CODE))
        )
        table.add_row(Text(label or "·".rjust(8), "yellow" if label == "Left out" else ""), Text.assemble(*pieces))
    return table


def _figures(title: str, headings: Sequence[str]) -> Table:
    table = Table(box=None, pad_edge=False, padding=(0, 1), collapse_padding=True, width=WIDTH)
    table.add_column(title, no_wrap=True)
    for heading in headings:
        table.add_column(heading, justify="right", no_wrap=True, min_width=4)
    return table


def _comparison(result: Result) -> Table:
    metrics = overview.compared_metrics(result)
    table = _figures("Held out", [_SHORT_TITLES.get(metric, TITLES[metric]) for metric in metrics])
    for row in overview.contenders(result):
        values = [row.value(metric) for metric in metrics]
        if row.is_leaky:
            table.add_row(f"leaky {row.name}", *values, style="yellow")
            continue
        table.add_row(row.name, *values, style="bold green" if row.name in result.leaders else "")
        if row.name != DUMMY.name:
            table.add_row("  95% range", *(row.interval(metric) for metric in metrics), style="dim")
    return table


def _per_class(result: Result) -> Iterator[Table]:
    if result.truth.task == "regression" or result.truth.positive is not None:
        return
    best = result.ranking[0]
    rows = result.held_out[best].metrics["per_class"]
    hardest = sorted(rows, key=lambda name: rows[name]["f1"] or 0)[: MOST_CLASSES - 1]
    is_short = len(rows) <= MOST_CLASSES
    title = f"The {best} by class" if is_short else f"The {best}'s hardest classes"
    table = _figures(title, ["Rows", "Precision", "Recall", "F1"])
    for name in rows if is_short else hardest:
        shares = (percent(rows[name][metric]) for metric in ("precision", "recall", "f1"))
        table.add_row(Text(shown(name, 36)), f"{rows[name]['rows']:,}", *shares)
    yield table


def _per_group(result: Result) -> Iterator[Table]:
    best, has_classes = result.ranking[0], result.truth.task == "classification"
    first, *others = group_metrics(has_classes, result.truth.positive is not None)
    for column, groups in result.diagnosis.breakdowns.items():
        scores, title = {label: scored[best] for label, scored in groups.items()}, f"The {best} by {shown(column, 12)}"
        if len(scores) > MOST_GROUPS:
            worst = sorted(scores, key=lambda label: scores[label].metrics[first], reverse=not has_classes)
            title += f": worst of {len(scores)}"
            scores = {label: scores[label] for label in worst[: MOST_GROUPS - 3]}
        table = _figures("", ["Rows", TITLES[first], "95% range", *(_SHORT_TITLES.get(m, TITLES[m]) for m in others)])
        table.columns[0].header, table.columns[0].no_wrap = Text(title), False
        for label, scored in scores.items():
            lead, *rest = (figure(metric, scored.metrics[metric]) for metric in (first, *others))
            bounds = Text(interval(first, scored.estimates[first], compact=True), "dim")
            table.add_row(Text(shown(label, 24)), f"{len(scored.predicted):,}", lead, bounds, *rest)
        yield table


def _brier(result: Result) -> Iterator[tuple[str, str]]:
    if result.truth.positive is not None and (calibration := result.diagnosis.calibrations.get(FOREST.name)):
        score = figure("brier", result.held_out[FOREST.name].metrics["brier"])
        yield "Brier", f"{score} for the forest; {observed_and_expected(calibration, has_positive=True)}"


def _tree(result: Result) -> Table:
    has_classes = result.truth.task == "classification"
    lines = _within_a_screen(tree_lines(result, MOST_LEVELS))
    ends = [_leaf(line, result) for line in lines]
    room = WIDTH - 4 - sum(max(len(heading), *(end[i].cell_len for end in ends if end)) for i, heading in _ENDS)
    table = Table(box=None, pad_edge=False, padding=(0, 1), width=WIDTH)
    settings = overview.describe_settings(result.final[TREE.name].settings)
    table.add_column(Text.assemble("Tree     ", (settings, "not bold")), ratio=1, overflow="fold")
    for index, heading in _ENDS:
        table.add_column(heading, no_wrap=True, justify="left" if has_classes and not index else "right")
    for line, end in zip(lines, ends, strict=True):
        table.add_row(_branch(line, room), *end)
    return table


def _within_a_screen(lines: list[Line]) -> list[Line]:
    """Of a tall tree, the last forks that the fewest rows reach are left to the report."""
    while len(lines) > MOST_BRANCHES:
        leaves = [line.leaf for line in lines]
        forks = {i: (a, b) for i, (a, b) in enumerate(pairwise(leaves[1:])) if not leaves[i] and a and b}
        fork, (left, right) = min(forks.items(), key=lambda item: sum(leaf.rows for leaf in item[1]))
        rows = left.rows + right.rows
        mean = sum((leaf.mean or 0) * leaf.rows for leaf in (left, right)) / max(rows, 1)
        both = left._replace(says=_CUT, rows=rows, right=left.right + right.right, mean=mean)
        lines = [*lines[:fork], lines[fork]._replace(leaf=both), *lines[fork + 3 :]]
    return lines


def _branch(line: Line, room: int) -> Text:
    """A condition behind its twigs; wrapped, because a rule cut short would be another rule."""
    trunk = "".join("│  " if continues else "   " for continues in line.continues)
    twigs = trunk[:-3] + ("├─ " if line.continues[-1] else "└─ ")
    first, *rest = textwrap.wrap(line.condition, max(10, room - len(trunk)), break_on_hyphens=False)
    more = (piece for text in rest for piece in (("\n" + trunk, "dim"), text))
    return Text.assemble((twigs, "dim"), first, *more)


def _leaf(line: Line, result: Result) -> list[Text]:
    if (leaf := line.leaf) is None:
        return []
    if leaf.label is None:
        tally = f"{counted(leaf.rows, 'row')}, mean {number(leaf.mean, 3)}" if leaf.rows else "no rows"
        return [Text(leaf.says, "cyan"), Text(tally, "dim")]
    colour = "dim" if leaf.says is _CUT else "magenta" if leaf.label == result.truth.positive else "cyan"
    return [
        Text(shown(leaf.says, 20), colour),
        Text(f"{leaf.right:,}/{leaf.rows:,} right" if leaf.rows else "no rows", "dim"),
    ]
