import io
import json
import os
import pickle
import re
import subprocess
import sys
import zipfile
from contextlib import suppress
from dataclasses import replace
from datetime import date
from itertools import product
from pathlib import Path

import joblib
import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import datasets, ensemble

import weald
from weald.data.conventions import ReadConventions
from weald.errors import InputError
from weald.model.file import VERSION, ModelFileError, to_bytes
from weald.model.preorder import PreorderTable

from support import HEART

RELEASED = [Path(__file__).with_name(f"version-{n}.weald") for n in (1, 2)]  # never write these anew
FIXTURE = RELEASED[0]
TABLE = weald.read_table(HEART)
X, Y = TABLE.drop("disease"), TABLE["disease"]
DATED = X.with_columns(day=pl.int_range(303) + pl.lit(date(2020, 1, 1)).cast(pl.Int32)).cast({"day": pl.Date})
FITS = {
    "tree": lambda: (weald.DecisionTreeClassifier(), DATED, Y),
    "stump of one leaf": lambda: (weald.DecisionTreeClassifier(), X, Y * 0),
    "forest": lambda: (weald.RandomForestClassifier(5, criterion="entropy"), X, Y.cast(pl.Boolean)),
    "many classes": lambda: (weald.ExtraTreesClassifier(3), X, X["age"].cast(pl.String).to_numpy()),
    "regression": lambda: (weald.RandomForestRegressor(5), X.drop("age"), X["age"] / 7),
    "medians": lambda: (weald.DecisionTreeRegressor(criterion="absolute_error", max_depth=3), X[:, 3:5], X["age"]),
    "two outputs": lambda: (weald.DecisionTreeClassifier(), X[:, 3:6].to_numpy(), TABLE[:, [8, 13]].to_numpy()),
}


@pytest.mark.parametrize("name", FITS)
def test_a_model_comes_back_bit_for_bit(tmp_path, name):
    estimator, features, target = FITS[name]()
    model = estimator.fit(features, target).model_
    weald.save(estimator, tmp_path / "m")
    loaded = weald.load(tmp_path / "m")
    assert (loaded.schema, loaded.target, loaded.kind, loaded.output) == (
        model.schema,
        model.target,
        model.kind,
        model.output,
    )
    for field, array in model.trees.__getstate__().items():
        assert np.asarray(getattr(loaded.trees, field)).tobytes() == np.asarray(array).tobytes(), field
    np.testing.assert_array_equal(loaded.predict(features), estimator.predict(features), strict=True)
    weald.save(loaded, tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == (tmp_path / "m").read_bytes()


def test_the_threshold_and_the_reading_conventions_are_kept(tmp_path):
    conventions = ReadConventions(missing=("x",), date_order="dmy", last_year=2024)
    model = replace(weald.load(FIXTURE), threshold=0.9, conventions=conventions)
    weald.save(model, tmp_path / "m")
    loaded = pickle.loads(pickle.dumps(weald.load(tmp_path / "m")))
    assert loaded.conventions == conventions
    assert loaded.predict(X).tolist() == (model.predict_proba(X)[:, 1] > 0.9).tolist()


@pytest.mark.parametrize("path", RELEASED)
def test_a_file_of_each_version_still_predicts_the_same_and_needs_no_scikit_learn(path):
    expected = json.loads(path.with_suffix(".json").read_text())
    assert weald.load(path).predict_proba(X)[::10, 1].tolist() == expected
    code = f"import sys, weald; weald.load({str(path)!r}); assert 'sklearn' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("path", RELEASED)
def test_an_older_file_prints_its_exact_thresholds(path):
    model = weald.load(path)
    tree = model.member(0)
    table, text = tree.tree(), weald.export_text(tree, max_depth=None, fold=False)
    is_cut = ~table.is_leaf & np.isfinite(table.threshold) & ~np.isin(table.feature, model.schema.labelled)
    assert sorted(map(float, re.findall(r"<= (\S+)", text))) == sorted(table.threshold[is_cut])


@pytest.mark.parametrize("task", ["Classifier", "Regressor"])
def test_a_file_is_at_most_half_of_a_compressed_pickle(tmp_path, task):
    features, target = (datasets.load_digits if task == "Classifier" else datasets.load_diabetes)(return_X_y=True)
    ours, theirs = (getattr(home, f"RandomForest{task}")(20, random_state=0) for home in (weald, ensemble))
    weald.save(ours.fit(features, target), tmp_path / "ours")
    joblib.dump(theirs.fit(features, target), tmp_path / "theirs", compress=3)
    assert 2 * (tmp_path / "ours").stat().st_size <= (tmp_path / "theirs").stat().st_size


def test_labels_that_json_cannot_hold_are_refused_and_nothing_is_written(tmp_path):
    with pytest.raises(InputError, match="text, numbers or booleans"):
        weald.save(replace(weald.load(FIXTURE), classes_by_output=(np.array([b"a", b"b"]),)), tmp_path / "m")
    assert not list(tmp_path.iterdir())


def test_every_cut_and_every_flipped_bit_is_refused(tmp_path):
    whole, path = FIXTURE.read_bytes(), tmp_path / "m"
    for place in [*range(0, len(whole), 13), *range(len(whole) - 100, len(whole))]:
        flipped = bytearray(whole)
        flipped[place] ^= 1 << place % 8
        for content in whole[:place], flipped:
            path.write_bytes(content)
            with pytest.raises(ModelFileError):
                weald.load(path)


def members_of(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def forged(path, changes, original=FIXTURE):
    """A file with some members replaced, and valid checksums."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members_of(original) | changes).items():
            if isinstance(content, np.ndarray):
                np.save(buffer := io.BytesIO(), content)
                content = buffer.getvalue()
            archive.writestr(name, content)
    return path


def described(**changes):
    return {"model.json": json.dumps(json.loads(members_of(FIXTURE)["model.json"]) | changes)}


def changed(name, value):
    array = np.load(FIXTURE)[name].astype(np.int64)
    array[0] = value
    return {f"{name}.npy": array}


def huge_header():
    np.lib.format.write_array_header_1_0(
        buffer := io.BytesIO(), {"descr": "<i4", "fortran_order": False, "shape": (10**12,)}
    )
    return {"skips.npy": buffer.getvalue()}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda: described(version=VERSION + 1), f"version {VERSION + 1}.*upgrade"),
        (lambda: described(format="other"), "not a weald model"),
        (lambda: described(positive=2), "positive class"),
        (lambda: described(columns=[]), "columns"),
        (lambda: described(classes=[{"dtype": "int64", "labels": [0, 1, 2]}], positive=None), "values"),
        (lambda: described(habits={"decimal": "x"}), "habit"),
        (lambda: {"model.json": "[" * 100_000}, "damaged"),
        (lambda: changed("features", 13), "unknown column"),
        (lambda: changed("features", 2**32), "overflows"),
        (lambda: changed("skips", 0), "outside its tree"),
        (lambda: changed("skips", 10**6), "outside its tree"),
        (lambda: changed("skips", 2), "no parent, or two"),
        (lambda: changed("leaf_steps", 10**6), "leaf's number"),
        (lambda: changed("routing", 2), "set of categories"),
        (lambda: changed("values", -1), "out of range"),
        (lambda: changed("tree_sizes", 1), "disagree"),
        (lambda: {"values.npy": np.array([print], dtype=object)}, "wrong type"),
        (huge_header, "declared size"),
    ],
)
def test_a_forged_file_is_refused(tmp_path, change, message):
    with pytest.raises(ModelFileError, match=message):
        weald.load(forged(tmp_path / "m", change()))


def test_a_pickle_is_not_opened(tmp_path):
    (tmp_path / "m").write_bytes(pickle.dumps({}))
    with pytest.raises(ModelFileError, match="not a weald model"):
        weald.load(tmp_path / "m")


@pytest.fixture(scope="module")
def with_subsets_and_listed_values(tmp_path_factory):
    path = tmp_path_factory.mktemp("fuzz") / "original"
    tree = weald.DecisionTreeClassifier(max_depth=3).fit(X["sex", "chest_pain", "thal"], X["age"])
    assert tree.model_.trees.has_sparse_values and len(tree.model_.trees.subsets)
    weald.save(tree, path)
    return path


def count_loaded(paths, check, n_files):
    """Each of the files that the strategy `paths` makes is refused, or gives a model that passes `check`."""
    loaded = []

    @settings(max_examples=n_files)
    @given(paths)
    def refused_or_works(path):
        try:
            model = weald.load(path)
        except ModelFileError:
            return
        check(model)
        loaded.append(path)

    refused_or_works()
    return len(loaded)


@st.composite
def with_a_changed_number(draw, originals, path):
    original = draw(st.sampled_from(originals))
    with np.load(original) as arrays:
        name = draw(st.sampled_from(sorted(set(arrays) - {"model.json"})))
        array = np.resize(arrays[name], max(0, len(arrays[name]) + draw(st.sampled_from([0, 0, 0, 1, -1]))))
    array = array.astype(np.float64 if "distinct" in name else np.int64)
    if len(array):
        numbers = st.floats() if "distinct" in name else st.integers(-3, 20) | st.integers(-(2**40), 2**40)
        array[draw(st.integers(0, len(array) - 1))] = draw(numbers)
    return forged(path, {f"{name}.npy": array}, original)


def check_working(model):
    leaves = model.apply(X)
    assert all(PreorderTable(model.tree(i)).is_leaf[column].all() for i, column in enumerate(leaves.T))
    assert set(model.predict(X)) <= set(model.classes)
    assert weald.export_text(model.member(0))


def test_a_file_with_any_changed_end_of_an_array_is_refused_or_works(with_subsets_and_listed_values, tmp_path):
    """Random changes miss some arrays, so here each gets numbers just outside its range, and far outside."""
    with np.load(with_subsets_and_listed_values) as stored:
        arrays = {name: stored[name] for name in stored if name != "model.json" and "distinct" not in name}
    loaded = set()
    for name, array in arrays.items():
        for end, number in product([0, -1][: len(array)], [-2, int(array.max(initial=0)) + 1, 10**6]):
            other = array.astype(np.int64)
            other[end] = number
            with suppress(ModelFileError):
                check_working(
                    weald.load(forged(tmp_path / "m", {f"{name}.npy": other}, with_subsets_and_listed_values))
                )
                loaded.add(name)
    assert "leaf_rows" in loaded  # a leaf may well have more rows


def test_a_file_with_any_changed_number_is_refused_or_is_a_working_model(with_subsets_and_listed_values, tmp_path):
    paths = with_a_changed_number([*RELEASED, with_subsets_and_listed_values], tmp_path / "m")
    assert 40 <= count_loaded(paths, check_working, 400) <= 360


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["str", "int8", "number", "O", ""]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["name", "kind", "categories", "dtype", "labels"]), inner)
    ),
    max_leaves=6,
)


def test_a_file_with_any_changed_description_is_refused_or_works(tmp_path):
    def check(model):
        assert len(model.predict(X)) == len(X)

    keys = st.sampled_from(list(json.loads(members_of(FIXTURE)["model.json"])))
    paths = st.builds(lambda key, value: forged(tmp_path / "m", described(**{key: value})), keys, JSON)
    assert 5 <= count_loaded(paths, check, 200) <= 180


def test_changed_files_lead_no_kernel_astray_where_every_index_is_checked():
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", __file__, "-k", "with_any_changed"]
    done = subprocess.run(command, env=os.environ | {"NUMBA_DISABLE_JIT": "1"}, capture_output=True, text=True)
    assert done.returncode == 0 and "3 passed" in done.stdout, done.stdout


def test_a_model_is_the_same_bytes_on_windows(monkeypatch):
    tree = weald.DecisionTreeClassifier().fit([[0], [1]], [0, 1])
    here = to_bytes(tree)
    monkeypatch.setattr(sys, "platform", "linux" if sys.platform == "win32" else "win32")
    assert to_bytes(tree) == here
