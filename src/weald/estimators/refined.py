"""The refined forests."""

from typing import Any, Self

from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import check_random_state

from weald.arrays import Array
from weald.estimators.base import Estimator, Probabilities
from weald.estimators.parameters import GROWTH
from weald.training.fit import draw_seeds
from weald.training.refined.fit import fit_refined

_CONSTRAINTS = {name: GROWTH[name] for name in ("n_jobs", "random_state", "categorical_features")}


class _RefinedForest(Estimator):
    _parameter_constraints = _CONSTRAINTS
    _uses_calendar = True
    criterion = None
    random_state: Any

    def __init__(
        self, *, n_jobs: int | None = None, random_state: Any = None, categorical_features: Any = "from_dtype"
    ) -> None:
        self._keep_parameters(locals())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.target_tags.multi_output = False
        if tags.classifier_tags is not None:
            tags.classifier_tags.multi_label = False
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit on an array, or a pandas, polars or Arrow frame."""
        self._validate_params()
        with self._draft() as draft:
            data = draft._training_data(X, y, sample_weight, is_forest=True)
            seed = int(draw_seeds(check_random_state(self.random_state), 1)[0])
            draft._adopt(fit_refined(data, seed, self._n_threads()))
        return self


class RefinedForestClassifier(ClassifierMixin, Probabilities, _RefinedForest):  # type: ignore[misc]
    """weald's most accurate classifier, with calibrated probabilities and nothing to tune."""


class RefinedForestRegressor(RegressorMixin, _RefinedForest):  # type: ignore[misc]
    """weald's most accurate regressor, with prediction intervals."""

    def predict_quantiles(self, X: Any, quantiles: Any) -> Array:
        """Rows by quantiles, such as [0.1, 0.5, 0.9]. They never cross."""
        model, matrix = self._model_and_rows(X)
        return model.quantiles(matrix, quantiles, self._threads_for(matrix))

    def predict_interval(self, X: Any, coverage: float = 0.9) -> Array:
        """Rows by low and high. About this share of rows like the training rows have their target in between."""
        model, matrix = self._model_and_rows(X)
        return model.interval(matrix, coverage, self._threads_for(matrix))
