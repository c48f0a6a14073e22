import numpy as np
import polars as pl
import pytest
from sklearn.metrics import mean_squared_error

import weald
from weald.evaluation.baseline.importance import WIDE
from weald.model.permutation import rises_in_error

from engine import rises_by_predicting


@pytest.mark.parametrize("n_classes", [None, 2, 12])
def test_detours_give_the_rise_in_squared_error(n_classes):
    rng = np.random.default_rng(0)
    X = rng.integers(9, size=(400, 6)).astype(float)
    y = X[:, 0] + X[:, 1] + rng.integers(3, size=400)
    X[rng.random(X.shape) < 0.1] = np.nan
    y = y if n_classes is None else y.astype(int) % n_classes
    forest = weald.RandomForestRegressor if n_classes is None else weald.RandomForestClassifier
    table = pl.DataFrame(X).with_columns(pl.col("column_1").cast(pl.String))
    model = forest(n_estimators=10, random_state=0).fit(table[:300], y[:300]).model_
    matrix, donors = np.ascontiguousarray(model.encode(table[300:])), rng.permutation(100)
    wanted = y[300:, None] if n_classes is None else 1.0 * (y[300:, None] == model.classes)

    rises = rises_by_predicting(model, matrix, donors, wanted)
    np.testing.assert_allclose(rises_in_error(model, matrix, donors, wanted, 2), rises, atol=1e-10)
    shuffled = np.column_stack([matrix[donors, 0], matrix[:, 1:]])
    after, before = (mean_squared_error(wanted, model.scores(rows)) for rows in (shuffled, matrix))
    assert rises[0].mean() == pytest.approx((after - before) * wanted.shape[1])


def test_every_column_of_a_wide_table_is_measured():
    X = np.random.default_rng(0).normal(size=(600, 2 * WIDE))
    run = weald.baseline(pl.DataFrame(X).with_columns(y=X[:, 70] > X[:, 100]), test_size=0.3)
    assert len(run.metrics["importances"]) == 2 * WIDE
    assert set(list(run.metrics["importances"])[:2]) == {"column_70", "column_100"}
