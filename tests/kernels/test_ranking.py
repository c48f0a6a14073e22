from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import weald
from weald import RandomForestRegressor
from weald.training import ranks
from weald.training.ranks import rank_columns

from engine import random_problem, same_trees, seeds


def ranks_of(columns, j, n_rows):
    width, start = int(columns.widths[j]), columns.rank_starts[j]
    return columns.ranks[start : start + width * n_rows].reshape(-1, width) @ (256 ** np.arange(width))


@given(seeds, st.sampled_from([1, 2, 300, 5000, 70_000]), st.lists(st.floats(), min_size=1, max_size=9))
def test_ranks_and_levels_are_those_of_numpy(seed, n_rows, specials):
    random = np.random.default_rng(seed)
    X = np.stack(
        [
            random.normal(size=n_rows),
            random.integers(-200, 57, n_rows),
            random.integers(0, 3000, n_rows) * 1e3,
            1 + random.integers(0, 10**5, n_rows) * 2.0**-52,  # equal in all their leading bits
            random.choice(specials, n_rows),
        ],
        axis=1,
    )
    X[random.integers(0, n_rows, len(specials)), random.integers(0, 5, len(specials))] = specials
    columns = rank_columns(X, np.zeros(5, np.uint8), len(X), 2)
    for j, values in enumerate(X.T):
        levels, is_missing = np.unique(values[~np.isnan(values)]), np.isnan(values)
        assert columns.has_missing[j] == is_missing.any()
        expected = np.where(is_missing, 0, np.searchsorted(levels, values) + is_missing.any())
        assert np.array_equal(ranks_of(columns, j, n_rows), expected)
        assert np.array_equal(columns.distinct[columns.distinct_starts[j] + expected], values, equal_nan=True)


@pytest.mark.parametrize(("n_trees", "up_to"), [(2, 70_000), (16, 70_000 // 16)])
def test_the_copy_by_row_changes_no_bit_of_a_forest(monkeypatch, n_trees, up_to):
    random = np.random.default_rng(0)
    X = random.normal(size=(70_000, 4))
    X[:, 1], X[:, 3], X[::7, 2] = X[:, 1].round(3), X[:, 3].round(), np.nan  # ranks of three, two and one bytes
    y, forest = np.nansum(X, axis=1), {"n_estimators": n_trees, "min_samples_leaf": 9, "random_state": 0, "n_jobs": 2}
    monkeypatch.setattr(ranks, "_SLIGHT_BYTES_A_TREE", 0)
    with monkeypatch.context() as without_copy:
        without_copy.setattr(ranks, "_BYTES_A_ROW_AND_TREE", 0)
        expected = RandomForestRegressor(**forest).fit(X, y)
    monkeypatch.setattr(ranks, "_BYTES_IN_CACHE", 0)
    monkeypatch.setattr(ranks, "_BYTES_A_CALL", 10_000)
    columns = ranks.with_copy_by_row(rank_columns(X, np.zeros(4, np.uint8), 0, 1), 4, n_trees, 1)
    assert (columns.row_bytes, columns.by_row_up_to) == (16, up_to)
    assert same_trees(RandomForestRegressor(**forest).fit(X, y), expected)


@pytest.mark.parametrize("splitter", ["best", "random"])
def test_a_tree_that_looks_at_few_columns_ranks_only_those_and_is_the_same(splitter):
    X, y, weights = random_problem(0, "gini", 300, 2000)
    tree = weald.DecisionTreeClassifier(splitter=splitter, max_features=3, random_state=0, n_jobs=2)
    ranked = []

    def noting(*arguments):
        ranked.append(rank_columns(*arguments))
        return ranked[-1]

    with patch("weald.training.ranked.rank_columns", noting):
        late = weald.export_text(tree.fit(X, y, weights))
    assert 0 < np.count_nonzero(ranked[0].widths) < 900
    with patch("weald.training.ranked.rank_columns", lambda *arguments: rank_columns(*arguments[:4])):
        assert weald.export_text(tree.fit(X, y, weights)) == late
