"""How a single tree is fitted and inspected."""

from functools import cached_property
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import Bunch, check_random_state, metadata_routing

from weald.arrays import Array
from weald.estimators.base import Estimator, Probabilities
from weald.estimators.for_tools import Seed, TreeView
from weald.estimators.parameters import parameters_of
from weald.model.model import Model
from weald.training.fit import fit_tree
from weald.training.parameters import count_features
from weald.training.pruning import pruning_path

_NOT_METADATA = {"check_input": metadata_routing.UNUSED}


class Tree(Estimator):
    """The base of the single trees.

    `check_input` is accepted as in scikit-learn, but input is always checked: that costs microseconds.
    """

    random_state: Any
    __metadata_request__fit: ClassVar = _NOT_METADATA
    __metadata_request__predict: ClassVar = _NOT_METADATA

    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Grow the tree.

        Parameters
        ----------
        X : frame, array or sparse matrix
            The training rows. A frame may be pandas', polars' or Arrow's.
        y : array-like
            The target of each row, or a column for each of several targets.
        sample_weight : array-like or None, default=None
            A weight for each row, 0 or more.
        check_input : bool, default=True
            Ignored: input is always checked.

        Returns
        -------
        self
            The fitted estimator.
        """
        parameters = parameters_of(self)
        data = self._training_data(X, y, sample_weight, is_forest=False)
        n_columns = len(data.schema.columns)
        max_features = count_features(self.max_features, n_columns)
        seed = self._seed(is_random=self.splitter == "random" or max_features < n_columns)
        fit = fit_tree(data, parameters, seed, self._n_threads())
        with self._draft() as draft:
            draft._adopt(fit.model)
            draft.ccp_alpha_ = fit.ccp_alpha
            draft.max_features_ = max_features
        return self

    def _seed(self, is_random: bool) -> int:
        if isinstance(self.random_state, Integral | Seed):
            return int(self.random_state)
        if self.random_state is None and not is_random:
            return 0  # the folds of ccp_alpha="cv" are then the same every time, like the rest of the tree
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def _adopt(self, model: Model) -> None:
        self.__dict__.pop("tree_", None)
        super()._adopt(model)

    @cached_property
    def tree_(self) -> TreeView:
        return TreeView(self.model_)

    def __getstate__(self) -> dict[str, Any]:
        state = {name: value for name, value in super().__getstate__().items() if name != "tree_"}
        if isinstance(self.random_state, Seed):  # which skops would take for a plain RandomState
            state |= {"random_state": int(self.random_state), "_bag": self.random_state.bootstrap}
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_bag" in state:
            state["random_state"] = Seed(state["random_state"], state.pop("_bag"))
        super().__setstate__(state)

    def predict(self, X: Any, check_input: bool = True) -> Array:
        """The class or the number that the tree predicts for each row."""
        return super().predict(X)

    def apply(self, X: Any, check_input: bool = True) -> Array:
        """The node of `tree_` that each row ends in."""
        return self._leaves(X)[:, 0]

    def decision_path(self, X: Any, check_input: bool = True) -> Any:
        """A sparse matrix of rows by nodes, with a one for each node that the row passes."""
        now = self._snapshot()
        leaves = now.apply(X)
        return now.tree_.paths_to(leaves)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        """In a notebook, a fitted tree is drawn below scikit-learn's box of parameters."""
        bundle: dict[str, str] = super()._repr_mimebundle_(**options)
        if "text/html" in bundle and self.__sklearn_is_fitted__():  # `set_config(display="text")` turns both off
            from weald.export.pictures.tree_plot import tree_html

            bundle["text/html"] += tree_html(self)
        return bundle

    def get_depth(self) -> int:
        """The most splits between the root and a leaf."""
        return self.model_.tree().max_depth

    def get_n_leaves(self) -> int:
        """How many leaves the tree has."""
        return self.model_.tree().n_leaves

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        """The `ccp_alphas` at which the tree loses a branch, and the `impurities` of its leaves from there on."""
        path = pruning_path(clone(self).set_params(ccp_alpha=0.0).fit(X, y, sample_weight).model_.tree())
        return Bunch(ccp_alphas=np.append(0.0, path.alphas), impurities=path.impurities)


class TreeProbabilities(Probabilities):
    __metadata_request__predict_proba: ClassVar = _NOT_METADATA

    def predict_proba(self, X: Any, check_input: bool = True) -> Any:
        """Rows by classes, in the order of `classes_`; with several outputs, a list of such."""
        return super().predict_proba(X)
