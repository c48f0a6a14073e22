import os
import pickle
import subprocess
import sys
import threading
import time

import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import polars as pl
import psutil
import pytest
from sklearn.datasets import make_classification
from sklearn.model_selection import cross_val_score

import weald
from weald.errors import InputError
from weald.export.programs.verify import onnx_runner, python_runner, sql_runner
from weald.model.file import to_bytes

TOWNS = [f"town {i}" for i in range(30)]


def table(n_rows):
    """Three classes, gaps, and a category that tells part of the answer."""
    X, y = make_classification(n_rows, 6, n_informative=4, n_classes=3, random_state=0)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(X, columns=list("abcdef"))
    frame["town"] = np.array(TOWNS)[(7 * (10 * y + rng.integers(0, 16, n_rows))) % 30]
    frame["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 99, n_rows), "D")
    frame["y"] = np.array(["low", "mid", "top"])[y]
    return frame.assign(a=frame.a.mask(rng.random(n_rows) < 0.05), town=frame.town.mask(rng.random(n_rows) < 0.05))


def in_parts(frame, n_parts):
    """With empty partitions first, among the others and last."""
    parts = [frame.iloc[rows] for rows in np.array_split(np.arange(len(frame)), n_parts)]
    parts = [frame[:0], parts[0], frame[:0], *parts[1:], frame[:0]]
    return dd.from_map(lambda index: parts[index], range(len(parts)), meta=frame[:0])


def fit_here(forest, frame):
    return forest.fit(frame.drop(columns="y"), frame.y)


def test_sorted_lopsided_and_empty_partitions_cost_under_a_point(client, capsys):
    frame = table(36_000)
    frame.loc[frame.index[(frame.y == "top") & (frame.b > 2)][:300], ["town", "y"]] = "island", "low"
    train, test = frame[:24_000].sort_values(["y", "town"]), frame[24_000:]
    parts = in_parts(train, 9)
    assert parts.town.map_partitions(lambda towns: int((towns == "island").any())).compute().sum() == 1
    forest = weald.dask.fit(weald.RandomForestClassifier(40, random_state=0), parts, target="y", rows_per_tree=3000)
    local = fit_here(weald.RandomForestClassifier(40, max_samples=3000, random_state=0), train)
    X = test.drop(columns="y")
    assert abs(forest.score(X, test.y) - local.score(X, test.y)) < 0.01
    assert forest.model_.schema == local.model_.schema
    assert (forest.predict(train[train.town == "island"].drop(columns="y")) == "low").mean() > 0.9
    assert forest.rows_per_tree_ == 3000
    assert all(tree.tree_.weighted_n_node_samples[0] == 3000 for tree in forest)
    assert "Each of 40 trees sees 3,000 rows" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("RandomForestClassifier", {}),
        ("RandomForestClassifier", {"class_weight": "balanced", "max_samples": 0.5, "ccp_alpha": 0.001}),
        ("RandomForestClassifier", {"class_weight": {"low": 0, "mid": 1, "top": 5}}),
        ("ExtraTreesClassifier", {"class_weight": "balanced_subsample"}),
        ("RandomForestRegressor", {"min_samples_leaf": 3}),
    ],
)
def test_a_table_within_the_budget_gives_the_local_forest(client, kind, settings):
    frame = table(3000).sort_values("town")  # the last partition has no town at all
    if "Regressor" in kind:
        frame["y"] = 1e9 + frame.y.map({"low": 0, "mid": 1, "top": 2}) + frame.b
    make = getattr(weald, kind)
    forest = weald.dask.fit(make(6, random_state=1, **settings), in_parts(frame, 24), "y")
    assert to_bytes(forest) == to_bytes(fit_here(make(6, random_state=1, **settings), frame))


@pytest.mark.parametrize("make", [weald.RandomForestClassifier, weald.ExtraTreesClassifier])
def test_a_rare_class_is_in_every_tree_at_its_true_weight(client, make):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": np.sort(rng.random(50_000)), "y": rng.integers(0, 2, 50_000)})
    frame.loc[49_980:, ["x", "y"]] = 5, 2
    forest = weald.dask.fit(make(16, random_state=0), in_parts(frame, 4), "y", rows_per_tree=500)
    shares = np.array([tree.tree_.value[0, 0, 2] for tree in forest])
    assert shares.min() > 0
    assert shares.mean() == pytest.approx(20 / 50_000, rel=0.25)
    assert forest.predict(pd.DataFrame({"x": [5]})) == [2]


@pytest.mark.parametrize("class_weight", ["balanced", "balanced_subsample", {0: 1, 1: 19}])
def test_class_weights_are_those_of_the_whole_frame(client, class_weight):
    frame = pd.DataFrame({"x": np.random.default_rng(0).random(10_000), "y": [0] * 9500 + [1] * 500})
    forest = weald.RandomForestClassifier(8, class_weight=class_weight, max_depth=2, random_state=0)
    weald.dask.fit(forest, in_parts(frame, 4), "y", rows_per_tree=2000)
    assert np.mean([tree.tree_.value[0, 0, 1] for tree in forest]) == pytest.approx(0.5, abs=0.02)
    assert forest.class_weight == class_weight


def test_the_result_is_an_ordinary_forest(client, tmp_path):
    frame = table(3000)
    X = frame.drop(columns="y")
    forest = weald.dask.fit(weald.RandomForestClassifier(6), in_parts(frame, 3), "y", memory="400kB", quiet=True)
    assert 500 < forest.rows_per_tree_ < 1000
    weald.save(forest, tmp_path / "forest.weald")
    loaded = weald.load(tmp_path / "forest.weald")
    assert loaded.target == "y"
    for copy in loaded, pickle.loads(pickle.dumps(forest)):
        assert np.array_equal(copy.predict_proba(X), forest.predict_proba(X))
    assert list(forest.feature_names_in_) == list(X)
    assert list(forest.classes_) == ["low", "mid", "top"]
    assert "town" in weald.export_text(forest.estimators_[5])
    with pytest.raises(AttributeError, match="no record of their rows"):
        forest.estimators_samples_  # noqa: B018
    assert not hasattr(fit_here(forest, frame), "rows_per_tree_")


def test_the_result_explains_and_exports(client):
    frame = table(1200).sort_values("y")
    forest = weald.RandomForestClassifier(5, max_depth=5, random_state=0)
    weald.dask.fit(forest, in_parts(frame, 3), "y", rows_per_tree=400, quiet=True)
    rows, model = pl.from_pandas(frame.drop(columns="y")[::8]), forest.model_
    verdicts = forest.predict(rows).tolist()
    assert python_runner(weald.to_python(forest))(rows) == verdicts
    assert onnx_runner(model, weald.to_onnx(forest).SerializeToString())(rows) == verdicts
    for dialect in "sqlite", "duckdb":
        with sql_runner(model, dialect) as run:
            assert run(rows) == verdicts
    assert all(
        verdict in text.splitlines()[0] for verdict, text in zip(verdicts, weald.explain(forest, rows), strict=True)
    )
    mean = np.mean([tree.tree_.value[0, 0] for tree in forest], axis=0)
    np.testing.assert_allclose(
        weald.shap_values(forest, rows).sum(axis=1) + mean, forest.predict_proba(rows), atol=1e-9
    )


def test_predictions_are_lazy_and_keep_the_index(client):
    frame = table(900).sort_values("y")
    forest, X = fit_here(weald.RandomForestClassifier(5), frame), frame.drop(columns="y")
    parts = in_parts(frame[frame.columns[::-1]], 3)
    labels, shares = weald.dask.predict(forest, parts), weald.dask.predict_proba(forest.model_, parts)
    assert labels.npartitions == parts.npartitions
    assert list(labels.compute().items()) == list(zip(frame.index, forest.predict(X), strict=True))
    assert list(shares.columns) == ["p_low", "p_mid", "p_top"]
    assert np.array_equal(shares.compute(), forest.predict_proba(X))
    assert (labels == parts.y).mean().compute() == forest.score(X, frame.y)
    unreadable = weald.dask.predict(forest, dd.from_map(lambda _: 1 / 0, [0], meta=frame[:0]))
    with pytest.raises(ZeroDivisionError):
        unreadable.compute()
    with pytest.raises(InputError, match="needs the column 'town'"):
        weald.dask.predict(forest, parts.drop(columns="town"))


SMALL = pd.DataFrame({"x": np.arange(400.0), "y": [0, 1] * 200})


@pytest.mark.parametrize(
    ("forest", "frame", "options", "message"),
    [
        (weald.DecisionTreeClassifier(), SMALL, {}, "one of weald's random forests"),
        (weald.RefinedForestClassifier(), SMALL, {}, "not .*RefinedForestClassifier"),
        (weald.RandomForestClassifier(oob_score=True), SMALL, {}, "oob_score"),
        (weald.RandomForestClassifier(max_samples=0.9), SMALL, {"rows_per_tree": 100}, "asks for 360 rows"),
        (weald.ExtraTreesClassifier(max_samples=9), SMALL, {"rows_per_tree": 100}, "bootstrap=False"),
        (None, SMALL, {"memory": "plenty"}, "such as '4GB'"),
        (None, SMALL, {"memory": 1000}, "under 100 rows"),
        (None, SMALL, {"rows_per_tree": 0.5}, "whole number"),
        (None, SMALL[["x"]], {}, "no columns named 'y'"),
        (None, SMALL[["y"]], {}, "no column to learn"),
        (None, SMALL[:0], {}, "no rows"),
        (None, SMALL.assign(y=SMALL.y.mask(SMALL.x == 399)), {}, "dropna"),
        (None, SMALL.assign(y=SMALL.x / 7), {}, "Unknown label type"),
    ],
)
def test_what_cannot_be_honoured_is_refused(client, forest, frame, options, message):
    with pytest.raises(ValueError, match=message):
        weald.dask.fit(weald.RandomForestClassifier() if forest is None else forest, in_parts(frame, 2), "y", **options)


def test_a_warm_start_is_refused():
    forest = fit_here(weald.RandomForestClassifier(1, warm_start=True), SMALL)
    with pytest.raises(InputError, match="warm_start"):
        weald.dask.fit(forest, in_parts(SMALL, 2), "y")


def test_a_frame_that_changes_between_reads_is_refused(client, tmp_path):
    def read(_):
        (tmp_path / str(count := len(list(tmp_path.iterdir())))).touch()
        return pd.DataFrame({"x": 1.0, "y": range(5 + count)})

    with pytest.raises(InputError, match="read again"):
        weald.dask.fit(weald.RandomForestRegressor(), dd.from_map(read, [0], meta=SMALL[:0]), "y")


def test_a_client_and_a_dask_frame_are_needed():
    with pytest.raises(InputError, match="no Dask client"):
        weald.dask.fit(weald.RandomForestClassifier(), in_parts(SMALL, 2), "y")
    with pytest.raises(InputError, match=r"not pandas\.DataFrame"):
        weald.dask.fit(weald.RandomForestClassifier(), SMALL, "y")


def test_dask_is_imported_only_when_asked_for():
    script = """import sys, weald
weald.RandomForestClassifier(2, n_jobs=2).fit([[0], [1]], [0, 1])
assert not {"dask", "distributed"} & set(sys.modules)
assert weald.dask.fit"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_joblibs_backend_sends_the_data_once_and_gives_the_same_bits(client):
    frame = table(20_000)
    settings = {"n_estimators": 24, "max_depth": 4, "oob_score": True, "random_state": 0}
    before = client.run(lambda dask_worker: dask_worker.state.executed_count)
    with joblib.parallel_config("dask"):
        spread = fit_here(weald.RandomForestClassifier(**settings), frame)
    local = fit_here(weald.RandomForestClassifier(**settings), frame)
    assert (to_bytes(spread), spread.oob_score_) == (to_bytes(local), local.oob_score_)
    for address, count in client.run(lambda dask_worker: dask_worker.state.executed_count).items():
        assert count > before[address]
    arrivals = client.run(
        lambda dask_worker: [
            entry[0]
            for entry in dask_worker.state.log
            if str(entry[0]).startswith("Parcel") and entry[1] == "put-in-memory"
        ]
    )
    assert [len(keys) for keys in arrivals.values()] == [1, 1]


def test_fits_nest_within_a_search_on_the_cluster(client):
    frame, forest = table(600), weald.RandomForestClassifier(4, random_state=0)
    with joblib.parallel_config("dask"):
        spread = cross_val_score(forest, frame.drop(columns="y"), frame.y, cv=3, error_score="raise")
    assert np.array_equal(spread, cross_val_score(forest, frame.drop(columns="y"), frame.y, cv=3))


def kill_a_busy_worker(client, task, killed):
    """Kill, without warning, one of this cluster's workers once it has finished such a task and is at another."""

    def is_busy(dask_worker):
        states = [(entry[0], entry[1]) for entry in list(dask_worker.state.log)[-200:]]
        has_done = any(task in str(key) and event == "put-in-memory" for key, event in states)
        return os.getpid() if has_done and any(task in str(ts.key) for ts in dask_worker.state.executing) else None

    while not killed:
        if process := next(filter(None, client.run(is_busy).values()), None):
            psutil.Process(process).kill()
            killed.append(process)
        time.sleep(0.01)


@pytest.mark.parametrize("task", ["grow", "call"])
def test_a_worker_killed_during_the_fit_changes_nothing(client, task):
    frame, killed = table(30_000), []
    forest = weald.RandomForestClassifier(32, max_features=None, random_state=0)

    def fit():
        if task == "grow":
            return to_bytes(weald.dask.fit(forest, in_parts(frame, 4), "y", rows_per_tree=10_000))
        with joblib.parallel_config("dask"):
            return to_bytes(fit_here(forest, frame))

    undisturbed = fit()
    killer = threading.Thread(target=kill_a_busy_worker, args=(client, task, killed))
    killer.start()
    try:
        disturbed, was_killed = fit(), bool(killed)
    finally:
        killed.append(None)
        killer.join()
    assert was_killed
    assert disturbed == undisturbed


def test_an_ordered_category_is_an_order(client):
    sizes = pd.Categorical(["S", "M", "L", "M"] * 30, ["S", "M", "L", "XL"], ordered=True)
    frame = dd.from_pandas(pd.DataFrame({"size": sizes, "y": [0, 1, 2, 1] * 30}), npartitions=3)
    forest = weald.dask.fit(weald.RandomForestClassifier(4, random_state=0), frame, "y", quiet=True)
    new = dd.from_pandas(pd.DataFrame({"size": ["S", "M ", "L", "XL"]}), npartitions=2)
    assert weald.dask.predict(forest, new).compute().tolist() == [0, 1, 2, 2]
