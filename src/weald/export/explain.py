"""Why a model gave a row its verdict, in words."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from weald.arrays import Array
from weald.data.derived import cells_of
from weald.data.encoding import as_dense, is_sparse
from weald.export.recipes import emitter_of
from weald.export.rule_list import rule_paths
from weald.export.tree_wording import Branch, Rules
from weald.export.values import value_text
from weald.model.hazard import BaselineHazard, risks_of, time_text
from weald.model.model import Model, as_model
from weald.model.output import USUAL_ANOMALY_THRESHOLD
from weald.model.rule_list import counts_of, rules_fired
from weald.model.shap import credits_of, mean_raw_scores
from weald.wording import counted, listed, plain_text

_MOST_LEVELS = 8  # labels of a set that fit on a line; the rest are counted
_MOST_CLASSES = 4  # of a leaf, likewise
_MOST_CREDITS = 2**22  # SHAP values at a time, which take 32 MB
_LONGEST_SHOWN = 60  # characters of a text
_DIGITS_OF_A_FLOAT = 17  # which tell any two apart
_MOST_PLAIN_DECIMALS = 8  # past these two, a move is written with a power of ten
_LARGEST_PLAIN_MOVE = 1e12


class _Verdict(NamedTuple):
    """What a model says of one output."""

    sentence: str
    score: int  # the place of the score that it rests on
    score_name: str  # of what SHAP values move
    rival: int | None = None  # the place of a score to take off it, which gives log odds


class _Row:
    """One row's encoded values, its texts by column, and those of its labels that training never saw."""

    def __init__(
        self, model: Model, matrix: Any, index: int, new_labels: dict[tuple[int, int], Any], texts: dict[int, Any]
    ) -> None:
        self.columns = model.schema.columns
        self.derived = model.schema.derived
        self.index = index
        self.new_labels = new_labels
        self.texts = texts
        self._tested: set[int] = set()
        self.values = np.asarray(as_dense(matrix[index : index + 1])[0], np.float64)

    def fact(self, j: int, shows_text: bool = True) -> str:
        """Word a column's value, such as "age = 63" or "age is missing". A text that is not shown is a label."""
        column = self.columns[j]
        value = float(self.values[j])
        if column.derived:
            source = column.derived.source
            emitter = emitter_of(column, self.columns[source])
            cell = self.texts.get(source) if shows_text else None
            return emitter.fact(self.fact(source), value, self.values[source], cell)
        name = plain_text(column.name)
        if self.texts.get(j) is not None and shows_text:
            text = str(self.texts[j])
            return f'{name} = "{plain_text(text[:_LONGEST_SHOWN])}{"..." * (len(text) > _LONGEST_SHOWN)}"'
        if (self.index, j) in self.new_labels:
            fate = ", so taken as missing" if math.isnan(value) else ""
            return f"{name} = {plain_text(self.new_labels[self.index, j])} (no known label{fate})"
        if math.isnan(value):
            return f"{name} is missing"
        text = plain_text(column.labels_by_code[int(value)]) if column.kind == "category" else value_text(column, value)
        return f"{name} = {text}"

    def tested_fact(self, j: int) -> str:
        """Word a value that a split tests. What a score is made of is said only the first time."""
        fact = self.fact(j, shows_text=j in self.derived and j not in self._tested)
        self._tested.add(j)
        return fact

    def fact_with_remarks(self, j: int, label: str | None) -> str:
        """Word an input column's value, and what its derived columns add, such as a date's weekday, for one class."""
        own = [k for k, derived in self.derived.items() if derived.source == j]
        emitters = {k: emitter_of(self.columns[k], self.columns[j]) for k in own}
        remarks = [emitter.remark(self.values[k], self.texts.get(j), label) for k, emitter in emitters.items()]
        return ", ".join([self.fact(j), *filter(None, remarks)])


def explain(model: Any, X: Any, *, top: int = 5, n_jobs: int | None = -1) -> list[str]:
    """Say in words why a model gave each row its prediction.

    For a tree, that is the row's path and the training rows in its leaf. For a rule list, it is the rule that fired.
    For a forest, it is the columns that moved the score most, by their SHAP values. A refined classifier's score is the
    log odds of the predicted class against the next likeliest.

    Parameters
    ----------
    model : fitted estimator or Model
        One of weald's estimators, or what `load` returns.
    X : frame or array
        Rows with the columns that the model was fitted on.
    top : int, default=5
        How many columns to list for a forest.
    n_jobs : int or None, default=-1
        The number of threads; -1 is one for each core. It never changes the result.

    Returns
    -------
    list of str
        A few lines of text for each row.

    Examples
    --------
    >>> import weald
    >>> X = [[1], [2], [7], [8]]
    >>> y = ["low", "low", "high", "high"]
    >>> tree = weald.DecisionTreeClassifier().fit(X, y)
    >>> print(weald.explain(tree, [[7]])[0])
    Predicts high, with probability 1.
      feature_0 = 7, which is > 4.5
    Its leaf holds 2 training rows: 2 of class high.
    """
    model = as_model(model)
    matrix = model.encode(X)
    matrix = matrix.tocsr() if is_sparse(matrix) else matrix
    new_labels = _new_labels(model, X)
    texts = {j: _cells(model, X, j) for j in model.schema.texts}
    rows = (
        _Row(model, matrix, index, new_labels, {j: cells[index] for j, cells in texts.items()})
        for index in range(matrix.shape[0])
    )
    raw = model.raw_scores(matrix, n_jobs)
    if model.kind == "rules":
        paths = rule_paths(model)
        stories = (_alert(model, paths, *parts) for parts in zip(rows, rules_fired(model, matrix), strict=True))
    elif model.kind != "tree":
        base = mean_raw_scores(model)
        base = risks_of(base[None]) if model.hazard else base
        credits = _credits_by_row(model, matrix, n_jobs)
        stories = (_contributions(model, *parts, base, top) for parts in zip(rows, raw, credits, strict=True))
    else:
        rules = Rules(model, fold=False)
        leaves = model.predictor.leaves(matrix)[:, 0].tolist()
        stories = (_path(rules, *parts) for parts in zip(rows, raw, leaves, strict=True))
    return ["\n".join(lines) for lines in stories]


def _cells(model: Model, X: Any, j: int) -> Array:
    indexes, cells = cells_of(model.schema, X, j)
    return np.array([*cells, None], object)[indexes]


def _new_labels(model: Model, X: Any) -> dict[tuple[int, int], Any]:
    """Find the labels that training never saw, by row and column."""
    found: dict[tuple[int, int], Any] = {}
    for j in model.schema.inputs.labelled:
        column = model.schema.columns[j]
        indexes, labels = cells_of(model.schema, X, j)
        is_new = np.array([column.code_of(label) is None for label in labels] + [False])
        found |= {(row, j): labels[indexes[row]] for row in np.flatnonzero(is_new[indexes]).tolist()}
    return found


def _verdicts(model: Model, raw: Array) -> Iterator[_Verdict]:
    """Word the verdict of each output."""
    if model.hazard:
        yield _survival_verdict(model, model.hazard, raw)
        return
    n_outputs = model.trees.n_outputs
    for output in range(n_outputs):
        target = f"output {output + 1}" if n_outputs > 1 else plain_text(model.target or "")
        opening = f"Predicts {target} = " if target else "Predicts "
        if not model.task.has_target:
            yield _anomaly_verdict(model, raw)
        elif model.task.has_classes:
            yield _class_verdict(model, raw, output, opening)
        else:
            yield _number_verdict(model, raw, output, opening)


def _survival_verdict(model: Model, hazard: BaselineHazard, raw: Array) -> _Verdict:
    event = f"{plain_text(model.target)} = {plain_text(hazard.event_label)}" if model.target else "the event"
    by_horizon = zip(hazard.event_probabilities(raw[None])[0], hazard.horizons, strict=True)
    probabilities = [f"{probability:.3g} by time {time_text(horizon)}" for probability, horizon in by_horizon]
    risk = float(risks_of(raw))
    sentence = (
        f"The probability of {event} is {listed(probabilities, len(probabilities))}. "
        f"Its risk is {risk:.3g}: on average, {math.exp(risk):.3g} times the usual hazard."
    )
    return _Verdict(sentence, 0, "the risk")


def _anomaly_verdict(model: Model, raw: Array) -> _Verdict:
    bar = USUAL_ANOMALY_THRESHOLD if model.threshold is None else model.threshold
    score, threshold = _told_apart(model.output.linked(raw)[0], bar)
    if model.predictions_from_raw(raw[None])[0] < 0:
        sentence = f"Odd: its anomaly score is {score}, above the threshold of {threshold}."
    else:
        sentence = f"Not odd: its anomaly score is {score}, not above the threshold of {threshold}."
    return _Verdict(sentence, 0, "the relative path length, which is shorter for odder rows,")


def _number_verdict(model: Model, raw: Array, output: int, opening: str) -> _Verdict:
    prediction = model.output.linked(raw)[output]
    unbounded = model.output.unbounded(raw)[output]
    if unbounded == prediction:
        return _Verdict(f"{opening}{prediction:.6g}.", output, "the prediction")
    bound, estimate = _told_apart(prediction, unbounded, fewest_digits=6)
    end = "lowest" if unbounded < prediction else "highest"
    sentence = f"{opening}{bound}, the {end} that it ever predicts; its estimate is {estimate}."
    return _Verdict(sentence, output, "the estimate")


def _class_verdict(model: Model, raw: Array, output: int, opening: str) -> _Verdict:
    labels = [plain_text(label) for label in model.classes_by_output[output]]
    first = sum(map(len, model.classes_by_output[:output]))
    own = slice(first, first + len(labels))
    shares = model.output.linked(raw)[own]
    chosen = int(model.class_indexes_from_raw(raw[None, own])[0])
    if model.threshold is None or model.positive is None:
        told = chosen
        tie = ", the first of the classes that tie" if np.sum(shares == shares[chosen]) > 1 else ""
        reason = f"{tie}, with {model.score_name} {shares[chosen]:.3g}."
    else:
        told = model.positive
        side = "above" if chosen == model.positive else "not above"
        share, threshold = _told_apart(shares[told], model.threshold)
        reason = f": the {model.score_name} of {labels[told]} is {share}, {side} the threshold of {threshold}."
    sentence = f"{opening}{labels[chosen]}{reason}"
    if model.output.link != "softmax" or len(labels) == 1:
        return _Verdict(sentence, first + told, f"the {model.score_name} of {labels[told]}")
    # Only the log odds of one class against one other is a sum, so the rival is the likeliest of the rest.
    rival = next(int(place) for place in np.argsort(-raw[own], kind="stable") if place != told)
    return _Verdict(sentence, first + told, f"the log odds of {labels[told]} against {labels[rival]}", first + rival)


def _told_apart(one: float, other: float, fewest_digits: int = 3) -> tuple[str, str]:
    """Write two numbers with enough digits to show that they differ, if they do."""
    choices = range(fewest_digits, _DIGITS_OF_A_FLOAT + 1)
    telling = (digits for digits in choices if f"{one:.{digits}g}" != f"{other:.{digits}g}")
    digits = next(telling, fewest_digits)
    return f"{one:.{digits}g}", f"{other:.{digits}g}"


def _path(rules: Rules, row: _Row, raw: Array, leaf: int) -> Iterator[str]:
    model = rules.model
    yield from (verdict.sentence for verdict in _verdicts(model, raw))
    yield from (f"  {_step(rules, row, branch)}" for branch in rules.path_to(leaf))
    n_rows = int(rules.table.n_node_samples[leaf])
    backing = f"Its leaf holds {counted(n_rows, 'training row')}"
    if model.task.has_classes and model.trees.n_outputs == 1 and model.trees.holds_shares:
        backing += _classes_in_leaf(rules, leaf)
    yield backing + "."


def _classes_in_leaf(rules: Rules, leaf: int) -> str:
    """List a leaf's commonest classes: as counts of rows where those can be told, and otherwise by weight."""
    class_weights = rules.model.class_weights
    shares = rules.table.predictions[leaf]
    counts = shares * rules.table.weighted_n_node_samples[leaf] / (class_weights or 1)
    knows_weights = bool(class_weights) or not rules.is_weighted
    is_counted = knows_weights and np.allclose(counts, counts.round())
    sizes = counts.round() if is_counted else shares
    order = [i for i in np.argsort(-sizes, kind="stable") if shares[i] > 0]
    parts = []
    for i in order[:_MOST_CLASSES]:
        amount = f"{counts[i]:,.0f}" if is_counted else f"{100 * shares[i]:.3g}%"
        parts.append(f"{amount} of class {rules.class_names[0][i]}")
    if len(order) > _MOST_CLASSES:
        parts.append("and others")
    opening = ": " if is_counted else "; by weight, "
    return opening + ", ".join(parts)


def _alert(model: Model, paths: list[tuple[Rules, list[Branch]]], row: _Row, fired: Array) -> Iterator[str]:
    opening = f"Predicts {plain_text(model.target)} = " if model.target else "Predicts "
    if not fired.any():
        yield f"{opening}{plain_text(model.classes[int(not model.positive)])}: no rule holds."
        return
    first, *others = np.flatnonzero(fired).tolist()
    words, path = paths[first]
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
    fact = row.tested_fact(j)
    test = rules.test(branch, _MOST_LEVELS)._replace(or_missing=False)
    if test.operator in ("is missing", "is not missing"):
        return fact if test.operator == "is missing" else f"{fact}, which is not missing"
    if test.operator in ("has", "lacks"):
        return fact
    if math.isnan(row.values[j]):
        reason = "" if j in rules.table.trees.missing_in else ", the larger branch"
        return f"{fact}, and goes with {rules.name(branch.parent)} {test}{reason}"
    if test.operator == "is" and not row.columns[j].derived:
        return fact
    return f"{fact}, which {test}" if test.operator in ("is", "is not") else f"{fact}, which is {test}"


def _credits_by_row(model: Model, matrix: Any, n_jobs: int | None) -> Iterator[Array]:
    step = max(1, _MOST_CREDITS // (matrix.shape[1] * model.trees.n_values))
    for start in range(0, matrix.shape[0], step):
        credits = credits_of(model, matrix[start : start + step], n_jobs)
        yield from risks_of(credits)[..., None] if model.hazard else credits


def _contributions(model: Model, row: _Row, raw: Array, credits: Array, base: Array, top: int) -> Iterator[str]:
    """Word the columns that moved a score most. What adds to a logarithm is told as a factor of the prediction."""
    multiplies = model.output.link == "exp"
    mean = "geometric mean" if multiplies else "mean"
    if model.is_weighted:
        mean = f"weighted {mean}"
    starts = model.output.unbounded(base) if multiplies else base
    verb = "multiplied" if multiplies else "moved"
    for sentence, told, score_name, rival in _verdicts(model, raw):
        moves = credits[:, told] if rival is None else credits[:, told] - credits[:, rival]
        mean_score = starts[told] if rival is None else starts[told] - starts[rival]
        order = np.argsort(-np.abs(moves), kind="stable")[: np.count_nonzero(moves)]
        shown = order[:top]
        rest = order[top:]
        largest = np.abs(moves).max()
        label = str(np.concatenate(model.classes_by_output)[told]) if model.task.has_classes else None
        lines = [(_move_text(moves[j], largest, multiplies), row.fact_with_remarks(j, label)) for j in shown]
        if len(rest):
            lines.append((_move_text(moves[rest].sum(), largest, multiplies), counted(len(rest), "other column")))
        start = format(mean_score, ".3g" if model.task.has_classes or model.hazard else ".6g")
        width = max((len(move) for move, _ in lines), default=0)
        yield sentence
        yield f"From {start}, its {mean} in training, {score_name} is {verb} by{':' if lines else ' no column.'}"
        yield from (f"  {move:>{width}}  {fact}" for move, fact in lines)


def _move_text(move: float, largest: float, is_factor: bool) -> str:
    """Write a move with the decimals that show three digits of the largest move."""
    decimals = max(0, 2 - math.floor(math.log10(largest)))
    if is_factor:
        return f"{np.exp(move):.{max(decimals, 3)}f}"
    is_plain = decimals <= _MOST_PLAIN_DECIMALS and largest < _LARGEST_PLAIN_MOVE
    return f"{move:+.{decimals}f}" if is_plain else f"{move:+.2e}"
