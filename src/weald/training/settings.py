"""How trees are grown, with every share and name already turned into a number."""

from dataclasses import dataclass

from weald.arrays import Array
from weald.kernels import state

UNLIMITED = 2**31 - 1  # also the most rows


@dataclass(frozen=True)
class Settings:
    criterion: int
    max_features: int
    max_depth: int = UNLIMITED
    max_leaves: int = 0  # 0 is no limit
    min_rows_split: int = 2
    min_rows_leaf: int = 1
    min_weight_share: float = 0.0
    min_impurity_decrease: float = 0.0
    lookahead: int = 0
    cuts_at_random: bool = False
    rounds_thresholds: bool = False
    directions: Array | None = None  # monotonic constraints
    n_trees: int = 0  # of a forest; 0 for a single tree
    strategy: int = state.AUTOMATIC

    @property
    def in_forest(self) -> bool:
        """Then ties between columns are broken by the seed, and subsets of categories must pass a test."""
        return self.n_trees > 0

    @property
    def searches_subsets(self) -> bool:
        return not (self.in_forest or self.cuts_at_random)
