"""Learning from text: what is derived and what is not, out of fold, and what a model keeps."""

import hashlib
import uuid

import numpy as np
import polars as pl
import pytest
from scipy.sparse import csr_array
from sklearn.linear_model import Ridge
from texts import notes

import weald
from weald.data.text import TextScore
from weald.training.text import bag, sample
from weald.training.text.ridge import FOLDS, fit_ridges, fold_sums


def training_data(X, y, groups=None, weights=None, **parameters):
    return weald.RefinedForestRegressor(**parameters)._training_data(X, y, weights, is_forest=True, groups=groups)


def derived_names(data):
    return [data.schema.columns[j].name for j in data.schema.derived]


def column(data, name):
    return data.matrix[:, [one.name for one in data.schema.columns].index(name)]


def terms_kept(data):
    scores = [recipe for _, recipe in data.schema.derived.values() if isinstance(recipe, TextScore)]
    return {term for score in scores for term in (*score.words, *score.pieces)}


def test_each_folds_ridge_is_scikit_learns():
    random = np.random.default_rng(0)
    terms = (random.random((40, 12)) < 0.3).astype(np.float32)
    texts = random.integers(40, size=200)
    folds = random.integers(5, size=200)
    y = random.normal(size=(200, 2))
    weights = random.random(200) + 0.5
    ridges = fit_ridges(csr_array(terms), fold_sums(texts, 40, folds, y, weights), [2.0], n_steps=30)
    alpha = 2 * np.average(terms[texts].sum(axis=1), weights=weights)
    for fold in range(FOLDS + 1):
        rows = folds != fold
        expected = Ridge(alpha).fit(terms[texts[rows]], y[rows], weights[rows])
        np.testing.assert_allclose(ridges.slopes[:, fold], expected.coef_.T, atol=1e-4)
        np.testing.assert_allclose(ridges.intercepts[fold], expected.intercept_, atol=1e-4)


def test_words_count_by_default_in_wealds_own_estimators_and_not_in_the_drop_ins():
    X, y = notes(300)
    new, truth = notes(200, seed=1)
    assert weald.RefinedForestRegressor(random_state=0).fit(X, y).score(new, truth) > 0.75
    assert not weald.DecisionTreeRegressor().fit(X, y).model_.schema.derived
    assert not derived_names(training_data(X, y, text_features=None))
    data = training_data(X, y)
    assert {"score of note", '"urgent" in note', "length of note", '"senior" in job'} <= set(derived_names(data))
    assert not data.schema.columns[0].categories and len(data.schema.columns[1].categories) == 40
    assert not any("job" in name for name in derived_names(training_data(X, y, categorical_features=["job"])))


def test_every_kind_of_table_gives_the_same_columns():
    X, y = notes(600)
    tables = X.to_pandas(), X.to_arrow(), X.to_pandas().astype({"job": "category"})
    expected = training_data(X, y).matrix
    for table in tables:
        np.testing.assert_array_equal(training_data(table, y).matrix, expected)
    array = training_data(X.to_numpy(), y, text_features=[0, 1])
    np.testing.assert_array_equal(array.matrix, expected)


def names(random, count):
    syllables = [consonant + vowel for consonant in "bdklmnrst" for vowel in "aeiou"]
    return [" ".join("".join(random.choice(syllables, 3)).title() for _ in range(2)) for _ in range(count)]


def test_ids_derive_nothing_even_where_their_order_follows_the_target():
    random = np.random.default_rng(0)
    ids = {
        "hash": [hashlib.new("md5" if i < 200 else "sha1", bytes(i)).hexdigest() for i in range(400)],
        "uuid": [str(uuid.UUID(bytes=random.bytes(16))) for _ in range(400)],
        "order": [f"ORD-2024-{i:05}" for i in range(400)],
        "patient": [f"P{i // 4:03}" for i in range(400)],
        "name": names(random, 400),
    }
    data = training_data(pl.DataFrame(ids), np.arange(400.0))
    assert not derived_names(data)
    assert [one.name for one in data.schema.columns if not one.categories] == ["name"]


def test_names_that_hardly_repeat_are_labels_only_where_their_repeats_agree():
    random = np.random.default_rng(0)
    people = np.r_[:300, :120]
    X = pl.DataFrame({"name": np.array(names(random, 300))[people]})
    assert len(training_data(X, random.normal(size=300)[people]).schema.columns[0].categories) == 300
    assert not training_data(X, random.normal(size=420)).schema.columns[0].categories


@pytest.mark.parametrize("written", ["{:.2f}kg", "Rs{:.0f}", "${:.0f}"])
def test_a_frames_amounts_give_their_number(written):
    amounts = np.random.default_rng(0).uniform(100, 900, 400).round()
    data = training_data(pl.DataFrame({"a": list(map(written.format, amounts))}), amounts)
    np.testing.assert_array_equal(column(data, "first number of a"), amounts)


def test_chinese_works_by_pieces():
    random = np.random.default_rng(0)
    y = random.integers(2, size=300)
    filler = ["".join(random.choice(list("这个酒店房间服务我们今天早餐位置"), 8)) for _ in y]
    texts = [rest[:4] + ("很好" if good else "太差") + rest[4:] for rest, good in zip(filler, y, strict=True)]
    tree = weald.DecisionTreeClassifier(max_depth=1, text_features="auto").fit(pl.DataFrame({"评论": texts}), y)
    assert tree.predict(pl.DataFrame({"评论": ["东西很好啊", "东西太差啊"]})).tolist() == [1, 0]


@pytest.mark.parametrize("how", ["given", "found"])
def test_a_rows_points_come_neither_from_itself_nor_from_its_relatives(how):
    random = np.random.default_rng(0)
    words = [f"w{i}x" for i in range(150)]
    groups = np.arange(600) // 4
    texts = np.array([" ".join(random.choice(words, 12)) for _ in range(150)])[groups]
    y = random.normal(size=150)[groups]
    X = pl.DataFrame({"note": [f"{text} {i}" for i, text in enumerate(texts)]})
    if how == "found":
        X = X.hstack(pl.DataFrame(random.normal(size=(150, 6))[groups]))
    data = training_data(X, y, groups if how == "given" else None, text_features=["note"])
    assert abs(np.corrcoef(column(data, "score of note"), y)[0, 1]) < 0.25
    seen = weald.data.encoding.encode(data.schema, X)[:, X.width]
    assert np.corrcoef(seen, y)[0, 1] > 0.7
    assert len(np.unique(data.related_rows())) == (150 if how == "found" else 600)


def test_a_term_of_fewer_than_three_unrelated_rows_is_not_kept():
    X, y = notes(300)
    texts = X["note"].to_list()
    additions = {"zwicky": [0, 1], "quixote": range(10, 20), "jagger": [2, 3, 4], "hidalgo": [5, 6, 7]}
    for name, rows in additions.items():
        for row in rows:
            texts[row] += f" {name}"
    texts[30:35] = ["urgent for Mrs Fujiwara"] * 5
    groups = np.where(np.isin(np.arange(300), additions["quixote"]), 0, -1)
    weights = (np.arange(300) != 5) * 1.0
    kept = terms_kept(training_data(X.with_columns(note=pl.Series(texts)), y, groups, weights))
    assert "jagger" in kept
    assert not kept & {"zwicky", "zwi", "quixote", "xot", "fujiwara", "uji", "hidalgo"}


def test_a_large_column_is_learned_from_a_part_and_its_vocabulary_is_cut(monkeypatch):
    monkeypatch.setattr(sample, "MOST_CHARACTERS", 8_000)
    monkeypatch.setattr(bag, "MOST_TERMS", 100)
    X, y = notes(1500)
    data = training_data(X[["note"]], y)
    assert 50 < len(terms_kept(data)) <= 100
    assert np.corrcoef(column(data, "score of note"), y)[0, 1] > 0.75


def test_refusals_name_their_cause():
    X, y = notes(100)
    with pytest.raises(weald.InputError, match="'note' has a text of 1,000,001 characters; the limit is 1,000,000"):
        training_data(X.with_columns(X["note"].scatter(0, "x" * 1_000_001)), y)
    with pytest.raises(weald.InputError, match="text_features names 'x', which holds values that are no text"):
        training_data(X, y, text_features=["x"])
    with pytest.raises(weald.InputError, match="text_features names 'nope'"):
        training_data(X, y, text_features=["nope"])
    forest = weald.RandomForestRegressor(2, text_features="auto", warm_start=True).fit(X, y)
    with pytest.raises(weald.InputError, match="warm_start cannot add trees"):
        forest.set_params(n_estimators=3).fit(X, y)


@pytest.mark.parametrize("n_rows", [1, 50])
@pytest.mark.parametrize("convert", [pl.DataFrame.clone, pl.DataFrame.to_pandas, pl.DataFrame.to_arrow])
def test_a_text_that_was_parsed_to_a_number_gets_no_prediction(convert, n_rows):
    weights = np.random.default_rng(0).uniform(1, 3, 300).round(2)
    X = pl.DataFrame({"weight": [f"{weight:.2f}kg" for weight in weights]})
    tree = weald.DecisionTreeRegressor(max_depth=3, text_features=["weight"]).fit(X, weights)
    with pytest.raises(weald.InputError, match="'weight' holds values that are no text"):
        tree.predict(convert(pl.DataFrame({"weight": weights[:n_rows]})))
    all_missing = pl.DataFrame({"weight": [np.nan] * n_rows})
    assert np.array_equal(tree.predict(convert(all_missing)), tree.predict(pl.DataFrame({"weight": [""] * n_rows})))
