"""Another thread can run between any two lines, so these tests let one act at each line in turn."""

import sys
from itertools import count

import numpy as np
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import clone

import weald

RANDOM = np.random.default_rng(0)
X = pl.DataFrame({"size": RANDOM.normal(size=40), "kind": RANDOM.choice(list("abcd"), 40)})
OLD = X, RANDOM.integers(2, size=40)
NEW = X.filter(pl.col("kind") != "a")[:20], RANDOM.integers(5, 8, size=(20, 2))  # other categories, classes and outputs
ESTIMATORS = [
    weald.DecisionTreeClassifier(),
    weald.DecisionTreeRegressor(),
    weald.RandomForestClassifier(3, random_state=0),
    weald.ExtraTreesRegressor(3, random_state=0),
]
METHODS = ["predict", "predict_proba", "predict_log_proba", "apply", "decision_path"]
pytestmark = pytest.mark.filterwarnings("ignore:divide by zero")


def plain(answer):
    if isinstance(answer, list | tuple):
        return [plain(part) for part in answer]
    return (answer.toarray() if sparse.issparse(answer) else answer).tolist()


def with_interruptions(work, interrupt):
    """Calls `interrupt(n)` before the nth line that the estimators' own code runs."""
    lines = count()

    def trace(frame, event, _):
        if event == "line":
            interrupt(next(lines))
        return trace if frame.f_globals.get("__name__", "").startswith("weald.estimators") else None

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        return work(), next(lines)
    finally:
        sys.settrace(before)


def answers_with_a_refit_at_each_line(estimator, ask):
    def interrupted_at(line):
        fitted = clone(estimator).fit(*OLD)
        return fitted, *with_interruptions(lambda: ask(fitted), lambda n: n == line and fitted.fit(*NEW))

    return [interrupted_at(line)[:2] for line in range(interrupted_at(None)[2])]


@pytest.mark.parametrize(
    ("estimator", "method"), [(one, method) for one in ESTIMATORS for method in METHODS if hasattr(one, method)]
)
def test_a_refit_during_a_prediction_gives_the_old_answer_or_the_new(estimator, method):
    def ask(fitted):
        return plain(getattr(fitted, method)(X))

    whole = [ask(clone(estimator).fit(*data)) for data in (OLD, NEW)]
    assert {whole.index(answer) for _, answer in answers_with_a_refit_at_each_line(estimator, ask)} == {0, 1}


def test_trees_listed_during_a_refit_do_not_replace_the_new_ones():
    forest = weald.RandomForestRegressor(2, random_state=0)
    expected = plain(clone(forest).fit(*NEW)[0].predict(X))
    for fitted, _ in answers_with_a_refit_at_each_line(forest, lambda fitted: fitted.estimators_):
        assert plain(fitted[0].predict(X)) == expected


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_prediction_during_a_refit_gives_the_old_answer_or_the_new(estimator):
    wider = np.arange(60).reshape(20, 3), NEW[1]
    whole = [plain(clone(estimator).fit(*OLD).predict(X)), "refitted"]
    fitted, seen = clone(estimator).fit(*OLD), []

    def predict(_):
        seen.append(plain(fitted.predict(X)) if fitted.n_features_in_ == 2 else "refitted")
        assert fitted.n_outputs_ == fitted.model_.trees.n_outputs == fitted.n_features_in_ - 1

    with_interruptions(lambda: fitted.fit(*wider), predict)
    assert {whole.index(answer) for answer in seen} == {0, 1}


def test_a_refit_that_fails_at_its_end_is_never_seen():
    def failing(*_):
        seen.append(plain(forest.predict(X)))
        raise ZeroDivisionError

    forest, seen = weald.RandomForestRegressor(30, random_state=0).fit(*OLD), []
    expected = plain(forest.predict(X))
    with pytest.raises(ZeroDivisionError):
        forest.set_params(oob_score=failing).fit(*NEW)
    assert seen == [expected] == [plain(forest.predict(X))]
