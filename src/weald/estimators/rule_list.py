"""A few readable rules that alert within a false-positive budget."""

import reprlib
import warnings
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import check_random_state

from weald.arrays import Array
from weald.data.encoding import is_sparse
from weald.data.frames import factorize
from weald.data.labels import meaning, spellings_of
from weald.errors import InputError
from weald.estimators.base import Estimator, Probabilities
from weald.estimators.parameters import GROWTH
from weald.estimators.sklearn_private import Interval
from weald.export.rule_list import rule_texts
from weald.model.rule_list import first_rule
from weald.training.data import TrainingData
from weald.training.rules.fit import MAX_RULES, MAX_TESTS, MOST_TESTS, fit_rules


class RuleListClassifier(ClassifierMixin, Probabilities, Estimator):  # type: ignore[misc]
    """A few readable rules that catch as many positives as they can within a false-positive budget.

    A row alerts, with the class `pos_label`, if any rule holds for it. `predict_proba` gives only 1 or 0.

    Parameters
    ----------
    max_fpr : float, default=0.01
        The budget: the share of new negative rows that may alert, on average.
    max_rules : int, default=8
        The most rules, up to 64.
    max_tests : int, default=6
        The most conditions in one rule, up to 8.
    pos_label : label or None, default=None
        The class that is the alert. None is the last of `classes_`, such as 1 or True.
    categorical_features : "from_dtype", array-like or None, default="from_dtype"
        A frame's text and category columns are categories. Names, positions or a mask add more, and None allows none.
    text_features : "auto", array-like or None, default="auto"
        The columns of free text whose words to learn from, by name. "auto" takes those whose words help to predict the
        target, and None takes none.
    random_state : int, RandomState or None, default=None
        The seed. None is the same as 0.
    n_jobs : int or None, default=None
        The number of threads: None is one, and -1 is one for each core. It never changes the result.

    Attributes
    ----------
    rules_ : list of str
        The rules as text.
    expected_fpr_ : float
        The cross-validated false-positive rate that they were chosen by.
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
    >>> rules = weald.RuleListClassifier(max_fpr=0.05, max_rules=1).fit(X, y == 0)
    >>> rules.predict(X[[0, 60]])
    array([ True, False])
    """

    _parameter_constraints: ClassVar = {
        "max_fpr": [Interval(Real, 0, 1, closed="neither")],
        "max_rules": [Interval(Integral, 1, 64, closed="both")],
        "max_tests": [Interval(Integral, 1, MOST_TESTS, closed="both")],
        "pos_label": "no_validation",
        **{name: GROWTH[name] for name in ("categorical_features", "text_features", "random_state", "n_jobs")},
    }

    _uses_calendar = True
    max_fpr: float
    max_rules: int
    max_tests: int
    pos_label: Any
    random_state: Any

    def __init__(
        self,
        max_fpr: float = 0.01,
        max_rules: int = MAX_RULES,
        *,
        max_tests: int = MAX_TESTS,
        pos_label: Any = None,
        categorical_features: Any = "from_dtype",
        text_features: Any = "auto",
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.target_tags.multi_output = False
        tags.classifier_tags.multi_class = tags.classifier_tags.multi_label = False
        return tags

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Find the rules.

        Parameters
        ----------
        X : frame or array
            The training rows. A frame may be pandas', polars' or Arrow's.
        y : array-like
            The target of each row.
        groups : array-like or None, default=None
            A label for each row, such as its patient. Rows that share one are held out together when the model checks
            itself, so that the result holds for new groups. None or NaN is no group.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._validate_params()
        numbers = None if groups is None else factorize(np.asarray(groups).ravel())[0]
        data = self._training_data(X, y, None, is_forest=True, groups=numbers)
        if is_sparse(data.matrix):
            raise InputError("rules take no sparse matrix; choose some columns, and pass them with .toarray()")
        seed = self.random_state or 0
        seed = int(seed if isinstance(seed, Integral) else check_random_state(seed).randint(2**31 - 1))
        limits = {"max_rules": self.max_rules, "max_tests": self.max_tests}
        fit = fit_rules(data, self.max_fpr, self._positive_index(data), seed, self._n_threads(), numbers, **limits)
        if fit.shortfall:
            warnings.warn(fit.shortfall, UserWarning, stacklevel=2)
        with self._draft() as draft:
            draft._adopt(fit.model)
            draft.expected_fpr_ = fit.expected_fpr
        return self

    def _positive_index(self, data: TrainingData) -> int:
        classes = data.target.classes[0].tolist()
        if self.pos_label is None:
            are_words = len(classes) == 2 and all(isinstance(meaning(label), str) for label in classes)
            if are_words and spellings_of(classes).get(True) != 1:  # "yes" after "no" is no guess
                guess = f"the rules alert on {classes[1]!r} only because it sorts after {classes[0]!r}"
                warnings.warn(f"{guess}; name the class to alert on with pos_label", UserWarning, stacklevel=3)
            return 1
        if self.pos_label not in classes:
            raise InputError(f"pos_label is {self.pos_label!r}, which is not among the classes {reprlib.repr(classes)}")
        return int(classes.index(self.pos_label))

    @property
    def rules_(self) -> list[str]:
        return rule_texts(self.model_)

    def apply(self, X: Any) -> Array:
        """For each row, the number of the first rule that holds, from 1; or 0 if none does."""
        model, matrix = self._model_and_rows(X)
        return first_rule(model, matrix, self._threads_for(matrix))
