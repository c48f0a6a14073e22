"""Small jobs that together reach every line of the kernels. They run once compiled, and once as plain Python.

To add one, write a function with `@scenario` that yields numbers or arrays. Plain Python is slow,
so give it few rows. Patch no constant of a kernel: the compiled code would be cached with it.
"""

from dataclasses import replace
from itertools import product
from unittest.mock import patch

import numpy as np
import polars as pl
from scipy import sparse

import weald
from weald.data.encoding import learn_schema
from weald.data.targets import numeric_target
from weald.data.tasks import REGRESSION
from weald.model.permutation import rises_in_error
from weald.model.prediction import Predictor
from weald.training import grower
from weald.training.data import TrainingData
from weald.training.fit import fit_tree
from weald.training.parameters import usual_parameters
from weald.training.ranks import rank_columns
from weald.training.workspace import new_buffers

from engine import CLASS_CRITERIA, NUMBER_CRITERIA, STRATEGIES, WAYS_TO_PACK, column, forced, random_problem, tree_for

SCENARIOS = {}
CRITERIA = CLASS_CRITERIA + NUMBER_CRITERIA


def scenario(function):
    SCENARIOS[function.__name__] = lambda: [np.asarray(result) for result in function()]
    return function


def fitted(estimator, X, y, weights=None):
    """All that its trees store, and where they send its rows."""
    estimator.set_params(random_state=0, n_jobs=1).fit(X, y, weights)
    trees = estimator.model_.trees
    yield from (trees.nodes[field] for field in trees.nodes.dtype.names)
    yield from (trees.routing, trees.subsets, trees.values, trees.leaf_weights, trees.leaf_losses, trees.fine_in)
    yield estimator.apply(X)


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape)


@scenario
def each_criterion_with_each_strategy():
    X = noise(90, 2)
    X[::7, 1] = np.nan
    for (seed, criterion), strategy in product(enumerate(CRITERIA), STRATEGIES):
        _, y, weights = random_problem(seed, criterion, len(X))
        with forced(strategy):
            yield from fitted(tree_for(criterion, max_depth=3, min_samples_leaf=1 + seed % 2), X, y, weights)


@scenario
def each_criterion_on_categories_sparse_columns_and_random_cuts():
    for seed, criterion in enumerate(CRITERIA):
        X, y, weights = random_problem(seed, criterion, 45, n_outputs=1 + seed % 2)
        X[:, 0] = np.floor(X[:, 0] * (2 + 4 * seed))
        ahead = tree_for(criterion, categorical_features=[0], min_samples_leaf=2, lookahead=2, max_leaf_nodes=4)
        yield from fitted(ahead, X, y, weights)
        yield from fitted(tree_for(criterion, ccp_alpha=0.01), sparse.csc_array(np.nan_to_num(X) * (X > 0.5)), y)
        yield from fitted(tree_for(criterion, splitter="random"), X, y, weights)


@scenario
def limits_and_constraints():
    X, y = noise(60, 3), noise(3, 60)[0]
    yield from fitted(weald.DecisionTreeRegressor(max_leaf_nodes=12, min_weight_fraction_leaf=0.03), X, y)
    for weights in None, np.linspace(1, 2, 60):
        yield from fitted(weald.DecisionTreeRegressor(min_impurity_decrease=0.02), X, y, weights)
    for criterion in "squared_error", "absolute_error":
        yield from fitted(tree_for(criterion, monotonic_cst=[1, 0, -1]), X, y + X[:, 0])


@scenario
def many_rows():
    X = np.column_stack([noise(600), (noise(600) * 3).round(), 1 + np.arange(600)[::-1] * 2.0**-52])
    y = X[:, 0] + noise(2, 600)[1]
    yield from fitted(weald.DecisionTreeClassifier(max_depth=2), X, y > 0)
    yield from fitted(weald.DecisionTreeRegressor(max_depth=1), X, noise(600, 8))
    yield from fitted(weald.ExtraTreeRegressor(max_depth=1), X, y)
    yield from fitted(weald.DecisionTreeRegressor(), sparse.csc_array(X[:70, :1]), y[:70])


@scenario
def few_draws_and_many_targets():
    X = noise(30, 10)
    X[::4, 1], X[:, 2] = np.nan, 0
    yield from fitted(weald.DecisionTreeClassifier(max_features=1), X, np.arange(30) % 3)
    yield from fitted(weald.ExtraTreeClassifier(max_features=9, min_samples_leaf=2), X, np.arange(30) % 3)
    with forced("sorted"):
        yield from fitted(weald.DecisionTreeRegressor(max_depth=1), X[:, :2], noise(30, 11))
    X = sparse.csr_array(noise(30, 20) * (noise(30, 20) > 1.3))
    yield from fitted(weald.DecisionTreeClassifier(max_features=6), X, np.arange(30) % 2)
    yield from fitted(weald.DecisionTreeRegressor(), np.arange(130.0)[:, None], np.arange(130))


@scenario
def many_columns():
    yield from fitted(weald.DecisionTreeRegressor(max_features=2), noise(10, 30), noise(10))
    X, y = np.tile(np.arange(200.0)[:, None], 2), np.isin(np.arange(200), [*range(101), 150])  # the columns tie
    yield from fitted(weald.DecisionTreeClassifier(max_depth=1), X, y)
    with patch("weald.kernels.packed.state.MOST_OUTER_SPANS", 0):  # which only the workspace reads
        yield from fitted(weald.DecisionTreeClassifier(max_depth=1), X, y)
    with forced("bounded"):
        X = np.tile(noise(40, 1), 300)
        yield from fitted(weald.DecisionTreeClassifier(max_depth=1), X, np.arange(40) % 2)


@scenario
def ranks_of_every_type_and_by_row():
    for dtype in "f8", "f4", "i8", "i4", "u1", "i2":
        X = np.abs(noise(18, 2) * 9).astype(dtype)
        yield from fitted(weald.DecisionTreeRegressor(max_depth=2), np.repeat(X, 2, axis=0)[::2], noise(18))
    yield rank_columns(np.arange(6400.0)[:, None] % 260, np.zeros(1, np.uint8), 6400, 1).distinct

    X = noise(40, 16).round(1)  # their ranks fill a row to its end
    with patch("weald.training.ranks._BYTES_IN_CACHE", 0), patch("weald.training.ranks._ROWS_A_LINE", 1):
        yield from fitted(weald.RandomForestRegressor(1, max_depth=1, max_samples=200), np.tile(X, (3, 1)), noise(120))


@scenario
def packed_rows():
    X = np.column_stack([noise(330), (noise(2, 330)[1] * 3).round(), np.maximum(noise(3, 330)[2], 0.5), np.ones(330)])
    X[::9, :2] = np.nan
    targets = [noise(4, 330)[3].round(1), np.arange(330) % 2, np.arange(330) % 7]
    for y, least_rows in product(targets, [1, 4]):
        kind = weald.DecisionTreeRegressor if y is targets[0] else weald.DecisionTreeClassifier
        yield from fitted(kind(min_samples_leaf=least_rows, max_depth=3), X, y)
        with WAYS_TO_PACK["with no copy by row"]():
            yield from fitted(kind(min_samples_leaf=least_rows, max_features=1), X[:30], y[:30])
    X = np.column_stack([np.arange(2400.0), np.arange(2400) % 3, np.arange(2400) % 2])
    yield from fitted(weald.DecisionTreeClassifier(max_depth=1), X, np.arange(2400) % 2 * (X[:, 0] > 1234))
    yield from fitted(weald.DecisionTreeRegressor(), noise(9, 1), noise(9), np.arange(9))
    yield from fitted(weald.RandomForestRegressor(2, max_samples=3000), noise(9, 1), noise(9))  # counts over 255
    with patch("weald.kernels.packed.state.MOST_WAITING_ROWS", 1):  # which only the workspace reads
        yield from fitted(weald.DecisionTreeRegressor(), noise(9, 1), noise(9) > 0)
    yield from fitted(weald.DecisionTreeRegressor(), column(1, 2, 3), np.ones(3))


@scenario
def packed_random_cuts():
    X = np.column_stack([noise(90), np.ones(90), noise(2, 90)[1].round(), np.zeros(90)])
    X[::9, :2] = np.nan
    X[1, 2] = np.inf
    targets = [noise(90, 2).round(), np.arange(90) % 2, np.arange(90) % 3]
    for way, y, least_rows in product(["as it comes", "picking values"], targets, [1, 9]):
        kind = weald.ExtraTreeRegressor if y is targets[0] else weald.ExtraTreeClassifier
        with WAYS_TO_PACK[way]():
            yield from fitted(kind(min_samples_leaf=least_rows, max_depth=3, max_features=3), X, y)
    for dtype in "f4", "i8", "i4", "u1":
        with WAYS_TO_PACK["picking values"]():
            yield from fitted(weald.ExtraTreeRegressor(max_depth=1), np.abs(noise(9, 2) * 9).astype(dtype), noise(9))


@scenario
def thresholds_of_every_size():
    values = [-np.inf, -1e300, -np.pi, -1e-20, 1e-20, 0.1, 0.2, 1 / 3, 0.5, np.nextafter(0.5, 1), 1, 2, 300, 900]
    X = column(*values, 2**25, 2**25 + 4, *(2**26 + 1000 * i + 8 * i * i for i in range(6)), 1e300, np.inf)
    for rows in X, np.float32(noise(12, 1)):
        y = np.arange(len(rows))
        yield from fitted(weald.DecisionTreeRegressor(), rows, y)
        yield from fitted(weald.ExtraTreeRegressor(), rows, y)
        data = TrainingData(*learn_schema(rows), numeric_target(y[:, None]))
        yield fit_tree(data, usual_parameters(REGRESSION, "tree"), 0, 1).model.trees.nodes["threshold"]
    days = pl.DataFrame({"day": pl.Series([3, 10, 11, 40]).cast(pl.Date)})
    yield from fitted(weald.DecisionTreeRegressor(), days, np.arange(4))


@scenario
def subsets_of_many_levels():
    codes = np.arange(130.0) % 26
    X = np.column_stack([np.where(codes == 25, np.nan, codes), noise(130)])
    for y in codes * 7 % 3, codes % 18, codes % 2:
        yield from fitted(weald.DecisionTreeClassifier(categorical_features=[0], max_depth=2), X, y)

    def cramped(data, n_trees, n_rows, n_leaves, subsets_size, is_traced):  # so that the grower has to start again
        return new_buffers(data, n_trees, n_rows, n_leaves, subsets_size // 3, is_traced)

    with patch.object(grower, "new_buffers", cramped):
        for weights in None, np.linspace(1, 2, 130):
            yield from fitted(weald.DecisionTreeRegressor(categorical_features=[0], max_depth=3), X, codes, weights)
    yield from fitted(weald.DecisionTreeRegressor(categorical_features=[0]), X[:20] // [9, 0.1], noise(2, 20)[1])
    stump = weald.DecisionTreeRegressor(max_depth=2, n_jobs=2)  # a large tree's first splits are made one at a time
    with patch.object(grower, "_CELLS_WORTH_A_THREAD", 0), patch("weald.training.tree._CELLS_WORTH_SHARING", 0):
        yield stump.fit(noise(20, 1), noise(20)).apply(noise(20, 1))


@scenario
def the_category_gate():
    codes, x = np.arange(300) % 20, noise(300)
    X, forest = np.column_stack([codes, x]), {"categorical_features": [0], "max_depth": 3, "max_features": None}
    for y in codes * 7 % 3, (codes % 2 == 0) == (x > 0), noise(2, 300)[1] > 0:
        yield from fitted(weald.RandomForestClassifier(1, **forest), X, y)
    for criterion in "squared_error", "poisson":
        yield from fitted(weald.RandomForestRegressor(1, criterion=criterion, **forest), X, codes * 7 % 5 + x + 9)
    for levels in np.arange(50), np.maximum(np.arange(50) - 25, 0):  # one for each row; one for a whole branch
        X = np.column_stack([levels, np.arange(50)])
        yield from fitted(weald.RandomForestRegressor(1, **forest), X, 9 * (levels > 0) + noise(50))


@scenario
def trees_that_draw_few_rows():
    X = random_problem(4, "gini", 45)[0]
    for replaces in False, True:
        yield weald.IsolationForest(n_estimators=3, max_samples=20, bootstrap=replaces, random_state=0).fit(X).apply(X)
    yield from fitted(weald.RandomForestRegressor(1, max_samples=2), X, noise(45), np.arange(45.0) ** 20)
    yield from fitted(weald.RandomForestRegressor(1, max_samples=100, max_depth=1), noise(1600, 1), noise(1600))


@scenario
def forests_and_what_is_asked_of_them():
    X, _, weights = random_problem(4, "gini", 45)
    for n_classes in 2, 3:
        forest = weald.RandomForestClassifier(3, criterion="entropy" if n_classes == 3 else "gini", oob_score=True)
        yield from fitted(forest, X, np.arange(45) % n_classes, np.arange(1.0, 46) ** 3)
        yield from (forest.oob_score_, forest.feature_importances_, forest.decision_path(X)[0].indices)
        yield from (forest.predict_proba(X[:1]), weald.shap_values(forest, X[:3], 1))
        yield rises_in_error(forest.model_, X, np.arange(45)[::-1].copy(), np.zeros((45, n_classes)), 1)
    forest = weald.RandomForestRegressor(2)
    yield from fitted(forest, X, noise(45), weights)
    for block_bytes in 2**10, 2**16:
        with patch("weald.model.prediction._BLOCK_BYTES", block_bytes):
            yield forest.predict(sparse.csr_array(np.nan_to_num(X)))
    predictor = Predictor(forest.model_.trees)
    predictor.forest = replace(predictor.forest, usual_size=2**20)  # as if the trees outgrew the cache
    yield predictor.sums(X)
    with patch("weald.model.prediction._PAIRS_A_NODE", 0):
        shallow = weald.RandomForestRegressor(2, max_depth=3, random_state=0).fit(noise(45, 2), noise(45))
        yield shallow.apply(np.where(noise(9, 2) > 1, np.nan, noise(9, 2)))
        with patch("weald.model.prediction._SWEPT_NODES", 0):
            yield shallow.apply(np.where(noise(9, 2) > 1, np.nan, noise(9, 2)))
        with patch("weald.model.prediction._FEW_CELLS", 0):
            yield Predictor(shallow.model_.trees).sums(noise(130, 2))


@scenario
def rules_on_numbers_blanks_and_categories():
    X = noise(50, 3).round(1)
    X[:, 0], X[::5, 1] = np.arange(50) % 9, np.nan
    y = np.isin(X[:, 0], [1, 4, 6]) & (X[:, 2] > -0.5) | np.isnan(X[:, 1])
    rules = weald.RuleListClassifier(0.3, 2, max_tests=2, categorical_features=[0])
    with patch("weald.training.rules.examples.TREES", 2), patch("weald.training.rules.strictness.FOLDS", 2):
        yield from (rules.fit(X, y).rules_, rules.apply(X))


@scenario
def polished_trees():
    for seed in range(3):
        random = np.random.default_rng(seed)
        X, y = random.integers(0, [4, 6, 999], (140, 3)).astype(float), random.integers(0, 3, 140)
        X[::4, 1], y[::8] = np.nan, 0
        tree = weald.DecisionTreeClassifier(max_depth=3, min_samples_leaf=3, lookahead=2, categorical_features=[0])
        yield from fitted(tree, X, y)
    X = np.repeat([np.nan, 0, 1], [10, 10, 10])[:, None]  # fewest mistakes: the blanks apart; least impurity: the ones
    y = np.repeat([1, 0, 1, 0, 0], [6, 4, 4, 6, 10])
    yield from fitted(weald.DecisionTreeClassifier(max_depth=1, lookahead=2), X, y)
