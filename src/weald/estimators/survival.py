"""The survival forest, with scikit-survival's methods."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state

from weald.arrays import Array
from weald.data.concordance import pairs_as_earlier
from weald.data.follow_up import follow_up_from
from weald.data.frames import factorize, is_frame, to_polars
from weald.errors import InputError
from weald.estimators.base import Estimator
from weald.estimators.parameters import FOREST
from weald.model.hazard import time_text
from weald.model.model import Model, hazard_of
from weald.training.fit import draw_seeds
from weald.training.request import Request
from weald.training.survival import N_TREES, learn_forest

_SHARED = ("n_estimators", "max_depth", "n_jobs", "random_state", "categorical_features", "text_features")


@dataclass(frozen=True, eq=False)
class StepFunction:
    """A curve that is `y[i]` from the time `x[i]` on, and `start` before the first. Call it with times."""

    x: Array
    y: Array
    start: float

    @property
    def domain(self) -> tuple[float, float]:
        return 0.0, float(self.x[-1])

    def __call__(self, times: Any) -> Any:
        times = np.asarray(times, np.float64)
        if not ((times >= 0) & (times <= self.x[-1])).all():
            raise InputError(f"times must be from 0 to {time_text(self.x[-1])}, the longest follow-up in training")
        places = self.x.searchsorted(times, "right")
        return np.where(places > 0, self.y[places - 1], self.start)[()]


class SurvivalForest(Estimator):
    """Predicts the time to an event, such as a death, when some rows have not had it yet (are censored).

    It blends extra trees with an additive Cox model. Its curves are calibrated, and its hazard ratios may change during
    the follow-up. It has the methods of scikit-survival's forest.

    Parameters
    ----------
    n_estimators : int, default=50
        The number of extra trees; at least 3 are grown. The additive model adds one tree for each column.
    max_depth : int or None, default=None
        The most splits between the root and a leaf. None is no limit.
    min_samples_leaf : int, float or None, default=None
        The fewest rows in a leaf, as a count or a share. None is a fifth of the square root of the number of rows, and
        at least 3.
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
    unique_times_ : ndarray
        The times at which curves are given: the training rows' own, thinned to 10,000 if there are more.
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
    >>> import polars as pl
    >>> import weald
    >>> X = pl.DataFrame({"age": range(100)})
    >>> y = pl.DataFrame({"died": [True, False] * 50, "days": range(100, 0, -1)})
    >>> young, old = weald.SurvivalForest(random_state=0).fit(X, y).predict(X[[10, 90]])
    >>> bool(young < old)
    True
    """

    _parameter_constraints = {name: FOREST[name] for name in _SHARED} | {
        "min_samples_leaf": [*FOREST["min_samples_leaf"], None]
    }
    _uses_calendar = True
    random_state: Any

    def __init__(
        self,
        *,
        n_estimators: int = N_TREES,
        max_depth: int | None = None,
        min_samples_leaf: float | None = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        categorical_features: Any = "from_dtype",
        text_features: Any = "auto",
    ) -> None:
        self._keep_parameters(locals())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = False
        tags.target_tags.multi_output = False
        tags.target_tags.required = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, entry: Any = None) -> Self:
        """Fit on an array, or a pandas, polars or Arrow frame.

        `y` is a structured array or a frame of two columns: whether the event happened, and then the time of the
        event or of censoring. Rows that share a label in `groups`, such as one patient's, are held out together.
        `entry` is the time from which each row was observed, if some came in late.
        """
        self._validate_params()
        follow_up = follow_up_from(y, entry)
        given = {name: getattr(self, name) for name in ("n_estimators", "max_depth", "min_samples_leaf")}
        settings = {name: value for name, value in given.items() if value is not None}
        with self._draft() as draft:
            numbers = None if groups is None else factorize(np.asarray(groups).ravel())[0]
            data = draft._training_data(X, follow_up, sample_weight, is_forest=True, groups=numbers)
            seed = int(draw_seeds(check_random_state(self.random_state), 1)[0])
            model = learn_forest(data, settings, Request(seed=seed, n_threads=self._n_threads())).model
            draft._adopt(_with_names(model, y, entry))
        return self

    @property
    def unique_times_(self) -> Array:
        return hazard_of(self.model_).times.copy()

    def predict(self, X: Any) -> Array:
        """Predict each row's risk, which is higher for an earlier event.

        It is the log hazard ratio against the usual training row, averaged over the follow-up.
        """
        return super().predict(X)

    def score(self, X: Any, y: Any, entry: Any = None) -> float:
        """Compute Harrell's concordance of `predict`: 0.5 is chance, and 1 is a perfect order."""
        follow_up = follow_up_from(y, entry)
        risks = self.predict(X)
        if len(risks) != len(follow_up):
            raise InputError(f"X has {len(risks):,} rows, but y has {len(follow_up):,}")
        concordance = pairs_as_earlier(follow_up, risks).concordance
        if concordance is None:
            raise InputError("concordance needs a row with the event, and another that was followed for longer")
        return concordance

    def predict_cumulative_hazard_function(self, X: Any, return_array: bool = False) -> Array:
        """Predict each row's cumulative hazard: a step function for each, or an array of rows by `unique_times_`."""
        times, hazards = self._cumulative_hazards(X)
        return hazards if return_array else _step_functions(times, hazards, start=0.0)

    def predict_survival_function(self, X: Any, return_array: bool = False) -> Array:
        """Predict each row's probability of no event: a step function for each, or rows by `unique_times_`."""
        times, hazards = self._cumulative_hazards(X)
        survival = np.exp(np.negative(hazards, out=hazards), out=hazards)
        return survival if return_array else _step_functions(times, survival, start=1.0)

    def _cumulative_hazards(self, X: Any) -> tuple[Array, Array]:
        model, matrix = self._model_and_rows(X)
        hazard = hazard_of(model)
        raw = model.raw_scores(matrix, self._threads_for(matrix))
        return hazard.times.copy(), hazard.cumulative_hazards(raw, hazard.times)


def _step_functions(times: Array, curves: Array, start: float) -> Array:
    return np.array([StepFunction(times, curve, start) for curve in curves], dtype=object)


def _with_names(model: Model, y: Any, entry: Any) -> Model:
    """The model with the names of its follow-up's columns, by which `weald evaluate` finds them."""
    event, duration = to_polars(y).columns if is_frame(y) else y.dtype.names
    entry_name = getattr(entry, "name", None)
    entry_name = entry_name if isinstance(entry_name, str) and entry_name else None
    hazard = replace(hazard_of(model), duration=duration, entry=entry_name, censored_label="0")
    return replace(model, target=event, hazard=hazard)
