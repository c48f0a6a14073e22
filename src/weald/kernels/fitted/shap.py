"""Exact TreeSHAP by quadrature, in time that is linear in the size of a tree.

For a leaf, let z_j be the share of the training weight that passes the path's tests on column j, and o_j be 1
if the row passes them and else 0. With f_j(t) = z_j (1 - t) + o_j t, the leaf gives column i

    value * integral from 0 to 1 of (o_i - z_i) / f_i(t) * product over j of f_j(t) dt.

That is a polynomial of a degree below the number of columns on the path, so Gauss-Legendre quadrature with half
as many points is exact; the points are the lanes. Going down, each branch multiplies the product by the change in
its column's f. Coming up, it credits its column with the change in (o - z) / f, times the sum over the leaves
below. A branch can meet a row in only three ways, so its divisions are done once for a whole block of rows.
"""

from dataclasses import dataclass

from weald.arrays import Array
from weald.kernels.fitted.traversal import add_values, next_node
from weald.kernels.jit.decorators import entry, inlined, kernel
from weald.kernels.jit.lanes import LANES, broadcast, load, store, total
from weald.kernels.jit.pointers import Bundle, is_raised, records
from weald.kernels.layout import LEAF, ForestArrays

# A row has failed an earlier test on the branch's column, fails this one first, or passes them all.
_FAILED, _FAILS, _PASSES = range(3)
N_WAYS = 3
STEP = records(node="i8", earlier="i8", share="f8")  # `earlier` is the depth of the last test on the same column


@dataclass(eq=False)
class ShapSetup(Bundle):
    """What all threads share."""

    weights: Array  # of the training rows at each node
    width: int  # how many of a leaf's values to explain
    n_points: int  # a multiple of LANES
    points: Array
    point_weights: Array
    stop: Array


@dataclass(eq=False)
class ShapBlock(Bundle):
    """Some rows, their results, and scratch for the path from the root."""

    n_rows: int
    cells: Array  # rows by columns
    credits: Array  # rows by columns by width
    path: Array  # a STEP for each depth
    last_test: Array  # for each column, the depth of the path's last test on it, or 0
    ways: Array  # depths by rows
    factors: Array  # ways by points
    changes: Array  # depths by ways by points
    products: Array  # depths by rows by points
    sums: Array  # depths by width by rows by points
    has_sums: Array  # depths by width: most nodes have few of the classes below them
    leaf: Array  # one leaf's values


@entry
def add_credits(forest: ForestArrays, setup: ShapSetup, block: ShapBlock) -> None:
    """Add every tree's SHAP values for the block's rows to `block.credits`."""
    block.path[0].share = 1.0
    for row in range(block.n_rows):
        block.ways[row] = _PASSES
        for point in range(setup.n_points):
            block.products[row * setup.n_points + point] = 1.0
    for tree in range(forest.n_trees):
        block.path[0].node = forest.node_starts[tree]
        _walk_tree(forest, setup, block, tree)


@inlined
def _walk_tree(forest: ForestArrays, setup: ShapSetup, block: ShapBlock, tree: int) -> None:
    depth = 0
    while not is_raised(setup.stop):
        node = block.path[depth].node
        if forest.nodes[node].feature != LEAF:
            depth += 1
            _go_down(forest, setup, block, depth, node + forest.nodes[node].skip)
            continue
        _start_sums(forest, setup, block, depth, forest.leaf_starts[tree] + int(forest.nodes[node].threshold))
        while depth > 0 and not _come_up(forest, setup, block, depth):
            depth -= 1
        if depth == 0:
            return
        _go_down(forest, setup, block, depth, block.path[depth].node + 1)


@kernel
def _go_down(forest: ForestArrays, setup: ShapSetup, block: ShapBlock, depth: int, node: int) -> None:
    """Extend the path to `node`, and multiply each row's product by the factor of that branch."""
    split = block.path[depth - 1].node
    step = block.path[depth]
    column = forest.nodes[split].feature
    n_rows = block.n_rows
    n_points = setup.n_points
    step.node = node
    step.earlier = block.last_test[column]
    block.last_test[column] = depth
    _weigh_branch(setup, block, depth, setup.weights[node] / setup.weights[split])
    ways = block.ways[depth * n_rows :]
    earlier_ways = block.ways[step.earlier * n_rows :]
    above = block.products[(depth - 1) * n_rows * n_points :]
    below = block.products[depth * n_rows * n_points :]
    for row in range(n_rows):
        follows = next_node(forest, split, block.cells[row * forest.n_columns + column]) == node
        ways[row] = int(earlier_ways[row] == _PASSES) * (_FAILS + int(follows))
    for point in range(0, n_points, LANES):
        for row in range(n_rows):
            factor = load(block.factors, ways[row] * n_points + point)
            store(below, row * n_points + point, load(above, row * n_points + point) * factor)


@inlined
def _weigh_branch(setup: ShapSetup, block: ShapBlock, depth: int, own_share: float) -> None:
    """Work out the branch's factors and changes at each point, for each way that a row can meet it."""
    step = block.path[depth]
    n_points = setup.n_points
    old = block.path[step.earlier].share
    new = step.share = old * own_share
    changes = block.changes[depth * N_WAYS * n_points :]
    for point in range(0, n_points, LANES):
        t = load(setup.points, point)
        over_old = 1.0 / (old * (1.0 - t) + t)
        passing = new * (1.0 - t) + t
        store(block.factors, _FAILED * n_points + point, broadcast(own_share))
        store(block.factors, _FAILS * n_points + point, new * (1.0 - t) * over_old)
        store(block.factors, _PASSES * n_points + point, passing * over_old)
        scale = load(setup.point_weights, point) * over_old
        store(changes, _FAILED * n_points + point, broadcast(0.0))
        store(changes, _FAILS * n_points + point, scale / (t - 1.0))
        store(changes, _PASSES * n_points + point, scale * (old - new) / passing)


@inlined
def _start_sums(forest: ForestArrays, setup: ShapSetup, block: ShapBlock, depth: int, record: int) -> None:
    """At a leaf, start the sums as its values times the products."""
    for i in range(forest.n_values):
        block.leaf[i] = 0.0
    add_values(forest, record, block.leaf, forest.n_values)
    size = block.n_rows * setup.n_points
    products = block.products[depth * size :]
    for i in range(setup.width):
        sums = block.sums[(depth * setup.width + i) * size :]
        value = block.leaf[i]
        block.has_sums[depth * setup.width + i] = value != 0
        for cell in range(0, size if value != 0 else 0, LANES):
            store(sums, cell, load(products, cell) * value)


@inlined
def _come_up(forest: ForestArrays, setup: ShapSetup, block: ShapBlock, depth: int) -> bool:
    """Credit the branch's column and hand its sums to the split. Says whether the right branch is still to come."""
    split = block.path[depth - 1].node
    step = block.path[depth]
    column = forest.nodes[split].feature
    is_left = step.node == split + forest.nodes[split].skip
    block.last_test[column] = step.earlier
    for i in range(setup.width):
        own = depth * setup.width + i
        adds = not is_left and block.has_sums[own - setup.width] != 0
        block.has_sums[own - setup.width] = adds or block.has_sums[own] != 0
        if block.has_sums[own]:
            credits = block.credits[column * setup.width + i :]
            _credit(setup, block, depth, own, adds, credits, forest.n_columns * setup.width)
    return bool(is_left)


@inlined
def _credit(
    setup: ShapSetup, block: ShapBlock, depth: int, own: int, adds: bool, credits: Array, row_step: int
) -> None:
    n_points = setup.n_points
    size = block.n_rows * setup.n_points
    ways = block.ways[depth * block.n_rows :]
    changes = block.changes[depth * N_WAYS * n_points :]
    below, above = block.sums[own * size :], block.sums[(own - setup.width) * size :]
    for row in range(block.n_rows):
        credit = broadcast(0.0)
        change = changes[ways[row] * n_points :]
        for point in range(0, n_points, LANES):
            cell = row * n_points + point
            sums = load(below, cell)
            credit += sums * load(change, point)
            store(above, cell, sums + load(above, cell) if adds else sums)
        credits[row * row_step] += total(credit)
