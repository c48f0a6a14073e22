# The public names. Editors and type checkers read this list, and so does `__init__.py`.

from .data.tables import read_table as read_table
from .errors import InputError as InputError
from .estimators.embedding import RandomTreesEmbedding as RandomTreesEmbedding
from .estimators.forests import ExtraTreesClassifier as ExtraTreesClassifier
from .estimators.forests import ExtraTreesRegressor as ExtraTreesRegressor
from .estimators.forests import RandomForestClassifier as RandomForestClassifier
from .estimators.forests import RandomForestRegressor as RandomForestRegressor
from .estimators.from_model import as_estimator as as_estimator
from .estimators.isolation import IsolationForest as IsolationForest
from .estimators.refined import RefinedForestClassifier as RefinedForestClassifier
from .estimators.refined import RefinedForestRegressor as RefinedForestRegressor
from .estimators.rule_list import RuleListClassifier as RuleListClassifier
from .estimators.survival import SurvivalForest as SurvivalForest
from .estimators.to_sklearn import to_sklearn as to_sklearn
from .estimators.trees import DecisionTreeClassifier as DecisionTreeClassifier
from .estimators.trees import DecisionTreeRegressor as DecisionTreeRegressor
from .estimators.trees import ExtraTreeClassifier as ExtraTreeClassifier
from .estimators.trees import ExtraTreeRegressor as ExtraTreeRegressor
from .evaluation.importance import importances as importances
from .evaluation.scores.metrics import security_metrics as security_metrics
from .evaluation.scores.outcomes import outcomes as outcomes
from .export.explain import explain as explain
from .export.pictures.dot import export_graphviz as export_graphviz
from .export.pictures.partition_plot import plot_partition as plot_partition
from .export.pictures.tree_plot import plot_tree as plot_tree
from .export.programs.onnx import onnx_inputs as onnx_inputs
from .export.programs.onnx import to_onnx as to_onnx
from .export.programs.python import to_python as to_python
from .export.programs.sql import to_sql as to_sql
from .export.text import export_text as export_text
from .model.file import load as load
from .model.file import save as save
from .model.model import Model as Model
from .model.shap import expected_value as expected_value
from .model.shap import shap_values as shap_values
from .workflows.baseline import Baseline as Baseline
from .workflows.baseline import baseline as baseline

__version__: str
