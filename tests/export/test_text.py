import re
from dataclasses import replace
from datetime import date, datetime, time, timedelta

import numpy as np
import polars as pl
import pytest
import sklearn.tree
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_iris

import weald
from weald import DecisionTreeClassifier, DecisionTreeRegressor, export_text
from weald.data.encoding import learn_schema
from weald.data.targets import class_target
from weald.data.tasks import CLASSIFICATION
from weald.training.data import TrainingData
from weald.training.fit import fit_tree
from weald.training.parameters import usual_parameters


def fit(x, y, **parameters):
    return DecisionTreeClassifier(**parameters).fit(pl.DataFrame({"x": x}), y)


def conditions(tree, **options):
    return re.findall(r"--- (x .*)", export_text(tree, **options))


@pytest.mark.parametrize("options", [{}, {"max_depth": 1}, {"spacing": 1, "class_names": ["a", "b", "c"]}])
def test_the_layout_is_scikit_learns(options):
    X, y = load_iris(return_X_y=True)
    options = options | {"decimals": 2, "feature_names": ["width"]}
    theirs = sklearn.tree.export_text(sklearn.tree.DecisionTreeClassifier().fit(X[:, 3:], y), **options)
    ours = export_text(DecisionTreeClassifier().fit(X[:, 3:], y), fold=False, **options)
    assert ours == theirs.replace(">  ", "> ")


@pytest.mark.parametrize(
    ("low", "high", "printed"),
    [
        (0.001, 0.003, "0.002"),
        (2e-9, 8e-9, "5e-09"),
        (48.85837, 48.8583701, "48.85837005"),
        (0.1, 0.2, "0.15"),
        (200.0, 275.0, "237.5"),
        (1194954.0, 1335296.0, "1265125"),
        (20240101.0, 20240102.0, "20240101.5"),
        (1.0, float(np.nextafter(1, 2)), "1"),
    ],
)
def test_a_threshold_prints_as_it_is(low, high, printed):
    assert conditions(fit([low, high], [0, 1])) == [f"x <= {printed}", f"x > {printed}"]


@pytest.mark.parametrize(("low", "high", "cut"), [(200, 275, 200), (1.2, 2.9, 2), (1194954, 1335296, 1300000)])
def test_the_commands_tree_takes_the_round_number_as_its_threshold(low, high, cut):
    data = TrainingData(*learn_schema(pl.DataFrame({"x": [low, high]})), class_target(np.array([[0], [1]])))
    model = fit_tree(data, usual_parameters(CLASSIFICATION, "tree"), seed=0, n_threads=1).model
    assert conditions(model)[0] == f"x <= {cut}"
    assert model.predict(pl.DataFrame({"x": [cut, np.nextafter(cut, np.inf)]}, strict=False)).tolist() == [0, 1]


def test_a_threshold_within_a_day_prints_its_hour():
    model = fit([date(2024, 2, 28), date(2024, 2, 29)], [0, 1]).model_
    nodes = model.trees.nodes.copy()
    nodes["threshold"][0] += 0.5  # as older files have it
    assert conditions(replace(model, trees=replace(model.trees, nodes=nodes)))[0] == "x <= 2024-02-28 12:00:00"


def test_class_names_are_never_swapped_silently():
    tree = fit([1, 2], ["benign", "malware"])
    with pytest.raises(ValueError, match="would swap classes"):
        export_text(tree, class_names=["malware", "benign"])
    with pytest.raises(ValueError, match="would swap classes"):
        export_text(fit([1, 2], [0, 1]), class_names=["1", "0"])
    assert re.findall("class: (.*)", export_text(tree, class_names=["good", "bad"])) == ["good", "bad"]


def test_a_split_of_one_class_is_folded_and_the_model_keeps_its_probabilities():
    tree = fit([1, 1, 2, 2, 2, 3, 3, 3, 3], [0, 0, 0, 0, 1, 1, 1, 1, 1])
    assert export_text(tree) == "|--- x <= 2.5\n|   |--- class: 0\n|--- x > 2.5\n|   |--- class: 1\n"
    assert len(conditions(tree, fold=False)) == 4
    assert tree.predict_proba(pl.DataFrame({"x": [1, 2]}))[:, 1] == pytest.approx([0, 1 / 3])


def test_a_models_own_threshold_decides_the_printed_class():
    model = fit([1, 1, 2, 2, 2], [0, 0, 0, 0, 1]).model_
    assert export_text(model) == "|--- class: 0\n"
    assert re.findall("class: (.*)", export_text(replace(model, positive=1, threshold=0.2))) == ["0", "1"]


def test_missing_values_are_named():
    assert conditions(fit([7, None, 7, None], [1, 0, 1, 0])) == ["x is not missing", "x is missing"]
    assert conditions(fit([1, None, 3], [0, 0, 1])) == ["x <= 2 or missing", "x > 2"]
    assert sorted(conditions(fit(["a", None], [0, 1]))) == ["x is a", "x is missing"]


@pytest.mark.parametrize(
    ("low", "high", "printed"),
    [
        (date(2024, 2, 28), date(2024, 3, 1), "2024-02-29"),
        (date(1969, 7, 20), date(1969, 7, 21), "1969-07-20"),
        (datetime(2024, 5, 1, 10), datetime(2024, 5, 1, 12), "2024-05-01 11:00:00"),
        (time(9, 0, 0, 100_000), time(9, 0, 0, 500_000), "09:00:00.3"),
        (time(9), time(10), "09:30:00"),
        (timedelta(minutes=1), timedelta(minutes=3), "120 s"),
    ],
)
def test_times_are_printed_as_times(low, high, printed):
    assert conditions(fit([low, high], [0, 1]))[0] == f"x <= {printed}"


def test_a_tree_5000_deep_prints():
    tree = DecisionTreeClassifier().fit(np.arange(5000.0)[:, None], np.arange(5000) % 2)
    assert tree.get_depth() == 4999
    assert export_text(tree, max_depth=None, spacing=1).count("class: ") == 5000
    assert export_text(tree, max_depth=None, style="course").count("Class: ") == 5000
    assert "truncated branch of depth 4989" in export_text(tree)


def test_the_course_style():
    tree = fit([0.1, 0.2, 0.6, 0.7, 0.9], ["blue", "blue", "red", "red", "blue"])
    assert export_text(tree, style="course").splitlines() == [
        "x > 0.400",
        "| x > 0.800 -> Class: blue",
        "| x < 0.800 -> Class: red",
        "x < 0.400 -> Class: blue",
    ]
    assert export_text(tree, style="course", max_depth=0).startswith("x > 0.400 -> truncated branch of depth 2\n")
    assert export_text(fit([1, 2], ["red", "red"]), style="course") == "Class: red\n"


def test_weights_and_regression():
    assert "weights: [2, 0] class: 0" in export_text(fit([1, 1, 2], [0, 0, 1]), show_weights=True)
    assert "value: [2.5]" in export_text(DecisionTreeRegressor().fit([[1], [1], [2]], [2, 3, 9]))


def test_names_cannot_steer_a_terminal_or_forge_a_line():
    tree = DecisionTreeClassifier().fit(pl.DataFrame({"a\x1b[2J": ["u\nv", "w"]}), ["x\r", "y"])
    lines = export_text(tree).split("\n")
    assert len(lines) == 5 and all(line.isprintable() for line in lines)


@pytest.mark.parametrize(
    "options", [{"style": "fancy"}, {"max_depth": -1}, {"decimals": -1}, {"spacing": 0}, {"feature_names": ["a", "b"]}]
)
def test_bad_arguments_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        export_text(fit([1, 2], [0, 1]), **options)


def test_a_forest_is_refused_with_the_way_out():
    with pytest.raises(ValueError, match=r"estimators_\[0\]"):
        export_text(weald.RandomForestClassifier(2).fit([[1], [2]], [0, 1]))


def holds(test, value):
    """Whether a value passes a printed test, judged from its words alone."""
    if test in ("is missing", "is not missing"):
        return (value is None) == (test == "is missing")
    if value is None:
        return test.endswith(" or missing")
    operator, operand = re.fullmatch(r"(<=|>|is not|is|not in|in) (.*)", test.removesuffix(" or missing")).groups()
    if operator in ("<=", ">"):
        read = float if isinstance(value, float) else type(value).fromisoformat
        return (value <= read(operand)) == (operator == "<=")
    labels = re.findall(r'"(?:[^"]|"")*"|[^{}, ][^{},]*', operand)
    labels = [label[1:-1].replace('""', '"') if label[0] == '"' else label for label in labels]
    return (value in labels) != ("not" in operator)


def follow(text, row):
    """The verdicts of all the printed leaves whose every condition the row meets."""
    verdicts, met = [], []
    for line in text.splitlines():
        indent, words = line.split("|--- ", 1)
        name, rest = words.split(" ", 1)
        del met[len(indent) // 4 :]
        if name in row:
            met.append(all(met) and holds(rest, row[name]))
        elif all(met):
            verdicts.append(rest)
    return verdicts


COLUMNS = {
    "number": (pl.Float64, st.floats(allow_nan=False) | st.decimals(-9, 9, places=3).map(float)),
    "label": (pl.String, st.sampled_from([*"abcde", "a, b", "not a", "missing", "a or missing", '"', "{a}", " a", ""])),
    "day": (pl.Date, st.dates()),
    "moment": (pl.Datetime, st.datetimes(datetime(1900, 1, 1), datetime(2100, 1, 1))),
}


@settings(max_examples=150)
@given(st.data(), st.integers(2, 25), st.sets(st.sampled_from(list(COLUMNS)), min_size=1), st.booleans())
def test_printed_rules_route_any_row_as_the_model_does(data, n_rows, names, is_random):
    def draw(values):
        return data.draw(st.lists(values, min_size=n_rows, max_size=n_rows))

    X = pl.DataFrame([pl.Series(name, draw(COLUMNS[name][1] | st.none()), COLUMNS[name][0]) for name in sorted(names)])
    tree = DecisionTreeClassifier(splitter="random" if is_random else "best", random_state=0)
    text = export_text(tree.fit(X, draw(st.sampled_from("pqr"))), max_depth=None)
    new = pl.DataFrame([pl.Series(name, draw(COLUMNS[name][1]), COLUMNS[name][0]) for name in X.columns])
    X = pl.concat([X, X.with_columns(new.drop("label", strict=False))])
    if "number" in names:
        cuts = tree.tree_.exact_threshold[tree.tree_.feature == X.columns.index("number")]
        with np.errstate(over="ignore"):
            near = pl.DataFrame({"number": np.append(cuts, np.nextafter(cuts, np.inf))})
        X = pl.concat([X, X.head(8).rename({"number": "old"}).join(near, how="cross").select(X.columns)])
    assert [follow(text, row) for row in X.iter_rows(named=True)] == [[label] for label in tree.predict(X)]
