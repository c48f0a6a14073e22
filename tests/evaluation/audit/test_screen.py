from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from sklearn.datasets import load_iris, load_wine

from weald.evaluation.audit.run import audit
from weald.evaluation.target import prepare_target

from support import public_data

N = 400
ROW = np.arange(N)
LABEL = (ROW >= 160).astype(int)
NOISE = np.random.default_rng(0).random(N)
SHUFFLE = NOISE.argsort()
PRICE = np.round(np.exp(5 + 3 * NOISE), 2)


def reasons(values, target=LABEL):
    frame = pl.DataFrame({"column": values, "other": NOISE[::-1]}).with_columns(pl.selectors.float().fill_nan(None))
    return [suspect.reason for suspect in audit(frame, prepare_target(pl.Series("y", target)))]


SUSPECTS = {
    "source name": (np.where(LABEL, np.where(NOISE < 0.5, "vx", "vt"), "benign"), "leak"),
    "source number": (LABEL * (1 + (NOISE < 0.5)), "leak"),
    "flipped label with blanks": (np.where(NOISE < 0.1, np.nan, 1 - LABEL), "leak"),
    "family number": (LABEL * (1 + (NOISE * 30).astype(int)), "leak"),
    "filled for one class": (np.where(LABEL, NOISE, np.nan), "leak"),
    "filled in one joined file": (np.where(ROW >= 300, NOISE, np.nan), "leak"),
    "patient number": (np.random.default_rng(1).permutation(1000)[ROW // 4], "leak"),
    "row number": (ROW, "id"),
    "row number as floats": (ROW + 1.0, "id"),
    "row number that restarts": (np.where(LABEL, ROW - 160, ROW), "id"),
    "rising number with gaps": ((1 + 900 * NOISE).astype(int).cumsum(), "id"),
    "shuffled row number": (SHUFFLE, "id"),
    "numbered by class, shuffled": (SHUFFLE + 900_000 * LABEL, "id"),
    "day of collection": ([date(2020, 1, 1) + timedelta(days=i // 7) for i in range(N)], "id"),
    "hash": ([f"{i % 350:x}" for i in SHUFFLE], "id"),
    "constant": (np.ones(N), "constant"),
    "blank": (np.full(N, np.nan), "constant"),
}
MEASUREMENTS = {
    "separates the classes": LABEL + NOISE / 2,
    "separates them, coarsely": 20 * LABEL + (NOISE * 15).astype(int),
    "nearly always right": np.where(NOISE < 0.02, 1 - LABEL, LABEL),
    "sorted": np.sort(NOISE),
    "one value or blank": np.where(NOISE < 0.5, 1, np.nan),
    "hour of day": ROW % 24,
    "large whole numbers": (NOISE * 1e9).astype(int),
    "whole numbers that meet by chance": (NOISE * 2000).astype(int),
    "round thousands": (NOISE * 2000).astype(int) * 1000,
    "infinite": np.where(NOISE < 0.1, np.inf, NOISE),
}


@pytest.mark.parametrize("name", SUSPECTS)
def test_suspects(name):
    values, reason = SUSPECTS[name]
    assert reasons(values) == [reason]


@pytest.mark.parametrize("name", MEASUREMENTS)
def test_measurements_stay(name):
    assert reasons(MEASUREMENTS[name]) == []


def test_a_numeric_target_in_other_units():
    assert (
        reasons(np.round(np.log(PRICE), 2), PRICE) == reasons(-PRICE, PRICE) == reasons(PRICE > 170, PRICE) == ["leak"]
    )
    assert reasons(PRICE * (1 + NOISE[::-1] / 10), PRICE) == []


def test_columns_that_follow_a_leaking_source_go_with_it():
    source = SUSPECTS["source name"][0]
    frame = pl.DataFrame({"source": source, "vx_only": np.where(source == "vx", NOISE, np.nan)}, nan_to_null=True)
    assert [suspect.column for suspect in audit(frame, prepare_target(pl.Series(LABEL)))] == frame.columns


@pytest.mark.parametrize("load", [load_iris, load_wine])
def test_classic_tables_sorted_by_class_lose_nothing(load):
    features, labels = load(return_X_y=True)
    assert audit(pl.DataFrame(features), prepare_target(pl.Series(labels == 0))) == []


def test_no_real_feature_of_the_benchmark_sets_is_removed():
    for path in public_data("bench").glob("*.parquet"):
        frame = pl.read_parquet(path)
        for suspect in audit(frame.drop("target"), prepare_target(frame["target"])):
            assert frame[suspect.column].n_unique() == 1, (path.name, suspect)


def test_the_day_of_the_month_is_no_row_number():
    assert audit(pl.DataFrame({"day": ROW[:240] % 30 + 1}), prepare_target(pl.Series(NOISE[:240] > 0.5))) == []


RARE = (NOISE[::-1] < 0.05).astype(int)
FAMILY = np.array(["zeus", "emotet", "qbot"])[ROW % 3]
GIVEAWAYS = {
    "filled for most of one class": (np.where(LABEL & (NOISE < 0.7), NOISE, np.nan), LABEL, "leak"),
    "filled for some of one class": (np.where(LABEL & (NOISE < 0.2), NOISE, np.nan), LABEL, "leak"),
    "filled for a few of one class": (np.where(ROW % 36 == 0, NOISE, np.nan), ROW % 3, "doubt"),
    "filled for one of three classes": (np.where((ROW % 3 == 0) & (NOISE < 0.7), NOISE, np.nan), ROW % 3, "leak"),
    "blank for most of one class": (np.where(LABEL & (NOISE < 0.7), np.nan, NOISE), LABEL, "leak"),
    "blank for some of one class": (np.where(LABEL & (NOISE < 0.2), np.nan, NOISE), LABEL, "doubt"),
    "filled for one class, with slips": (np.where((LABEL & (NOISE < 0.7)) | (ROW < 2), NOISE, np.nan), LABEL, "doubt"),
    "family or unknown": (np.where(NOISE < 0.15, "unknown", np.where(LABEL, FAMILY, "clean")), LABEL, "leak"),
    "a strong sign, or none": (np.where(NOISE < 0.45, "none", np.where(LABEL, FAMILY, "anise")), LABEL, "doubt"),
    "a strong grade": (np.where(NOISE < 0.15, "mid", np.where(LABEL, "high", "low")), LABEL, "doubt"),
    "labels beside a rare class": ([f"shop {i % 40}" for i in SHUFFLE], RARE, None),
    "blanks beside a rare class": (np.where(NOISE < 0.1, NOISE, np.nan), RARE, None),
}


@pytest.mark.parametrize("name", GIVEAWAYS)
def test_columns_that_give_away_many_rows(name):
    values, target, reason = GIVEAWAYS[name]
    assert reasons(values, target) == ([reason] if reason else [])


def test_calls_that_only_malware_makes_stay_in_a_sparse_table():
    random = np.random.default_rng(0)
    shares = {f"call {i}": 0.3 for i in range(12)} | {"quarantined": 0.8}
    columns = {name: np.where(LABEL & (random.random(N) < share), NOISE, np.nan) for name, share in shares.items()}
    found = audit(pl.DataFrame(columns).fill_nan(None), prepare_target(pl.Series("y", LABEL)))
    assert {s.column: s.reason for s in found} == dict.fromkeys(shares, "doubt") | {"quarantined": "leak"}
