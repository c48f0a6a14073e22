"""How a forest is fitted."""

import warnings
from typing import Any, Self, cast

import numpy as np
from sklearn.utils import check_random_state

from weald.arrays import Array
from weald.errors import InputError
from weald.estimators.ensemble import Drawn, Ensemble
from weald.estimators.out_of_bag import check_out_of_bag, out_of_bag_attributes
from weald.estimators.parameters import parameters_of
from weald.model.model import Model
from weald.model.trees import join
from weald.training.backends import count_workers
from weald.training.bootstrap import Bootstrap
from weald.training.data import TrainingData
from weald.training.forest import ForestRecipe, grow_forest, out_of_bag_scores
from weald.training.learning import draw_seeds, forest_recipe
from weald.training.progress import tree_progress


class Forest(Ensemble):
    rows_per_tree_: int  # only after weald.dask.fit

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the forest on an array, a sparse matrix, or a pandas, polars or Arrow frame."""
        with self._draft() as draft:
            draft._grow_and_score(X, y, sample_weight)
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
            is_weighted = recipe.is_weighted or (is_more and bool(self.model_.is_weighted))
            model = data.model_of(recipe.problem.schema, trees, is_forest=True, is_weighted=is_weighted)
            self._adopt_grown(model, seeds, drawn, recipe.problem.settings.max_features)
        else:
            warnings.warn("Warm-start fitting without increasing n_estimators does not fit new trees.", stacklevel=3)
        if self.oob_score:
            check_out_of_bag(self._model, data, self._bootstraps)
            bootstraps = cast(list[Bootstrap], self._bootstraps)
            scores = out_of_bag_scores(self._model, recipe.problem.matrix, bootstraps, self._seeds, self._n_threads())
            self.__dict__.update(out_of_bag_attributes(self._model, data, scores, self.oob_score))

    def _draw_seeds(self) -> Array:
        return draw_seeds(check_random_state(self.random_state), self.n_estimators)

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
        if self.warm_start and isinstance(self.class_weight, str):
            message = f'class_weight="{self.class_weight}" is computed anew at each warm start; a dict would stay fixed'
            warnings.warn(message, stacklevel=4)
        parameters = parameters_of(self, splitter=self._member().splitter, bootstrap=bool(self.bootstrap))
        return forest_recipe(data, parameters, self._n_threads(), keeps_schema)

    def _adopt(self, model: Model) -> None:
        for name in ("oob_score_", "oob_decision_function_", "oob_prediction_", "rows_per_tree_"):
            self.__dict__.pop(name, None)
        super()._adopt(model)
