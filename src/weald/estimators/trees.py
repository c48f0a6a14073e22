"""The four single trees. Their constructors spell out every parameter, as scikit-learn requires.

Each is registered with its namesake, so that it passes a tool's `isinstance` and inherits nothing.
"""

from typing import Any

from sklearn import tree
from sklearn.base import ClassifierMixin, RegressorMixin

from weald.estimators import parameters
from weald.estimators.tree_base import Tree, TreeProbabilities


@tree.DecisionTreeClassifier.register
class DecisionTreeClassifier(ClassifierMixin, TreeProbabilities, Tree):  # type: ignore[misc]
    """An exact classification tree (CART). It takes frames with text columns and missing values."""

    _parameter_constraints = parameters.TREE | parameters.classification("balanced")

    def __init__(
        self,
        *,
        criterion: str = "gini",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        random_state: Any = None,
        class_weight: Any = None,
        ccp_alpha: float | str = 0.0,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        text_features: Any = None,
        lookahead: int = 0,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())


@tree.DecisionTreeRegressor.register
class DecisionTreeRegressor(RegressorMixin, Tree):  # type: ignore[misc]
    """An exact regression tree (CART). It takes frames with text columns and missing values."""

    _parameter_constraints = parameters.TREE | parameters.REGRESSION

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        random_state: Any = None,
        ccp_alpha: float | str = 0.0,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        text_features: Any = None,
        lookahead: int = 0,
        n_jobs: int | None = None,
    ) -> None:
        criterion = parameters.current_criterion(criterion)
        self._keep_parameters(locals())


@tree.ExtraTreeClassifier.register
class ExtraTreeClassifier(DecisionTreeClassifier):
    """A classification tree that draws its thresholds at random."""

    def __init__(
        self,
        *,
        criterion: str = "gini",
        splitter: str = "random",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        random_state: Any = None,
        class_weight: Any = None,
        ccp_alpha: float | str = 0.0,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        text_features: Any = None,
        lookahead: int = 0,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())


@tree.ExtraTreeRegressor.register
class ExtraTreeRegressor(DecisionTreeRegressor):
    """A regression tree that draws its thresholds at random."""

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        splitter: str = "random",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        random_state: Any = None,
        ccp_alpha: float | str = 0.0,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        text_features: Any = None,
        lookahead: int = 0,
        n_jobs: int | None = None,
    ) -> None:
        criterion = parameters.current_criterion(criterion)
        self._keep_parameters(locals())
