import copy
import pickle

import joblib
import numpy as np
import pytest

import weald
from weald.errors import InputError
from weald.model.model import as_model
from weald.model.prediction import Predictor
from weald.model.trees import Pile

X = np.random.default_rng(0).integers(6, size=(60, 3))
Y = X.sum(axis=1) % 3


def loaded(estimator, path):
    weald.save(estimator, path)
    return weald.load(path)


WAYS = {
    "fitted": lambda estimator, _: estimator,
    "copied": lambda estimator, _: copy.copy(estimator),
    "deeply copied": lambda estimator, _: copy.deepcopy(estimator),
    "unpickled": lambda estimator, _: pickle.loads(pickle.dumps(estimator)),
    "from joblib": lambda estimator, path: joblib.load(*joblib.dump(estimator, path)),
    "loaded": loaded,
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("estimator", [weald.DecisionTreeClassifier(ccp_alpha=1e-3), weald.RandomForestRegressor(2)])
def test_no_array_that_a_kernel_follows_can_be_changed(tmp_path, estimator, way):
    fitted = WAYS[way](estimator.set_params(categorical_features=[0]).fit(X, Y), tmp_path / "m")
    holders = [fitted, *getattr(fitted, "estimators_", [])]
    tables = [as_model(fitted).tree(), *(holder.tree_.table for holder in holders if hasattr(holder, "tree_"))]
    arrays = [array for table in tables for array in (table.parents, table.preorder_nodes)]
    for trees in [holder.trees for holder in (*map(as_model, holders), *tables)]:
        arrays += [trees.preorder, trees.nodes["skip"], trees.for_kernels.nodes]
        arrays += [value for value in vars(trees).values() if isinstance(value, np.ndarray)]
    for array in arrays:
        with pytest.raises(ValueError, match="read-only"):
            array[...] = 99
    np.testing.assert_array_equal(fitted.predict(X), estimator.predict(X))


def test_a_classifier_refuses_regression_trees_as_its_own():
    forest = weald.RandomForestClassifier(2).fit(X, Y)
    forest.estimators_ = [weald.DecisionTreeRegressor().fit(X, Y)]
    with pytest.raises(InputError, match="estimators_ must hold"):
        forest.predict(X)


def test_parts_that_outgrow_a_pile_and_are_copied_in_any_order_make_the_same_forest():
    random = np.random.default_rng(0)
    X = np.column_stack([random.integers(0, 9, 300), random.normal(size=300)])
    y = random.integers(3, size=300)
    trees = (weald.DecisionTreeClassifier(max_depth=depth, categorical_features=[0]) for depth in (1, 2, 9, 5))
    parts = [tree.fit(X, y).model_.trees for tree in trees]
    pile = Pile(len(parts))
    for copy_part in reversed([pile.reserve(part) for part in parts]):
        copy_part()
    forest = pile.finished()
    assert len(forest.subsets)
    assert np.array_equal(Predictor(forest).leaves(X), np.hstack([Predictor(part).leaves(X) for part in parts]))
    assert np.array_equal(forest.leaf_values(), np.vstack([part.leaf_values() for part in parts]))
