"""What lets a tool for scikit-learn's trees read weald's."""

import warnings
from functools import cached_property
from typing import Any

import numpy as np

from weald.arrays import Array, read_only
from weald.errors import InputError
from weald.estimators.float32 import for_float32
from weald.estimators.sklearn_private import Tree
from weald.model.model import Model
from weald.model.preorder import PreorderTable
from weald.training.bootstrap import Bootstrap


class TreeView(PreorderTable):
    """An estimator's `tree_`. No tool can follow a tree without `threshold`, so that is where they are refused."""

    __class__ = Tree  # for `isinstance`, as a proxy does. Compiled code sees through it, and refuses.

    def __init__(self, model: Model) -> None:
        super().__init__(model.tree())
        self.model = model

    def __reduce__(self) -> tuple[Any, ...]:
        return TreeView, (self.model,)

    @cached_property
    def threshold(self) -> Array:
        """Right for rows in float32 and in float64."""
        try:
            return read_only(PreorderTable(for_float32(self.model).tree()).threshold)
        except InputError as refusal:
            warnings.warn(str(refusal), stacklevel=3)  # shap.Explainer swallows the error, and gives no reason
            raise

    @cached_property
    def exact_threshold(self) -> Array:
        """The model's own: for encoded rows in float64, and NaN at a split by a subset."""
        return read_only(PreorderTable(self.table).threshold)


class Seed(np.random.RandomState):
    """The `random_state` of a tree that grew on a bag of rows. `int` gives the number.

    Tools such as forestci find the bag by drawing from this as scikit-learn does, so those draws give the true bag.
    """

    def __init__(self, number: int, bootstrap: Bootstrap | None) -> None:
        super().__init__(number % 2**32)
        self.number = number
        self.bootstrap = bootstrap

    def __reduce__(self) -> tuple[Any, ...]:
        return Seed, (self.number, self.bootstrap)

    def __index__(self) -> int:
        return self.number

    def __eq__(self, other: object) -> bool:
        return self.number == other

    def __hash__(self) -> int:
        return hash(self.number)

    def __repr__(self) -> str:
        return repr(self.number)

    __str__ = __repr__

    def bag(self) -> Array:
        if self.bootstrap is None:
            raise AttributeError("trees that were loaded, or that weald.dask.fit grew, keep no record of their rows")
        return np.sort(self.bootstrap.rows.repeat(self.bootstrap.counts(self.number)))

    def randint(self, low: Any, high: Any = None, size: Any = None, dtype: Any = int) -> Any:
        return super().randint(low, high, None, dtype) if size is None else self.bag()

    def choice(self, *_: Any, **__: Any) -> Any:
        return self.bag()
