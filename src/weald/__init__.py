"""Exact, fast, readable decision trees and random forests."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

# Each name is imported on first use, so that `load` and `predict` never pay for scikit-learn or Matplotlib.
_HOMES = {
    "DecisionTreeClassifier": "estimators.trees",
    "DecisionTreeRegressor": "estimators.trees",
    "ExtraTreeClassifier": "estimators.trees",
    "ExtraTreeRegressor": "estimators.trees",
    "ExtraTreesClassifier": "estimators.forests",
    "ExtraTreesRegressor": "estimators.forests",
    "RandomForestClassifier": "estimators.forests",
    "RandomForestRegressor": "estimators.forests",
    "export_text": "export.text",
    "export_graphviz": "export.dot",
    "plot_tree": "export.tree_plot",
    "plot_partition": "export.partition_plot",
    "read_table": "data.tables",
    "outcomes": "evaluation.outcomes",
    "security_metrics": "evaluation.metrics",
    "save": "model.file",
    "load": "model.file",
    "baseline": "report.baseline",
}
__all__ = sorted(_HOMES)

if TYPE_CHECKING:
    from weald.data.tables import read_table as read_table
    from weald.estimators.forests import ExtraTreesClassifier as ExtraTreesClassifier
    from weald.estimators.forests import ExtraTreesRegressor as ExtraTreesRegressor
    from weald.estimators.forests import RandomForestClassifier as RandomForestClassifier
    from weald.estimators.forests import RandomForestRegressor as RandomForestRegressor
    from weald.estimators.trees import DecisionTreeClassifier as DecisionTreeClassifier
    from weald.estimators.trees import DecisionTreeRegressor as DecisionTreeRegressor
    from weald.estimators.trees import ExtraTreeClassifier as ExtraTreeClassifier
    from weald.estimators.trees import ExtraTreeRegressor as ExtraTreeRegressor
    from weald.export.dot import export_graphviz as export_graphviz
    from weald.export.partition_plot import plot_partition as plot_partition
    from weald.export.text import export_text as export_text
    from weald.export.tree_plot import plot_tree as plot_tree
    from weald.evaluation.metrics import security_metrics as security_metrics
    from weald.evaluation.outcomes import outcomes as outcomes
    from weald.model.file import load as load
    from weald.model.file import save as save
    from weald.report.baseline import baseline as baseline


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'weald' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"weald.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
