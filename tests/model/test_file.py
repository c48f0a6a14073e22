import io
import json
import os
import pickle
import re
import shutil
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import date
from itertools import product
from pathlib import Path
from random import Random

import joblib
import numpy as np
import polars as pl
import pytest
from sklearn import datasets, ensemble

import weald
from weald.data.conventions import ReadConventions
from weald.errors import InputError
from weald.model.file import VERSION, ModelFileError, to_bytes
from weald.model.preorder import PreorderTable
from weald.model.storage import archive as zipping
from weald.model.storage import packing
from weald.model.trees import join

from support import HEART

RELEASED = [Path(__file__).with_name(f"version-{n}.weald") for n in (1, 2)]  # never write these anew
FIXTURE = RELEASED[0]
VERSION_3 = Path(__file__).with_name("version-3")  # nor these
VERSION_4 = Path(__file__).with_name("version-4")  # nor these
ANSWERS = json.loads((VERSION_3 / "answers.json").read_text())
TABLE = weald.read_table(HEART)
X, Y = TABLE.drop("disease"), TABLE["disease"]
DATED = X.with_columns(day=pl.int_range(303) + pl.lit(date(2020, 1, 1)).cast(pl.Int32)).cast({"day": pl.Date})
COLUMNS = {(column.name, column.kind) for column in weald.load(VERSION_3 / "forest.weald").schema.columns}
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
def test_a_file_of_each_older_version_still_predicts_the_same(path):
    expected = json.loads(path.with_suffix(".json").read_text())
    assert weald.load(path).predict_proba(X)[::10, 1].tolist() == expected


@pytest.mark.parametrize("name", ANSWERS)
def test_a_file_of_each_kind_still_predicts_the_same(name):
    gives_its_answers(VERSION_3, name, DATED[[0, 1, 2, 60, 87, 120, 166, 240, 302]])


@pytest.mark.parametrize("name", ["tree", "rules", "isolation", "refined-logarithm"])
def test_a_file_still_reads_rows_as_its_table_was_read(name):
    """The rows have other offsets, a missing code, a label in another case and a new one."""
    gives_its_answers(VERSION_4, name, weald.read_table(VERSION_4 / "rows.csv"))


def gives_its_answers(folder, name, rows):
    model = weald.load(folder / f"{name}.weald")
    expected = json.loads((folder / "answers.json").read_text())[name]
    assert name.startswith(model.kind)
    rounding = 1e-14 if model.output.link in ("softmax", "isolation", "exp") else 0  # of a power
    wanted = expected["predictions"]
    assert model.predict(rows).tolist() == (
        pytest.approx(wanted, rel=rounding) if model.output.link == "exp" else wanted
    )
    np.testing.assert_allclose(model.scores(model.encode(rows)), expected["scores"], rtol=rounding)
    if "intervals" in expected:
        np.testing.assert_allclose(model.predict_interval(rows), expected["intervals"], rtol=1e-14)


def test_an_older_file_applies_its_missing_values_as_the_command_always_did(tmp_path):
    model = weald.load(forged(tmp_path / "m", described(habits={"missing": ["vessels=1"]})))
    with_missing = X.with_columns(pl.col("vessels").replace(1, None))
    np.testing.assert_array_equal(model.predict_proba(X), weald.load(FIXTURE).predict_proba(with_missing))
    assert (model.predict_proba(X) != weald.load(FIXTURE).predict_proba(X)).any()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"Europe/Berlin"', '"Mars/Olympus"', "needs the time zone 'Mars/Olympus'"),
        ('"Europe/Berlin"', '"../Berlin"', "needs the time zone"),
        ('"cp1257"', '"cp0"', "'code_page' is malformed"),
        ('"bounds": null', '"bounds": [0, 1]', "bounds are malformed"),
        ('"identity"', '"exp"', "only a regression"),
    ],
)
def test_a_forged_file_of_version_4_is_refused(tmp_path, old, new, message):
    description = members_of(VERSION_4 / "tree.weald")["model.json"].decode().replace(old, new)
    with pytest.raises(ModelFileError, match=message):
        weald.load(forged(tmp_path / "m", {"model.json": description}, VERSION_4 / "tree.weald"))


def test_loading_needs_no_scikit_learn():
    code = "import sys, weald; list(map(weald.load, sys.argv[1:])); assert 'sklearn' not in sys.modules"
    subprocess.run([sys.executable, "-c", code, *RELEASED, *VERSION_3.glob("*.weald")], check=True)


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
        (lambda: described(habits={"decimal": "x"}), "reading convention"),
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
def originals(tmp_path_factory):
    """Small files of every version and kind, each with a few rows that reach all the leaves that any row does."""
    tree = weald.DecisionTreeClassifier(max_depth=3).fit(X["sex", "chest_pain", "thal"], X["age"]).model_
    assert tree.trees.has_sparse_values and len(tree.trees.subsets)
    models = {"listed": tree} | {name: weald.load(VERSION_3 / f"{name}.weald") for name in ANSWERS}
    folder = tmp_path_factory.mktemp("originals")
    for name, model in models.items():
        if model.kind == "refined":  # a tree of the first forest, and one of the additive model
            spread = model.spread and replace(model.spread, trees=model.spread.trees[0])
            model = replace(model, trees=join([model.trees[0], model.trees[40]]), spread=spread)
        weald.save(model, folder / name)

    def telling_rows(path):
        firsts = [np.unique(leaves, return_index=True)[1] for leaves in weald.load(path).apply(DATED).T]
        return DATED[np.union1d(np.concatenate(firsts), [87, 166])]  # those two have missing values

    return {path: telling_rows(path) for path in [*(folder / name for name in models), *RELEASED]}


def works_unless_refused(path, rows):
    """Whether it loaded."""
    try:
        model = weald.load(path)
    except ModelFileError:
        return False
    assert weald.export_text(model if model.kind == "rules" else model.member(0))
    if not {(column.name, column.kind) for column in model.schema.inputs.columns} <= COLUMNS:
        return True  # a model of other columns
    rows = rows if model.schema.is_named else rows.select(model.schema.inputs.names)
    leaves, predictions = model.apply(rows), model.predict(rows)
    assert all(PreorderTable(model.tree(i)).is_leaf[column].all() for i, column in enumerate(leaves.T))
    assert len(predictions) == len(rows) and (model.classes is None or set(predictions) <= set(model.classes))
    assert not model.spread or model.predict_interval(rows).shape == (len(rows), 2)
    return True


def count_loaded(originals, change, path, n_each):
    """`change` gives new members for a file."""
    random = Random(0)
    return sum(
        works_unless_refused(forged(path, change(original, random), original), rows)
        for original, rows in originals.items()
        for _ in range(n_each)
    )


def any_integer(random):
    return random.choice([random.randint(-3, 20), random.randint(-3, 20), random.randint(-(2**40), 2**40)])


def any_float(random):
    return random.choice([1, -1]) * random.choice([0.0, 5e-324, 1e308, np.inf, np.nan, 2.0**31, 30 * random.random()])


def with_a_changed_number(original, random):
    with np.load(original) as arrays:
        name = random.choice(sorted(name for name in arrays if not name.endswith(".json")))
        array = arrays[name].astype(np.float64 if "distinct" in name else np.int64)
    array = np.resize(array, max(0, len(array) + random.choice([0, 0, 0, 1, -1])))
    if len(array):
        array[random.randrange(len(array))] = (any_float if "distinct" in name else any_integer)(random)
    return {f"{name}.npy": array}


@pytest.mark.parametrize(("kind", "folder"), [("listed", ""), ("refined-regressor", "spread/")])
def test_a_file_with_any_changed_end_of_an_array_is_refused_or_works(originals, kind, folder, tmp_path):
    """Random changes miss some arrays, so here each gets numbers just outside its range, and far outside."""
    original, loaded = next(path for path in originals if path.name == kind), set()
    with np.load(original) as stored:
        arrays = {name: stored[name] for name in stored if name.startswith(folder) and "." not in name}
    for name, array in arrays.items():
        for end, number in product([0, -1][: len(array)], [-2, int(array.max(initial=0)) + 1, 10**6]):
            other = array.astype(np.int64)
            other[end] = number
            if works_unless_refused(forged(tmp_path / "m", {f"{name}.npy": other}, original), originals[original]):
                loaded.add(name)
    assert f"{folder}leaf_rows" in loaded  # a leaf may well have more rows


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # sums of the largest floats overflow
def test_a_file_with_any_changed_number_is_refused_or_is_a_working_model(originals, tmp_path):
    assert 40 <= count_loaded(originals, with_a_changed_number, tmp_path / "m", 45) <= 360


def any_json(random, depth=2):
    if depth and random.random() < 0.3:
        keys = random.sample(["name", "kind", "categories", "dtype", "labels"], random.randrange(4))
        inner = {key: any_json(random, depth - 1) for key in keys}
        return random.choice([inner, list(inner.values())])
    word = random.choice(["str", "int8", "number", "O", "", "rules", "refined", "anomaly", "softmax", "clip"])
    return random.choice([None, random.random() < 0.5, any_integer(random), any_float(random), word])


def with_a_changed_description(original, random):
    """One value is replaced, at any depth."""
    record = description = json.loads(members_of(original)["model.json"])
    while True:
        key = random.choice(list(record) if isinstance(record, dict) else range(len(record)))
        if not (record[key] and isinstance(record[key], dict | list) and random.random() < 0.75):
            record[key] = any_json(random)
            return {"model.json": json.dumps(description)}
        record = record[key]


def test_a_file_with_any_changed_description_is_refused_or_works(originals, tmp_path):
    assert 5 <= count_loaded(originals, with_a_changed_description, tmp_path / "m", 25) <= 180


def test_changed_files_lead_no_kernel_astray_where_every_index_is_checked():
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", __file__, "-k", "with_any_changed"]
    done = subprocess.run(command, env=os.environ | {"NUMBA_DISABLE_JIT": "1"}, capture_output=True, text=True)
    assert done.returncode == 0 and "4 passed" in done.stdout, done.stdout


def test_a_model_is_the_same_bytes_on_windows(monkeypatch):
    tree = weald.DecisionTreeClassifier().fit([[0], [1]], [0, 1])
    here = to_bytes(tree)
    monkeypatch.setattr(sys, "platform", "linux" if sys.platform == "win32" else "win32")
    assert to_bytes(tree) == here


def test_threads_change_no_byte_and_one_job_starts_none(tmp_path, monkeypatch):
    monkeypatch.setattr(packing, "_NODES_WORTH_THREADS", 0)
    monkeypatch.setattr(packing, "_PIECE", 100)
    monkeypatch.setattr(zipping, "_PIECE", 1000)
    forest = weald.ExtraTreesRegressor(9, random_state=0).fit(X.drop("age"), X["age"])
    shared = to_bytes(forest, n_jobs=3)
    monkeypatch.setattr(ThreadPoolExecutor, "submit", None)
    weald.save(forest, tmp_path / "m", n_jobs=1)
    assert (tmp_path / "m").read_bytes() == shared
    assert weald.load(tmp_path / "m", n_jobs=1).trees.nodes.tobytes() == forest.model_.trees.nodes.tobytes()


def test_another_reader_of_zips_takes_the_file(tmp_path, monkeypatch):
    if not shutil.which("unzip"):
        pytest.skip("needs unzip")
    monkeypatch.setattr(zipping, "_PIECE", 1000)
    for limit in zipfile.ZIP64_LIMIT, 500:  # the second has the headers of a file of gigabytes
        monkeypatch.setattr(zipfile, "ZIP64_LIMIT", limit)
        weald.save(weald.load(FIXTURE), tmp_path / "m.zip")
        subprocess.run(["unzip", "-tq", tmp_path / "m.zip"], check=True, capture_output=True)
