"""What all the estimators share."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, MultiOutputMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from weald.arrays import Array
from weald.data.encoding import encode, learn_schema
from weald.data.frames import is_frame
from weald.data.schema import Schema
from weald.errors import InputError
from weald.estimators import inputs
from weald.estimators.sklearn_private import KnownParameters
from weald.estimators.texts import text_uses
from weald.model.dependence import partial_dependence
from weald.model.model import Model
from weald.model.settings import ESTIMATOR, plain_settings
from weald.threads import count_threads
from weald.training.data import TrainingData
from weald.training.logarithm import with_log_target
from weald.training.text.columns import kinds_of, with_text_columns

_THREADS_A_CORE = 4  # at most: more only wait for one another
_FEW_ROWS = 64  # too few to be worth threads


class Estimator(MultiOutputMixin, KnownParameters):  # type: ignore[misc]
    _model: Model
    _is_member = False
    class_weight: Any = None  # a parameter of the classifiers only
    categorical_features: Any
    text_features: Any = None  # a parameter of those that have a target
    log_target = False  # a parameter of the refined regressor only
    n_jobs: int | None
    _uses_calendar = False  # whether dates give their parts; not where `tree_.feature` must index X's columns

    def _keep_parameters(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's `locals()` as they are, which is scikit-learn's convention."""
        self.__dict__.update({name: value for name, value in arguments.items() if name not in ("self", "__class__")})

    def _snapshot(self) -> Self:
        """This estimator as it is now, whatever another thread fits meanwhile. It shares the attributes."""
        snapshot = object.__new__(type(self))
        snapshot.__dict__ = self.__dict__
        return snapshot

    @contextmanager
    def _draft(self) -> Iterator[Self]:
        """A copy to fit. Its attributes replace this estimator's in one step, unless the block fails."""
        draft = object.__new__(type(self))
        draft.__dict__ = self.__dict__.copy()
        yield draft
        self.__dict__ = draft.__dict__

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        if tags.classifier_tags is not None:
            tags.classifier_tags.multi_label = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in vars(self)

    @property
    def model_(self) -> Model:
        """The fitted trees, apart from scikit-learn."""
        if "_model" not in vars(self):
            check_is_fitted(self)
        return self._model

    @property
    def is_categorical_(self) -> Array | None:
        """A mask of the category columns, or None if there are none."""
        schema = self.model_.schema.inputs
        return np.isin(np.arange(len(schema.columns)), schema.labelled) if schema.labelled else None

    @property
    def feature_importances_(self) -> Array:
        """Each column's share of the impurity that the splits remove. It favours columns with many values."""
        return self.model_.feature_importances()

    def _n_threads(self) -> int:
        if self.n_jobs == 1:
            return 1
        from joblib import effective_n_jobs  # which also obeys `joblib.parallel_config` and container limits

        return min(int(effective_n_jobs(self.n_jobs)), _THREADS_A_CORE * count_threads(-1))

    def _training_data(
        self, X: Any, y: Any, sample_weight: Any, is_forest: bool, is_more: bool = False, groups: Array | None = None
    ) -> TrainingData:
        """Check and encode the input. `is_more` reads X by the schema of the trees that there are already.

        `groups` numbers the rows that are to be held out together, with -1 for none.
        """
        if is_more:
            if self.model_.schema.texts:
                raise InputError("warm_start cannot add trees to a forest that has learned text; fit it anew")
            X = self._encoded(X)
        else:
            chosen = self.categorical_features, self.text_features
            X = inputs.checked_features(self, X, any(not isinstance(columns, str | None) for columns in chosen))
        target = inputs.checked_target(self, y, X.shape[0], isinstance(self, ClassifierMixin), is_forest)
        if is_more:
            texts, schema, matrix = {}, self.model_.schema, X
        else:
            texts = text_uses(X, target, self.text_features, self.categorical_features)
            schema, matrix = learn_schema(
                X, self.categorical_features, calendar=self._uses_calendar, kinds=kinds_of(texts)
            )
        name = getattr(y, "name", None)
        weights = inputs.checked_weights(sample_weight, target)
        data = TrainingData(schema, matrix, target, weights, name if isinstance(name, str) and name else None, groups)
        if groups is not None and len(groups) != data.n_rows:
            raise InputError(f"groups must have one entry for each of the {data.n_rows:,} rows, not {len(groups):,}")
        if not texts:
            return data
        learned = with_log_target(data).target if self.log_target else target
        return with_text_columns(data, X, texts, learned, self._positive_index(data))

    def _positive_index(self, data: TrainingData) -> int | None:
        """Which of two classes raises an alert, for an estimator that has alerts."""
        return None

    def _settings(self) -> dict[str, Any]:
        """The parameters as they are now, and the name of weald's class: this one, or the one that it extends."""
        own_class = next(kind for kind in type(self).__mro__ if kind.__module__.startswith("weald."))
        given = {name: value for name, value in vars(self).items() if name in self._parameter_constraints}
        return {ESTIMATOR: own_class.__name__, **plain_settings(dict(sorted(given.items())))}

    def _restore(self, model: Model) -> None:
        """Become fitted with a model that was made elsewhere."""
        self._adopt(model)

    def _adopt(self, model: Model) -> None:
        self._model = replace(model, settings=self._settings())
        self.n_features_in_ = len(model.schema.inputs.columns)
        self.n_outputs_ = model.trees.n_outputs
        self.__dict__.pop("feature_names_in_", None)
        if model.schema.is_named:
            self.feature_names_in_ = np.array(model.schema.names, dtype=object)
        if model.task.has_classes:
            sizes = [len(classes) for classes in model.classes_by_output]
            self.classes_ = model.classes if self.n_outputs_ == 1 else list(model.classes)
            if self.n_outputs_ == 1:
                self.n_classes_: Any = sizes[0]
            else:  # as in scikit-learn, a forest has a list and a tree an array
                self.n_classes_ = sizes if model.kind == "forest" else np.array(sizes)

    def _encoded(self, X: Any) -> Any:
        schema = self.model_.schema
        needs_no_encoding = schema.is_numeric and not schema.is_named and not schema.missing_values
        if needs_no_encoding and inputs.is_plain(X) and X.shape[1] == len(schema.columns):
            return X
        checked = inputs.checked_features(self, X, may_hold_labels=not schema.is_numeric)
        if not self._is_as_in_training(checked, schema):  # then scikit-learn's own errors and warnings apply
            validate_data(self, checked, reset=False, skip_check_array=True)
        return encode(schema, checked)

    def _is_as_in_training(self, X: Any, schema: Schema) -> bool:
        if is_frame(X):
            if not schema.is_named:
                return False
            names = X.column_names if hasattr(type(X), "column_names") else X.columns
            return list(names) == schema.names
        # As in scikit-learn, a forest's trees take the forest's input with or without its names.
        return self._is_member or (X.shape[1] == len(schema.inputs.columns) and not schema.is_named)

    def _threads_for(self, matrix: Any) -> int:
        """How many threads to predict on. For few rows it is one, since asking joblib would take as long."""
        is_slight = isinstance(matrix, np.ndarray) and len(matrix) < self._model.predictor.rows_worth_threads
        return 1 if is_slight or matrix.shape[0] <= _FEW_ROWS else self._n_threads()

    def _model_and_rows(self, X: Any) -> tuple[Model, Any]:
        """One model, and X encoded for that very one."""
        now = self._snapshot()
        matrix = now._encoded(X)
        return now._model, matrix

    def _leaves(self, X: Any) -> Array:
        model, matrix = self._model_and_rows(X)
        return model.apply_encoded(matrix, self._threads_for(matrix))

    def _compute_partial_dependence_recursion(self, grid: Array, target_features: Array) -> Array:
        """Outputs by points of the grid, for `sklearn.inspection`."""
        model = self.model_
        columns = np.asarray(target_features)
        if not set(columns.tolist()).isdisjoint(model.schema.texts):
            raise InputError('the partial dependence on a column of text needs method="brute"')
        points = encode(Schema([model.schema.columns[j] for j in columns], is_named=False), grid)
        return partial_dependence(model, columns, points).T

    def predict(self, X: Any) -> Array:
        """The class or the number that the model predicts for each row."""
        model, matrix = self._model_and_rows(X)
        return model.predict_encoded(matrix, self._threads_for(matrix))


class Probabilities:
    """For the classifiers."""

    def predict_proba(self: Any, X: Any) -> Any:
        """Rows by classes, in the order of `classes_`; with several outputs, a list of such."""
        model, matrix = self._model_and_rows(X)
        return model.probabilities(model.scores(matrix, self._threads_for(matrix)))

    def predict_log_proba(self: Any, X: Any) -> Any:
        """The natural logarithm of `predict_proba`."""
        shares = self.predict_proba(X)
        return [np.log(part) for part in shares] if isinstance(shares, list) else np.log(shares)
