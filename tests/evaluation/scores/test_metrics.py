import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics as reference

import weald
from weald.evaluation.scores.metrics import class_metrics, placements, regression_metrics


@settings(max_examples=25)
@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 2)), min_size=1))
def test_class_metrics_match_scikit_learn(pairs):
    truth, predicted = np.array(pairs).T
    ours = class_metrics(truth, predicted, np.array(["a", "b", "c"]))
    theirs = reference.precision_recall_fscore_support(truth, predicted, labels=[0, 1, 2], zero_division=np.nan)
    for name, expected in zip(("precision", "recall", "f1", "rows"), theirs, strict=True):
        values = np.array([row[name] for row in ours["per_class"].values()], float)
        np.testing.assert_allclose(values, expected)
    assert ours["accuracy"] == pytest.approx(np.mean(truth == predicted))
    assert ours["confusion"][truth[0]][predicted[0]] == pairs.count(pairs[0])


def test_regression_metrics_match_scikit_learn():
    truth, predicted = np.random.default_rng(0).normal(size=(2, 50))
    assert regression_metrics(truth, predicted) == pytest.approx(
        {
            "rmse": reference.root_mean_squared_error(truth, predicted),
            "mae": reference.mean_absolute_error(truth, predicted),
            "r2": reference.r2_score(truth, predicted),
        }
    )
    assert regression_metrics(np.full(3, 0.1), np.zeros(3))["r2"] is None


def test_placements_average_to_the_auc_with_ties():
    rng = np.random.default_rng(0)
    positive, scores = rng.random(200) < 0.3, rng.integers(5, size=200)
    placed, area = placements(positive, scores), reference.roc_auc_score(positive, scores)
    assert [placed[positive].mean(), placed[~positive].mean()] == pytest.approx([area, area])


def test_security_metrics():
    assert weald.security_metrics(pd.Series([1, 1, 1, 0, 0, 0, 0, 0]), [1, 1, 0, 1, 1, 0, 0, 0]) == {
        "accuracy": 5 / 8,
        "malware_precision": 2 / 4,
        "malware_recall": 2 / 3,
        "malware_f1": 4 / 7,
        "false_positives": 2,
        "false_negatives": 1,
        "false_positive_rate": 2 / 5,
    }


def test_a_ratio_with_nothing_under_it_is_none():
    never_alerts = weald.security_metrics(["bad", "ok"], ["ok", "ok"], positive="bad")
    assert (never_alerts["malware_precision"], never_alerts["malware_recall"]) == (None, 0)
    assert weald.security_metrics([1, 1], [1, 0])["false_positive_rate"] is None


@pytest.mark.parametrize(
    ("truth", "predicted", "message"),
    [
        (["bad", "ok"], ["bad", "ok"], "positive=1 does not match"),
        ([0, 1], ["0", "1"], "one type"),
        ([0, 1], [0], "2 labels"),
        ([], [], "one label a row"),
        ([0, np.nan], [0, 1], "missing"),
        ([0, 1], [0.2, 0.9], "not scores"),
    ],
)
def test_security_metrics_refuses(truth, predicted, message):
    with pytest.raises(ValueError, match=message):
        weald.security_metrics(truth, predicted)


def test_scoring_does_not_import_scikit_learn():
    script = "import sys, weald.evaluation.scores.metrics, weald.evaluation.target; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
