"""The search for a rule's test, against brute force."""

from itertools import combinations

import numpy as np
from hypothesis import given, settings

from weald.data.schema import Column, Schema
from weald.data.targets import class_target
from weald.kernels.rules.revising import revise
from weald.kernels.rules.state import MOST_LISTED
from weald.training.data import TrainingData
from weald.training.rules.drafts import Draft
from weald.training.rules.examples import SoftLabels, make_examples

from engine import seeds

PRICE = 1024


def all_tests(X):
    """Which rows pass each, and its price."""
    for j, values in enumerate(X.T):
        is_blank, levels = np.isnan(values), np.unique(values[~np.isnan(values)])
        yield from ((is_blank, PRICE), (~is_blank, PRICE))
        for level in levels if j else ():
            for passes in (values <= level, values > level):
                yield from ((passes, PRICE), (passes | is_blank, PRICE * 3 // 2))
        for size in () if j else range(1, MOST_LISTED + 1):
            for listed in combinations(levels, size):
                yield from ((np.isin(values, listed, invert=out), PRICE * (size + 1) // 2) for out in (False, True))


@given(seeds)
@settings(max_examples=40)
def test_each_added_test_is_the_best_there_is(seed):
    random = np.random.default_rng(seed)
    X = np.where(random.random((60, 3)) < [0.1, 0.2, 0], np.nan, random.integers(0, [9, 5, 40], (60, 3)))
    schema = Schema([Column("a", "category", tuple(range(9))), Column("b"), Column("c")])
    examples = make_examples(TrainingData(schema, X, class_target(np.arange(60)[:, None] % 2)), 1, random, 1)
    X = examples.values[examples.cells]
    gains, costs = random.integers(0, 4, (2, len(X)))
    draft, amounts = Draft(examples.grid, SoftLabels(gains, costs, np.arange(3)), 1, 3), 1024 * (gains - costs)
    inside, paid = np.ones(len(X), bool), 0
    for _ in range(3):
        best = max(amounts[inside & passes].sum() - price for passes, price in all_tests(X))
        if best <= amounts[inside].sum():
            break
        worth = revise(examples.grid, draft.cover, 0, 1.0, PRICE, True)
        assert worth == best - paid
        inside = draft.alerts
        paid = amounts[inside].sum() - worth
