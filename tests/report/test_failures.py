"""Where and why a baseline fails: shifts, leans, groups and calibration."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import brier_score_loss

import weald
from weald.errors import InputError

from support import HEART, public_data

HEARTS = weald.read_table(HEART)


def shifted(run):
    return [one["column"] for one in run.metrics["shifted"]]


def test_the_four_hospitals():
    sites = {
        site: weald.read_table(public_data(f"heart/processed.{site}.data"))
        .cast(pl.Float64)
        .with_columns(site=pl.lit(site))
        for site in ("cleveland", "hungarian", "switzerland", "va")
    }
    run = weald.baseline(sites["cleveland"], "c14", positive=">0", test=sites["switzerland"])
    assert {"c5", "c12"} < set(shifted(run)) and "c5 is 0 in 100% of rows" in " ".join(run.metrics["findings"])
    assert run.metrics["lean"]["observed"] == pytest.approx(115 / 123)
    run = weald.baseline(pl.concat(sites.values()), "c14", positive=">0", group="site")
    verdict = run.metrics["verdict"][1]
    assert "too few groups" in verdict and " tie" not in verdict and all(site in verdict for site in sites)
    assert list(run.metrics["group"]["site"]) == list(sites) and "by" not in run.metrics
    assert next(one for one in run.metrics["shifted"] if one["column"] == "c5")["group"] == "switzerland"


@pytest.mark.parametrize("split", [{"time": "t"}, {"time": "t", "keep": "t"}, {"group": "site", "keep": "site"}])
def test_the_column_that_splits_has_not_shifted_and_a_drift_has(split):
    rng, t = np.random.default_rng(0), np.arange(1000)
    x, drift = rng.normal(size=(2, 1000))
    table = pl.DataFrame({"x": x, "drift": drift + 3 * (t >= 800), "y": x + rng.normal(size=1000) + 2 * (t >= 800)})
    run = weald.baseline(table.with_columns(**{"t": t} if "time" in split else {"site": t // 200}), "y", **split)
    assert shifted(run) == ["drift"]
    assert run.metrics["lean"]["observed"] - run.metrics["lean"]["expected"] == pytest.approx(2, abs=0.5)
    assert "too low by" in " ".join(run.metrics["findings"])


def test_among_many_groups_only_what_is_unusual_is_named():
    rng, site = np.random.default_rng(0), np.arange(1500) // 50
    x, lab = rng.normal(size=(2, 1500))
    y = x + rng.normal(size=1500) + 2 * rng.normal(size=30)[site]
    table = pl.DataFrame({"site": site, "beds": site % 7, "x": x, "lab": lab * (site != 25), "y": y})
    metrics = weald.baseline(table, group="site", folds=3).metrics
    assert [(one["column"], one["group"]) for one in metrics["shifted"]] == [("lab", "25")]
    assert metrics["lean"] is None and "group" not in metrics


def test_rows_like_trainings_neither_shift_nor_lean():
    shuffled = HEARTS.sample(fraction=1, shuffle=True, seed=0)
    metrics = weald.baseline(shuffled[:200], test=shuffled[200:]).metrics
    assert (metrics["shifted"], metrics["lean"]) == ([], None)


def test_groups_and_calibration_follow_the_predictions():
    run = weald.baseline(HEARTS, by="thal", folds=2)
    rows = run.predictions.with_columns(thal=HEARTS["thal"].cast(pl.String).fill_null("(blank)"))
    groups = run.metrics["by"]["thal"]
    assert {name: group["rows"] for name, group in groups.items()} == dict(rows["thal"].value_counts().iter_rows())
    for name, group in groups.items():
        forest, own = group["models"]["forest"], rows.filter(thal=name)
        low, high = forest["intervals"]["accuracy"]
        assert low <= forest["accuracy"] == pytest.approx((own["forest"] == own["actual"]).mean())
        assert high - low > 0.05 and name in str(run)
    forest = run.metrics["models"]["forest"]
    assert forest["brier"] == pytest.approx(brier_score_loss(rows["actual"], rows["forest_p_1"]))
    assert forest["calibration"]["expected"] == pytest.approx(rows["forest_p_1"].sum())
    assert sum(one["rows"] * one["observed"] for one in forest["calibration"]["bins"]) == pytest.approx(139)
    assert run.metrics["shifted"] == [] and "thal" in run.metrics["features"]


def test_many_classes_have_a_brier_score_and_many_numbers_become_ranges():
    run = weald.baseline(HEARTS, "chest_pain", by="age", test_size=0.5)
    scores = run.predictions.select(pl.col("^forest_p_.*$")).to_numpy()
    truth = run.predictions["actual"].to_numpy()[:, None] == np.array(run.metrics["classes"])
    assert run.metrics["models"]["forest"]["brier"] == pytest.approx(((scores - truth) ** 2).sum(axis=1).mean())
    assert len(ages := run.metrics["by"]["age"]) == 8 and all(" to " in name for name in ages)


@pytest.mark.parametrize(("by", "message"), [("disease", "names the target"), ("sexx", "did you mean 'sex'")])
def test_a_bad_by_is_refused(by, message):
    with pytest.raises(InputError, match=message):
        weald.baseline(HEARTS, by=by)
