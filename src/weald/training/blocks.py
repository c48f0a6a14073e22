"""The tables with which the grower draws a node's columns, and searches eight of them at once."""

from functools import cache, lru_cache

import numpy as np

from weald.arrays import Array
from weald.kernels import state
from weald.kernels.jit.lanes import LANES
from weald.kernels.split.block import PLACE_BITS

MOST_ROWS = 128
_ROWS_A_LANE = 11  # the more lanes are in use, the larger the node for which a block is quicker
_ORDERS_LENGTH = 4096  # of all orders together, so that they stay in the cache


def block_tables(columns: state.Columns, max_features: int, suits_job: bool) -> state.BlockTables:
    """Blocks need ranks that are ready, and keys and offsets that fit 31 bits."""
    longest = max(map(len, (columns.ranks, columns.by_row, columns.distinct)))
    fits = longest < 2**31 and columns.matrix.n_rows < 2 ** (31 - PLACE_BITS) - 2
    if not (suits_job and fits) or columns.sparse or columns.late.n_rows:
        return state.BlockTables(0, state.NO_INTEGERS, state.NO_INTEGERS, state.NO_INTEGERS, _sorting_networks())
    traits = columns.widths + state.HAS_MISSING * columns.has_missing + state.IS_UNORDERED * columns.is_unordered
    starts = columns.row_offsets if columns.by_row_up_to else columns.rank_starts
    traits, starts, distinct_starts = np.array([traits, starts, columns.distinct_starts], np.int32)
    most_rows = min(MOST_ROWS, _ROWS_A_LANE * min(max_features, LANES))
    return state.BlockTables(most_rows, traits, starts, distinct_starts, _sorting_networks())


def count_orders(n_columns: int) -> int:
    return max(1, _ORDERS_LENGTH // n_columns)


@lru_cache(maxsize=4)
def column_orders(n_columns: int, n_orders: int) -> Array:
    """Each written twice, and the same in every fit: NumPy keeps the stream of `RandomState` as it is."""
    keys = np.random.RandomState(0).random_sample((n_orders, n_columns)) if n_orders else np.zeros((1, n_columns))
    return np.append(np.tile(keys.argsort(kind="stable"), 2), [0] * LANES).astype(np.int32)


@cache
def _sorting_networks() -> state.SortingNetworks:
    """Nodes of nearly the same size share a network, since the processor learns few loop lengths sooner than many."""
    steps = [2 ** max(n.bit_length() - 4, 1) for n in range(MOST_ROWS + 1)]
    sizes = np.array([-(-n // step) * step for n, step in enumerate(steps)])
    distinct, which = np.unique(sizes, return_inverse=True)
    networks = [_odd_even_merge_sort(int(size)).ravel() for size in distinct]
    edges = np.cumsum([0, *map(len, networks)])
    pairs = (np.concatenate(networks) * LANES).astype(np.uint16)
    return state.SortingNetworks(sizes, edges[which], edges[which + 1], pairs)


def _odd_even_merge_sort(n: int) -> Array:
    """Batcher's network: the pairs of places to put in order, one after the other."""
    whole = _network_of_levels(max(n - 1, 1).bit_length())
    return whole.compress(whole[:, 1] < n, axis=0)  # as if the other keys were infinite


@cache
def _network_of_levels(n_levels: int) -> Array:
    layers = []
    for level in range(n_levels):
        run = 2**level
        for gap in (run >> shift for shift in range(level + 1)):
            lower = np.arange(gap % run, 2**n_levels - gap)
            lower = lower[((lower - gap % run) % (2 * gap) < gap) & (lower // (2 * run) == (lower + gap) // (2 * run))]
            layers.append(np.column_stack([lower, lower + gap]))
    return np.concatenate(layers)
