"""How a forest is fitted."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state

from weald.arrays import Array
from weald.errors import InputError
from weald.estimators import inputs, parameters
from weald.estimators.base import TrainingData
from weald.estimators.ensemble import Drawn, Ensemble
from weald.estimators.out_of_bag import score_out_of_bag
from weald.model.model import Model
from weald.model.trees import join
from weald.training.backends import count_workers
from weald.training.bootstrap import bootstrap_of
from weald.training.forest import ForestRecipe, grow_forest
from weald.training.problem import pose_problem
from weald.training.settings import UNLIMITED


class Forest(Ensemble):
    rows_per_tree_: int  # only after weald.dask.fit

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the forest on an array, a sparse matrix, or a pandas, polars or Arrow frame."""
        before = vars(self).copy()
        try:
            self._grow_and_score(X, y, sample_weight)
        except BaseException:  # scoring can still fail, or be interrupted, once the new trees are in place
            self.__dict__ = before
            raise
        return self

    def _grow_and_score(self, X: Any, y: Any, sample_weight: Any) -> None:
        is_more = bool(self.warm_start) and self.__sklearn_is_fitted__()
        data = self._training_data(X, y, sample_weight, is_forest=True, is_more=is_more)
        n_grown = self._count_grown(data) if is_more else 0
        recipe = self._recipe(data, keeps_schema=is_more)
        seeds = self._draw_seeds()[n_grown:]
        if len(seeds):
            with tree_progress(len(seeds), bool(self.verbose)) as advance:
                trees = grow_forest(recipe, seeds, self._n_threads(), advance, count_workers(self.n_jobs))
            drawn: list[Drawn] = [recipe.bootstrap or len(data.target.values)] * len(seeds)
            if is_more:
                trees = join([self.model_.trees, trees])
                seeds, drawn = np.append(self._seeds, seeds), self._bootstraps + drawn
            model = data.model_of(recipe.problem.schema, trees, is_forest=True)
            self._adopt_grown(model, seeds, drawn, recipe.problem.settings.max_features)
        else:
            warnings.warn("Warm-start fitting without increasing n_estimators does not fit new trees.", stacklevel=3)
        if self.oob_score:
            self.__dict__.update(
                score_out_of_bag(
                    self._model,
                    data,
                    recipe.problem.weights,
                    self._bootstraps,
                    self._seeds,
                    self.oob_score,
                    self._n_threads(),
                )
            )

    def _draw_seeds(self) -> Array:
        return np.asarray(check_random_state(self.random_state).randint(2**31 - 1, size=self.n_estimators))

    def _count_grown(self, data: TrainingData) -> int:
        model = self.model_
        if self.n_estimators < len(model.trees):
            raise InputError(
                f"n_estimators={self.n_estimators} is below the {len(model.trees)} trees that warm_start keeps"
            )
        known, given = model.classes_by_output, data.target.classes or ()
        is_alike = data.target.n_outputs == model.trees.n_outputs and all(map(np.array_equal, known, given))
        if not is_alike and (self.n_estimators > len(model.trees) or self.oob_score):
            raise InputError("warm_start needs y to have the same classes and outputs as before")
        return len(model.trees)

    def _recipe(self, data: TrainingData, keeps_schema: bool) -> ForestRecipe:
        if not self.bootstrap and self.max_samples is not None:
            raise InputError(
                "`max_sample` cannot be set if `bootstrap=False`. "
                "Either switch to `bootstrap=True` or set `max_sample=None`."
            )
        if not self.bootstrap and self.oob_score:
            raise InputError("Out of bag estimation only available if bootstrap=True")
        class_weight = self.class_weight
        if self.warm_start and isinstance(class_weight, str):
            message = f'class_weight="{class_weight}" is computed anew at each warm start; a dict would stay fixed'
            warnings.warn(message, stacklevel=4)
        balances_draws = bool(self.bootstrap) and class_weight == "balanced_subsample"
        weights = inputs.with_class_weights(data.weights, None if balances_draws else class_weight, data.target, True)
        n_rows = len(data.target.values) if weights is None else int(np.count_nonzero(weights))
        cuts_at_random = self._member().splitter == "random"
        settings = parameters.settings_of(
            self, data.schema, data.target, n_rows, n_trees=int(self.n_estimators), cuts_at_random=cuts_at_random
        )
        problem = pose_problem(
            data.schema, data.matrix, data.target, weights, settings, self._n_threads(), keeps_schema
        )
        bootstrap = bootstrap_of(problem.rows, weights, self._count_draws(n_rows, weights)) if self.bootstrap else None
        return ForestRecipe(problem, bootstrap, balances_draws, float(self.ccp_alpha))

    def _count_draws(self, n_rows: int, weights: Array | None) -> int:
        if self.max_samples is None or isinstance(self.max_samples, Integral):
            count = int(self.max_samples or n_rows)
        else:
            count = max(1, int(self.max_samples * (n_rows if weights is None else weights.sum())))
            if count < max(10, n_rows ** (1 / 3)):
                message = f"max_samples={self.max_samples} results in a low number ({count}) of bootstrap samples"
                warnings.warn(f"{message}; a whole number may be what is meant", stacklevel=5)
        if count > UNLIMITED:
            raise InputError(f"max_samples asks for {count:,} draws a tree; the limit is {UNLIMITED:,}")
        return count

    def _adopt(self, model: Model) -> None:
        for name in ("oob_score_", "oob_decision_function_", "oob_prediction_", "rows_per_tree_"):
            self.__dict__.pop(name, None)
        super()._adopt(model)


@contextmanager
def tree_progress(n_trees: int, is_shown: bool) -> Iterator[Callable[[int], Any]]:
    if not is_shown:
        yield lambda count: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    with Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=Console(stderr=True)) as bar:
        task = bar.add_task("Growing trees", total=n_trees)
        yield lambda count: bar.advance(task, count)
