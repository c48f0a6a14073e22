"""From data and a budget to a fitted rule list."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from weald.arrays import Array
from weald.data.folds import deal_folds
from weald.data.tasks import CLASSIFICATION
from weald.errors import InputError
from weald.kernels.rules.state import MOST_TESTS as MOST_TESTS
from weald.model.model import Model
from weald.model.rule_list import RuleCounts, any_rule_output, count_alerts
from weald.training.categories import with_arranged_levels
from weald.training.data import TrainingData
from weald.training.parameters import usual_parameters
from weald.training.request import Learned, Request
from weald.training.rules.drafts import Draft
from weald.training.rules.examples import label_examples, make_examples
from weald.training.rules.finishing import join_rules, rule_trees
from weald.training.rules.strictness import FOLDS, choose_rules
from weald.wording import counted

MAX_RULES = 8
MAX_TESTS = 6
_MARGIN = 0.2  # in standard deviations of the count of false alarms


@dataclass(frozen=True)
class RuleFit:
    model: Model
    expected_fpr: float  # on new rows; it chose the rules, so it is no independent test of them
    shortfall: str | None  # why the model should not be relied on: a command refuses it, and the estimator warns


def learn(data: TrainingData, settings: dict[str, Any], request: Request) -> Learned:
    assert request.max_fpr is not None and request.positive is not None
    fit = fit_rules(data, request.max_fpr, request.positive, request.seed, request.n_threads, data.groups, **settings)
    return Learned(fit.model, shortfall=fit.shortfall)


def fit_rules(
    data: TrainingData,
    max_fpr: float,
    positive: int,
    seed: int,
    n_threads: int,
    groups: Array | None = None,
    *,
    max_rules: int = MAX_RULES,
    max_tests: int = MAX_TESTS,
) -> RuleFit:
    """Fit rules whose false-positive rate on new rows is expected to be within `max_fpr`.

    `positive` is an index into the two classes. Rows that share a number in `groups`, but -1, are held out together.

    The result is the same for any number of threads. `max_tests` is at most `MOST_TESTS`, and the matrix is dense.
    """
    _check(data, groups)
    random = np.random.default_rng(seed)
    data = with_arranged_levels(data, None, usual_parameters(CLASSIFICATION, "forest"))
    examples = make_examples(data, positive, random, n_threads)
    is_positive = examples.is_positive
    groups = data.related_rows(groups)
    if not groups.any():
        raise InputError("all rows are one group or duplicates of one row, so none can be held out to check the budget")
    folds = deal_folds(groups, is_positive, FOLDS, random)

    def draft(is_known: Array) -> Draft:
        soft_labels = label_examples(examples, is_known, int(random.integers(2**31)), n_threads)
        return Draft(examples.grid, soft_labels, max_rules, max_tests)

    parts = [draft(folds != fold) for fold in range(folds.max() + 1)]
    whole = draft(np.ones(len(folds), bool))
    n_negatives = int((~is_positive).sum())
    n_independent = len(np.unique(groups[~is_positive]))
    allowed = _allowed_false_alarms(max_fpr, n_independent) * n_negatives / n_independent
    choice = choose_rules(whole, parts, folds, is_positive, allowed, n_threads)
    rules = rule_trees(examples, choice, positive)
    trees = join_rules(examples, rules, positive)
    zeros = (0,) * len(rules)
    model = replace(
        data.model_of(trees, "rules", is_weighted=False),
        output=any_rule_output(len(trees), positive),
        positive=positive,
        rule_counts=RuleCounts(float(max_fpr), 0, 0, zeros, zeros),
    )
    model = replace(model, rule_counts=count_alerts(model, data.matrix, is_positive, n_threads))
    return RuleFit(model, choice.false_alarms / n_negatives, _shortfall(max_fpr, n_negatives, len(rules)))


def _allowed_false_alarms(max_fpr: float, n_negatives: int) -> float:
    """How many false alarms the budget allows among so many negatives.

    One is taken off for a new negative beyond all that were seen, and a margin since the search stops on good luck.
    """
    return max(0.0, max_fpr * (n_negatives + 1) - 1 - _MARGIN * math.sqrt(max_fpr * n_negatives))


def _check(data: TrainingData, groups: Array | None) -> None:
    classes = data.target.classes
    if len(classes) != 1:
        raise InputError("rules need a single target with two classes")
    if len(classes[0]) > 2:
        raise InputError(
            f"Only binary classification is supported. The target has {len(classes[0]):,} classes; "
            "for rules, merge them into the one to alert on and the rest"
        )
    if not np.ptp(data.target.values):
        label = classes[0].tolist()[data.target.values[0, 0]]
        raise InputError(f"the target has only one class, {label!r}; rules need rows to alert on and rows to let pass")
    if data.weights is not None:
        raise InputError("rules take no weights: their budget counts rows")
    if groups is not None and np.shape(groups) != (data.n_rows,):
        raise InputError(f"groups must have one entry for each of the {data.n_rows:,} rows, not {np.shape(groups)}")


def _shortfall(max_fpr: float, n_negatives: int, n_rules: int) -> str | None:
    budget = f"{100 * max_fpr:.3g}%"
    if n_negatives < (needed := math.ceil(1 / max_fpr - 1e-9)):
        return (
            f"{counted(n_negatives, 'negative row')} cannot show a false-positive rate of {budget}: one false alarm "
            f"would exceed it. That takes at least {needed:,}; add negatives or raise the budget"
        )
    if not n_rules:
        return (
            f"no rule was found that keeps false positives within {budget} on rows that it did not see; "
            "raise the budget, or add rows or columns that tell the classes apart"
        )
    return None
