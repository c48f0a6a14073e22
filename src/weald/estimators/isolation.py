"""scikit-learn's face on the isolation forest."""

import warnings
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn import ensemble
from sklearn.base import OutlierMixin

from weald.arrays import Array
from weald.errors import InputError
from weald.estimators import parameters
from weald.estimators.ensemble import Ensemble
from weald.estimators.sklearn_private import Interval, RealNotInt, StrOptions, count_rows
from weald.estimators.tree_base import Tree
from weald.estimators.trees import ExtraTreeRegressor
from weald.model.model import Model
from weald.progress import GROWING_TREES, progress
from weald.training import isolation
from weald.training.fit import Fit
from weald.training.parameters import count_features

_SHARED = ("n_estimators", "bootstrap", "n_jobs", "random_state", "verbose", "warm_start", "categorical_features")
_COUNT_OR_SHARE = [Interval(Integral, 1, None, closed="left"), Interval(RealNotInt, 0, 1, closed="right")]


@ensemble.IsolationForest.register
class IsolationForest(OutlierMixin, Ensemble):  # type: ignore[misc]
    """Finds anomalies with no labels: the rows that a few random splits set apart from the rest.

    It is a drop-in for scikit-learn's class of the same name, and also takes frames with categories, dates and missing
    values.

    Parameters
    ----------
    n_estimators : int, default=100
        The number of trees.
    max_samples : "auto", int or float, default="auto"
        How many rows each tree draws, as a count or a share. "auto" is 256, or all if there are fewer.
    contamination : "auto" or float, default="auto"
        The share of the training rows to flag. "auto" flags anomaly scores above 0.5.
    max_features : int or float, default=1.0
        How many columns each tree may split on, as a count or a share.
    bootstrap : bool, default=False
        Whether a tree may draw a row twice.
    n_jobs : int or None, default=None
        The number of threads: None is one, and -1 is one for each core. It never changes the result.
    random_state : int, RandomState or None, default=None
        The seed. Give a number to get the same model every time.
    verbose : int, default=0
        Above 0, `fit` shows its progress.
    warm_start : bool, default=False
        Whether the next `fit` keeps the trees and adds to them.
    categorical_features : "from_dtype", array-like or None, default="from_dtype"
        A frame's text and category columns are categories. Names, positions or a mask add more, and None allows none.

    Attributes
    ----------
    offset_ : float
        Rows whose `score_samples` is below this are flagged.
    estimators_ : list
        The trees, as estimators.
    model_ : Model
        The fitted trees, as `load` would return them.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of str
        Their names, if X had any.
    is_categorical_ : ndarray of bool or None
        Which columns are categories; None if none is.

    Examples
    --------
    >>> import weald
    >>> X = [[size] for size in [*range(20), 500]]
    >>> weald.IsolationForest(random_state=0).fit(X).predict([[10], [500]])
    array([ 1, -1])
    """

    _member = ExtraTreeRegressor
    criterion = "squared_error"
    estimator_params = ()
    _parameter_constraints = {name: parameters.FOREST[name] for name in _SHARED} | {
        "max_samples": [StrOptions({"auto"}), *_COUNT_OR_SHARE],
        "contamination": [StrOptions({"auto"}), Interval(Real, 0, 0.5, closed="right")],
        "max_features": _COUNT_OR_SHARE,
    }

    def __init__(
        self,
        *,
        n_estimators: int = 100,
        max_samples: float | str = "auto",
        contamination: float | str = "auto",
        max_features: float = 1.0,
        bootstrap: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        categorical_features: Any = "from_dtype",
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Grow the forest. `y` is ignored, and rows are drawn in proportion to their weights."""
        self._validate_params()
        with self._draft() as draft:
            draft._grow(X, sample_weight)
        return self

    def _grow(self, X: Any, sample_weight: Any) -> None:
        keep = None
        if self.warm_start and self.__sklearn_is_fitted__():
            keep = Fit(self.model_, self._seeds, self._bootstraps)
        n_kept = len(keep.seeds) if keep else 0
        if self.n_estimators < n_kept:
            raise InputError(f"n_estimators={self.n_estimators} is below the {n_kept} trees that warm_start keeps")
        if self.n_estimators == n_kept:
            warnings.warn("Warm-start fitting without increasing n_estimators does not fit new trees.", stacklevel=3)
        stand_in = isolation.stand_in_target(count_rows(X))
        data = self._training_data(X, stand_in, sample_weight, is_forest=True, is_more=keep is not None)
        seeds = parameters.seeds_of(self)[n_kept:]
        n_threads = self._n_threads()
        self.max_samples_ = self._count_draws(data.n_rows)
        columns = self._draw_columns(data.matrix.shape[1], seeds)
        self._max_samples = self.max_samples_  # scikit-learn has both
        growth = isolation.isolation_parameters(self.n_estimators, self.max_samples_, bool(self.bootstrap))
        with progress(GROWING_TREES, len(seeds), bool(self.verbose)) as advance:
            fit = isolation.fit_isolation(data, growth, seeds, n_threads, columns, keep, on_progress=advance)
        members = vars(self).get("_members", []) if keep else []
        self.adopt(fit)
        self._member_parameters = {"max_features": 1, "max_depth": growth.max_depth}
        if members:  # a warm start keeps the very trees that were handed out
            self.estimators_[:n_kept] = members
        if self.contamination != "auto":
            self._model = isolation.flagging(self._model, self._encoded(X), self.contamination, n_threads)

    def _restore(self, model: Model) -> None:
        super()._restore(model)
        self._member_parameters = {"max_features": 1}

    def _count_draws(self, n_rows: int) -> int:
        if isinstance(self.max_samples, str):
            return min(isolation.USUAL_ROWS, n_rows)
        if not isinstance(self.max_samples, Integral):
            return max(1, int(self.max_samples * n_rows))
        if (asked := int(self.max_samples)) > n_rows:
            excess = f"max_samples ({asked}) is greater than the total number of samples ({n_rows})"
            warnings.warn(f"{excess}. max_samples will be set to n_samples for estimation.", stacklevel=4)
        return min(asked, n_rows)

    def _draw_columns(self, n_columns: int, seeds: Array) -> list[Array] | None:
        """Draw the columns that each tree may cut; None if every tree has all."""
        if (count := count_features(self.max_features, n_columns)) > n_columns:
            raise InputError(f"max_features must be <= n_features, which is {n_columns}")
        if count == n_columns:
            return None
        return [np.sort(np.random.default_rng([seed, 1]).choice(n_columns, count, replace=False)) for seed in seeds]

    def _follow_members(self, members: list[Tree]) -> None:
        super()._follow_members(members)
        self._model = replace(self._model, output=isolation.isolation_output(self._model.trees))

    @property
    def offset_(self) -> float:
        """Rows whose `score_samples` is below this are flagged. Setting it also moves a saved model's threshold."""
        return -float(self.model_.threshold or 0)

    @offset_.setter
    def offset_(self, offset: float) -> None:
        self._model = replace(self.model_, threshold=-float(offset))

    @property
    def estimators_features_(self) -> list[Array]:
        """The columns that each of `estimators_` takes: all, though it cuts only `max_features` of them."""
        return [np.arange(self.n_features_in_)] * len(self)

    @property
    def feature_importances_(self) -> Array:
        raise AttributeError("an isolation forest has no impurity to remove; see weald.importances and weald.explain")

    def score_samples(self, X: Any) -> Array:
        """Minus each row's anomaly score: from -1 for the oddest rows, up to 0."""
        model, matrix = self._model_and_rows(X)
        return -model.scores(matrix, self._threads_for(matrix))[:, 0]

    def decision_function(self, X: Any) -> Array:
        """`score_samples` less `offset_`: below zero for the rows that `predict` flags."""
        now = self._snapshot()
        return now.score_samples(X) - now.offset_

    def predict(self, X: Any) -> Array:
        """-1 for an odd row, and 1 for an ordinary one."""
        return super().predict(X)
