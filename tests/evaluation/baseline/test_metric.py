"""Models are judged by a measure that fits the target, or by the one asked for."""

import numpy as np
import polars as pl
import pytest
from sklearn import metrics as reference
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import weald
from weald.cli import main
from weald.evaluation.scores.catalogue import loss_of
from weald.evaluation.target import prepare_target


def rare_events(n_rows, seed=0, bias=-3.0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 3))
    return pl.DataFrame(X).with_columns(event=(random.logistic(size=n_rows) < bias + X[:, 0] * 1.2).astype(int))


def amounts(n_rows=600):
    random = np.random.default_rng(0)
    X = random.normal(size=(n_rows, 3))
    return pl.DataFrame(X).with_columns(price=np.exp(3 + X[:, 0] + random.normal(0, 0.9, n_rows)))


def test_a_rare_outcome_is_judged_by_auc_and_the_verdict_says_what_accuracy_hides():
    run = weald.baseline(rare_events(1500), folds=2, also="linear")
    assert (run.metrics["metric"], run.metrics["answer"]) == ("auc", "linear")
    assert "has an AUC of 0." in run.metrics["verdict"][0] and "finds only" in run.metrics["verdict"][0]
    assert "AUC" in str(run) and "finds only" in " ".join(str(run).split())
    assert run.metrics["models"]["dummy"]["auc"] == 0.5


@pytest.mark.parametrize("metric", ["accuracy", "balanced_accuracy", "f1", "brier", "mae", "rmse"])
def test_the_metric_that_is_asked_for_ranks_the_models(metric):
    table = amounts(200) if metric in ("mae", "rmse") else rare_events(200, bias=-1)
    run = weald.baseline(table, metric=metric, test_size=0.5)
    scores = [run.metrics["models"][name][metric] for name in run.result.ranking]
    assert scores == sorted(scores, reverse=metric in ("accuracy", "balanced_accuracy", "f1"))
    assert max(map(len, str(run).splitlines())) <= 80 and "…" not in str(run) and run.to_html()


def test_losses_agree_with_scikit_learn_and_their_errors_with_a_bootstrap():
    table = rare_events(400, bias=-1)
    truth, probabilities = prepare_target(table["event"]), 1 / (1 + np.exp(1 - table["column_0"].to_numpy()))
    scores, predicted = np.column_stack([1 - probabilities, probabilities]), (probabilities > 0.5).astype(int)
    expected = {
        "auc": 1 - reference.roc_auc_score(truth.values, probabilities),
        "brier": reference.brier_score_loss(truth.values, probabilities),
        "balanced_accuracy": 1 - reference.balanced_accuracy_score(truth.values, predicted),
        "f1": 1 - reference.f1_score(truth.values, predicted),
        "recall": 1 - reference.recall_score(truth.values, predicted),
    }
    draws = np.random.default_rng(0).integers(400, size=(400, 400))
    for metric, value in expected.items():
        loss = loss_of(metric, truth, scores, predicted)
        spread = np.std([loss_of(metric, truth.take(rows), scores[rows], predicted[rows]).value for rows in draws])
        assert loss.value == pytest.approx(value)
        assert np.linalg.norm(loss.terms) == pytest.approx(spread, rel=0.12)


def test_the_linear_reference_is_scikit_learns():
    train, test = rare_events(300, bias=0), rare_events(300, 1, bias=0)
    run = weald.baseline(train, test=test, also=["linear", "perceptron"])
    fitted = make_pipeline(StandardScaler(), LogisticRegression()).fit(train.drop("event"), train["event"])
    assert run.predictions["linear"].to_list() == fitted.predict(test.drop("event")).tolist()
    assert "perceptron" in run.metrics["models"]


def test_a_count_of_positives_that_is_off_beyond_chance_is_told():
    run = weald.baseline(rare_events(4000, bias=-2.6), test=rare_events(4000, 1))
    assert run.metrics["lean"]["expected"] > 1.2 * run.metrics["lean"]["observed"]
    assert weald.baseline(rare_events(4000)).metrics["lean"] is None


def test_a_logarithm_is_suggested_where_it_helps_and_then_saved(tmp_path):
    table = amounts(2000)
    plain = weald.baseline(table, test_size=0.5)
    assert "use --log-target" in " ".join(plain.metrics["findings"])
    logged = weald.baseline(table, test_size=0.5, log_target=True, also="linear")
    for name in "tree", "forest", "refined":
        assert logged.metrics["models"][name]["mae"] < plain.metrics["models"][name]["mae"]
        assert logged.result.models[name].output.link == "exp"
    assert "--log-target" not in " ".join(logged.metrics["findings"])
    table.write_csv(tmp_path / "a.csv")
    assert (
        main(["fit", str(tmp_path / "a.csv"), "--target", "price", "--log-target", "-o", str(tmp_path / "m.weald")])
        == 0
    )
    assert np.median(weald.load(tmp_path / "m.weald").predict(table) / table["price"]) == pytest.approx(1, abs=0.1)


def test_a_wild_target_is_named_by_its_line(tmp_path, capsys):
    table = amounts(200).with_columns(pl.col("price").log())
    table[17, "price"] = 999
    table.write_csv(tmp_path / "a.csv")
    assert "'price' is 999 in line 19" in " ".join(weald.baseline(tmp_path / "a.csv", folds=2).metrics["findings"])
    assert main(["fit", str(tmp_path / "a.csv"), "--target", "price", "-o", str(tmp_path / "m.weald")]) == 0
    assert "'price' is 999 in line 19" in capsys.readouterr().err


def test_an_alert_class_that_is_only_the_rarer_is_asked_for(tmp_path, capsys):
    table = rare_events(400, bias=0).with_columns(pl.col("event").replace_strict({0: "legitimate", 1: "phishing"}))
    table.write_csv(tmp_path / "a.csv")
    command = ["fit", str(tmp_path / "a.csv"), "--target", "event", "--model", "rules", "-o", str(tmp_path / "m.weald")]
    assert main(command) == 2 and "'legitimate' or 'phishing'? Name it with --positive" in capsys.readouterr().err
    assert main([*command, "--positive", "phishing", "--max-fpr", "10%"]) == 0
    with pytest.raises(ValueError, match="should raise an alert"):
        weald.baseline(table, max_fpr=0.1)


def test_a_printed_threshold_is_the_models_own():
    run = weald.baseline(rare_events(1500, bias=0), max_fpr=0.05, test_size=0.2)
    for name in "tree", "forest", "refined":
        assert f" above {run.result.models[name].threshold!r}" in " ".join(str(run).split())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "r2"}, "`metric` is one of auc, brier"),
        ({"metric": "auc", "max_fpr": 0.1}, "ranked by recall"),
        ({"log_target": True}, "taken as classes"),
        ({"log_target": True, "target": "column_0"}, "needs amounts above 0"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        weald.baseline(rare_events(100, bias=0), **options)
