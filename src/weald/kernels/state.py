"""What the grower reads (a `Job`), works in (a `Workspace`) and writes (`TreeBuffers`).

A node's rows are a range of *positions* in the workspace, in *groups*: one for each class present, or one for
all when there are no classes. Each position has a rank in the column under study and an amount in each *plane*:

    plane 0            the row's weight
    n_targets more     its weighted targets, unless the groups are classes
    then, if needed    a one, to count rows for `min_samples_leaf`
    then, if needed    its loss at the node's own prediction, for the bounds

A cut is judged from the sums to its left in each *channel*. The first channels are plane 0 of each group; the
rest are the other planes over all groups. Every criterion but absolute error is a function of those sums.
"""

from dataclasses import dataclass, field

import numpy as np

from weald.arrays import Array
from weald.kernels.jit.pointers import Bundle, records
from weald.kernels.matrix import Matrix

GINI, ENTROPY, SQUARED_ERROR, POISSON, ABSOLUTE_ERROR = range(5)
AUTOMATIC, DIRECT, HISTOGRAM, BOUNDED, SORTED = range(5)  # strategies; tests force each in turn

MOST_CELLS = 2048  # of a histogram
CELL_STEP = MOST_CELLS + 40  # room for a channel's cells, and for those that catch rows outside the span
MOST_VIEWS = 34  # each view has at most half of the rows of the one before
MOST_SPANS = 1024
MOST_WAITING = 128  # splits without their thresholds
TALLY_COPIES = 4  # so that rows of one level do not wait for one another's counts
HASH_BITS = 11  # of a leaf's record

# A node while it grows, with the best split found for it so far.
OPEN_NODE = records(
    id="i8",  # its index in the buffers
    start="i8",
    stop="i8",
    depth="i8",
    seed="i8",
    lower="f8",  # what monotonic constraints allow it to predict
    upper="f8",
    plan="i8",  # an index into the job's plan, whose split it must take, or -1
    significant="i8",  # a bit for each gated column whose levels differed beyond chance, here or in the parent
    weight="f8",
    loss="f8",  # impurity times weight, added over the outputs; entropy in nats
    gain="f8",  # the loss that the split removes
    feature="i8",
    cut="i8",  # the highest rank that goes left, or where the subset is listed
    routing="i8",
    turn="i8",  # when the column was looked at: the earlier wins a tie
    threshold="f8",  # NaN unless it was drawn at random
    left="i8",  # the left child's index in the plan or the trace, or -1
)

# The node being searched.
SEARCH_STATE = records(
    n_groups="i8",
    first_scored="i8",  # the channels that the criterion reads
    stop_scored="i8",
    n_channels="i8",  # without the loss channel, which would be next
    whole_weight="f8",  # of the tree
    center="f8",  # what was subtracted from the first target
    tolerance="f8",  # gains this close are a tie
    feature="i8",
    routing="i8",
    turn="i8",
    in_view="i8",  # the view that holds the column under study
    n_spans="i8",
    n_waiting="i8",
    n_nodes="i8",
    n_records="i8",  # of leaves
    first_record="i8",  # of the tree
    n_entries="i8",
    subsets_size="i8",
)

# A split whose threshold is still to be set, between two ranks or, if the column keeps no distinct values, two rows.
WAITING = records(id="i8", feature="i4", below="i4", above="i4", drawn="f8")

# Cuts `low <= cut < high` of a column, which may still hide a gain of `bound`.
SPAN = records(bound="f8", low="i8", high="i8", feature="i8", routing="i8", turn="i8", in_view="i8")


@dataclass(eq=False)
class Sparse(Bundle):
    """The rows of a CSC matrix's entries; their ranks are the columns' `ranks`."""

    starts: Array
    rows: Array
    zero_ranks: Array
    row_starts: Array  # these two are the same entries in CSR form
    columns: Array
    rows_for_a_look: float  # so many rows' entries can be marked in the time of one look at a column


@dataclass(eq=False)
class ColumnBlock(Bundle):
    """A few columns being ranked. Column `j` starts at `j * n_rows` in `values` and `ranks`."""

    n_rows: int
    values: Array  # on return, a column starts with its distinct values instead
    ranks: Array
    n_distinct: Array  # per column; TOO_MANY for one that hashing gave up on
    keys: Array
    order: Array
    spare: Array
    few: int  # the most distinct values that are ranked by hashing
    table: Array  # the hash table: -1 or an index into `found`
    table_bits: int
    found: Array
    found_at: Array
    most_kept: int  # the most distinct values that a column may have for them to be kept
    ends: Array  # of what all blocks have taken of the columns' `ranks` and `distinct`


@dataclass(eq=False)
class Columns(Bundle):
    count: int
    ranks: Array  # bytes
    rank_starts: Array
    widths: Array  # bytes a rank; 0 until the column is ranked
    has_missing: Array
    is_unordered: Array  # split by subsets of its levels
    distinct: Array  # each column's distinct values, ascending
    distinct_starts: Array  # -1 for a column whose values are looked up in the matrix instead
    matrix: Matrix
    late: ColumnBlock  # for ranking a column at the first look; it has no rows if all are ranked beforehand
    sparse: Sparse | None = None
    # The ranks again, row by row: a small node finds its columns in few cache lines.
    by_row: Array = field(default_factory=lambda: np.empty(0, np.uint8))
    row_offsets: Array = field(default_factory=lambda: np.empty(0, np.int64))
    row_bytes: int = 0  # 0 if there is no such copy
    by_row_up_to: int = 0  # the most rows of a node that reads a column from it


@dataclass(eq=False)
class Limits(Bundle):
    """scikit-learn's parameters of these names, with every share turned into a number."""

    max_depth: int
    max_leaf_nodes: int  # 0 is no limit
    max_features: int
    min_samples_split: int
    min_samples_leaf: int
    min_weight_fraction_leaf: float
    min_impurity_decrease: float  # in the job's unit of loss


@dataclass(eq=False)
class Job(Bundle):
    columns: Columns
    criterion: int
    has_class_groups: bool  # one output of classes: rows are grouped by label, and have no targets
    labels: Array
    targets: Array  # `n_targets` numbers a row: the outputs, or one indicator for each class of each output
    n_targets: int
    n_values: int  # how many numbers a leaf predicts
    limits: Limits
    n_orders: int  # random ones; 0 if the columns are looked at from the first to the last
    orders: Array  # of the columns, each written twice
    cuts_at_random: bool
    is_monotonic: bool
    directions: Array  # per column: 1 rising, -1 falling, 0 free
    n_gated: int
    gated: Array  # the category columns of a forest, whose subsets may challenge a node's split
    gated_levels: Array  # how many each has
    strategy: int
    stop: Array  # a flag that another thread raises to cancel


@dataclass(eq=False)
class Medians(Bundle):
    """Scratch for absolute error. Only a workspace that has it compiles the code for it."""

    capacity: int
    keys: Array
    target_ranks: Array  # per output and position: where the row comes in the order of the targets
    sorted_targets: Array
    whole: Array  # per output: the tree of sums of all the node's rows
    left: Array
    found: Array  # per cut: the gain, left weight, left rows and both medians
    cuts: Array


@dataclass(eq=False)
class LevelScratch(Bundle):
    """Scratch for splitting by subsets: the levels of one column that the node has."""

    capacity: int
    present: Array  # their ranks
    order: Array  # the same, by their keys
    rows: Array  # this and the next five by rank; it and `sums` are zero between uses
    sums: Array
    weights: Array
    keys: Array
    new_ranks: Array  # in the order
    goes_left: Array  # all zero between uses
    tallies: Array  # `TALLY_COPIES` for each rank, likewise
    axis: Array  # per channel: the direction along which levels are ordered
    table: Array  # for few levels: their sums in each channel


@dataclass(eq=False)
class Workspace(Bundle):
    capacity: int  # positions past this hold views: thinned copies of the node
    step: int  # from one plane to the next
    rows: Array
    labels: Array
    n_planes: int
    planes: Array
    losses: Array  # the last plane, if there are targets
    borrowed: Array  # plane 0's room for views, as scratch while there is none
    ranks: Array
    slots: Array  # an index for each row, of whatever the step at hand needs
    spare: Array  # these two for sorting
    digits: Array
    position_of: Array  # per row, for sparse columns
    edges: Array  # per view: the position where each group starts, and where the last ends
    edges_step: int
    group_labels: Array
    group_of: Array  # per class
    totals: Array  # per channel
    means: Array  # per channel: its total over the node's weight
    prediction: Array
    left: Array  # per channel: lanes of sums to the left of eight cuts
    inside: Array  # per channel: lanes of sums within eight cells
    cells: Array
    cell_bounds: Array
    spans: Array
    marks: Array  # per sparse column; see `mark_columns`
    constant_on: Array  # per column: a range of positions on which it is known to be constant
    frontier: Array
    trial: Array  # one node, for a search whose split is not taken
    waiting: Array
    neighbours: Array  # their values
    pair: Array  # two floats
    powers_of_ten: Array
    threshold_styles: Array  # by column; see weald.kernels.grow.thresholds
    search: Array
    levels: LevelScratch
    medians: Medians | None


@dataclass(eq=False)
class Sample(Bundle):
    """The rows that trees are grown from, sorted by class."""

    count: int
    rows: Array
    weights: Array  # all are 1 unless `is_weighted`
    is_weighted: bool
    n_draws: int  # of the bootstrap, or 0
    cumulative: Array  # with a bootstrap, rows are drawn in proportion to their weights: their running share,
    guide: Array  # where to start looking for a fraction in it,
    absences: Array  # and each row's chance to sit a tree out
    unit: float = 1.0  # what a weight of 1 stands for
    is_listed: bool = False  # `rows` has `count` draws for each tree of the batch, with a row's repeats together


@dataclass(eq=False)
class TreeBatch(Bundle):
    """Trees to grow in one call."""

    count: int
    roots: Array
    max_leaves: int  # grows best first if positive
    plan: Array
    plan_subsets: Array
    whole_weight: float  # of the tree that these are branches of, or 0 if they are trees themselves
    defers: bool  # grows only the root's split, and leaves its children to later calls


@dataclass(eq=False)
class TreeBuffers(Bundle):
    """The trees of a batch, end to end. See `weald.model.trees.Trees` for the meaning of the arrays."""

    node_ends: Array
    leaf_ends: Array
    nodes: Array
    routing: Array
    is_fine: Array  # by column
    leaf_rows: Array
    leaf_weights: Array
    leaf_losses: Array
    values: Array
    has_sparse_values: bool  # leaves list only the classes that they hold
    value_starts: Array
    value_classes: Array
    shares_records: bool  # among a tree's leaves that are alike
    last_alike: Array  # by a hash of a record: the last one that had it
    subsets: Array
    subsets_capacity: int
    is_traced: bool
    trace: Array  # each node's OPEN_NODE
    keeps_splits: bool
    node_values: Array
    node_losses: Array


NO_INTEGERS: Array = np.empty(0, np.int32)
NO_FLOATS: Array = np.empty(0)
