"""How a single tree is fitted and inspected."""

from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import Bunch, check_random_state, metadata_routing

from weald.arrays import Array
from weald.errors import InputError
from weald.estimators import inputs
from weald.estimators.base import Estimator, Probabilities
from weald.estimators.parameters import settings_of
from weald.model.model import Model
from weald.model.preorder import PreorderTable
from weald.training.grower import Grower
from weald.training.problem import pose_problem
from weald.training.pruning import prune, pruning_path
from weald.training.tree import grow_tree
from weald.training.validation import cross_validated_alpha

_NOT_METADATA = {"check_input": metadata_routing.UNUSED}


class Tree(Estimator):
    """`check_input` is accepted as in scikit-learn, but input is always checked: that costs microseconds."""

    __metadata_request__fit: ClassVar = _NOT_METADATA
    __metadata_request__predict: ClassVar = _NOT_METADATA

    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Grow the tree on an array, a sparse matrix, or a pandas, polars or Arrow frame."""
        data = self._training_data(X, y, sample_weight, is_forest=False)
        if self.lookahead and self.max_depth is None and self.max_leaf_nodes is None:
            raise InputError(
                "lookahead needs max_depth or max_leaf_nodes: it judges a split by the tree that follows, "
                "and without a limit every such tree fits the training rows perfectly"
            )
        weights = inputs.with_class_weights(data.weights, self.class_weight, data.target, False)
        n_rows = len(data.target.values) if weights is None else int(np.count_nonzero(weights))
        settings = settings_of(
            self,
            data.schema,
            data.target,
            n_rows,
            cuts_at_random=self.splitter == "random",
            lookahead=int(self.lookahead),
        )
        n_threads = self._n_threads()
        problem = pose_problem(data.schema, data.matrix, data.target, weights, settings, n_threads)
        grower, seed = Grower(problem), self._seed(problem.job.shuffles)

        def grow(rows: Array) -> Any:
            return grow_tree(grower, rows, seed, n_threads)

        tree, alpha = grow(problem.rows), self.ccp_alpha
        if isinstance(alpha, str):
            alpha = cross_validated_alpha(problem, tree, grow, seed)
        self._adopt(data.model_of(problem.schema, prune(tree, alpha) if alpha else tree, is_forest=False))
        self.max_features_, self.ccp_alpha_ = settings.max_features, float(alpha)
        return self

    def _seed(self, is_random: bool) -> int:
        if isinstance(self.random_state, Integral):
            return int(self.random_state)
        if self.random_state is None and not is_random:
            return 0  # the folds of ccp_alpha="cv" are then the same every time, like the rest of the tree
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def _adopt(self, model: Model) -> None:
        super()._adopt(model)
        self.tree_ = PreorderTable(model.tree())

    def predict(self, X: Any, check_input: bool = True) -> Array:
        """The class or the number that the tree predicts for each row."""
        return super().predict(X)

    def apply(self, X: Any, check_input: bool = True) -> Array:
        """The node of `tree_` that each row ends in."""
        return self._leaves(X)[:, 0]

    def decision_path(self, X: Any, check_input: bool = True) -> Any:
        """A sparse matrix of rows by nodes, with a one for each node that the row passes."""
        leaves = self.apply(X)
        return self.tree_.paths_to(leaves)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        """In a notebook, a fitted tree is drawn below scikit-learn's box of parameters."""
        bundle: dict[str, str] = super()._repr_mimebundle_(**options)
        if "text/html" in bundle and self.__sklearn_is_fitted__():  # `set_config(display="text")` turns both off
            from weald.export.tree_plot import tree_html

            bundle["text/html"] += tree_html(self)
        return bundle

    def get_depth(self) -> int:
        return self.model_.tree().max_depth

    def get_n_leaves(self) -> int:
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
