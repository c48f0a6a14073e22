"""Rule lists: what they find, the budget, and that every form of them gives the same verdicts."""

import calendar
import datetime
import re
import warnings
from dataclasses import replace

import duckdb
import numpy as np
import polars as pl
import pytest
from scipy import sparse
from sklearn.utils.estimator_checks import parametrize_with_checks

import weald
from weald import RuleListClassifier
from weald.cli import main
from weald.export.programs.verify import onnx_runner, python_runner, sql_runner
from weald.model.file import ModelFileError
from weald.model.rule_list import count_alerts, first_rule, rules_fired

DAYS, DAY = list(calendar.day_name), r"[A-Z]\w+day"
NEW_YEAR = datetime.date(2020, 1, 1)


def planted(seed, n_rows=3000, noise=0.0):
    random = np.random.default_rng(seed)
    X = pl.DataFrame(
        {
            "size": random.integers(0, 100, n_rows) * 10,
            "entropy": random.uniform(0, 8, n_rows),
            "packer": random.choice(list("abcdefgh"), n_rows),
            "seen": [NEW_YEAR + datetime.timedelta(int(days)) for days in random.integers(0, 100, n_rows)],
            "signer": pl.Series(np.where(random.random(n_rows) < 0.1, np.nan, random.random(n_rows))).fill_nan(None),
        }
    )
    first = (pl.col("size") > 700) & pl.col("packer").is_in(["b", "e"])
    second = pl.col("signer").is_null() & (pl.col("seen") > datetime.date(2020, 3, 1))
    y = X.select(first | second).to_series().to_numpy() ^ (random.random(n_rows) < noise)
    return X, pl.Series("verdict", np.where(y, "malware", "benign"))


@pytest.fixture(scope="module")
def exact():
    return RuleListClassifier().fit(*planted(0))


@pytest.fixture(scope="module")
def noisy():
    return RuleListClassifier(0.2).fit(*planted(0, 1000, 0.2))


@pytest.mark.filterwarnings("ignore:.*(negative rows? cannot show|no rule was found)")
@parametrize_with_checks([RuleListClassifier()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_it_finds_planted_rules_on_numbers_categories_dates_and_blanks(exact):
    assert exact.rules_ == ["size > 700 and packer in {b, e}", "seen > 2020-03-01 and signer is missing"]
    assert exact.score(*planted(1)) == 1


def test_false_alarms_on_new_rows_keep_the_budget_on_average_and_use_most_of_it():
    def rows(seed, n_rows):
        random = np.random.default_rng(seed)
        X = random.normal(size=(n_rows, 8))
        return X, X[:, 0] + X[:, 1] * X[:, 2] + random.normal(size=n_rows) > 0.5

    new, is_positive = rows(99, 20_000)
    rates = [RuleListClassifier(0.05).fit(*rows(seed, 1500)).predict(new)[~is_positive].mean() for seed in range(12)]
    assert 0.03 < np.mean(rates) <= 0.05


@pytest.mark.parametrize("are_duplicates", [True, False])
def test_duplicates_and_groups_do_not_vouch_for_one_another(are_duplicates):
    """The labels are chance, so what is caught in training is only remembered."""

    def rate(seed):
        random = np.random.default_rng(seed)
        X, y = random.normal(size=(150, 10)).repeat(8, axis=0), (random.random(150) < 0.5).repeat(8)
        groups = None if are_duplicates else np.arange(150).repeat(8).astype(str)
        with warnings.catch_warnings(action="ignore"):
            fitted = RuleListClassifier(0.1).fit(X + (not are_duplicates) * random.normal(0, 1e-6, X.shape), y, groups)
        return fitted.predict(random.normal(size=(2000, 10))).mean()

    assert np.mean([rate(seed) for seed in range(6)]) < 0.12


def test_rows_without_a_group_are_not_one_group():
    X, y = planted(0)[:2]
    fits = [RuleListClassifier(0.05).fit(X, y, groups) for groups in (None, [None] * len(y))]
    assert weald.export_text(fits[0]) == weald.export_text(fits[1])


def test_a_table_of_few_patterns_is_not_taken_for_duplicates():
    X = np.random.default_rng(0).integers(0, 2, (1000, 2))
    assert RuleListClassifier().fit(X, X.all(axis=1)).rules_ == ["feature_0 > 0.5 and feature_1 > 0.5"]


def test_the_limits_hold_and_threads_change_nothing(noisy):
    X, y = planted(0, 1000, 0.2)
    assert RuleListClassifier(0.2, n_jobs=3).fit(X, y).rules_ == noisy.rules_
    small = RuleListClassifier(0.2, max_rules=1, max_tests=1).fit(X, y)
    assert len(small.rules_) == 1 and " and " not in small.rules_[0]
    assert (noisy.predict(X)[y == "benign"] == "malware").mean() <= noisy.expected_fpr_ <= 0.2


def test_a_wide_table_is_searched_where_the_forest_points():
    X = np.random.default_rng(0).integers(0, 10, (600, 300))
    assert RuleListClassifier().fit(X, X[:, 250] > 6).rules_ == ["feature_250 > 6"]


def test_the_printed_rules_run_as_sql_name_the_same_rule_and_counts(noisy):
    X, y = planted(0, 1000, 0.2)
    blanks = X.head(200).with_columns(pl.col("size", "packer", "seen", "entropy").shift(50).shuffle(0))

    def days(match):
        spans = [[DAYS.index(day) for day in re.findall(DAY, span)] for span in re.split(", | or ", match[1])]
        listed = [(span[0] + i) % 7 + 1 for span in spans for i in range((span[-1] - span[0]) % 7 + 1)]
        return f"coalesce(isodow(seen) in {listed}, {bool(match[2])})"

    def as_sql(rule):
        rule = re.sub(rf"seen is (?:a )?({DAY}(?:(?:, | or | to ){DAY})*)( or missing)?", days, rule)
        rule = re.sub(r"\((\w+) ([^()]*) or missing\)|^(\w+) (.*) or missing$", r"(\1\3 \2\4 or \1\3 is missing)", rule)
        rule = re.sub(r"\b([a-h]|\d{4}-\d\d-\d\d)\b", r"'\1'", rule).replace("missing", "null")
        return rule.replace("{", "(").replace("}", ")").replace("is not '", "<> '").replace("is '", "= '")

    cases = " ".join(f"when {as_sql(rule)} then {number}" for number, rule in enumerate(noisy.rules_, 1))
    rows = pl.concat([X, blanks])
    named = duckdb.sql(f"select case {cases} else 0 end from rows").pl().to_series().to_numpy()
    assert len(noisy.rules_) > 2 and np.array_equal(named, noisy.apply(rows))
    assert np.array_equal(noisy.predict_proba(rows), np.column_stack([named == 0, named > 0]))
    for number, rule in enumerate(noisy.rules_, 1):
        caught, alarms = ((named[: len(y)][y == label] == number).sum() for label in ("malware", "benign"))
        assert re.search(rf"^ +{number} +{caught} +{alarms}  {re.escape(rule)}$", weald.export_text(noisy), re.M)


def test_files_programs_and_shap_agree_with_the_model(noisy, tmp_path):
    X, y = planted(5, 300)
    weald.save(noisy, tmp_path / "rules.weald")
    model, wanted = weald.load(tmp_path / "rules.weald"), noisy.predict(X).tolist()
    assert model.predict(X).tolist() == wanted and weald.export_text(model) == weald.export_text(noisy)
    assert list(python_runner(weald.to_python(model))(X)) == wanted
    assert list(onnx_runner(model, weald.to_onnx(model).SerializeToString())(X)) == wanted
    for dialect in ("sqlite", "duckdb"):
        with sql_runner(model, dialect) as run:
            assert list(run(X)) == wanted
    n_fired = rules_fired(model, model.encode(X)).sum(axis=1)
    np.testing.assert_allclose(
        weald.shap_values(model, X)[..., 1].sum(axis=1) + weald.expected_value(model)[1], n_fired, atol=1e-9
    )
    counts = count_alerts(model, model.encode(X), (y == "malware").to_numpy())
    assert sum(counts.caught) + sum(counts.false_alarms) == wanted.count("malware")


def test_a_file_whose_rules_are_not_what_it_would_print_is_refused(noisy, tmp_path):
    model = noisy.model_
    for broken in (
        replace(model, rule_counts=None),
        replace(model, rule_counts=replace(model.rule_counts, caught=(1,))),
        replace(model, output=replace(model.output, bias=(0.0, 0.0))),
    ):
        weald.save(broken, tmp_path / "rules.weald")
        with pytest.raises(ModelFileError, match="rule"):
            weald.load(tmp_path / "rules.weald")


def test_an_alert_names_its_rule(exact, tmp_path, capsys):
    rows = planted(1)[0].head(3).with_columns(size=pl.Series([0, 900, 0]), packer=pl.lit("b"))
    rows = rows.with_columns(signer=pl.Series([0.5, None, None]), seen=datetime.date(2020, 4, 1))
    quiet, both, second = weald.explain(exact, rows)
    assert quiet == "Predicts verdict = benign: no rule holds."
    assert both.startswith("Predicts verdict = malware: rule 1 holds.\n  size = 900, which is > 700\n  packer = b")
    assert both.endswith("Also holding: rule 2.") and "rule 2 holds" in second
    weald.save(exact, model := str(tmp_path / "rules.weald"))
    rows.write_csv(tmp_path / "rows.csv")
    assert not main(["predict", model, str(tmp_path / "rows.csv")])
    answers = [line.split(",")[-2:] for line in capsys.readouterr().out.splitlines()]
    assert answers == [["prediction", "rule"], ["benign", ""], ["malware", "1"], ["malware", "2"]]
    assert not main(["show", model])
    assert weald.export_text(exact) in capsys.readouterr().out


def test_too_few_negatives_and_no_rule_are_warned_of(tmp_path):
    X = np.arange(400.0)[:, None]
    with pytest.warns(UserWarning, match=r"50 negative rows cannot show .* 1%: .* at least 100"):
        RuleListClassifier().fit(X, X[:, 0] >= 50)
    with pytest.warns(UserWarning, match="no rule was found"):
        empty = RuleListClassifier().fit(X * 0, np.arange(400) % 2)
    weald.save(empty, tmp_path / "empty.weald")
    model = weald.load(tmp_path / "empty.weald")
    assert not model.predict(X).any() and not first_rule(model, X).any() and "no rule" in weald.export_text(model)


@pytest.mark.parametrize(
    ("X", "y", "groups", "message"),
    [
        (np.eye(6), [1] * 6, None, "only one class, 1"),
        (np.eye(6), [0, 1, 2] * 2, None, "has 3 classes"),
        (np.eye(6), [0, 1] * 3, [1, 2], "each of the 6 rows"),
        (np.eye(6), [0, 1] * 3, ["a"] * 6, "one group"),
        (sparse.eye(6).tocsr(), [0, 1] * 3, None, "sparse"),
    ],
)
def test_what_cannot_be_fitted_is_refused_with_the_reason(X, y, groups, message):
    with pytest.raises(ValueError, match=message):
        RuleListClassifier().fit(X, y, groups)


def test_pos_label_names_the_alert(tmp_path):
    X, y = planted(0, n_rows=800)
    y = y.replace({"malware": "attack"})  # now the first of the classes
    rules = RuleListClassifier(max_fpr=0.05, pos_label="attack").fit(X, y)
    assert np.array_equal(rules.apply(X) > 0, rules.predict(X) == "attack")
    assert rules.score(X, y) > 0.97
    weald.save(rules, tmp_path / "rules.weald")
    assert weald.load(tmp_path / "rules.weald").positive == 0
    with pytest.raises(ValueError, match=r"pos_label is 'malware', .* \['attack', 'benign'\]"):
        RuleListClassifier(pos_label="malware").fit(X, y)


def test_a_guessed_alert_is_named():
    X, y = planted(0, n_rows=400)
    with pytest.warns(UserWarning, match="alert on 'legitimate' only because it sorts after 'fraud'"):
        RuleListClassifier(max_fpr=0.1).fit(X, np.where(y == "malware", "fraud", "legitimate"))
    with warnings.catch_warnings(action="error"):
        RuleListClassifier(max_fpr=0.1).fit(X, np.where(y == "malware", "Yes", "No"))
