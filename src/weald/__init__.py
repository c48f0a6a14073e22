"""Exact, fast, readable decision trees and random forests."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.3.0"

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
    "RefinedForestClassifier": "estimators.refined",
    "RefinedForestRegressor": "estimators.refined",
    "RuleListClassifier": "estimators.rule_list",
    "IsolationForest": "estimators.isolation",
    "RandomTreesEmbedding": "estimators.embedding",
    "export_text": "export.text",
    "export_graphviz": "export.pictures.dot",
    "plot_tree": "export.pictures.tree_plot",
    "plot_partition": "export.pictures.partition_plot",
    "explain": "export.explain",
    "shap_values": "model.shap",
    "expected_value": "model.shap",
    "to_sql": "export.programs.sql",
    "to_python": "export.programs.python",
    "to_onnx": "export.programs.onnx",
    "onnx_inputs": "export.programs.onnx",
    "to_sklearn": "estimators.to_sklearn",
    "read_table": "data.tables",
    "importances": "evaluation.importance",
    "outcomes": "evaluation.scores.outcomes",
    "security_metrics": "evaluation.scores.metrics",
    "save": "model.file",
    "load": "model.file",
    "baseline": "workflows.baseline",
}
__all__ = sorted(_HOMES)

if TYPE_CHECKING:
    from weald.data.tables import read_table as read_table
    from weald.estimators.embedding import RandomTreesEmbedding as RandomTreesEmbedding
    from weald.estimators.forests import ExtraTreesClassifier as ExtraTreesClassifier
    from weald.estimators.forests import ExtraTreesRegressor as ExtraTreesRegressor
    from weald.estimators.forests import RandomForestClassifier as RandomForestClassifier
    from weald.estimators.forests import RandomForestRegressor as RandomForestRegressor
    from weald.estimators.isolation import IsolationForest as IsolationForest
    from weald.estimators.refined import RefinedForestClassifier as RefinedForestClassifier
    from weald.estimators.refined import RefinedForestRegressor as RefinedForestRegressor
    from weald.estimators.rule_list import RuleListClassifier as RuleListClassifier
    from weald.estimators.to_sklearn import to_sklearn as to_sklearn
    from weald.estimators.trees import DecisionTreeClassifier as DecisionTreeClassifier
    from weald.estimators.trees import DecisionTreeRegressor as DecisionTreeRegressor
    from weald.estimators.trees import ExtraTreeClassifier as ExtraTreeClassifier
    from weald.estimators.trees import ExtraTreeRegressor as ExtraTreeRegressor
    from weald.evaluation.importance import importances as importances
    from weald.evaluation.scores.metrics import security_metrics as security_metrics
    from weald.evaluation.scores.outcomes import outcomes as outcomes
    from weald.export.explain import explain as explain
    from weald.export.pictures.dot import export_graphviz as export_graphviz
    from weald.export.pictures.partition_plot import plot_partition as plot_partition
    from weald.export.pictures.tree_plot import plot_tree as plot_tree
    from weald.export.programs.onnx import onnx_inputs as onnx_inputs
    from weald.export.programs.onnx import to_onnx as to_onnx
    from weald.export.programs.python import to_python as to_python
    from weald.export.programs.sql import to_sql as to_sql
    from weald.export.text import export_text as export_text
    from weald.model.file import load as load
    from weald.model.file import save as save
    from weald.model.shap import expected_value as expected_value
    from weald.model.shap import shap_values as shap_values
    from weald.workflows.baseline import baseline as baseline


def __getattr__(name: str) -> Any:
    if name == "dask":
        return import_module("weald.dask")
    if name not in _HOMES:
        raise AttributeError(f"module 'weald' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"weald.{_HOMES[name]}"), name)
    import_module("weald.docstrings").add_parameters(globals()[name])
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
