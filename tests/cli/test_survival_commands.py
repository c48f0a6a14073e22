"""The commands on a time to an event."""

import json
import re
from datetime import date

import numpy as np
import polars as pl
import pytest
from sksurv.metrics import concordance_index_censored

import weald
from weald.cli import main
from weald.evaluation.audit.follow_up import find_follow_ups
from weald.evaluation.target import prepare_target
from weald.export.tree_wording import Rules

from followed import followed_table, split_target

TABLE = followed_table()
FOLLOWED = ["--target", "death", "--duration", "days"]


def run(table, **settings):
    return weald.baseline(table, "death", duration="days", **{"test_size": 0.3} | settings)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("survival")
    TABLE.write_csv(folder / "old.csv")
    followed_table(seed=1).write_csv(folder / "new.csv")
    fit = ["fit", str(folder / "old.csv"), *FOLLOWED, "--horizon", "365", "--trees", "5", "-o", str(folder / "m.weald")]
    assert main(fit) == 0
    return folder


def test_a_baseline_compares_three_models_and_draws_their_curves(folder, capsys):
    out = folder / "out"
    assert main(["baseline", str(folder / "old.csv"), *FOLLOWED, "--horizon", "200", "-o", str(out)]) == 0
    assert "event-free" in capsys.readouterr().out
    metrics = json.loads((out / "metrics.json").read_text())
    dummy, tree, forest = (metrics["models"][name] for name in ("dummy", "tree", "forest"))
    assert (metrics["task"], metrics["horizon"], dummy["concordance"]) == ("survival", 200, 0.5)
    assert forest["integrated_brier"] < tree["integrated_brier"] < dummy["integrated_brier"]
    assert list(metrics["importances"])[:2] == ["age", "stage"]
    rows = pl.read_csv(out / "predictions.csv")
    theirs = concordance_index_censored(rows["event"].to_numpy() == 1, rows["duration"], rows["forest"])[0]
    assert forest["concordance"] == pytest.approx(theirs, abs=1e-10)
    assert forest["calibration"]["expected"] == pytest.approx(rows["forest_p_event_by_200"].mean())
    assert (out / "report.html").read_text().count("Rows at risk") == 2
    assert main(["show", str(out / "tree.weald")]) == 0 and "event-free at 200" in capsys.readouterr().out
    assert main(["export", str(out / "tree.weald"), "--to", "sql", "--check", str(folder / "new.csv")]) == 0


@pytest.mark.parametrize(
    ("settings", "kind"),
    [({"group": "ward"}, "random"), ({"time": "ward"}, "time"), ({"test": True, "test_size": None}, "file")],
)
def test_a_baseline_honours_each_way_to_split(settings, kind):
    table = TABLE.with_columns(ward=pl.int_range(400) % 20)
    if "test" in settings:
        settings = settings | {"test": followed_table(seed=1).with_columns(table["ward"])}
    found = run(table, by="site", **settings)
    assert found.metrics["split"]["kind"] == kind and set(found.metrics["by"]["site"]) == {"north", "south"}
    assert found.metrics["models"]["forest"]["concordance"] > 0.65 and "By site" in found.to_html()


def test_the_audit_sees_what_gives_the_time_away():
    random = np.random.default_rng(0)
    days = TABLE["days"].to_numpy()
    relapsed = random.random(400) < 0.4
    start = np.datetime64(date(2001, 1, 1)) + random.integers(3000, size=400)
    table = TABLE.with_columns(
        months=(days / 30).round(),
        to_relapse=np.where(relapsed, days * random.random(400), days),
        relapsed=relapsed,
        diagnosed=start,
        last_seen=start + days,
        age_at_exit=TABLE["age"] + days / 365,
    )
    left_out = {one["column"] for one in run(table).metrics["left_out"]}
    assert left_out == {"months", "to_relapse", "relapsed", "last_seen", "age_at_exit"}


def test_the_audit_sees_what_happened_during_the_follow_up():
    random = np.random.default_rng(0)
    days = TABLE["days"].to_numpy()
    waited = pl.Series(random.exponential(100, 400).round())
    table = TABLE.with_columns(
        waited=pl.when(waited < days).then(waited),  # only those who lived long enough had a transplant
        transplant=waited < days,
        match=pl.when(waited < days).then(pl.col("age") % 3),
        dose=waited.shuffle(0),
    )
    assert {one["column"] for one in run(table).metrics["left_out"]} == {"waited", "transplant", "match"}


def test_the_audit_sees_the_time_since_a_late_entry_but_keeps_the_age_at_it():
    table = TABLE.with_columns(
        start=pl.col("age") * 365, days=pl.col("age") * 365 + pl.col("days"), weeks=pl.col("days") // 7
    )
    assert [one["column"] for one in run(table, entry="start").metrics["left_out"]] == ["weeks"]


def relapses_and_deaths():
    random = np.random.default_rng(0)
    to_relapse, more, to_other_death = random.exponential([[600], [200], [2500]], (3, 400))
    to_death = np.minimum(to_relapse + more, to_other_death)
    to_exit = np.minimum(to_death, random.uniform(400, 900, 400))
    return TABLE.select(
        "age",
        relapse=to_relapse < to_exit,
        to_relapse=np.minimum(to_relapse, to_exit),
        death=to_death == to_exit,
        to_death=to_exit,
    )


def test_a_later_death_does_not_predict_a_relapse():
    found = weald.baseline(relapses_and_deaths(), "relapse", duration="to_relapse", test_size=0.3)
    assert found.metrics["features"] == ["age"]


@pytest.mark.parametrize("event", ["relapse", "death"])
def test_of_two_follow_ups_the_targets_own_is_named_first(event):
    table = relapses_and_deaths()
    assert find_follow_ups(table.drop(event), prepare_target(table[event]))[0].column == f"to_{event}"


def test_durations_count_in_days(tmp_path, capsys):
    table = TABLE.with_columns(days=pl.duration(hours=24 * pl.col("days")))
    table.write_parquet(path := tmp_path / "spans.parquet")
    assert main(["fit", str(path), *FOLLOWED, "--trees", "3", "-o", str(tmp_path / "m.weald")]) == 0
    capsys.readouterr()
    assert main(["evaluate", str(tmp_path / "m.weald"), str(path), "--json"]) == 0
    model = weald.load(tmp_path / "m.weald")
    assert np.array_equal(model.hazard.times, np.unique(TABLE["days"]))
    wanted = weald.as_estimator(model).score(*split_target(table))
    assert json.loads(capsys.readouterr().out)["concordance"] == pytest.approx(wanted)


def test_a_split_shows_the_mean_survival_of_its_rows():
    tree = run(TABLE).tree
    rules = Rules(tree)
    shares = rules.table.n_node_samples * rules.table.is_leaf / rules.table.n_node_samples[0]
    wanted = shares @ (1 - tree.hazard.event_probabilities(rules.raw_scores)[:, 0])
    assert f"{wanted:.1%} event-free" in weald.export_graphviz(tree).split("  0 [")[1].splitlines()[0]


def test_words_are_learned_and_those_that_name_the_event_are_left_out():
    random = np.random.default_rng(0)
    filler = [" ".join(random.choice(["seen", "in", "the", "ward", "by", "nurse", "today"], 6)) for _ in range(400)]
    table = TABLE.with_columns(
        note=pl.Series(filler) + pl.when(pl.col("age") > 60).then(pl.lit(" frail")).otherwise(pl.lit(" fit")),
        summary=pl.Series(filler[::-1]) + pl.when(pl.col("death") == 1).then(pl.lit(" died")).otherwise(pl.lit("")),
    ).drop("age")
    found = run(table)
    assert [one["column"] for one in found.metrics["left_out"]] == ["summary"]
    assert found.metrics["importances"]["note"]["interval"][0] > 0 and "note" in found.to_html()
    X, y = split_target(table["note", "death", "days"])
    frail, fit = (
        weald.SurvivalForest(random_state=0).fit(X, y).predict(pl.DataFrame({"note": ["seen frail", "seen fit"]}))
    )
    assert frail > fit + 0.5
    assert weald.as_estimator(found.forest).predict(table[found.metrics["features"]]) == pytest.approx(
        found.forest.predict(table)
    )


def test_a_plain_baseline_points_to_the_follow_up():
    found = weald.baseline(TABLE.filter((pl.col("death") == 1) | (pl.col("days") > 200)), "death", test_size=0.3)
    assert [one["column"] for one in found.metrics["warned"]] == ["days"] and "--duration days" in str(found)


@pytest.mark.parametrize("labels", [(1, 2), (2, 1), ("stayed", "left")])
def test_the_advice_names_an_event_that_is_not_plain(labels, tmp_path, capsys):
    table = TABLE.filter((pl.col("death") == 1) | (pl.col("days") > 200))
    table.with_columns(pl.col("death").replace_strict([0, 1], labels)).write_csv(path := tmp_path / "coded.csv")
    fit = ["fit", str(path), "--target", "death", "--trees", "3", "-o", str(tmp_path / "m.weald")]
    assert main(fit) == 0
    advice = re.search(r"use (--duration .*)\.", capsys.readouterr().err)[1]
    assert main([*fit, *advice.replace("'", "").split()]) == 0
    assert weald.load(tmp_path / "m.weald").hazard.event_label == str(labels[1])


@pytest.mark.parametrize(
    ("change", "settings", "message"),
    [
        ({"death": 0}, {}, "no row has the event"),
        ({"death": pl.int_range(400) % 3}, {"positive": 1}, "Competing risks are not modelled"),
        ({"death": pl.col("site")}, {}, "means that the event happened"),
        ({"days": pl.col("days") - 5}, {}, "'days' is negative"),
        ({"days": pl.col("noise").abs()}, {}, "'days' is missing in 45 rows, first in row 0"),
        ({"days": pl.col("site")}, {}, "must be a number"),
        ({"days": pl.col("days").cast(pl.Date)}, {}, "holds dates"),
        ({"death": pl.col("death") + 1}, {}, "means that the event happened, 1 or 2"),
        ({"death": pl.col("age")}, {}, "If those are the times"),
        ({}, {"entry": "age"}, "'age' is after 'days'"),
        ({}, {"horizon": 5000}, "beyond the longest follow-up"),
        ({}, {"max_fpr": 0.01}, "not for the time to an event"),
    ],
)
def test_what_cannot_be_modelled_is_refused(change, settings, message):
    with pytest.raises(weald.InputError, match=message):
        run(TABLE.with_columns(**change), **settings)


def test_a_table_with_no_censoring_will_do():
    assert run(TABLE.with_columns(death=1)).metrics["events"] == 400


def test_predict_gives_the_risk_and_each_horizon(folder):
    files = [str(folder / "m.weald"), str(folder / "new.csv")]
    assert main(["predict", *files, "--horizon", "30", "--horizon", "90.5", "-o", str(folder / "p.csv")]) == 0
    found = pl.read_csv(folder / "p.csv")
    model = weald.load(files[0])
    assert found["prediction"].to_numpy() == pytest.approx(model.predict(found))
    wanted = model.predict_event_probability(found, [30, 90.5])
    assert found["p_event_by_30", "p_event_by_90.5"].to_numpy() == pytest.approx(wanted)
    assert main(["predict", *files, "--horizon", "5000"]) == 2


def test_evaluate_explain_and_show(folder, capsys):
    files = [str(folder / "m.weald"), str(folder / "new.csv")]
    assert main(["evaluate", *files, "--by", "site", "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    new = followed_table(seed=1)
    theirs = concordance_index_censored(new["death"].to_numpy() == 1, new["days"], weald.load(files[0]).predict(new))
    assert (found["concordance"], found["horizon"]) == (pytest.approx(theirs[0], abs=1e-10), 365)
    assert main(["evaluate", *files]) == main(["explain", *files, "--row", "1"]) == main(["show", files[0]]) == 0
    printed = capsys.readouterr().out
    assert all(words in printed for words in ("Brier at horizon", "by time 365", "a survival forest of"))


def test_evaluate_never_takes_a_third_outcome_for_censoring(folder, capsys):
    TABLE.with_columns(TABLE["death"].clone().scatter(4, 2)).write_csv(folder / "three.csv")
    assert main(["evaluate", str(folder / "m.weald"), str(folder / "three.csv")]) == 2
    assert "line 6, column 'death': '2' is neither" in capsys.readouterr().err


def test_importances_find_the_columns_that_matter(folder):
    found = weald.importances(weald.load(folder / "m.weald"), *split_target(followed_table(seed=1)))
    assert found["column"][:2].to_list() == ["age", "stage"] and found["low"][1] > found["high"][2]
