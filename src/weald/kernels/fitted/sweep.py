"""Send a block of rows down a small tree by asking every split of all of them, eight at a time.

With some dozens of splits, that takes less time than a chain of dependent steps for each row. A row's state is the
leftmost leaf that it can still reach. Splits come parent first, and move on those of their rows that go right.
"""

from dataclasses import dataclass

from weald.arrays import Array
from weald.kernels.jit.decorators import inlined, kernel
from weald.kernels.jit.lanes import LANES, load, store, where
from weald.kernels.jit.pointers import Bundle, records
from weald.kernels.layout import MISSING_LEFT

SWEPT_ROWS = 128  # of a block
_UNROLLED = 4 * LANES

SWEPT_SPLIT = records(threshold="f8", column="i4", routing="i4", first_leaf="i4", first_right_leaf="i4")


@dataclass(eq=False)
class SweptTrees(Bundle):
    """Leaves are named by their nodes. No split tests a set of categories."""

    splits: Array
    split_starts: Array  # these two by tree
    first_leaves: Array
    has_one_value: bool
    node_values: Array  # that value, if so


@dataclass(eq=False)
class SweptBlock(Bundle):
    """One thread's scratch."""

    cells: Array  # by column
    reached: Array


@inlined
def fill_block(block: SweptBlock, cells: Array, row_step: int, column_step: int, n_rows: int, n_columns: int) -> bool:
    """Copy rows into the block, column by column. Returns whether a value is missing."""
    has_missing = False
    for column in range(n_columns):
        for row in range(n_rows):
            value = cells[row * row_step + column * column_step]
            block.cells[column * SWEPT_ROWS + row] = value
            has_missing |= value != value
    return has_missing


@kernel
def sweep(trees: SweptTrees, tree: int, block: SweptBlock, has_missing: bool) -> None:
    """Ask every split of one tree, which leaves each row's leaf in `block.reached`."""
    reached = block.reached
    for i in range(0, SWEPT_ROWS, LANES):
        store(reached, i, trees.first_leaves[tree])
    for index in range(trees.split_starts[tree], trees.split_starts[tree + 1]):
        split = trees.splits[index]
        values = block.cells[split.column * SWEPT_ROWS :]
        question = split.threshold, split.first_leaf, split.first_right_leaf
        if has_missing and split.routing != MISSING_LEFT:
            _ask(values, reached, question, True)
        else:
            _ask(values, reached, question, False)


@inlined
def _ask(values: Array, reached: Array, question: tuple[float, int, int], missing_goes_right: bool) -> None:
    for i in range(0, SWEPT_ROWS, _UNROLLED):  # by hand, since the linker unrolls nothing
        _ask_eight(values, reached, i, question, missing_goes_right)
        _ask_eight(values, reached, i + LANES, question, missing_goes_right)
        _ask_eight(values, reached, i + 2 * LANES, question, missing_goes_right)
        _ask_eight(values, reached, i + 3 * LANES, question, missing_goes_right)


@inlined
def _ask_eight(
    values: Array, reached: Array, i: int, question: tuple[float, int, int], missing_goes_right: bool
) -> None:
    threshold, first_leaf, first_right_leaf = question
    some = load(values, i)
    leaves = load(reached, i)
    goes_right = (some > threshold) | (some != some) if missing_goes_right else some > threshold
    store(reached, i, where((leaves == first_leaf) & goes_right, first_right_leaf, leaves))
