import datetime as dt
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import weald

from support import HEART


def steps(tree, **row):
    return weald.explain(tree, pl.DataFrame({name: [value] for name, value in row.items()}))[0].splitlines()


def tree_on(y, **columns):
    return weald.DecisionTreeClassifier().fit(pl.DataFrame(columns), pl.Series("state", y))


def test_a_path_in_words():
    tree = tree_on(["well", "well", "ill", "ill", "well"], age=[30, 40, 60, 60, 60])
    assert steps(tree, age=63) == [
        "Predicts state = ill, with probability 0.667.",
        "  age = 63, which is > 50",
        "Its leaf holds 3 training rows: 2 of class ill, 1 of class well.",
    ]
    assert steps(tree, age=None)[1] == "  age is missing, and goes with age > 50, the larger branch"


def test_a_step_gives_the_exact_threshold():
    tree = tree_on([0, 1], x=[54, 55])
    assert steps(tree, x=54.3)[1] == "  x = 54.3, which is <= 54.5"


def test_missing_values_labels_and_dates():
    tree = tree_on([1, 0, 1, 0], x=[7, None, 7, None])
    assert [steps(tree, x=x)[1] for x in (7, None)] == ["  x = 7, which is not missing", "  x is missing"]
    tree = tree_on([0, 0, 1, 1, 1], pain=["a", "b", "c", "c", "c"])
    assert steps(tree, pain="a")[1] == "  pain = a, which is in {a, b}"
    new = "  pain = z\\x1b (no known label, so taken as missing), and goes with pain is c, the larger branch"
    assert steps(tree, pain="z\x1b")[1] == new
    tree = tree_on([0, 1], day=[dt.date(2020, 1, 1), dt.date(2020, 1, 4)])
    assert steps(tree, day=dt.date(2020, 1, 3))[1] == "  day = 2020-01-03, which is > 2020-01-02"


def test_thresholds_ties_and_weights_are_named():
    tree = tree_on(["a", "b"], x=[1, 1])
    assert "the first of the classes that tie" in steps(tree, x=1)[0]
    alert = replace(tree.model_, positive=1, threshold=0.49999)
    assert steps(alert, x=1)[0] == "Predicts state = b: the probability of b is 0.5, above the threshold of 0.49999."
    weighted = weald.DecisionTreeClassifier().fit([[1]] * 3, [0, 0, 1], sample_weight=[2, 1, 1])
    assert weald.explain(weighted, [[1]])[0].endswith("3 training rows; by weight, 75% of class 0, 25% of class 1.")


@pytest.mark.parametrize("kind", [weald.DecisionTreeClassifier, weald.RandomForestClassifier])
@pytest.mark.parametrize("class_weight", ["balanced", {0: 9, 1: 1}])
def test_a_weighted_score_is_not_called_a_probability(kind, class_weight, tmp_path):
    X, y = [[0]] * 4 + [[1]] * 20, [0, 0, 1, 1] + [1] * 20
    fitted = kind(class_weight=class_weight, random_state=0).fit(X, y)
    weald.save(fitted, tmp_path / "m.weald")
    for model in (fitted, weald.load(tmp_path / "m.weald")):
        story = weald.explain(model, [[0]])[0]
        assert "weighted score" in story and "probab" not in story
        assert kind is weald.RandomForestClassifier or story.endswith("4 training rows: 2 of class 0, 2 of class 1.")
    assert "by weight" in weald.export_graphviz(getattr(fitted, "estimators_", [fitted])[0])
    assert "with probability" in weald.explain(kind(random_state=0).fit(X, y), [[0]])[0]


def test_a_forest_lists_its_largest_shap_values():
    table = weald.read_table(HEART)
    X, rows = table.drop("disease"), table.drop("disease").head(4)
    forest = weald.RandomForestClassifier(10, random_state=0).fit(X, table["disease"])
    answers = zip(
        weald.explain(forest, rows, top=3), weald.shap_values(forest, rows), forest.predict(rows), strict=True
    )
    for story, credits, label in answers:
        verdict, _, *moves, rest = story.splitlines()
        largest = np.argsort(-abs(credits[:, label]))[:3]
        assert verdict.startswith(f"Predicts disease = {label}")
        assert [move.split()[1] for move in moves] == [X.columns[j] for j in largest]
        np.testing.assert_allclose([float(move.split()[0]) for move in moves], credits[largest, label], atol=1e-3)
        assert rest.endswith("10 other columns")


def test_several_outputs_and_deep_trees():
    X = np.arange(5000.0)[:, None]
    story = weald.explain(weald.DecisionTreeRegressor().fit(X, X[:, 0] % 2), X[-1:])[0]
    assert story.startswith("Predicts 1.\n")
    assert story.count("\n") == 5000
    forest = weald.RandomForestRegressor(2, random_state=0).fit(X[:9], np.hstack([X[:9], -X[:9]]))
    assert "Predicts output 2 = -" in weald.explain(forest, X[8:9])[0]
