"""The refined forests."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import check_random_state

from weald.arrays import Array
from weald.data.frames import factorize
from weald.estimators.base import Estimator, Probabilities
from weald.estimators.parameters import GROWTH
from weald.training.fit import draw_seeds
from weald.training.refined.fit import fit_refined

_CONSTRAINTS = {name: GROWTH[name] for name in ("n_jobs", "random_state", "categorical_features", "text_features")}


class _RefinedForest(Estimator):
    _parameter_constraints = _CONSTRAINTS
    _uses_calendar = True
    criterion = None
    random_state: Any

    def __init__(
        self,
        *,
        n_jobs: int | None = None,
        random_state: Any = None,
        categorical_features: Any = "from_dtype",
        text_features: Any = "auto",
    ) -> None:
        self._keep_parameters(locals())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.target_tags.multi_output = False
        if tags.classifier_tags is not None:
            tags.classifier_tags.multi_label = False
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit on an array, or a pandas, polars or Arrow frame.

        Rows that share a label in `groups`, such as one patient's visits, are held out together, so that
        probabilities and intervals hold for new patients. A row whose label is None or NaN is in no group.
        """
        self._validate_params()
        with self._draft() as draft:
            numbers = None if groups is None else factorize(np.asarray(groups).ravel())[0]
            data = draft._training_data(X, y, sample_weight, is_forest=True, groups=numbers)
            seed = int(draw_seeds(check_random_state(self.random_state), 1)[0])
            draft._adopt(fit_refined(data, seed, self._n_threads(), log_target=bool(self.log_target)))
        return self


class RefinedForestClassifier(ClassifierMixin, Probabilities, _RefinedForest):  # type: ignore[misc]
    """weald's most accurate classifier, with calibrated probabilities and nothing to tune."""


class RefinedForestRegressor(RegressorMixin, _RefinedForest):  # type: ignore[misc]
    """weald's most accurate regressor, with prediction intervals. It never predicts outside the targets' range.

    log_target: whether to learn the target's logarithm, which suits skewed amounts above zero, such as prices.
        Predictions and intervals are still in the target's own unit; predictions are then nearer medians than means.
    """

    _parameter_constraints = _CONSTRAINTS | {"log_target": ["boolean"]}

    def __init__(
        self,
        *,
        log_target: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        categorical_features: Any = "from_dtype",
        text_features: Any = "auto",
    ) -> None:
        self._keep_parameters(locals())

    def predict_quantiles(self, X: Any, quantiles: Any) -> Array:
        """Rows by quantiles, such as [0.1, 0.5, 0.9]. They never cross."""
        model, matrix = self._model_and_rows(X)
        return model.quantiles(matrix, quantiles, self._threads_for(matrix))

    def predict_interval(self, X: Any, coverage: float = 0.9) -> Array:
        """Rows by low and high. This share of new rows like the training rows have their target in between.

        A coverage that the training rows cannot support is refused: 90% takes 19 independent rows, and 99% takes 199.
        """
        model, matrix = self._model_and_rows(X)
        return model.interval(matrix, coverage, self._threads_for(matrix))
