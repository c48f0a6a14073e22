"""Forests of 20 trees (fewer on the largest tables) through each interface, and on unusual shapes and settings."""

from benchmarks.comparison import compare
from benchmarks.datasets import PUBLIC, Continuous, Public
from benchmarks.measure import Case
from benchmarks.peers import FOREST_PEERS

FEW = {"n_estimators": 20}
LEAVES = {"min_samples_leaf": 5, "oob_score": True}
MIDDLING = Continuous(50_000, 20)


def main() -> None:
    for_all = [
        Case(Continuous(300, 10), parameters=FEW),
        Case(Continuous(2_000_000, 5), parameters={"n_estimators": 2}, note="2 trees"),
        Case(Continuous(1_000_000, 28), parameters={"n_estimators": 4}, note="4 trees"),
        Case(Continuous(2_000, 5_000), parameters=FEW),
        Case(Continuous(30_000, 20, 100), parameters=FEW),
        Case(Continuous(100_000, 5, 0), parameters=FEW),
        Case(Continuous(50_000, 20, missing=1 / 3), parameters=FEW, note="a third missing"),
        Case(MIDDLING, parameters=FEW, given_as="float32", note="float32"),
        Case(MIDDLING, parameters=FEW, given_as="int32", note="int32"),
        Case(MIDDLING, parameters=FEW, given_as="Fortran", note="Fortran order"),
        *(
            Case(Public(name), parameters=FEW, given_as=library, note=f"{library} with strings")
            for name, library in [("adult", "pandas"), ("bank_marketing", "polars")]
            if name in PUBLIC
        ),
    ]
    for_some = [
        (Case(MIDDLING, parameters=FEW | {"criterion": "entropy"}, note="entropy"), ["YDF"]),
        (Case(MIDDLING, parameters=FEW, is_weighted=True, note="weights"), ["LightGBM", "XGBoost"]),
        (Case(MIDDLING, parameters=FEW | LEAVES, note="leaves of 5, out of bag"), ["intelex"]),
    ]
    compare("Forest", [(case, FOREST_PEERS) for case in for_all] + for_some)
