"""How trees are to be grown, in scikit-learn's words, and what that means for the grower."""

import math
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from weald.arrays import Array
from weald.data.schema import Column, Schema
from weald.data.targets import Target
from weald.data.tasks import Task
from weald.errors import InputError
from weald.kernels.state import Limits
from weald.training.data import ClassWeight

UNLIMITED = 2**31 - 1  # also the most rows
_FEW_LEVELS = 10  # the best subset of these fits little noise


@dataclass(frozen=True, kw_only=True)
class Parameters:
    """The settings of a tree or forest. Each is taken to be of a valid type and range."""

    criterion: str
    splitter: str = "best"
    max_depth: int | None = None
    min_samples_split: float = 2
    min_samples_leaf: float = 1
    min_weight_fraction_leaf: float = 0.0
    max_features: float | str | None = None
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    class_weight: ClassWeight = None
    ccp_alpha: float | str = 0.0
    monotonic_cst: Any = None
    lookahead: int = 0
    rounds_thresholds: bool = False  # to the fewest digits that part the same training rows
    gates_many_levels: bool = False  # a single tree treats the columns that have many as a forest does
    n_estimators: int = 0  # 0 for a single tree
    bootstrap: bool = True
    max_samples: float | None = None
    oob_score: bool = False
    replaces: bool = True  # or the bootstrap draws no row twice
    is_supervised: bool = True  # or the target is noise, there only to keep the trees growing

    @property
    def in_forest(self) -> bool:
        """Whether the trees are a forest's: the seed breaks ties between columns, and subsets must pass a test."""
        return self.n_estimators > 0

    @property
    def cuts_at_random(self) -> bool:
        return self.splitter == "random"

    @property
    def balances_draws(self) -> bool:
        """Whether the classes weigh the same within each tree's own draw."""
        return bool(self.bootstrap) and self.class_weight == "balanced_subsample"

    def gates(self, column: Column) -> bool:
        """Whether a subset of this category column's levels must pass a test, and is not simply the best one."""
        has_many = len(column.categories) > _FEW_LEVELS
        return self.in_forest or self.cuts_at_random or (self.gates_many_levels and has_many)

    def limits(self, n_rows: int, n_columns: int, loss_per_impurity: float) -> Limits:
        def rows(limit: float) -> int:
            return min(int(limit) if isinstance(limit, Integral) else math.ceil(limit * n_rows), UNLIMITED)

        return Limits(
            max_depth=min(int(self.max_depth or UNLIMITED), UNLIMITED),
            max_leaf_nodes=min(int(self.max_leaf_nodes or 0), UNLIMITED),
            max_features=count_features(self.max_features, n_columns),
            min_samples_split=max(rows(self.min_samples_split), 2 * rows(self.min_samples_leaf)),
            min_samples_leaf=rows(self.min_samples_leaf),
            min_weight_fraction_leaf=float(self.min_weight_fraction_leaf),
            min_impurity_decrease=float(self.min_impurity_decrease and self.min_impurity_decrease * loss_per_impurity),
        )


def usual_parameters(task: Task, kind: str, **others: Any) -> Parameters:
    """Make the commands' settings for a "tree", which is there to be read, or a "forest"; `others` override them."""
    usual: dict[str, Any] = {"criterion": task.criteria[0]}
    if kind == "forest":
        usual |= {"n_estimators": 100, "max_features": "sqrt" if task.has_classes else None}
    return Parameters(rounds_thresholds=kind == "tree", gates_many_levels=kind == "tree", **usual | others)


def count_features(max_features: Any, n_columns: int) -> int:
    if max_features is None or isinstance(max_features, Integral):
        return min(int(max_features or n_columns), UNLIMITED)
    if isinstance(max_features, str):
        return max(1, int(math.sqrt(n_columns) if max_features == "sqrt" else math.log2(n_columns)))
    return max(1, int(max_features * n_columns))


def monotonic_directions(constraints: Any, schema: Schema, target: Target) -> Array | None:
    if constraints is None:
        return None
    directions = np.asarray(constraints)
    n_columns = len(schema.inputs.columns)
    if target.n_outputs > 1:
        raise InputError("Monotonicity constraints are not supported with multiple outputs.")
    if directions.ndim != 1:
        raise InputError(f"monotonic_cst must list -1, 0 or 1 for each of the {n_columns} features, in their order")
    if len(directions) != n_columns:
        raise InputError(f"monotonic_cst has shape {len(directions)} but the input data X has {n_columns} features.")
    if not np.isin(directions, (-1, 0, 1)).all():
        found = np.unique(directions)
        raise InputError(f"monotonic_cst must be None or an array-like of -1, 0 or 1, but got {found}")
    if target.task.has_classes and len(target.classes[0]) > 2:
        raise InputError("Monotonicity constraints are not supported with multiclass classification")
    for j in (*schema.categorical, *schema.derived):
        if directions[source := schema.source_of(j)]:
            fault = f"monotonic_cst constrains {schema.names[source]!r}"
            if source != j:
                fault += ", which is text" if source in schema.texts else ", which has calendar parts"
            raise InputError(f"Categorical features cannot have monotonic constraints, but {fault}")
    return np.pad(directions.astype(np.int8), (0, len(schema.derived))) if directions.any() else None
