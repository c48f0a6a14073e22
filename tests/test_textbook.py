import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn.tree
from sklearn.datasets import load_wine

from weald.textbook import MyDecisionTree, Split

from support import HEART


def test_the_costs_are_those_of_the_formulas():
    y = np.array(list("aaab"))
    assert MyDecisionTree("gini").cost_function(y) == pytest.approx(3 / 8)
    assert MyDecisionTree("entropy").cost_function(y) == pytest.approx(0.811278)
    assert MyDecisionTree("entropy").cost_function(y[:3]) == 0


def test_make_split_takes_the_midpoint_of_the_telling_column():
    split = MyDecisionTree().make_split([[1, 1], [2, 2], [1, 4], [2, 5]], [0, 0, 1, 1])
    assert (split.column, split.threshold) == (1, 3)
    assert MyDecisionTree().make_split([["a"], ["b"], ["c"], ["d"]], [0, 1, 0, 1]) == Split(0, labels=("a", "c"))
    assert MyDecisionTree().make_split([[1], [1]], [0, 1]) is None


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_it_predicts_as_scikit_learn_does(criterion):
    X, y = load_wine(return_X_y=True)
    ours = MyDecisionTree(criterion, max_depth=2).fit(X, y)
    theirs = sklearn.tree.DecisionTreeClassifier(criterion=criterion, max_depth=2, random_state=0).fit(X, y)
    assert ours.count_leaves() == 4 and list(ours.predict(X)) == list(theirs.predict(X))
    assert ours.score(X, y) == theirs.score(X, y)


def test_arrays_and_frames_with_text_and_blanks_give_one_tree():
    table = pd.read_csv(HEART)
    X, y = table.drop(columns="disease"), table["disease"]
    forms = [X, X.convert_dtypes(), X.astype({"thal": "category"}), X.to_numpy(), pl.read_csv(HEART).drop("disease")]
    first, *others = (MyDecisionTree(max_depth=2).fit(form, y) for form in forms)
    assert all(other.root == first.root for other in others)
    assert first.root.split.labels == ("normal",)
    assert list(first.predict(X[X.columns[::-1]])) == list(first.predict(X))


def test_neighbouring_floats_are_told_apart():
    X = [[1 + 2**-52], [1 + 2**-51]]
    assert MyDecisionTree().fit(X, [0, 1]).score(X, [0, 1]) == 1


def test_pruning_removes_what_was_learned_from_noise_and_nothing_else():
    X = np.arange(20.0)[:, None]
    truth = (X[:, 0] >= 10).astype(int)
    noisy = np.where(X[:, 0] == 3, 1, truth)
    tree = MyDecisionTree().fit(X, noisy)
    assert tree.prune(X, noisy).count_leaves() == 4
    assert tree.prune(X, truth).count_leaves() == 2 and tree.score(X, truth) == 1


def test_bad_input_is_refused():
    with pytest.raises(ValueError, match="criterion"):
        MyDecisionTree("gain")
    with pytest.raises(ValueError, match="X has 2 rows and y has 1"):
        MyDecisionTree().fit([[1], [2]], [0])


def test_max_depth_gives_the_limit_or_sets_it():
    X, y = np.arange(8).reshape(-1, 1), np.arange(8)
    tree = MyDecisionTree("entropy", max_depth=1)
    assert (tree.max_depth(), tree.fit(X, y).count_leaves()) == (1, 2)
    for limit, n_leaves in (2, 4), (None, 8), (0, 1):
        assert (tree.max_depth(limit), tree.max_depth(), tree.fit(X, y).count_leaves()) == (limit, limit, n_leaves)
    tree.max_depth = 2
    assert (tree.max_depth(), tree.fit(X, y).count_leaves()) == (2, 4)
    for limit in -1, 1.5:
        with pytest.raises(ValueError, match="whole number"):
            tree.max_depth(limit)
