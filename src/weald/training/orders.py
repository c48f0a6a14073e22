"""The ready-made orders from which a node draws its columns; see `weald.kernels.split.draws`."""

from functools import lru_cache

import numpy as np

from weald.arrays import Array
from weald.kernels.jit.lanes import LANES

_ORDERS_LENGTH = 4096  # of all orders together, so that they stay in the cache


def count_orders(n_columns: int) -> int:
    return max(1, _ORDERS_LENGTH // n_columns)


@lru_cache(maxsize=4)
def column_orders(n_columns: int, n_orders: int) -> Array:
    """Each written twice, and the same in every fit: NumPy keeps the stream of `RandomState` as it is."""
    keys = np.random.RandomState(0).random_sample((n_orders, n_columns)) if n_orders else np.zeros((1, n_columns))
    return np.append(np.tile(keys.argsort(kind="stable"), 2), [0] * LANES).astype(np.int32)
