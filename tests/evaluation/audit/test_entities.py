"""Ids of things that are seen again, and the many-valued features that resemble them."""

import numpy as np
import polars as pl
import pytest

import weald
from weald.evaluation.audit.entities import find_repeats
from weald.evaluation.target import prepare_target

from support import HEART, public_data

HEARTS = weald.read_table(HEART)
N = HEARTS.height
IDS = {
    "text": [f"P{i}" for i in range(N)],
    "serial": np.arange(N) + 1000,
    "by class": HEARTS["disease"].rank("ordinal"),
    "scattered": np.random.default_rng(0).choice(90_000, N, replace=False),
    "in far-apart ranges": np.random.default_rng(0).choice(9_000, N, replace=False) + 10 ** (5 + np.arange(N) % 3),
}


def visits(ids, each=4):
    """The heart patients seen several times. Two measurements and one label in twenty change between visits."""
    rng = np.random.default_rng(1)
    table = pl.concat([HEARTS.with_columns(patient=pl.Series(ids))] * each)
    return table.with_columns(
        pl.col("resting_bp") + rng.integers(-9, 10, table.height),
        pl.col("max_heart_rate") + rng.integers(-9, 10, table.height),
        disease=(pl.col("disease") + (rng.random(table.height) < 0.05).astype(int)) % 2,
    ).sample(fraction=1, shuffle=True, seed=0)


def found(table, target):
    return {s.column: s.reason for s in find_repeats(table.drop(target), prepare_target(table[target]))}


@pytest.mark.parametrize("target", ["disease", "max_heart_rate"])
@pytest.mark.parametrize("each", [2, 4, 30])
@pytest.mark.parametrize("kind", IDS)
def test_a_patient_is_found(kind, each, target):
    could_be_an_amount = kind == "in far-apart ranges"
    assert found(visits(IDS[kind], each), target) == {"patient": "group" if could_be_an_amount else "id"}


def test_what_is_fixed_for_a_patient_is_no_second_id():
    income = np.random.default_rng(2).lognormal(10, 1, N).astype(int)
    table = visits(np.arange(N))
    assert found(table.select(pl.Series("income", income[table["patient"]]), pl.all()), "disease") == {"patient": "id"}
    assert found(table.drop("patient"), "disease") == {}


def houses(n_postcodes, n_rows):
    rng = np.random.default_rng(0)
    place = rng.integers(n_postcodes, size=n_rows)
    area = rng.normal(100, 20, n_rows)
    price = area * rng.lognormal(0, 0.5, n_postcodes)[place] + rng.normal(0, 5, n_rows)
    columns = {"postcode": 10_000 + place, "town": place // 20, "region": place // 100, "latitude": np.sqrt(place)}
    return pl.DataFrame({**columns, "area": area, "rooms": area // 30, "price": price})


@pytest.mark.parametrize("dtype", [pl.Int64, pl.String])
@pytest.mark.parametrize(("n_postcodes", "n_rows"), [(400, 2000), (100, 5000)])
def test_a_postcode_with_a_price_effect_stays(n_postcodes, n_rows, dtype):
    assert found(houses(n_postcodes, n_rows).cast({"postcode": dtype}), "price") == {}


@pytest.mark.parametrize("name", ["ClaMP_Raw-5184.csv", "ClaMP_Integrated-5184.csv"])
def test_sizes_in_malware_headers_stay(name):
    table = weald.read_table(public_data(f"malware/{name}"))
    for n_rows in 300, 1000, table.height:
        assert found(table.sample(n_rows, seed=0), "class") == {}


def test_no_feature_of_the_benchmark_sets_is_taken_for_a_name():
    for path in public_data("bench").glob("*.parquet"):
        assert found(pl.read_parquet(path), "target") == {}, path.name


@pytest.mark.parametrize("options", [{}, {"drop": "patient"}])
def test_a_baseline_scores_as_if_grouped(options):
    table = visits(IDS["scattered"])
    run = weald.baseline(table, "disease", **options)
    assert "patient" not in run.metrics["features"] and len(run.metrics["features"]) == 13
    assert run.metrics["models"] == weald.baseline(table, "disease", group="patient").metrics["models"]


def test_patients_on_both_sides_of_a_given_split_are_pointed_out():
    table = visits(IDS["text"])
    run = weald.baseline(table[:1000], "disease", test=table[1000:])
    assert "patient has a value that training has too" in " ".join(run.metrics["findings"])
    assert run.metrics["verdict"][2].startswith("Held-out rows share values of patient")


def test_a_name_that_fixes_few_columns_is_sure_only_if_its_groups_are_even():
    rng = np.random.default_rng(0)
    table = visits(IDS["text"], each=8).select("patient", "age", "sex", "disease")
    table = table.hstack(pl.DataFrame(rng.random((table.height, 6))))
    assert found(table, "disease") == {"patient": "id"}
    metrics = weald.baseline(table.sample(fraction=0.5, seed=0), "disease", folds=3).metrics
    assert metrics["left_out"] == []
    assert "on new values of patient" in metrics["verdict"][0] and "use --group patient" in metrics["verdict"][0]


@pytest.mark.parametrize("dtype", [pl.Int64, pl.String])
def test_a_postcode_that_fixes_half_of_the_columns_is_only_a_possible_group(dtype):
    random = np.random.default_rng(0)
    place = random.integers(300, size=2000)
    fixed = pl.DataFrame(random.random((300, 4))[place], ["latitude", "longitude", "income", "price"])
    table = fixed.hstack(pl.DataFrame(random.random((2000, 3)))).with_columns(postcode=pl.Series(place).cast(dtype))
    assert found(table, "price") == {"postcode": "possible group"}


def shops():
    random = np.random.default_rng(0)
    week, shop = np.divmod(np.arange(1200), 60)
    fixed = {name: random.integers(5, size=60)[shop] for name in ("kind", "size", "region")}
    sales = random.normal(100, 20, 60)[shop] + random.normal(0, 5, 1200)
    return pl.DataFrame({"shop": [f"S{i}" for i in shop], "week": week, **fixed, "sales": sales})


@pytest.mark.parametrize("options", [{"time": "week"}, {"keep": "shop"}])
def test_a_shop_is_learned_from_when_forecasting_or_when_kept(options):
    assert found(shops(), "sales") == {"shop": "id"}
    run = weald.baseline(shops(), "sales", **options)
    assert "shop" in run.metrics["features"] and run.metrics["models"]["forest"]["r2"] > 0.8


def test_a_number_that_starts_again_links_rows_only_if_they_agree():
    rounds = pl.concat([visits(IDS["serial"]).unique("patient", keep=end).sort("patient") for end in ("first", "last")])
    assert weald.baseline(rounds, "disease").result.experiment.linking == ["patient"]
    strangers = HEARTS.with_columns(row=np.arange(N) % 101)
    assert weald.baseline(strangers, "disease").result.experiment.linking == []


@pytest.mark.parametrize("form", ["{0}{1}", "{1}{0}"])
@pytest.mark.parametrize("dtype", [pl.Int64, pl.String])
def test_a_year_joined_to_the_answer_does_not_group_the_split(form, dtype):
    random = np.random.default_rng(0)
    year, y = random.integers(2000, 2020, 400), random.choice(["fail", "pass"], 400)
    table = pl.DataFrame({"year": year, "x": random.random(400), "tag": map(form.format, year, y), "y": y})
    run = weald.baseline(table.cast({"year": dtype}), folds=2)
    assert run.result.experiment.linking == [] and 0.4 < run.metrics["models"]["forest"]["accuracy"] < 0.6


def test_a_patient_whose_answer_never_changes_still_groups_the_split():
    random, patient = np.random.default_rng(0), np.arange(400) // 4
    x = random.normal(size=100)[patient] + random.normal(size=400)
    table = pl.DataFrame({"patient": [f"P{i}" for i in patient], "x": x, "y": random.integers(2, size=100)[patient]})
    assert weald.baseline(table, folds=2).result.experiment.linking == ["patient"]


def test_a_name_that_never_repeats_does_not_spoil_the_leaky_models():
    metrics = weald.baseline(HEARTS.with_columns(name=pl.Series(IDS["text"])), "age", folds=2).metrics
    assert metrics["with_leaks"]["tree"]["r2"] == metrics["models"]["tree"]["r2"]


def test_common_labels_beside_a_long_tail_are_no_id():
    random = np.random.default_rng(0)
    is_rare = random.random(600) < 0.55
    suffixes = np.where(is_rare, [f"x{i}" for i in range(600)], random.choice(["com", "org", "net"], 600))
    is_bad = is_rare ^ (np.arange(600) % 20 == 0)  # with no exception, the column would rightly be a leak
    table = pl.DataFrame({"suffix": suffixes, "x": random.random(600), "bad": is_bad})
    metrics = weald.baseline(table, folds=2).metrics
    assert metrics["left_out"] == [] and metrics["models"]["refined"]["accuracy"] > 0.88


def test_an_ids_placeholder_links_no_rows():
    ids = [f"P{i}" if i % 8 else "unknown" for i in range(N)]
    experiment = weald.baseline(HEARTS.with_columns(patient=pl.Series(ids)), "disease", folds=2).result.experiment
    assert experiment.rows.groups.max() == N - 1
