"""A learner is one function and one row: with those, every command and export knows it."""

import json
import pickle
import sys
from dataclasses import replace
from types import SimpleNamespace

import pytest

import weald
from weald.cli import main
from weald.data.tasks import TASKS
from weald.learners import LEARNERS, Learner
from weald.training.fit import learn_forest

from support import HEART


def learn_stumps(data, settings, request):
    learned = learn_forest(data, {"n_estimators": 20, **settings, "max_depth": 1}, request)
    return replace(learned, model=replace(learned.model, kind="stumps"))


@pytest.fixture
def stumps(monkeypatch):
    monkeypatch.setitem(sys.modules, "stumps", SimpleNamespace(learn=learn_stumps))
    row = Learner(name="stumps", title="forest of stumps", function="stumps:learn", settings=("n_estimators",))
    monkeypatch.setitem(LEARNERS, row.name, row)


def test_a_new_learner_is_fitted_saved_shown_scored_and_exported(stumps, tmp_path, capsys):
    model = str(tmp_path / "m.weald")
    assert main(["fit", str(HEART), "--target", "disease", "--model", "stumps", "--trees", "7", "-o", model]) == 0
    assert "a forest of stumps of 7 trees and 14 leaves" in capsys.readouterr().out
    assert main(["evaluate", model, str(HEART), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["auc"] > 0.8
    assert main(["show", model]) == main(["explain", model, str(HEART), "--row", "1"]) == 0
    assert main(["export", model, "--to", "sql", "--check", str(HEART)]) == 0
    assert main(["fit", str(HEART), "--target", "disease", "--model", "stumps", "--max-depth", "2", "-o", model]) == 2


def test_a_new_learner_joins_the_baseline(stumps, tmp_path):
    run = weald.baseline(HEART, test_size=0.3)
    run.save(tmp_path)
    assert run.metrics["models"]["stumps"]["auc"] > 0.8 and "stumps" in str(run)
    assert weald.load(tmp_path / "stumps.weald").kind == "stumps"


@pytest.mark.parametrize("name", TASKS)
def test_a_task_is_its_own_name_and_survives_pickling(name):
    assert TASKS[name] == name and json.dumps(TASKS[name]) == f'"{name}"'
    assert pickle.loads(pickle.dumps(TASKS[name])) is TASKS[name]
