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
        """Fit the refined forest.

        Parameters
        ----------
        X : frame or array
            The training rows. A frame may be pandas', polars' or Arrow's.
        y : array-like
            The target of each row.
        sample_weight : array-like or None, default=None
            A weight for each row, 0 or more.
        groups : array-like or None, default=None
            A label for each row, such as its patient. Rows that share one are held out together when the model checks
            itself, so that the result holds for new groups. None or NaN is no group.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._validate_params()
        with self._draft() as draft:
            numbers = None if groups is None else factorize(np.asarray(groups).ravel())[0]
            data = draft._training_data(X, y, sample_weight, is_forest=True, groups=numbers)
            seed = int(draw_seeds(check_random_state(self.random_state), 1)[0])
            draft._adopt(fit_refined(data, seed, self._n_threads(), log_target=bool(self.log_target)))
        return self


class RefinedForestClassifier(ClassifierMixin, Probabilities, _RefinedForest):  # type: ignore[misc]
    """weald's most accurate classifier, with calibrated probabilities and nothing to tune.

    It blends two forests, an additive model and boosted trees, with weights that it learns on rows that they did not
    see.

    Parameters
    ----------
    n_jobs : int or None, default=None
        The number of threads: None is one, and -1 is one for each core. It never changes the result.
    random_state : int, RandomState or None, default=None
        The seed. Give a number to get the same model every time.
    categorical_features : "from_dtype", array-like or None, default="from_dtype"
        A frame's text and category columns are categories. Names, positions or a mask add more, and None allows none.
    text_features : "auto", array-like or None, default="auto"
        The columns of free text whose words to learn from, by name. "auto" takes those whose words help to predict the
        target, and None takes none.

    Attributes
    ----------
    classes_ : ndarray
        The class labels, in the order of the columns of `predict_proba`.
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
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = weald.RefinedForestClassifier(random_state=0).fit(X, y)
    >>> model.predict(X[[0, 60]])
    array([0, 1])
    """


class RefinedForestRegressor(RegressorMixin, _RefinedForest):  # type: ignore[misc]
    """weald's most accurate regressor, with prediction intervals and nothing to tune.

    It blends two forests, an additive model and boosted trees, with weights that it learns on rows that they did not
    see. It never predicts outside the range of the training targets.

    Parameters
    ----------
    log_target : bool, default=False
        Whether to learn the target's logarithm, which suits skewed amounts above zero, such as prices. Predictions and
        intervals are still in the target's own unit, but predictions are nearer medians than means.
    n_jobs : int or None, default=None
        The number of threads: None is one, and -1 is one for each core. It never changes the result.
    random_state : int, RandomState or None, default=None
        The seed. Give a number to get the same model every time.
    categorical_features : "from_dtype", array-like or None, default="from_dtype"
        A frame's text and category columns are categories. Names, positions or a mask add more, and None allows none.
    text_features : "auto", array-like or None, default="auto"
        The columns of free text whose words to learn from, by name. "auto" takes those whose words help to predict the
        target, and None takes none.

    Attributes
    ----------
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
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = weald.RefinedForestRegressor(random_state=0).fit(X[:200], y[:200])
    >>> low, high = model.predict_interval(X[200:], coverage=0.9).T
    >>> bool(((low <= y[200:]) & (y[200:] <= high)).mean() > 0.85)
    True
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
        """Predict quantiles of each row's target.

        Parameters
        ----------
        X : frame or array
            Rows with the columns that the model was fitted on.
        quantiles : list of float
            Levels between 0 and 1, such as [0.1, 0.5, 0.9].

        Returns
        -------
        ndarray of shape (n_rows, n_quantiles)
            The quantiles, which never cross.
        """
        model, matrix = self._model_and_rows(X)
        return model.quantiles(matrix, quantiles, self._threads_for(matrix))

    def predict_interval(self, X: Any, coverage: float = 0.9) -> Array:
        """Predict an interval for each row's target.

        Parameters
        ----------
        X : frame or array
            Rows with the columns that the model was fitted on.
        coverage : float, default=0.9
            The share of new rows like the training rows whose target is in its interval. A coverage that the training
            rows cannot support is refused: 90% takes 19 independent rows, and 99% takes 199.

        Returns
        -------
        ndarray of shape (n_rows, 2)
            The low and the high end.
        """
        model, matrix = self._model_and_rows(X)
        return model.interval(matrix, coverage, self._threads_for(matrix))
