"""Rows as the leaves that they reach in random trees."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn import ensemble, get_config
from sklearn.base import TransformerMixin
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils import check_random_state

from weald.arrays import Array
from weald.estimators import parameters
from weald.estimators.forest_base import Forest
from weald.estimators.sklearn_private import check_feature_names_in, count_rows
from weald.estimators.trees import ExtraTreeRegressor
from weald.model.trees import Trees, splits_and_leaves

_FIXED = {"max_features", "ccp_alpha", "monotonic_cst", "bootstrap", "oob_score", "max_samples", "text_features"}


@ensemble.RandomTreesEmbedding.register
class RandomTreesEmbedding(TransformerMixin, Forest):  # type: ignore[misc]
    """Turns each row into a one-hot code of the leaves that it reaches in random trees.

    It is a drop-in for scikit-learn's class of the same name, and also takes frames with categories, dates and missing
    values.

    Parameters
    ----------
    n_estimators : int, default=100
        The number of trees.
    max_depth : int or None, default=5
        The most splits between the root and a leaf. None is no limit.
    min_samples_split : int or float, default=2
        The fewest rows in a node that is split, as a count or a share of all rows.
    min_samples_leaf : int or float, default=1
        The fewest rows in a leaf, as a count or a share of all rows.
    min_weight_fraction_leaf : float, default=0.0
        The least share of the total weight in a leaf.
    max_leaf_nodes : int or None, default=None
        The most leaves in a tree, which then makes its best splits first. None is no limit.
    min_impurity_decrease : float, default=0.0
        The least that a split must take off the tree's weighted mean impurity.
    sparse_output : bool, default=True
        Whether `transform` gives a sparse matrix, or else an array.
    n_jobs : int or None, default=None
        The number of threads: None is one, and -1 is one for each core. It never changes the result.
    random_state : int, RandomState or None, default=None
        The seed. Give a number to get the same model every time.
    verbose : int, default=0
        Above 0, `fit` shows its progress.
    warm_start : bool, default=False
        Whether the next `fit` keeps the trees and adds to them.
    categorical_features : "from_dtype", array-like or None, default="from_dtype"
        A frame's text and category columns are categories. Names, positions or a mask add more, and None allows none.

    Attributes
    ----------
    estimators_ : list
        The trees, as estimators.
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
    >>> weald.RandomTreesEmbedding(n_estimators=3, max_depth=1, random_state=0).fit_transform(X).shape
    (150, 6)
    """

    _member = ExtraTreeRegressor
    criterion = "squared_error"
    max_features = 1
    ccp_alpha = 0.0
    monotonic_cst = None
    bootstrap = oob_score = is_supervised = False
    _parameter_constraints = {name: rule for name, rule in parameters.FOREST.items() if name not in _FIXED} | {
        "sparse_output": ["boolean"]
    }

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        max_depth: int | None = 5,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        sparse_output: bool = True,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        categorical_features: Any = "from_dtype",
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Grow the trees. `y` is ignored."""
        self._validate_params()
        return super().fit(X, check_random_state(self.random_state).uniform(size=count_rows(X)), sample_weight)

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """`fit`, then `transform`."""
        return self.fit(X, y, sample_weight).transform(X)

    def transform(self, X: Any) -> Any:
        """Rows by the leaves of all trees, with a one for each tree."""
        model, matrix = self._model_and_rows(X)
        trees = model.trees
        leaves = model.predictor.leaves(matrix, self._threads_for(matrix))
        places, is_leaf = _in_preorder(trees)
        index_type = np.int32 if leaves.size < 2**31 else np.int64
        leaves += trees.node_starts[:-1]
        columns = (is_leaf.cumsum(dtype=index_type) - 1)[places].take(leaves.ravel())
        starts = np.arange(0, leaves.size + 1, len(trees), dtype=index_type)
        kind = sparse.csr_array if get_config().get("sparse_interface") == "sparray" else sparse.csr_matrix
        ones = kind((np.ones(leaves.size), columns, starts), (len(leaves), trees.n_leaves))
        return ones if self.sparse_output else ones.toarray()

    def _leaves_by_tree(self) -> list[Array]:
        trees = self.model_.trees
        return [np.flatnonzero(own) for own in np.split(_in_preorder(trees)[1], trees.node_starts[1:-1])]

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """`randomtreesembedding_<tree>_<leaf>` for each column of `transform`."""
        leaves = self._leaves_by_tree()
        check_feature_names_in(self, input_features, generate_names=False)
        return np.array([f"randomtreesembedding_{i}_{leaf}" for i, own in enumerate(leaves) for leaf in own], object)

    @property
    def one_hot_encoder_(self) -> Any:
        """An encoder that makes the same of `apply(X)` as `transform` does of X."""
        leaves = self._leaves_by_tree()
        return OneHotEncoder(categories=leaves, sparse_output=self.sparse_output).fit([[own[0] for own in leaves]])

    @property
    def predict(self) -> Any:
        raise AttributeError("an embedding predicts nothing; use transform")


def _in_preorder(trees: Trees) -> tuple[Array, Array]:
    """Each node's place among all when they are numbered as in `apply`, and which places are leaves."""
    places = trees.preorder + trees.node_starts[:-1].repeat(np.diff(trees.node_starts))
    is_leaf = np.zeros(len(places), bool)
    is_leaf[places[splits_and_leaves(trees.nodes["feature"])[1]]] = True
    return places, is_leaf
