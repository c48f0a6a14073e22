"""Everything that weald takes from scikit-learn's private API."""

import inspect
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.tree._tree import NODE_DTYPE, Tree
from sklearn.utils._param_validation import Hidden, Interval, RealNotInt, StrOptions, validate_parameter_constraints
from sklearn.utils.validation import _check_feature_names_in as check_feature_names_in
from sklearn.utils.validation import _check_sample_weight as check_sample_weight
from sklearn.utils.validation import _num_samples as count_rows

from weald.model.preorder import PreorderTable

__all__ = [
    "UNCATEGORIZED",
    "Hidden",
    "Interval",
    "KnownParameters",
    "RealNotInt",
    "StrOptions",
    "Tree",
    "check_feature_names_in",
    "check_sample_weight",
    "count_rows",
    "tree_from",
]

_KNOWS_CATEGORIES = "split_kind" in NODE_DTYPE.names  # from 1.10 on
_CATEGORY_STATE = ("is_categorical_", "_categorical_encoder", "_preprocessor", "_categorical_counts")
UNCATEGORIZED = dict.fromkeys(_CATEGORY_STATE if _KNOWS_CATEGORIES else ())  # as a fit on numbers leaves it


class KnownParameters(BaseEstimator):  # type: ignore[misc]
    """scikit-learn reads the constructor's signature anew at each fit and clone, which outlasts a small fit."""

    @classmethod
    def _get_param_names(cls) -> list[str]:
        if "_parameter_names" not in vars(cls):
            cls._parameter_names = super()._get_param_names()
        return list(cls._parameter_names)

    def _validate_params(self) -> None:
        """Check only the parameters that are not the defaults."""
        if "_defaults" not in vars(cls := type(self)):
            cls._defaults = {name: one.default for name, one in inspect.signature(cls.__init__).parameters.items()}
        given = self.get_params(deep=False).items()
        changed = {name: value for name, value in given if value is not cls._defaults.get(name, cls)}
        validate_parameter_constraints(self._parameter_constraints, changed, cls.__name__)


def tree_from(table: PreorderTable) -> Any:
    """scikit-learn's own `tree_` for a tree on numbers."""
    state = table.__getstate__()
    nodes = np.zeros(table.node_count, NODE_DTYPE)
    for name in state["nodes"].dtype.names:
        nodes[name] = state["nodes"][name]
    shape = [table.n_features, table.n_classes, table.n_outputs]
    if _KNOWS_CATEGORIES:
        nodes["split_kind"] = np.where(table.children_left < 0, -1, 0)
        shape.append(np.full(table.n_features, -1, np.intp))
    tree = Tree(*shape)
    tree.__setstate__(state | {"nodes": nodes})
    return tree
