"""Single trees and forests of 100 on every public table and on generated continuous ones."""

from benchmarks.comparison import compare
from benchmarks.datasets import PUBLIC, Continuous, Public
from benchmarks.measure import Case
from benchmarks.peers import FOREST_PEERS, TREE_PEERS

TABLES = [*map(Public, PUBLIC), Continuous(100_000, 28), Continuous(20_000, 12, 0)]


def forests(kind: str) -> list[Case]:
    """Of 100 trees, but of 20 on a million rows, where the peers would take minutes."""
    return [
        Case(data, kind, {"n_estimators": 20}, note="20 trees") if data.name == "flights_1m" else Case(data, kind)
        for data in TABLES
    ]


def main() -> None:
    for title, limits in [("Tree of depth 4", {"max_depth": 4}), ("Fully grown tree", {})]:
        compare(title, [(Case(data, "DecisionTree", limits), TREE_PEERS) for data in TABLES], also_on_one_thread=True)
    compare("Forest of 100 trees", [(case, FOREST_PEERS) for case in forests("RandomForest")], with_approximate=True)
