from unittest.mock import patch

import numpy as np
import pytest

from weald import DecisionTreeClassifier
from weald.training import validation

from engine import same_splits, tree_for

random = np.random.default_rng(0)
X = random.random((400, 4))
SIGNAL = (X[:, 0] > 0.5) & (X[:, 1] > 0.3)
TARGETS = {
    "gini": SIGNAL ^ (random.random(400) < 0.1),
    "squared_error": SIGNAL * 3 + X[:, 2] + random.normal(size=400) / 2,
}


@pytest.mark.parametrize("criterion", TARGETS)
def test_the_choice_is_that_of_refitting_every_fold_at_every_strength(criterion):
    y, folds, score = TARGETS[criterion], np.empty(400, int), validation._held_out_losses
    numbers = iter(range(10))

    def recording(ranked, tree, held_out, alphas):
        folds[held_out] = next(numbers)
        return score(ranked, tree, held_out, alphas)

    with patch.object(validation, "_held_out_losses", recording):
        tree = tree_for(criterion, max_depth=5, ccp_alpha="cv").fit(X, y)
    steps = np.unique(tree.cost_complexity_pruning_path(X, y).ccp_alphas)
    alphas = [*np.sqrt(steps[:-1] * steps[1:]), 1e9]
    losses = np.empty((len(alphas), 400))
    for i, alpha in enumerate(alphas):
        for held in folds == np.arange(10)[:, None]:
            refit = tree_for(criterion, max_depth=5, ccp_alpha=alpha).fit(X[~held], y[~held])
            losses[i, held] = (refit.predict(X[held]) * 1.0 - y[held]) ** 2
    best = losses[losses.mean(axis=1).argmin()]
    expected = np.flatnonzero(losses.mean(axis=1) <= best.mean() + best.std() / 20)[-1]
    assert tree.ccp_alpha_ == pytest.approx(alphas[expected])
    assert same_splits(tree, tree_for(criterion, max_depth=5, ccp_alpha=tree.ccp_alpha_).fit(X, y))


def test_it_keeps_the_signal_and_prunes_the_noise():
    assert DecisionTreeClassifier(ccp_alpha="cv").fit(X, TARGETS["gini"]).get_n_leaves() == 3
    assert DecisionTreeClassifier(ccp_alpha="cv").fit(X, np.random.default_rng(1).random(400) < 0.2).get_n_leaves() == 1


@pytest.mark.parametrize("y", [[0], [0, 1], [0, 0, 0], [0, 1, 2]])
def test_it_copes_with_fewer_rows_than_folds(y):
    assert DecisionTreeClassifier(ccp_alpha="cv").fit(X[: len(y)], y).get_n_leaves() == 1


def test_copies_of_noise_are_pruned_away():
    noise = np.random.default_rng(1).random(400) < 0.3
    assert DecisionTreeClassifier(ccp_alpha="cv").fit(np.tile(X, (3, 1)), np.tile(noise, 3)).get_n_leaves() == 1
