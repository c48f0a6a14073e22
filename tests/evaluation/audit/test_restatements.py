"""Leaks that restate the target in several columns, or restate a part of it; and look-alikes that must stay."""

import numpy as np
import polars as pl
import pytest

import weald
from weald.evaluation.audit.run import audit
from weald.evaluation.audit.zeros import find_zeros_for_missing
from weald.evaluation.target import prepare_target

ROWS = 600
random = np.random.default_rng(0)
TABLE = pl.DataFrame({name: random.lognormal(3, 0.5, ROWS).round(2) for name in "abcde"})
A, B, C, D, E = (column.to_numpy() for column in TABLE)
CHANCE = random.random(ROWS)


def found(answers, **more):
    suspects = audit(
        TABLE.with_columns(**{k: pl.Series(v) for k, v in more.items()}), prepare_target(pl.Series(answers))
    )
    return {suspect.column: suspect.reason for suspect in suspects}


@pytest.mark.parametrize(
    ("answers", "parts", "reason"),
    [
        (A + B, "ab", "leak"),
        (A - B + C + D, "abcd", "leak"),
        (((A + B + C) / 3).round(2), "abc", "leak"),
        ((A * B / 100).round(3), "ab", "leak"),
        (A / B**2, "ab", "leak"),
        (np.where(CHANCE < 0.02, 999, A + B), "ab", "leak"),
        (0.3 * A + 0.7 * B, "ab", "doubt"),
        (A + B + C + D + E, "abcde", "doubt"),
        (A + B + 3 * CHANCE, "", None),
    ],
)
def test_every_part_of_a_formula_is_named(answers, parts, reason):
    assert found(answers) == dict.fromkeys(parts, reason)


def test_a_second_formula_is_found_despite_blanks():
    rate = pl.Series(np.where(CHANCE < 0.2, np.nan, A * B / C)).fill_nan(None)
    assert found(A * B, rate=rate) == dict.fromkeys(["a", "b", "c", "rate"], "leak")


def test_bands_of_the_target_leak_but_groups_with_a_gap_do_not():
    weight = 100 * CHANCE
    band = np.array(["light", "usual", "heavy"])[np.digitize(weight, [10, 70])]
    assert found(weight.round(), band=band) == {"band": "leak"}
    assert found(weight + 500 * (weight > 50), animal=np.where(weight > 50, "whale", "mouse")) == {}


@pytest.mark.parametrize(("share", "expected"), [(0.3, {"cause": "leak"}), (0.06, {})])
def test_a_label_gives_away_one_class_of_many_if_the_class_is_large(share, expected):
    outcome = np.where(share > CHANCE, "unhurt", np.array(list("pqrstuv"))[(A * 100).astype(int) % 7])
    cause = np.where(outcome == "unhurt", "not a fatality", np.array(["fall", "cold"])[(B * 100).astype(int) % 2])
    assert found(outcome, cause=cause) == expected
    cause[np.flatnonzero(outcome == "unhurt")[:2]] = "fall"
    assert found(outcome, cause=cause) == dict.fromkeys(expected, "doubt")


def test_flags_leak_when_they_cover_the_class_between_them():
    failed = CHANCE < 0.2
    flags = {f"f{kind}": (failed & ((CHANCE * 15).astype(int) == kind)).astype(int) for kind in range(3)}
    rare = (np.arange(ROWS) % 100 == 7).astype(int)
    assert found(failed, **flags, rare=rare) == dict.fromkeys(flags, "leak")
    assert found(failed, f0=flags["f0"], rare=rare) == {"f0": "doubt"}
    assert found(failed, repaired=np.where(flags["f0"], "yes", "no"), never=np.zeros(ROWS, bool)) == {
        "repaired": "doubt",
        "never": "constant",
    }


def test_zeros_far_below_a_measurement_are_doubted_but_not_counts_or_explained_zeros():
    table = pl.DataFrame(
        {
            "pressure": np.where(CHANCE < 0.1, 0, random.normal(80, 10, ROWS).round()),
            "visits": random.geometric(0.1, ROWS) - 1,
            "garage_area": np.where(CHANCE > 0.8, 0, random.normal(400, 60, ROWS).round()),
            "garage": np.where(CHANCE > 0.8, "none", "attached"),
        }
    )
    assert [suspect.column for suspect in find_zeros_for_missing(table)] == ["pressure"]
    run = weald.baseline(table.with_columns(label=A > B), "label")
    assert [warning["column"] for warning in run.metrics["warned"]] == ["pressure"]
    assert "--missing pressure=0" in str(run)
    assert "may leak" not in str(run)


def test_a_follow_up_time_qualifies_the_verdict_with_the_score_without_it():
    died = CHANCE < 0.5
    table = TABLE.with_columns(days=random.normal(np.where(died, 600, 1400), 300), died=died)
    metrics, dropped = weald.baseline(table, "died").metrics, weald.baseline(table, "died", drop="days").metrics
    assert [warning["column"] for warning in metrics["warned"]] == ["days"]
    assert "leak in days" in metrics["verdict"][0]
    assert metrics["without"][0]["without"]["auc"] == dropped["models"]["forest"]["auc"]
    assert f"an AUC of {dropped['models']['forest']['auc']:.3f}" in metrics["verdict"][2]
    assert dropped["warned"] == []


def test_a_clean_table_gets_its_top_columns_and_no_all_clear():
    run = weald.baseline(TABLE.with_columns(label=A + 0.6 * B + 20 * CHANCE > 45), "label", max_fpr=0.1)
    assert "relies most on a, b" in str(run)
    assert "Without its top column, a, a smaller, quicker forest loses 0." in " ".join(str(run).split())
    assert "No leak" not in " ".join(run.metrics["verdict"])


def test_labels_that_nearly_mark_one_class_of_many_are_doubted():
    outcome = np.array(["none", "light", "serious", "fatal"])[(CHANCE * 4).astype(int)]
    certificate = np.where(outcome == "fatal", np.where(np.median(A) < A, "online", "paper"), "not applicable")
    assert found(outcome, certificate=certificate) == {"certificate": "leak"}
    certificate[np.flatnonzero(outcome == "serious")[:2]] = "paper"
    assert found(outcome, certificate=certificate) == {"certificate": "doubt"}


def test_columns_that_stand_in_for_one_another_are_removed_in_turn():
    died = CHANCE < 0.5
    days = random.normal(np.where(died, 600, 1400), 300)
    stand_ins = {name: days + random.normal(0, 30, ROWS) for name in ("to_death", "to_relapse", "to_last_visit")}
    run = weald.baseline(TABLE.with_columns(**stand_ins, died=died), "died", folds=3)
    first, last = run.metrics["without"][0], run.metrics["without"][-1]
    assert first["without"]["auc"] > 0.9 and last["without"]["auc"] < 0.6
    assert set(last["columns"]) == set(stand_ins)
    assert f"take its place, {last['without']['auc']:.3f}" in run.metrics["verdict"][2]


def test_a_suspect_that_costs_nothing_casts_no_doubt_on_the_score():
    is_bad = CHANCE < 0.5
    signs = {f"m{i}": random.normal(2.0 * is_bad) for i in range(8)}
    smell = np.where(is_bad ^ (np.arange(ROWS) < 3), "foul", "none")
    run = weald.baseline(pl.DataFrame({"smell": smell, **signs, "bad": is_bad}), folds=3)
    told = " ".join([str(run), *run.metrics["verdict"], *run.metrics["findings"]])
    assert "too good" not in told and "leak" not in told and "as good without it" in told


def test_a_weak_suspect_does_not_hide_what_the_score_rests_on():
    is_ill = CHANCE < 0.4
    columns = {name: random.normal(1.5 * is_ill) for name in ("sign", "other_sign")}
    rare_note = np.where(is_ill & (random.random(ROWS) < 0.09), 1.0, np.nan)
    run = weald.baseline(pl.DataFrame({**columns, "note": rare_note, "ill": is_ill}), folds=3)
    assert [warning["column"] for warning in run.metrics["warned"]] == ["note"]
    assert "Without its top column" in run.metrics["verdict"][2] and "Without its top column" in " ".join(
        str(run).split()
    )


def test_text_that_cannot_be_used_is_not_said_to_cost_nothing():
    urls = [f"https://example.org/{'login' if chance < 0.5 else 'news'}/{i}" for i, chance in enumerate(CHANCE)]
    trust = weald.baseline(TABLE.with_columns(url=pl.Series(urls), bad=CHANCE < 0.5), folds=2).metrics["verdict"][2]
    assert "no clear cost" not in trust and "miss whatever url could tell" in trust


def test_a_leak_that_flatters_only_the_tree_is_not_said_to_cost_nothing():
    rng = np.random.default_rng(0)
    is_bad = rng.random(800) < 0.5
    signs = {f"sign_{i}": rng.normal(1.2 * is_bad) for i in range(30)}  # enough for a forest, too many for a small tree
    table = pl.DataFrame({**signs, "source": np.where(is_bad, "feed", "vendor"), "bad": is_bad})
    assert "the tree would have claimed an AUC of 1" in weald.baseline(table, folds=2).metrics["verdict"][2]
