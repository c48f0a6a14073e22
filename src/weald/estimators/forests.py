"""The four forests. Their constructors spell out every parameter, as scikit-learn requires."""

from typing import Any

from sklearn import ensemble
from sklearn.base import ClassifierMixin, RegressorMixin

from weald.estimators import parameters, trees
from weald.estimators.base import Probabilities
from weald.estimators.forest_base import Forest


@ensemble.RandomForestClassifier.register
class RandomForestClassifier(ClassifierMixin, Probabilities, Forest):  # type: ignore[misc]
    """A random forest of exact classification trees. It takes frames with text columns and missing values."""

    _member = trees.DecisionTreeClassifier
    _parameter_constraints = parameters.FOREST | parameters.classification("balanced", "balanced_subsample")

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: Any = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        text_features: Any = None,
    ) -> None:
        self._keep_parameters(locals())


@ensemble.RandomForestRegressor.register
class RandomForestRegressor(RegressorMixin, Forest):  # type: ignore[misc]
    """A random forest of exact regression trees. It takes frames with text columns and missing values."""

    _member = trees.DecisionTreeRegressor
    _parameter_constraints = parameters.FOREST | parameters.REGRESSION

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: Any = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        text_features: Any = None,
    ) -> None:
        criterion = parameters.current_criterion(criterion)
        self._keep_parameters(locals())


@ensemble.ExtraTreesClassifier.register
class ExtraTreesClassifier(ClassifierMixin, Probabilities, Forest):  # type: ignore[misc]
    """A forest of classification trees that draw their thresholds at random."""

    _member = trees.ExtraTreeClassifier
    _parameter_constraints = parameters.FOREST | parameters.classification("balanced", "balanced_subsample")

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = False,
        oob_score: Any = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        text_features: Any = None,
    ) -> None:
        self._keep_parameters(locals())


@ensemble.ExtraTreesRegressor.register
class ExtraTreesRegressor(RegressorMixin, Forest):  # type: ignore[misc]
    """A forest of regression trees that draw their thresholds at random."""

    _member = trees.ExtraTreeRegressor
    _parameter_constraints = parameters.FOREST | parameters.REGRESSION

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = False,
        oob_score: Any = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        text_features: Any = None,
    ) -> None:
        criterion = parameters.current_criterion(criterion)
        self._keep_parameters(locals())
