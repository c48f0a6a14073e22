import pickle
from datetime import date, datetime, time, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from weald import DecisionTreeClassifier, RandomForestClassifier
from weald.data.encoding import encode, learn_schema

from engine import same_trees

COLUMNS = {
    "count": [3, None, 1],
    "flag": [True, False, None],
    "word": ["b", None, "a"],
    "day": [date(1970, 1, 3), None, date(1969, 12, 31)],
    "moment": [datetime(1970, 1, 1, 0, 1), datetime(1970, 1, 2), None],
    "hour": [time(1), None, time(0, 0, 5)],
    "wait": [timedelta(minutes=2), None, timedelta(0)],
}
NUMBERS = [
    [3, 1, 1, 2, 60, 3600, 120],
    [np.nan, 0, np.nan, np.nan, 86400, np.nan, np.nan],
    [1, np.nan, 0, -1, np.nan, 5, 0],
]
FRAMES = {
    "pandas": pd.DataFrame(COLUMNS),
    "pandas, nullable": pd.DataFrame(COLUMNS).convert_dtypes(),
    "pandas, category": pd.DataFrame(COLUMNS).astype({"word": pd.CategoricalDtype(["z", "b", "a"])}),
    "pandas on arrow": pa.table(COLUMNS).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame(COLUMNS),
    "polars, categorical": pl.DataFrame(COLUMNS, schema_overrides={"word": pl.Categorical}),
    "polars, enum": pl.DataFrame(COLUMNS, schema_overrides={"word": pl.Enum(["z", "b", "a"])}),
    "arrow": pa.table(COLUMNS),
    "arrow, dictionary": pa.table(COLUMNS | {"word": pa.array(COLUMNS["word"]).dictionary_encode()}),
}


@pytest.mark.parametrize("name", FRAMES)
def test_every_kind_of_frame_gives_the_same_schema_and_numbers(name):
    schema, matrix = learn_schema(FRAMES[name])
    assert schema == learn_schema(FRAMES["polars"])[0]
    assert [c.kind for c in schema.columns] == ["number", "number", "category", "date", "datetime", "time", "duration"]
    np.testing.assert_array_equal(matrix, NUMBERS)
    np.testing.assert_array_equal(encode(schema, FRAMES[name]), NUMBERS)
    np.testing.assert_array_equal([encode(schema, FRAMES[name][row : row + 1])[0] for row in range(3)], NUMBERS)
    assert DecisionTreeClassifier().fit(FRAMES[name], [0, 1, 2]).predict(FRAMES[name]).tolist() == [0, 1, 2]


@pytest.mark.parametrize("dtype", ["f8", "f4", "f2", "i8", "i4", "i2", "u1", "u8", ">f8", object])
@pytest.mark.parametrize("layout", [np.ascontiguousarray, np.asfortranarray, lambda X: X.repeat(2, axis=1)[:, ::2]])
def test_the_type_and_order_of_an_array_change_nothing(dtype, layout):
    X = np.random.default_rng(0).integers(0, 100, (300, 4))
    y, given = X.sum(axis=1) % 3, layout(X.astype(dtype))
    given.flags.writeable = False
    tree, expected = DecisionTreeClassifier().fit(given, y), DecisionTreeClassifier().fit(X * 1.0, y)
    assert same_trees(tree, expected)
    assert np.array_equal(tree.predict(given), y)


@pytest.mark.parametrize("chosen", [["code"], [1], [False, True], np.array([1]), pd.Index(["code"])])
@pytest.mark.parametrize("library", [pd, pl])
def test_categories_can_be_chosen_by_name_position_or_mask(chosen, library):
    frame = library.DataFrame({"size": [1.0] * 3, "code": [10, 20, 30]})
    tree = DecisionTreeClassifier(max_depth=1, categorical_features=chosen).fit(frame, [0, 1, 0])
    assert tree.predict(library.DataFrame({"size": [1.0] * 3, "code": [20.0, 25.0, 30.0]})).tolist() == [1, 0, 0]


def test_labels_in_a_plain_array_or_list_and_the_callers_array_is_left_alone():
    rows = [[1.5, "a"], [1.5, "b"], [1.5, None]]
    assert DecisionTreeClassifier(categorical_features=[1]).fit(rows, [0, 1, 2]).predict(rows).tolist() == [0, 1, 2]
    codes = np.array([[5.0], [7.0], [9.0]] * 30)
    RandomForestClassifier(2, categorical_features=[0]).fit(codes, [0, 1, 0] * 30)
    assert codes[:3, 0].tolist() == [5, 7, 9]


def test_a_model_matches_columns_by_name_and_takes_an_empty_column_of_any_type():
    frame = pl.DataFrame({"a": [1, 2, None], "b": ["x", "x", "y"]})
    model = DecisionTreeClassifier().fit(frame, [0, 1, 2]).model_
    assert model.predict(frame.select("b", extra=0, a="a")).tolist() == [0, 1, 2]
    assert model.predict(pl.DataFrame({"a": [None], "b": ["y"]}, schema={"a": str, "b": str})).tolist() == [2]
    with pytest.raises(ValueError, match="needs the column 'b'"):
        model.predict(frame.select("a"))
    with pytest.raises(ValueError, match="column 'a' holds text"):
        model.predict(frame.with_columns(a=pl.lit("many")))


@pytest.mark.parametrize(
    ("X", "parameters", "message"),
    [
        (pd.DataFrame({"age": [1, "?"]}), {}, "column 'age' holds mixed"),
        (pl.DataFrame({"tags": [[1], [2]]}), {}, "column 'tags' holds List"),
        (pd.DataFrame([[1, 2], [3, 4]], columns=["a", "a"]), {}, "more than one column named 'a'"),
        (pd.DataFrame({"a": ["x", "y"]}), {"categorical_features": None}, "column 'a' holds text"),
        (pd.DataFrame({"a": [1, 2]}), {"categorical_features": ["b"]}, "categorical_features names 'b'"),
        ([[1], [2]], {"categorical_features": [1]}, "categorical_features has 1"),
        ([[1], [2]], {"categorical_features": [True, False]}, "mask must have shape \\(1,\\)"),
        ([["x"], ["y"]], {}, "name such columns in categorical_features"),
        (pd.DataFrame({"a": ["x", "y"]}), {"monotonic_cst": [1]}, "monotonic_cst constrains 'a'"),
        (sparse.csr_array([[np.nan], [1]]), {}, "NaN"),
        ([[1], [2]], {"max_depth": 0}, "max_depth"),
        ([[1], [2]], {"class_weight": {0: -1, 1: 1}}, "class_weight"),
    ],
)
def test_bad_input_is_named(X, parameters, message):
    with pytest.raises(ValueError, match=message):
        DecisionTreeClassifier(**parameters).fit(X, [0, 1])


@pytest.mark.parametrize("y", [[0, np.nan], ["a", None], pd.Series(["a", None], dtype="string"), pl.Series([1, None])])
def test_a_missing_label_is_refused(y):
    with pytest.raises(ValueError, match=r"y (contains NaN|mixes)"):
        DecisionTreeClassifier().fit([[1], [2]], y)


def test_a_sparse_matrix_with_wrong_indexes_never_reaches_a_kernel():
    matrix = sparse.csr_array(np.eye(2))
    tree = DecisionTreeClassifier().fit(matrix, [0, 1])
    matrix.indices[1] = 10**6
    with pytest.raises(ValueError, match=r"ind(ices|ex)"):
        tree.predict(matrix)


@pytest.mark.parametrize("names", [["day"], ["moment"], ["wait"], ["count", "word", "day", "moment", "hour", "wait"]])
@pytest.mark.parametrize("library", ["pandas", "pandas, nullable"])
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_a_frames_own_array_is_read_like_the_frame(names, library):
    frame = FRAMES[library][names]
    tree, array = DecisionTreeClassifier().fit(frame, [0, 1, 2]), frame.to_numpy()
    np.testing.assert_array_equal(tree.model_.encode(array), tree.model_.encode(frame))
    assert tree.predict(array).tolist() == [0, 1, 2]


@pytest.mark.parametrize("name", ["day", "moment", "hour", "wait"])
def test_a_category_of_times_is_those_times(name):
    plain = FRAMES["pandas"][[name]]
    (schema, matrix), (expected, numbers) = learn_schema(plain.astype("category")), learn_schema(plain)
    assert schema == expected
    np.testing.assert_array_equal(matrix, numbers)


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize("n_copies", [1, 400])
def test_a_missing_value_that_turns_labels_into_floats_changes_no_other_row(library, n_copies):
    tree = DecisionTreeClassifier().fit(library.DataFrame({"doors": ["2", "4", "5more", None]}), [0, 1, 2, 3])
    for doors in [2, 4, None], [2.0, 4.0, np.nan], ["2", "4", "new"]:
        assert tree.predict(library.DataFrame({"doors": doors * n_copies})).tolist() == [0, 1, 3] * n_copies


def test_an_arrow_column_with_no_name():
    table = pa.table({"": [1, 2], "z": [0.0, 0.0]})
    assert DecisionTreeClassifier().fit(table, [0, 1]).predict(table).tolist() == [0, 1]


def test_an_arrow_column_of_a_rare_type():
    wide = pa.table({"x": pa.array([1, 2], pa.decimal256(50, 2))})
    assert DecisionTreeClassifier().fit(wide, [0, 1]).tree_.threshold[0] == 1.5
    with pytest.raises(ValueError, match="to_pandas"):
        DecisionTreeClassifier().fit(pa.table({"x": pa.array([(1, 0, 0)] * 2, pa.month_day_nano_interval())}), [0, 1])


def test_a_tree_on_a_million_columns_pickles_small():
    X = sparse.random_array((50, 2**20), density=1e-5, format="csr", random_state=np.random.default_rng(0))
    tree = DecisionTreeClassifier(max_depth=3).fit(X, np.arange(50) % 2)
    expected = tree.predict(X)
    assert len(content := pickle.dumps(tree)) < 10_000
    assert np.array_equal(pickle.loads(content).predict(X), expected)


def test_dates_are_never_read_in_another_unit_or_from_text():
    days = np.arange(4).astype("M8[D]")[:, None]
    with pytest.raises(ValueError, match="holds datetimes"):
        DecisionTreeClassifier().fit(days, [0, 0, 1, 1]).predict(pd.DataFrame(days))
    with pytest.raises(ValueError, match="pass a data frame"):
        DecisionTreeClassifier().fit(pd.DataFrame(days), [0, 0, 1, 1]).predict(days.astype(str))
