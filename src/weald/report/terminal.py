"""The one-screen summary."""

import io
import textwrap
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import TextIO

from rich.console import Console
from rich.table import Table
from rich.text import Text

from weald.evaluation.baseline.result import Result
from weald.evaluation.scores.catalogue import METRICS
from weald.learners import FOREST, RULES, TREE
from weald.report import overview, survival, verdict
from weald.report.failures import observed_and_expected
from weald.report.leaks import top_columns, without_top_columns
from weald.report.leaves import Leaf, Line, Rule, clauses, counted_on, rule_lines, tree_lines
from weald.report.omissions import Finding
from weald.report.phrases import (
    CODE,
    TITLES,
    closed,
    figure,
    interval,
    number,
    percent,
    shown,
    told_apart,
)
from weald.report.texts import legends_of
from weald.wording import counted, listed

WIDTH = 80
HEIGHT = 44
MOST_FINDINGS = 5
MOST_CLASSES = 6
MOST_GROUPS = 9
MOST_LEVELS = 5
FEWEST_BRANCHES = 6  # before findings give way

_GLUE = "\N{BRAILLE PATTERN BLANK}"  # a space that Rich does not break at, so that options can be copied
_RANGE = "  95% range"
_TERMS_EACH_WAY = 2  # of a score, so that they fit on one line
_NARROWEST = 4
_FIRST_TO_GO = ("f1", "precision", "auc", "false_positive_rate")
_PADDING = 4  # between the three columns of a tree
_LONGEST_FILE = 60  # characters, as are the next three
_LONGEST_GROUP = 24
_LONGEST_COLUMN = 12
_LONGEST_CLASS = 20


def summary(result: Result, found: list[Finding], written: str | None = None, stream: TextIO | None = None) -> str:
    """The screen as text, the verdict and the warnings first; in colour if `stream` is a terminal.

    What does not fit is left to the report: first the small branches, and then the last findings.
    """
    console = Console(file=stream or io.StringIO(), width=WIDTH, force_jupyter=False)

    def lines(*parts: Table) -> list[str]:
        with console.capture() as screen:
            for part in parts:
                console.print(part, "")
        return [line.rstrip() for line in screen.get().replace(_GLUE, " ").splitlines()]

    figures = lines(_comparison(result), *_thresholds(result), *_per_class(result), *_per_group(result))
    shorten = overview.shortener(result)
    for most in range(MOST_FINDINGS, 0, -1):
        top = lines(_block(_verdict(result, found, most), shorten), _block(_top(result, found, most), shorten))
        bottom = lines(_block(_bottom(result, found, most, written), shorten))
        room = HEIGHT + 1 - len(top + figures + bottom)
        if room >= FEWEST_BRANCHES + 2:
            break
    model = next((shape for shape in map(lines, _readable_model(result)) if len(shape) <= room), [])
    return "\n".join(top + figures + model + bottom).rstrip()


def _verdict(result: Result, found: list[Finding], most: int) -> list[tuple[str, str]]:
    return [
        ("Verdict", " ".join(verdict.short_verdict(result))),
        *_labelled("Check", [finding for finding in found if finding.kind == "check"], most),
    ]


def _top(result: Result, found: list[Finding], most: int) -> list[tuple[str, str]]:
    files = listed([shown(name, _LONGEST_FILE) for name in overview.file_names(result)], 3)
    facts = overview.facts(result)
    facts["Data"] = ": ".join(filter(None, [files, facts["Data"]]))
    return [
        *facts.items(),
        *_labelled("Left out", [finding for finding in found if finding.is_left_out], most),
        *_labelled("Rows", [finding for finding in found if finding.kind == "handled"], most),
    ]


def _bottom(result: Result, found: list[Finding], most: int, written: str | None) -> list[tuple[str, str]]:
    lines = [
        ("Columns", f"{top_columns(result)} {without_top_columns(result)}".strip()),
        ("Brier", _brier(result) if most == MOST_FINDINGS else ""),
        ("Horizon", _at_horizon(result)),
        ("Interval", verdict.coverage(result)),
        *_labelled("Advice", [finding for finding in found if finding.kind == "advice"], most),
        ("Wrote", written),
    ]
    return [(label, text) for label, text in lines if text]


def _labelled(label: str, found: list[Finding], most: int) -> Iterator[tuple[str, str]]:
    texts = [f"{finding.evidence} {finding.action}".strip() for finding in found]
    if len(texts) > most:
        texts[most:] = [f"The report has {len(texts) - most:,} more."]
    for index, text in enumerate(texts):
        yield "" if index else label, text


def _block(lines: Sequence[tuple[str, str]], shorten: Callable[[str], str]) -> Table:
    table = Table.grid(padding=(0, 1))
    table.add_column(width=8, style="bold")
    table.add_column(overflow="fold")
    for label, sentence in lines:
        pieces = (
            (text.replace(" ", _GLUE), "cyan") if index % 2 else text
            for index, text in enumerate(shorten(closed(sentence)).split(CODE))
        )
        table.add_row(Text(label or "·".rjust(8), "yellow" if label == "Left out" else ""), Text.assemble(*pieces))
    return table


def _figures(title: str, headings: Sequence[str]) -> Table:
    table = Table(box=None, pad_edge=False, padding=(0, 1), collapse_padding=True, width=WIDTH)
    table.add_column(title, no_wrap=True)
    for heading in headings:
        table.add_column(heading, justify="right", no_wrap=True, min_width=_NARROWEST)
    return table


def _comparison(result: Result) -> Table:
    """The table of held-out scores.

    What does not fit is left to the report: first the intervals of the lesser metrics, and then those metrics.
    """
    ranking = result.experiment.metric
    cells = {metric: _comparison_cells(result, metric) for metric in overview.compared_metrics(result)}
    labels = [label for label, _ in _comparison_rows(result)]

    def is_too_wide() -> bool:
        widths = [max(_NARROWEST, *map(len, texts)) + 1 for texts in cells.values()]
        return max(map(len, labels)) + sum(widths) > WIDTH

    lesser = [metric for metric in _FIRST_TO_GO if metric in cells and metric != ranking]
    is_shortened = is_too_wide()
    for metric in lesser:
        if is_too_wide():
            cells[metric] = _comparison_cells(result, metric, has_intervals=False)
    for metric in lesser:
        if is_too_wide():
            del cells[metric]
    table = _figures("Held out", [texts[0] for texts in cells.values()])
    for index, (label, row) in enumerate(_comparison_rows(result), 1):
        style = _row_style(result, label, row)
        table.add_row(label, *(texts[index] for texts in cells.values()), style=style)
    if is_shortened:
        table.caption = Text("  The report has the ranges and scores that do not fit here.", "dim", justify="left")
    return table


def _row_style(result: Result, label: str, row: overview.TableRow) -> str:
    if label == _RANGE:
        return "dim"
    if row.is_leaky:
        return "yellow"
    return "bold green" if row.name in result.leaders else ""


def _comparison_rows(result: Result) -> Iterator[tuple[str, overview.TableRow]]:
    for row in overview.contenders(result):
        yield f"leaky {row.name}" if row.is_leaky else row.name, row
        if not row.is_leaky and row.name in (result.readable, result.rival):
            yield _RANGE, row


def _comparison_cells(result: Result, metric: str, has_intervals: bool = True) -> list[str]:
    """A column, with its heading."""
    texts = [METRICS[metric].heading]
    for label, row in _comparison_rows(result):
        if label != _RANGE:
            texts.append(row.value(metric))
        else:
            texts.append(row.interval(metric) if has_intervals else "")
    return texts


def _thresholds(result: Result) -> Iterator[Table]:
    if thresholds := overview.thresholds(result):
        table = Table(box=None, pad_edge=False, padding=(0, 2), show_header=False)
        table.add_row(Text("Model", "bold"), *thresholds)
        table.add_row(Text("Alerts on scores", "bold"), *thresholds.values())
        yield table


def _per_class(result: Result) -> Iterator[Table]:
    if not result.truth.task.has_classes or result.truth.positive is not None:
        return
    best = overview.title(result.answer)
    rows = result.held_out[result.answer].metrics["per_class"]
    hardest = sorted(rows, key=lambda name: rows[name]["f1"] or 0)[: MOST_CLASSES - 1]
    is_short = len(rows) <= MOST_CLASSES
    title = f"The {best} by class" if is_short else f"The {best}'s hardest classes"
    table = _figures(title, ["Rows", "Precision", "Recall", "F1"])
    names = told_apart(rows, overview.SHORT_NAME)
    for name in rows if is_short else hardest:
        shares = (percent(rows[name][metric]) for metric in ("precision", "recall", "f1"))
        table.add_row(Text(names[name]), f"{rows[name]['rows']:,}", *shares)
    yield table


def _per_group(result: Result) -> Iterator[Table]:
    best = result.answer
    first, *others = result.truth.group_metrics
    for column, groups in result.diagnosis.breakdowns.items():
        scores = {label: scored[best] for label, scored in groups.items()}
        names = told_apart(groups, _LONGEST_GROUP)
        title = f"The {overview.title(best)} by {shown(column, _LONGEST_COLUMN)}"
        if len(scores) > MOST_GROUPS:
            scored_labels = [label for label in scores if scores[label].metrics[first] is not None]
            is_error = result.truth.task.is_quantity
            worst = sorted(scored_labels, key=lambda label: scores[label].metrics[first], reverse=is_error)
            title += f": worst of {len(scores)}"
            scores = {label: scores[label] for label in worst[: MOST_GROUPS - 3]}
        table = _figures("", ["Rows", TITLES[first], "95% range", *(METRICS[m].heading for m in others)])
        table.columns[0].header = Text(title)
        table.columns[0].no_wrap = False
        for label, scored in scores.items():
            lead = figure(first, scored.metrics[first])
            rest = [figure(metric, scored.metrics[metric]) for metric in others]
            bounds = Text(interval(first, scored.estimates[first], compact=True), "dim")
            table.add_row(Text(names[label]), f"{len(scored.predicted):,}", lead, bounds, *rest)
        yield table


def _at_horizon(result: Result) -> str:
    """The calibration in a sentence, unless a finding gives it."""
    calibration = result.diagnosis.horizon_calibrations.get(FOREST.name)
    if calibration is None or calibration.is_off:
        return ""
    return survival.calibration_text(result.truth.timed, calibration, "forest")


def _brier(result: Result) -> str:
    name = result.rival
    if result.truth.positive is None or not (calibration := result.diagnosis.calibrations.get(name)):
        return ""
    score = figure("brier", result.held_out[name].metrics["brier"])
    return (
        f"The {overview.title(name)}'s probabilities have a mean squared error of {score}; "
        f"{observed_and_expected(calibration, has_positive=True)}."
    )


def _readable_model(result: Result) -> Iterator[Table]:
    """Yield the tree or the rules whole, and then ever shorter."""
    if result.readable == RULES.name and (rules := rule_lines(result)):
        for count in range(len(rules), 0, -1):
            conditions = [condition for rule in rules[:count] for condition in rule.conditions]
            yield _with_legends(
                _rules(result, rules, count), legends_of(result, RULES.name, _TERMS_EACH_WAY), conditions
            )
        yield _rules(result, rules, 1)
        return
    if result.never_alerts(TREE.name):
        return
    lines = tree_lines(result, MOST_LEVELS)
    legends = legends_of(result, TREE.name, _TERMS_EACH_WAY)
    while True:
        yield _with_legends(_tree(result, lines), legends, [line.condition for line in lines])
        if len(lines) <= 2:
            break
        lines = _without_smallest_split(lines)
    yield _tree(result, lines)


def _with_legends(table: Table, legends: list[str], conditions: list[str]) -> Table:
    """Say below a model what the scores in its conditions are made of."""
    subjects = {condition.rpartition(" ")[0].rpartition(" ")[0] for condition in conditions}
    if own := [legend for legend in legends if legend.startswith(tuple(f"{subject}: " for subject in subjects))]:
        table.caption = Text("\n".join(own), "dim", justify="left")
    return table


def _rules(result: Result, rules: list[Rule], count: int) -> Table:
    table = Table(box=None, pad_edge=False, padding=(0, 1), collapse_padding=True, width=WIDTH)
    table.add_column()
    heading = f"Rules: alert if any holds. Counts are of {counted_on(result).lower().replace(' ', '-')} rows"
    table.add_column(heading, ratio=1, overflow="fold")
    for heading in "Caught", "FP":
        table.add_column(heading, no_wrap=True, justify="right")
    for index, rule in enumerate(rules[:count], 1):
        text = Text(" and ".join(clauses(rule.conditions)))
        table.add_row(Text(str(index), "dim"), text, f"{rule.caught:,}", f"{rule.false_alarms:,}")
    if rest := rules[count:]:
        totals = sum(rule.caught for rule in rest), sum(rule.false_alarms for rule in rest)
        table.add_row(
            "",
            f"{counted(len(rest), 'more rule')}, listed in the report",
            *(f"{total:,}" for total in totals),
            style="dim",
        )
    return table


def _tree(result: Result, lines: list[Line]) -> Table:
    has_classes = result.truth.task.has_classes
    timing = result.truth.timing
    headings = (f"At {number(timing.horizon)}" if timing else "Predicts", counted_on(result))
    names = told_apart(result.truth.names, _LONGEST_CLASS)
    ends = [_leaf(line, result, names) for line in lines]
    widths = [max(len(heading), *(end[i].cell_len for end in ends if end)) for i, heading in enumerate(headings)]
    room = WIDTH - _PADDING - sum(widths)
    table = Table(box=None, pad_edge=False, padding=(0, 1), width=WIDTH)
    chosen = result.final[TREE.name].settings
    settings = overview.describe_settings({key: chosen[key] for key in ("max_depth", "lookahead") if key in chosen})
    if any(line.leaf and (line.leaf.parts or len(line.leaf.span) > 1) for line in lines):
        settings += "; shortened"
    table.add_column(Text.assemble("Tree     ", (settings, "not bold")), ratio=1, overflow="fold")
    for index, heading in enumerate(headings):
        table.add_column(heading, no_wrap=True, justify="left" if has_classes and not index else "right")
    for line, end in zip(lines, ends, strict=True):
        table.add_row(_branch(line, room), *end)
    return table


def _without_smallest_split(lines: list[Line]) -> list[Line]:
    """Fold the last split that the fewest rows reach into one line, leaving it to the report."""
    leaves = [line.leaf for line in lines]
    splits = {i: (a, b) for i, (a, b) in enumerate(pairwise(leaves[1:])) if not leaves[i] and a and b}
    split, (left, right) = min(splits.items(), key=lambda item: sum(leaf.rows for leaf in item[1]))
    span = left.span + right.span
    both = left._replace(rows=left.rows + right.rows, right=left.right + right.right, mean=None, span=span)
    if left.events is not None and right.events is not None:
        says = f"{percent(min(span), 0)} to {percent(max(span), 0)}"
        both = both._replace(says=says, events=left.events + right.events)
    elif span:
        both = both._replace(says=f"{number(min(span), 3)} to {number(max(span), 3)}")
    else:
        both = both._replace(parts=(*(left.parts or [left]), *(right.parts or [right])))
    return [*lines[:split], lines[split]._replace(leaf=both), *lines[split + 3 :]]


def _branch(line: Line, room: int) -> Text:
    """A condition behind its twigs; wrapped, because a rule cut short would be another rule."""
    trunk = "".join("│  " if continues else "   " for continues in line.continues)
    twigs = trunk[:-3] + ("├─ " if line.continues[-1] else "└─ ")
    first, *rest = textwrap.wrap(closed(line.condition), max(10, room - len(trunk)), break_on_hyphens=False)
    more = (piece for text in rest for piece in (("\n" + trunk, "dim"), text))
    return Text.assemble((twigs, "dim"), first, *more)


def _leaf(line: Line, result: Result, names: dict[str, str]) -> list[Text]:
    if (leaf := line.leaf) is None:
        return []
    if leaf.label is None:
        tally = counted(leaf.rows, "row") + ("" if leaf.mean is None else f", mean {number(leaf.mean, 3)}")
        tally += "" if leaf.events is None else f", {counted(leaf.events, 'event')} by then"
        return [Text(leaf.says, "cyan"), Text(tally, "dim")]
    colour = "magenta" if leaf.label == result.truth.positive else "cyan"
    says = names[leaf.says]
    if leaf.parts:
        colour = "dim"
        says = _usual_answer(leaf, names)
    return [
        Text(says, colour),
        Text(f"{leaf.right:,}/{leaf.rows:,} right" if leaf.rows else "no rows", "dim"),
    ]


def _usual_answer(folded: Leaf, names: dict[str, str]) -> str:
    """What the leaves of a folded branch say to most of its rows."""
    counts: Counter[str] = Counter()
    for leaf in folded.parts:
        counts[leaf.says] += leaf.rows
    says, count = counts.most_common(1)[0]
    if len(counts) == 1:
        return names[says]
    return f"{'mostly' if 2 * count > folded.rows else 'often'} {names[says]}"
