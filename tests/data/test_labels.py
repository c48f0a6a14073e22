"""One value has one meaning, whatever read it."""

import unicodedata
from decimal import Decimal
from functools import partial

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import weald
from weald.data.conventions import ReadConventions
from weald.data.encoding import encode, learn_schema
from weald.data.tables import ReadOptions
from weald.data.tables.by_schema import SchemaReader

from support import SAME_LABELS

SIZES = ["XS", "S", "M", "L", "XL"]
LEARNERS = [weald.DecisionTreeClassifier(), weald.RandomForestClassifier(5), weald.ExtraTreesClassifier(25)]


@pytest.mark.parametrize("library", [partial(pd.DataFrame, dtype=object), pl.DataFrame, pa.table])
@pytest.mark.parametrize("n_copies", [1, 300])
def test_a_label_is_found_in_any_spelling(library, n_copies):
    for trained, given in SAME_LABELS:
        schema, codes = learn_schema(library({"x": [*trained, None] * n_copies}), ["x"])
        np.testing.assert_array_equal(encode(schema, library({"x": [*given, None] * n_copies})), codes)


def test_the_commands_find_the_same_labels(tmp_path):
    for trained, given in SAME_LABELS:
        schema, codes = learn_schema(pl.DataFrame({"x": trained}), ["x"])
        table = pl.DataFrame({"x": given, "other": 1})
        table.write_csv(tmp_path / "new.csv")
        table.write_parquet(tmp_path / "new.parquet")
        for name in "new.csv", "new.parquet":
            (batch,) = SchemaReader(tmp_path / name, schema, ReadOptions(), ReadConventions())
            np.testing.assert_array_equal(encode(schema, batch.frame), codes)


@pytest.mark.parametrize("words", [("TRUE", "FALSE"), ("yes", "no")])
def test_a_flag_from_a_csv_file_in_every_reader(tmp_path, words):
    path = tmp_path / "flag.csv"
    path.write_text("member,outcome\n" + "{},stay\n{},go\n".format(*words) * 2)
    table = weald.read_table(path)
    model = weald.DecisionTreeClassifier().fit(table.drop("outcome"), table["outcome"]).model_
    for frame in pd.read_csv(path), pl.read_csv(path), duckdb.read_csv(str(path)).df():
        assert model.predict(frame).tolist() == ["stay", "go"] * 2


def test_labels_that_training_told_apart_stay_apart(tmp_path):
    schema, _ = learn_schema(pl.DataFrame({"x": ["007", "7", "100", "12345678901234567", "a", "a "]}))
    new = ["07", "1E2", "12345678901234568", "A", "1_00", "true"]
    codes = encode(schema, pl.DataFrame({"x": ["007", "7", "a", "a ", *new]}))[:, 0]
    np.testing.assert_array_equal(codes, [0, 3, 4, 5] + [np.nan] * len(new))
    assert encode(schema, pl.DataFrame({"x": [Decimal("100.00")]})) == 1
    with pytest.raises(ValueError, match="column 'x' holds floats, which round"):
        encode(schema, pd.DataFrame({"x": [12345678901234567, None]}))
    pl.DataFrame({"x": [7]}).write_parquet(tmp_path / "new.parquet")
    for read in (
        lambda: encode(schema, pl.DataFrame({"x": [7]})),
        lambda: [*SchemaReader(tmp_path / "new.parquet", schema, ReadOptions(), ReadConventions())],
    ):
        with pytest.raises(ValueError, match="column 'x' holds 7, which may be '007' or '7'"):
            read()


def test_two_encodings_of_an_accent_are_one_level():
    schema, codes = learn_schema(pl.DataFrame({"x": ["Zürich", unicodedata.normalize("NFD", "Zürich")]}))
    assert len(schema.columns[0].categories) == 1 and (codes == 0).all()


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize("labels", [[30, 10, 20], ["c", "a", "b"], [True, False]])
def test_a_dictionary_is_the_same_from_arrow_and_pandas(labels, ordered):
    frame = pd.DataFrame({"x": pd.Categorical([*labels[1:], None], labels, ordered)})
    schema, codes = learn_schema(frame)
    assert schema.columns[0].categories == tuple(labels if ordered else sorted(labels[1:]))
    table = pa.table(frame)
    for other in table, table.to_batches()[0], table.to_pandas(types_mapper=pd.ArrowDtype):
        assert learn_schema(other)[0] == schema
        np.testing.assert_array_equal(encode(schema, other), codes)


@pytest.mark.parametrize("learner", LEARNERS)
def test_an_unseen_grade_goes_with_its_neighbour(learner, tmp_path):
    X = pd.DataFrame({"size": pd.Categorical(["S", "M", "L", None] * 20, SIZES, ordered=True)})
    weald.save(learner.set_params(random_state=0).fit(X, list("sml?") * 20), tmp_path / "m.weald")
    loaded = weald.load(tmp_path / "m.weald")
    assert loaded.schema == learner.model_.schema and loaded.schema.columns[0].categories == tuple(SIZES)
    for model in learner, loaded:
        assert model.predict(pl.DataFrame({"size": [*SIZES, "new"]})).tolist() == list("ssmll?")


def test_grades_print_in_their_order_and_can_be_made_plain_categories():
    X = pd.DataFrame({"size": pd.Categorical(["S", "M", "L"], SIZES, ordered=True)})
    assert "size in {XS, S, M}" in weald.export_text(weald.DecisionTreeClassifier().fit(X, [0, 0, 1]))
    for schema, _ in learn_schema(X, ["size"]), learn_schema(pl.DataFrame({"size": ["S"]}, {"size": pl.Enum(SIZES)})):
        assert schema.categorical == [0]
