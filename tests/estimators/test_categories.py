"""Category columns with many levels, and their labels at prediction."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from weald import DecisionTreeClassifier, RandomForestClassifier


@pytest.mark.parametrize("model", [DecisionTreeClassifier(), RandomForestClassifier(20, random_state=0)])
def test_levels_have_no_limit(model):
    codes = np.arange(9000) % 300
    frame, y = pl.DataFrame({"place": [f"place {code}" for code in codes]}), codes * 7 % 3
    assert model.fit(frame, y).score(frame, y) == 1


@pytest.mark.parametrize("model", [DecisionTreeClassifier(), RandomForestClassifier(20, random_state=0)])
def test_categories_are_matched_by_label_and_a_new_one_goes_with_missing(model):
    labels = ["a", "b", "c", None] * 30
    model.fit(pd.DataFrame({"x": pd.Categorical(labels)}), [0, 1, 2, 3] * 30)
    recoded = pd.DataFrame({"x": pd.Categorical(["c", "new", "a", None], categories=["new", "c", "z", "a"])})
    assert model.predict(recoded).tolist() == [2, 3, 0, 3]
    assert model.predict(pl.DataFrame({"x": ["c", "new"]}, schema={"x": pl.Enum(["new", "c"])})).tolist() == [2, 3]


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical, pl.Enum(["new", "b", "a"])])
def test_a_long_polars_column_is_matched_by_label_too(dtype):
    tree = DecisionTreeClassifier().fit(pl.DataFrame({"x": ["a", "b", None]}), [0, 1, 2])
    frame = pl.DataFrame({"x": ["b", "new", "a", None] * 9}, schema={"x": dtype})
    assert tree.predict(frame).tolist() == [1, 2, 0, 2] * 9


def test_many_levels_and_many_classes_are_all_told_apart():
    codes = np.arange(3000) % 600
    tree = DecisionTreeClassifier(categorical_features=[0]).fit(codes[:, None], codes % 60)
    assert (tree.score(codes[:, None], codes % 60), tree.get_n_leaves()) == (1, 60)
