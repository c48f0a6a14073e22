"""The commands' tree uses a column of many levels only where they differ beyond chance."""

import numpy as np
import polars as pl
import pytest

from weald.data.encoding import learn_schema
from weald.data.targets import class_target
from weald.data.tasks import CLASSIFICATION
from weald.training.data import TrainingData
from weald.training.fit import fit_model
from weald.training.parameters import usual_parameters


def accuracy(X, y, lookahead, n_training=2000):
    data = TrainingData(*learn_schema(X[:n_training]), class_target(y[:n_training, None]))
    parameters = usual_parameters(CLASSIFICATION, "tree", max_depth=4, min_samples_leaf=10, lookahead=lookahead)
    return np.mean(fit_model(data, parameters, 0, 1).model.predict(X[n_training:]) == y[n_training:])


@pytest.mark.parametrize("lookahead", [0, 8])
@pytest.mark.parametrize("seed", range(3))
def test_noise_is_not_memorised_and_products_still_decide(seed, lookahead):
    rng, n = np.random.default_rng(seed), 12_000
    X = pl.DataFrame(rng.normal(size=(n, 3)))
    y, labels = X[:, 0].to_numpy() + rng.normal(size=n) > 0, rng.integers(400, size=n)
    assert accuracy(X.with_columns(noise=labels.astype(str)), y, lookahead) > accuracy(X, y, lookahead) - 0.01
    products = labels % 200
    assert accuracy(X.with_columns(product=products.astype(str)), rng.integers(4, size=200)[products], lookahead) > 0.98
