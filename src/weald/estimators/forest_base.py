"""How a forest is fitted."""

import warnings
from typing import Any, Self

import numpy as np

from weald.errors import InputError
from weald.estimators.ensemble import Ensemble
from weald.estimators.out_of_bag import out_of_bag_attributes
from weald.estimators.parameters import parameters_of, seeds_of
from weald.model.model import Model
from weald.progress import GROWING_TREES, progress
from weald.training.backends import count_workers
from weald.training.data import TrainingData
from weald.training.fit import Fit, fit_forest


class Forest(Ensemble):
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the forest.

        Parameters
        ----------
        X : frame, array or sparse matrix
            The training rows. A frame may be pandas', polars' or Arrow's.
        y : array-like
            The target of each row, or a column for each of several targets.
        sample_weight : array-like or None, default=None
            A weight for each row, 0 or more.

        Returns
        -------
        self
            The fitted estimator.
        """
        with self._draft() as draft:
            draft._grow_and_score(X, y, sample_weight)
        return self

    def _grow_and_score(self, X: Any, y: Any, sample_weight: Any) -> None:
        is_more = bool(self.warm_start) and self.__sklearn_is_fitted__()
        parameters = parameters_of(self)
        data = self._training_data(X, y, sample_weight, is_forest=True, is_more=is_more)
        if self.warm_start and isinstance(self.class_weight, str):
            message = f'class_weight="{self.class_weight}" is computed anew at each warm start; a dict would stay fixed'
            warnings.warn(message, stacklevel=3)
        if self.oob_score and data.target.n_outputs > 1 and any(len(classes) != 2 for classes in data.target.classes):
            raise InputError("The type of target cannot be used to compute OOB estimates: several multiclass outputs")
        all_seeds = seeds_of(self)
        n_grown = self._count_grown(data) if is_more else 0
        seeds = all_seeds[n_grown:]
        keep = Fit(self.model_, self._seeds, self._bootstraps) if is_more else None
        n_workers = count_workers(self.n_jobs)
        with progress(GROWING_TREES, len(seeds), bool(self.verbose)) as advance:
            fit = fit_forest(
                data, parameters, seeds, self._n_threads(), keep=keep, n_workers=n_workers, on_progress=advance
            )
        if len(seeds):
            self.adopt(fit)
        else:
            warnings.warn("Warm-start fitting without increasing n_estimators does not fit new trees.", stacklevel=3)
        if fit.out_of_bag is not None:
            self.__dict__.update(out_of_bag_attributes(fit.model, data, fit.out_of_bag, self.oob_score))

    def _count_grown(self, data: TrainingData) -> int:
        model = self.model_
        if self.n_estimators < len(model.trees):
            raise InputError(
                f"n_estimators={self.n_estimators} is below the {len(model.trees)} trees that warm_start keeps"
            )
        known = model.classes_by_output
        given = data.target.classes
        is_alike = data.target.n_outputs == model.trees.n_outputs and all(map(np.array_equal, known, given))
        if not is_alike and (self.n_estimators > len(model.trees) or self.oob_score):
            raise InputError("warm_start needs y to have the same classes and outputs as before")
        return len(model.trees)

    def _adopt(self, model: Model) -> None:
        for name in ("oob_score_", "oob_decision_function_", "oob_prediction_", "rows_per_tree_"):
            self.__dict__.pop(name, None)
        super()._adopt(model)
