"""How a forest is fitted and inspected."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import check_random_state

from weald.errors import InputError
from weald.estimators import inputs, parameters
from weald.estimators.base import Estimator, TrainingData
from weald.estimators.tree_base import Tree
from weald.kernels.memory import Array
from weald.model.model import Model
from weald.model.preorder import PreorderTable
from weald.model.trees import join
from weald.training.backends import count_workers
from weald.training.bootstrap import Bootstrap, bootstrap_of
from weald.training.categories import forget_own_targets
from weald.training.forest import ForestRecipe, grow_forest, out_of_bag_scores
from weald.training.problem import pose_problem
from weald.training.settings import UNLIMITED

_OUT_OF_BAG = ("oob_score_", "oob_decision_function_", "oob_prediction_")


class Forest(Estimator):
    _member: type[Tree]
    estimator_params = tuple(sorted({*parameters.GROWTH, "criterion"} - {"n_jobs"}))
    rows_per_tree_: int  # only after weald.dask.fit
    _seeds: Array
    _bootstraps: list[Bootstrap | int | None]  # for each tree; a number of rows if it took all; None from a cluster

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
            drawn: list[Bootstrap | int | None] = [recipe.bootstrap or len(data.target.values)] * len(seeds)
            if is_more:
                trees = join([self.model_.trees, trees])
                seeds, drawn = np.append(self._seeds, seeds), self._bootstraps + drawn
            model = data.model_of(recipe.problem.schema, trees, is_forest=True)
            self._adopt_grown(model, seeds, drawn, recipe.problem.settings.max_features)
        else:
            warnings.warn("Warm-start fitting without increasing n_estimators does not fit new trees.", stacklevel=3)
        if self.oob_score:
            self._score_out_of_bag(data, recipe.problem.weights)

    def _draw_seeds(self) -> Array:
        return np.asarray(check_random_state(self.random_state).randint(2**31 - 1, size=self.n_estimators))

    def _adopt_grown(self, model: Model, seeds: Array, drawn: list[Bootstrap | int | None], max_features: int) -> None:
        self._adopt(model)
        self._seeds, self._bootstraps, self._max_features = seeds, drawn, max_features
        self._member_parameters = {name: getattr(self, name) for name in self.estimator_params}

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
            self, data.schema, data.target, n_rows, in_forest=True, cuts_at_random=cuts_at_random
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

    def _score_out_of_bag(self, data: TrainingData, weights: Array | None) -> None:
        model, truth = self._model, data.target.values
        if model.trees.n_outputs > 1 and any(len(classes) != 2 for classes in model.classes_by_output):
            raise InputError("The type of target cannot be used to compute OOB estimates: several multiclass outputs")
        bootstraps = [drawn for drawn in self._bootstraps if isinstance(drawn, Bootstrap)]
        if len(bootstraps) < len(self._seeds) or any(drawn.rows.max() >= len(truth) for drawn in set(bootstraps)):
            raise InputError("oob_score needs every tree to be grown from a bootstrap of these rows")
        forget_own_targets(model.schema, data.matrix, data.target, weights)
        scores = out_of_bag_scores(model, data.matrix, bootstraps, self._seeds, self._n_threads())
        is_scored = ~np.isnan(scores[:, 0])
        if not is_scored.all():
            message = f"Some inputs do not have OOB scores: every tree drew {np.sum(~is_scored)} of the rows."
            warnings.warn(f"{message} They are NaN, and left out of oob_score_.", stacklevel=4)
        if data.weights is not None:
            is_scored &= data.weights > 0
        if model.classes is None:
            self.oob_prediction_ = predicted = model.decide(scores)
        else:
            shares = model.probabilities(scores)
            self.oob_decision_function_ = np.stack(shares, axis=2) if isinstance(shares, list) else shares
            predicted = self.oob_decision_function_.argmax(axis=1)
        metric = self.oob_score if callable(self.oob_score) else r2_score if model.classes is None else accuracy_score
        truth = truth.reshape(predicted.shape)
        self.oob_score_ = metric(truth[is_scored], predicted[is_scored]) if is_scored.any() else np.nan

    def _adopt(self, model: Model) -> None:
        for name in (*_OUT_OF_BAG, "rows_per_tree_", "_members", "_members_in_model"):
            self.__dict__.pop(name, None)
        super()._adopt(model)

    @property
    def model_(self) -> Model:
        """The fitted trees, apart from scikit-learn. It follows any change to the list `estimators_`."""
        members = vars(self).get("_members")
        if members is not None and [getattr(member, "_model", None) for member in members] != self._members_in_model:
            self._follow_members(list(members))
        return super().model_

    def _follow_members(self, members: list[Tree]) -> None:
        model = self._model
        if not members or any(not _reads_alike(member.model_, model) for member in members):
            raise InputError("estimators_ must hold weald trees with this forest's columns, categories and classes")
        self._model = replace(model, trees=join(member.model_.trees for member in members))
        self._seeds = np.array([member.random_state for member in members])
        self._bootstraps = [getattr(member, "_drawn", 0) for member in members]
        self._members_in_model = [member.model_ for member in members]

    @property
    def estimator(self) -> Tree:
        return self._member()

    @property
    def estimator_(self) -> Tree:
        """An unfitted tree with the settings that the forest was fitted with."""
        self.model_  # noqa: B018 - raises unless fitted
        return self._member(**self._member_parameters)

    @property
    def estimators_(self) -> list[Tree]:
        """The trees as estimators, made on first use. They share the forest's memory."""
        model = self.model_ if "_members" not in vars(self) else self._model
        if "_members" not in vars(self):
            template, members = vars(self.estimator_), []
            for index, (seed, drawn) in enumerate(zip(self._seeds.tolist(), self._bootstraps, strict=True)):
                member = self._member()
                member.__dict__.update(template, random_state=seed, max_features_=self._max_features, _drawn=drawn)
                member._adopt(replace(model, trees=model.trees[index], is_forest=False))
                member._is_member = True
                members.append(member)
            self._members, self._members_in_model = members, [member.model_ for member in members]
        return self._members

    @estimators_.setter
    def estimators_(self, members: list[Tree]) -> None:
        self._members, self._members_in_model = members, vars(self).get("_members_in_model", [])

    @property
    def estimators_samples_(self) -> list[Array]:
        """For each tree, the rows that it drew, each as often as it was drawn."""
        self.model_  # noqa: B018 - raises unless fitted
        known = [drawn for drawn in self._bootstraps if drawn is not None]
        if len(known) < len(self._seeds):
            raise AttributeError("trees that weald.dask.fit grew keep no record of their rows")
        return [
            np.arange(drawn, dtype=np.int32)
            if isinstance(drawn, int)
            else np.sort(drawn.rows.repeat(drawn.counts(seed)))
            for drawn, seed in zip(known, self._seeds, strict=True)
        ]

    def __getstate__(self) -> dict[str, Any]:
        if self.__sklearn_is_fitted__():
            self.model_  # noqa: B018 - takes in any change to `estimators_`, which is then not stored twice
        return {name: value for name, value in super().__getstate__().items() if not name.startswith("_members")}

    def __len__(self) -> int:
        return len(self.model_.trees)

    def __getitem__(self, index: Any) -> Any:
        return self.estimators_[index]

    def __iter__(self) -> Iterator[Tree]:
        return iter(self.estimators_)

    def apply(self, X: Any) -> Array:
        """Rows by trees: the node that the row ends in."""
        return self._leaves(X)

    def decision_path(self, X: Any) -> tuple[Any, Array]:
        """A sparse matrix of rows by the nodes of all trees, and where each tree's nodes start in it."""
        from scipy.sparse import hstack

        leaves, model = self.apply(X), self.model_
        paths = [PreorderTable(model.tree(index)).paths_to(column) for index, column in enumerate(leaves.T)]
        return hstack(paths).tocsr(), model.trees.node_starts.copy()


def _reads_alike(one: Model, other: Model) -> bool:
    same_classes = all(map(np.array_equal, one.classes_by_output, other.classes_by_output))
    return same_classes and one.schema.columns == other.schema.columns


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
