import numpy as np
import pytest

import weald
from weald.errors import InputError

X = np.c_[np.random.default_rng(0).normal(size=(60, 2)), np.arange(60) % 14]
Y = 1 + (X[:, 0] > 0) + (X[:, 1] > 0) + X[:, 2] % 2
IS_HEAVY = np.arange(60) % 3 == 0
WHOLLY_GROWN = [
    weald.DecisionTreeClassifier(criterion="entropy", class_weight="balanced"),
    weald.DecisionTreeRegressor(),
    weald.ExtraTreesClassifier(3, random_state=0),
]
OTHERS = [weald.DecisionTreeClassifier(ccp_alpha="cv"), weald.RandomForestRegressor(25, oob_score=True, random_state=0)]


@pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::UserWarning")
@pytest.mark.parametrize(("heavy", "light"), [(1e200, 1e-200), (1, 1e-320), (1e306, 1), (1e-29, 1e-300)])
@pytest.mark.parametrize("estimator", WHOLLY_GROWN + OTHERS)
def test_weights_that_are_far_apart_give_a_sound_model(tmp_path, estimator, heavy, light):
    estimator.set_params(categorical_features=[2]).fit(X, Y, np.where(IS_HEAVY, heavy, light))
    tree = estimator.model_.tree()
    assert all(np.isfinite(part).all() for part in (tree.value, tree.impurity, estimator.feature_importances_))
    weald.save(estimator, tmp_path / "m")
    np.testing.assert_array_equal(weald.load(tmp_path / "m").predict(X), estimator.predict(X))
    if estimator in WHOLLY_GROWN:  # light rows are fitted too, once they are apart from the heavy ones
        np.testing.assert_allclose(estimator.predict(X), Y)


@pytest.mark.parametrize("estimator", WHOLLY_GROWN + OTHERS)
def test_weights_whose_sum_overflows_are_refused(estimator):
    with pytest.raises(InputError, match="divide them all"):
        estimator.fit(X, Y, np.where(IS_HEAVY, 1e308, 1))
