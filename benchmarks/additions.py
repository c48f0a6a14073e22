"""The rest of scikit-learn's surface, one row a feature. Forests have 20 trees."""

from benchmarks.comparison import compare
from benchmarks.datasets import Continuous, Words
from benchmarks.measure import Case

FEW = {"n_estimators": 20}
CLASSES, NUMBERS = Continuous(30_000, 20), Continuous(10_000, 10, 0)
CASES = [
    Case(CLASSES, "DecisionTree", {"splitter": "random"}, note="tree, random splitter"),
    Case(CLASSES, "DecisionTree", {"criterion": "log_loss"}, note="tree, log_loss"),
    Case(NUMBERS, "DecisionTree", {"criterion": "absolute_error"}, note="tree, absolute_error"),
    Case(NUMBERS, "DecisionTree", {"criterion": "poisson"}, note="tree, poisson"),
    Case(CLASSES, "DecisionTree", {"ccp_alpha": 1e-4}, note="tree, ccp_alpha"),
    Case(CLASSES, "DecisionTree", {"max_leaf_nodes": 200}, note="tree, max_leaf_nodes"),
    Case(NUMBERS, parameters=FEW | {"monotonic_cst": [1] + [0] * 9}, note="monotonic_cst"),
    Case(Continuous(10_000, 10, 0, n_outputs=4), parameters=FEW, note="4 outputs"),
    Case(Continuous(3_000, 10, 0, n_outputs=100), parameters=FEW, note="100 outputs"),
    Case(CLASSES, parameters=FEW | {"class_weight": "balanced_subsample"}, note="balanced_subsample"),
    Case(Words(), parameters=FEW),
    Case(Words(), "DecisionTree", {"max_depth": 30}, note="tree of depth 30"),
]


def peers_for(case: Case) -> list[str]:
    """Besides scikit-learn."""
    return ["LightGBM", "XGBoost"] if case.kind == "RandomForest" and isinstance(case.data, Words) else []


def main() -> None:
    compare("Feature", [(case, peers_for(case)) for case in CASES])
