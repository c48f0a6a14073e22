"""Why a model gave a row its verdict, in words."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from weald.arrays import Array
from weald.data.derived import cells_of
from weald.data.encoding import as_dense, is_sparse
from weald.export.recipes import emitter_of
from weald.export.rule_list import rule_paths
from weald.export.tree_wording import Branch, Rules
from weald.export.values import value_text
from weald.model.model import Model, as_model
from weald.model.rule_list import counts_of, rules_fired
from weald.model.shap import credits_of, expected_value
from weald.wording import counted, plain_text

_MOST_LEVELS = 8
_MOST_CLASSES = 4
_MOST_CREDITS = 2**22  # at a time


class _Row:
    """One row's encoded values, and those of its labels that training never saw."""

    def __init__(self, model: Model, matrix: Any, index: int, new_labels: dict[tuple[int, int], Any]) -> None:
        self.columns = model.schema.columns
        self.derived = model.schema.derived
        self.index = index
        self.new_labels = new_labels
        self.values = np.asarray(as_dense(matrix[index : index + 1])[0], np.float64)

    def fact(self, j: int) -> str:
        """Such as "age = 63" or "age is missing"."""
        column = self.columns[j]
        value = float(self.values[j])
        if column.derived:
            source = column.derived.source
            return emitter_of(column, self.columns[source]).fact(self.fact(source), value, self.values[source])
        name = plain_text(column.name)
        if (self.index, j) in self.new_labels:
            fate = ", so taken as missing" if math.isnan(value) else ""
            return f"{name} = {plain_text(self.new_labels[self.index, j])} (no known label{fate})"
        if math.isnan(value):
            return f"{name} is missing"
        text = plain_text(column.labels_by_code[int(value)]) if column.kind == "category" else value_text(column, value)
        return f"{name} = {text}"

    def fact_with_remarks(self, j: int) -> str:
        """Word an input column's value, and what its derived columns add, such as a date's weekday."""
        own = [k for k, derived in self.derived.items() if derived.source == j]
        remarks = [emitter_of(self.columns[k], self.columns[j]).remark(self.values[k]) for k in own]
        return ", ".join([self.fact(j), *filter(None, remarks)])


def explain(model: Any, X: Any, *, top: int = 5, n_jobs: int | None = -1) -> list[str]:
    """A few lines of text for each row of X.

    For a tree they give the row's path and the training rows in its leaf. For a forest they give the `top`
    columns that moved the score most, by their SHAP values. For a rule list they give the rule that fired.
    """
    model = as_model(model)
    matrix = model.encode(X)
    matrix = matrix.tocsr() if is_sparse(matrix) else matrix
    new_labels = _new_labels(model, X)
    rows = (_Row(model, matrix, index, new_labels) for index in range(matrix.shape[0]))
    raw = model.raw_scores(matrix, n_jobs)
    if model.kind == "rules":
        paths = rule_paths(model)
        stories = (_alert(model, paths, *parts) for parts in zip(rows, rules_fired(model, matrix), strict=True))
    elif model.kind != "tree":
        base = expected_value(model)
        credits = _credits_by_row(model, matrix, n_jobs)
        stories = (_contributions(model, *parts, base, top) for parts in zip(rows, raw, credits, strict=True))
    else:
        rules = Rules(model, fold=False)
        leaves = model.predictor.leaves(matrix)[:, 0].tolist()
        stories = (_path(rules, *parts) for parts in zip(rows, raw, leaves, strict=True))
    return ["\n".join(lines) for lines in stories]


def _new_labels(model: Model, X: Any) -> dict[tuple[int, int], Any]:
    """Find the labels that training never saw, by row and column."""
    found: dict[tuple[int, int], Any] = {}
    for j in model.schema.inputs.labelled:
        column = model.schema.columns[j]
        indexes, labels = cells_of(model.schema, X, j)
        is_new = np.array([column.code_of(label) is None for label in labels] + [False])
        found |= {(row, j): labels[indexes[row]] for row in np.flatnonzero(is_new[indexes]).tolist()}
    return found


def _verdicts(model: Model, raw: Array) -> Iterator[tuple[str, int, str]]:
    """For each output: the verdict as a sentence, the score that it rests on, and what SHAP values move."""
    first = 0
    n_outputs = model.trees.n_outputs
    scores = model.output.linked(raw)
    summed = model.score_name if model.output.link == "identity" else "raw score"
    for output in range(n_outputs):
        target = f"output {output + 1}" if n_outputs > 1 else plain_text(model.target or "")
        opening = f"Predicts {target} = " if target else "Predicts "
        if model.task == "anomaly":
            score, threshold = _told_apart(scores[0], 0.5 if model.threshold is None else model.threshold)
            is_odd = model.predictions_from_raw(raw[None])[0] < 0
            verdict, side = ("Odd", "above") if is_odd else ("Not odd", "not above")
            name = "the relative path length, which is shorter for odder rows,"
            yield f"{verdict}: its anomaly score is {score}, {side} the threshold of {threshold}.", 0, name
            continue
        if model.task == "regression":
            unbounded = model.output.unbounded(raw)[output]
            if unbounded == scores[output]:
                yield f"{opening}{scores[output]:.6g}.", output, "the prediction"
            else:
                bound, estimate = _told_apart(scores[output], unbounded, fewest_digits=6)
                end = "lowest" if unbounded < scores[output] else "highest"
                sentence = f"{opening}{bound}, the {end} that it ever predicts; its estimate is {estimate}."
                yield sentence, output, "the estimate"
            continue
        labels = [plain_text(label) for label in model.classes_by_output[output]]
        shares = scores[first : first + len(labels)]
        chosen = int(model.class_indexes_from_raw(raw[None, first : first + len(labels)])[0])
        if model.threshold is None or model.positive is None:
            told = chosen
            tie = ", the first of the classes that tie" if np.sum(shares == shares[chosen]) > 1 else ""
            reason = f"{tie}, with {model.score_name} {shares[chosen]:.3g}."
        else:
            told = model.positive
            side = "above" if chosen == model.positive else "not above"
            share, threshold = _told_apart(shares[told], model.threshold)
            reason = f": the {model.score_name} of {labels[told]} is {share}, {side} the threshold of {threshold}."
        yield f"{opening}{labels[chosen]}{reason}", first + told, f"the {summed} of {labels[told]}"
        first += len(labels)


def _told_apart(one: float, other: float, fewest_digits: int = 3) -> tuple[str, str]:
    telling = (digits for digits in range(fewest_digits, 18) if f"{one:.{digits}g}" != f"{other:.{digits}g}")
    digits = next(telling, fewest_digits)
    return f"{one:.{digits}g}", f"{other:.{digits}g}"


def _path(rules: Rules, row: _Row, raw: Array, leaf: int) -> Iterator[str]:
    model = rules.model
    yield from (sentence for sentence, _, _ in _verdicts(model, raw))
    yield from (f"  {_step(rules, row, branch)}" for branch in rules.path_to(leaf))
    n_rows = int(rules.table.n_node_samples[leaf])
    backing = f"Its leaf holds {counted(n_rows, 'training row')}"
    if model.task == "classification" and model.trees.n_outputs == 1 and model.trees.holds_shares:
        scores = rules.table.predictions[leaf]
        counts = scores * rules.table.weighted_n_node_samples[leaf] / (model.class_weights or 1)
        is_counted = bool(model.class_weights or not rules.is_weighted) and np.allclose(counts, counts.round())
        order = [i for i in np.argsort(-(counts.round() if is_counted else scores), kind="stable") if scores[i] > 0]
        amounts = [f"{counts[i]:,.0f}" if is_counted else f"{100 * scores[i]:.3g}%" for i in order[:_MOST_CLASSES]]
        parts = [f"{amount} of class {rules.class_names[0][i]}" for amount, i in zip(amounts, order, strict=False)]
        backing += ": " if is_counted else "; by weight, "
        backing += ", ".join(parts)
        if len(order) > _MOST_CLASSES:
            backing += ", and others"
    yield backing + "."


def _alert(model: Model, paths: list[tuple[Rules, list[Branch]]], row: _Row, fired: Array) -> Iterator[str]:
    opening = f"Predicts {plain_text(model.target)} = " if model.target else "Predicts "
    if not fired.any():
        yield f"{opening}{plain_text(model.classes[int(not model.positive)])}: no rule holds."
        return
    first, *others = np.flatnonzero(fired).tolist()
    (words, path) = paths[first]
    counts = counts_of(model)
    yield f"{opening}{plain_text(model.classes[model.positive])}: rule {first + 1} holds."
    yield from (f"  {_step(words, row, branch)}" for branch in path)
    caught = counted(counts.caught[first], "positive")
    alarms = counted(counts.false_alarms[first], "negative")
    yield f"In training it was the first rule to hold for {caught} and {alarms}."
    if others:
        yield f"Also holding: {', '.join(f'rule {other + 1}' for other in others)}."


def _step(rules: Rules, row: _Row, branch: Branch) -> str:
    j = int(rules.table.feature[branch.parent])
    fact = row.fact(j)
    test = rules.test(branch, _MOST_LEVELS)._replace(or_missing=False)
    if test.operator in ("is missing", "is not missing"):
        return fact if test.operator == "is missing" else f"{fact}, which is not missing"
    if math.isnan(row.values[j]):
        reason = "" if j in rules.table.trees.missing_in else ", the larger branch"
        return f"{fact}, and goes with {rules.name(branch.parent)} {test}{reason}"
    if test.operator == "is" and not row.columns[j].derived:
        return fact
    return f"{fact}, which {test}" if test.operator in ("is", "is not") else f"{fact}, which is {test}"


def _credits_by_row(model: Model, matrix: Any, n_jobs: int | None) -> Iterator[Array]:
    step = max(1, _MOST_CREDITS // (matrix.shape[1] * model.trees.n_values))
    for start in range(0, matrix.shape[0], step):
        yield from credits_of(model, matrix[start : start + step], n_jobs)


def _contributions(model: Model, row: _Row, raw: Array, credits: Array, base: Array, top: int) -> Iterator[str]:
    """What adds to a logarithm multiplies the prediction, and is told as a factor."""
    multiplies = model.output.link == "exp"
    mean = "weighted " * bool(model.is_weighted) + "geometric " * multiplies + "mean"
    starts = model.output.unbounded(base) if multiplies else base
    verb = "multiplied" if multiplies else "moved"
    for sentence, told, score_name in _verdicts(model, raw):
        moves = credits[:, told]
        order = np.argsort(-np.abs(moves), kind="stable")[: np.count_nonzero(moves)]
        shown = order[:top]
        rest = order[top:]
        largest = np.abs(moves).max()
        lines = [(_move_text(moves[j], largest, multiplies), row.fact_with_remarks(j)) for j in shown]
        if len(rest):
            lines.append((_move_text(moves[rest].sum(), largest, multiplies), counted(len(rest), "other column")))
        start = format(starts[told], ".6g" if model.task != "classification" else ".3g")
        width = max((len(move) for move, _ in lines), default=0)
        yield sentence
        yield f"From {start}, its {mean} in training, {score_name} is {verb} by{':' if lines else ' no column.'}"
        yield from (f"  {move:>{width}}  {fact}" for move, fact in lines)


def _move_text(move: float, largest: float, is_factor: bool) -> str:
    """With the decimals that show three digits of the largest move."""
    decimals = max(0, 2 - math.floor(math.log10(largest)))
    if is_factor:
        return f"{np.exp(move):.{max(decimals, 3)}f}"
    return format(move, f"+.{decimals}f" if decimals <= 8 and largest < 1e12 else "+.2e")
