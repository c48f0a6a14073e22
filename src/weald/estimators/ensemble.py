"""A fitted forest as scikit-learn shows it: a list of trees that can be looked into and changed."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from weald.arrays import Array
from weald.errors import InputError
from weald.estimators import parameters
from weald.estimators.base import Estimator
from weald.estimators.for_tools import Seed
from weald.estimators.tree_base import Tree
from weald.model.editing import relisted
from weald.model.model import Model
from weald.model.output import Output
from weald.model.preorder import PreorderTable
from weald.model.trees import join
from weald.training.fit import Drawn, Fit, draw_seeds
from weald.training.parameters import count_features


class Ensemble(Estimator):
    _member: type[Tree]
    estimator_params = tuple(sorted({*parameters.GROWTH, "criterion"} - {"n_jobs"}))
    rows_per_tree_: int  # only after weald.dask.fit
    _seeds: Array
    _bootstraps: list[Drawn]

    def adopt(self, fit: Fit) -> None:
        """Take the trees that were grown for this forest's parameters, here or on a cluster."""
        with self._draft() as draft:
            draft._adopt(fit.model)
            draft._seeds = fit.seeds
            draft._bootstraps = fit.drawn
            draft._member_parameters = {name: getattr(self, name) for name in self.estimator_params}
            if fit.rows_per_tree is not None:
                draft.rows_per_tree_ = fit.rows_per_tree

    def _restore(self, model: Model) -> None:
        n_trees = len(model.trees)
        self.adopt(Fit(model, draw_seeds(check_random_state(self.random_state), n_trees), [None] * n_trees))

    def _adopt(self, model: Model) -> None:
        for name in ("_members", "_members_in_model"):
            self.__dict__.pop(name, None)
        super()._adopt(model)

    @property
    def model_(self) -> Model:
        """The fitted trees, apart from scikit-learn. It follows any change to the list `estimators_`."""
        now = self._snapshot()
        members = vars(now).get("_members")
        if members is not None and [getattr(member, "_model", None) for member in members] != now._members_in_model:
            now._follow_members(list(members))
        return super(Ensemble, now).model_

    def _follow_members(self, members: list[Tree]) -> None:
        model = self._model
        if not members or any(not _reads_alike(member.model_, model) for member in members):
            raise InputError("estimators_ must hold weald trees with this forest's columns, categories and classes")
        trees = join(relisted(member.model_.trees) for member in members)
        self._model = replace(model, trees=trees, output=Output(float(len(trees))))
        self._seeds = np.array([member._seed(is_random=False) for member in members])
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
        now = self._snapshot()
        model = now.model_ if "_members" not in vars(now) else now._model
        if "_members" not in vars(now):
            template = vars(now.estimator_)
            members = []
            max_features = count_features(template["max_features"], now.n_features_in_)
            for index, (seed, drawn) in enumerate(zip(now._seeds.tolist(), now._bootstraps, strict=True)):
                member = now._member()
                state = seed if isinstance(drawn, int) else Seed(seed, drawn)
                member.__dict__.update(template, random_state=state, max_features_=max_features, _drawn=drawn)
                member._adopt(model.member(index))
                member._is_member = True
                members.append(member)
            now._members = members
            now._members_in_model = [member.model_ for member in members]
        return now._members

    @estimators_.setter
    def estimators_(self, members: list[Tree]) -> None:
        self._members = members
        self._members_in_model = vars(self).get("_members_in_model", [])

    @property
    def estimators_samples_(self) -> list[Array]:
        """For each tree, the rows that it drew, each as often as it was drawn."""
        now = self._snapshot()
        now.model_  # noqa: B018 - raises unless fitted
        return [
            np.arange(drawn, dtype=np.int32) if isinstance(drawn, int) else Seed(seed, drawn).bag()
            for drawn, seed in zip(now._bootstraps, now._seeds.tolist(), strict=True)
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

        now = self._snapshot()
        leaves = now.apply(X)
        model = now.model_
        paths = [PreorderTable(model.tree(index)).paths_to(column) for index, column in enumerate(leaves.T)]
        return hstack(paths).tocsr(), model.trees.node_starts.copy()


def _reads_alike(one: Model, other: Model) -> bool:
    ours = one.classes_by_output
    theirs = other.classes_by_output
    same_classes = len(ours) == len(theirs) and all(map(np.array_equal, ours, theirs))
    return same_classes and one.schema.columns == other.schema.columns
