"""A forest whose trees draw few rows ranks only those, and is the same forest."""

import numpy as np
import polars as pl
import pytest
from scipy import sparse

import weald
from weald.training import bootstrap, forest
from weald.training.bootstrap import Bootstrap

from engine import same_trees

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(4000, 5)).round(2)
Y = (X[:, 0] + X[:, 1] * X[:, 2] + RANDOM.normal(size=len(X)) > 1) + 1 * (X[:, 3] > 1)
TABLES = {
    "array": X,
    "sparse": sparse.csc_array(X * (X > 0)),
    "frame": pl.DataFrame(np.where(X < -1, np.nan, X)).with_columns(kind=(X[:, 0] * 3).astype(int).astype(str)),
}


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize(
    "model",
    [
        weald.RandomForestClassifier(class_weight="balanced", oob_score=True),
        weald.RandomForestClassifier(class_weight="balanced_subsample"),
        weald.RandomForestRegressor(min_samples_leaf=0.002),
        weald.ExtraTreesRegressor(bootstrap=True),
    ],
    ids=str,
)
def test_the_trees_are_those_of_the_whole_table(model, table, monkeypatch):
    ranked_rows, rank_data, recipe = [], forest.rank_data, forest.forest_recipe

    def counting(data, *others, **named):
        ranked_rows.append(data.n_rows)
        return rank_data(data, *others, **named)

    monkeypatch.setattr(forest, "rank_data", counting)
    model.set_params(n_estimators=6, max_samples=200, random_state=0)
    quick = model.fit(TABLES[table], Y)._snapshot()
    monkeypatch.setattr("weald.training.fit.forest_recipe", lambda *arguments: recipe(*arguments[:4]))
    monkeypatch.setattr(bootstrap, "_ROWS_A_LISTED_DRAW", np.inf)
    plain = model.fit(TABLES[table], Y)
    assert ranked_rows[0] <= 1230 and ranked_rows[1] == len(X)
    assert same_trees(quick, plain) and quick.model_.is_weighted == plain.model_.is_weighted
    assert np.array_equal(quick.estimators_samples_, plain.estimators_samples_)
    assert getattr(quick, "oob_score_", 0) == getattr(plain, "oob_score_", 0)


def test_draws_without_replacement_are_distinct_and_even():
    draws = Bootstrap(np.arange(10, dtype=np.int32), None, 4, replaces=False).draws(np.arange(5000))
    assert (np.diff(np.sort(draws)) > 0).all()
    np.testing.assert_allclose(np.bincount(draws.ravel()) / 5000, 0.4, atol=0.03)
