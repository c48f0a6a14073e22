"""What the packed path works in.

A *word* is one row of a tree's sample in 31 bits: `row << row_shift | class << count_bits | count`, where the count is
how often the row was drawn. A node is a range of words, in order of class. Splits keep that order.
"""

from dataclasses import dataclass

from weald.arrays import Array
from weald.kernels.jit.lanes import LANES
from weald.kernels.jit.networks import NETWORK_SIZES
from weald.kernels.jit.pointers import Bundle, records
from weald.kernels.state import Job, Workspace

GROWN, STOPPED, UNSUITED = range(3)  # how a batch of trees ends; the last if a weight is no count that fits a word
NO_MISSING = 3  # the routing of a split whose rows have no missing value, until its larger child is known

MOST_BYTE = 255
MOST_SMALL_ROWS = NETWORK_SIZES[-1]
N_QUEUES = len(NETWORK_SIZES)
MOST_WAITING_ROWS = 8192  # in the queues; then they are searched, while their ranks are still in the cache
QUEUE_LENGTH = (MOST_WAITING_ROWS + LANES * sum(NETWORK_SIZES)) // 2  # also for nodes that the last search left

CELL_BITS = 10  # few enough for the first-level cache
MOST_CELLS = 2**CELL_BITS + LANES  # with room for the cell of missing values
N_COPIES = 4  # of a histogram, so that neighbouring rows do not wait for one another's sums
SUMS_STEP = LANES + MOST_CELLS
BEFORE = LANES - 1  # in an array of sums by cell, the place of what is left of the first cell
MOST_SPANS = 1024
MOST_OUTER_SPANS = MOST_SPANS // 4  # the rest is room for the spans inside them
MOST_KEPT_COLUMNS = 32
MEMO_BITS = 9

# A split before the tree is numbered. The children of the n-th draft have the provisional ids 2n + 1 and 2n + 2.
# `below` and `above` are the ranks beside the cut, or rows that have them.
# For a subset, `below` is where it is listed.
DRAFT = records(id="i4", feature="i4", routing="i4", middle="i4", below="i4", above="i4")
SETTLED = -1  # as `below`: the drawn threshold stands as it is
ONLY_MISSING = -1  # as `above`: no other value goes right

# The best random cut of a node. A later one must gain more than `bar` to beat it.
PICKED_CUT = records(bar="f8", threshold="f8", feature="i8", routing="i8")

SMALL_NODE = records(id="i4", start="i4", n_rows="i4", depth="i4", seed="i8")

PROGRESS = records(
    n_drafts="i8",
    most_count="i8",  # of the tree's words
    least_weight="i8",  # of a leaf
    n_groups="i8",  # the rest are of the large node being searched; this is 0 for regression
    n_spans="i8",
    kept_mask="i8",  # one less than the number of its columns whose ranks are kept
)

# Ranks from `low` to `high` of a column, among which a cut may still gain `bound`.
SPAN = records(
    bound="f8",
    low="i8",
    high="i8",
    feature="i8",
    routing="i8",
    turn="i8",
    depth="i8",  # 0 if the column's first histogram left it
    gain="f8",  # this and the rest are of the cut just before it
    excess="f8",
    weight="i4",
    n_rows="i4",
)


@dataclass(eq=False)
class Packing(Bundle):
    """How the bits of a word, and of a small node's key, are shared out."""

    count_bits: int
    count_mask: int
    class_mask: int  # in its place
    row_shift: int
    tag_bits: int
    most_light_rows: int  # these two of a node that is searched in several columns at once
    most_light_weight: int


@dataclass(eq=False)
class Rows(Bundle):
    """What some rows of a large node add to a histogram. They are padded to whole lanes with rows that add nothing."""

    groups: Array  # the class as numbered within the node; for regression, 1 below the node's mean and 0 above
    counts: Array
    pairs: Array  # for regression: the row's excess, which is its count times its distance from the mean, and count


@dataclass(eq=False)
class Selection(Bundle):
    """The rows of a large node whose ranks are in a span."""

    ranks: Array
    places: Array  # in the node


@dataclass(eq=False)
class LargeScratch(Bundle):
    whole: Rows
    part: Rows  # those of a span
    outer: Selection  # of a span of depth 0,
    inner: Selection  # and of a deeper one inside it
    edges: Array  # these three by group
    group_weights: Array
    shares: Array
    kept_capacity: int
    kept_ranks: Array  # of the columns last looked at
    kept_features: Array
    slots: Array
    amounts: Array
    cells: Array  # these three are all zero between uses
    pair_cells: Array
    row_cells: Array
    left_weights: Array  # these five by cell, after `BEFORE`
    left_groups: Array
    left_excesses: Array
    left_rows: Array
    gains: Array
    allowed_gains: Array  # these two by cell, from the first
    bounds: Array
    most_outer_spans: int
    spans: Array
    span_groups: Array  # for each span, each group's weight left of it


@dataclass(eq=False)
class Tasks(Bundle):
    """A task is a node of the batch with one of its drawn columns."""

    members: Array  # the node's place in the batch
    columns: Array
    places: Array  # the column's, in the node's order
    gains: Array  # the rest are of its best cut
    bars: Array  # what a later task must gain to beat it
    routings: Array
    below: Array  # the ranks beside it
    above: Array
    thresholds: Array  # NaN unless they are drawn at random


@dataclass(eq=False)
class SmallScratch(Bundle):
    most_waiting_rows: int
    sizes: Array  # these three by queue
    batch_lengths: Array
    lengths: Array
    queue_of: Array  # by number of rows
    queues: Array
    distinct_starts: Array  # these five by column
    rank_masks: Array  # 0 for a column that is not cut in order
    rank_offsets: Array  # in a row or, with no copy by row, in the ranks by column
    missing_keys: Array  # the highest key of a missing value, or -1
    widths: Array
    members: Array  # these four by node of the batch
    losses: Array
    best_tasks: Array
    class_weights: Array  # a byte for each group
    words: Array  # these four by row of the batch
    tags: Array
    excesses: Array
    excesses_step: int  # from one target's to the next
    block: Array  # their ranks, if there is a copy by row
    differences: Array  # for each node, a row of the block that is not zero where its rows differ
    tasks: Tasks
    keys: Array  # of all tasks, eight tasks at a time
    sorted_keys: Array  # these three of the eight tasks at hand
    left_counts: Array
    lookups: Array


@dataclass(eq=False)
class Picking(Bundle):
    """Scratch for random cuts in columns of many distinct values."""

    most_rows: int  # 0 for any other job
    has_missing: bool
    rows: Array  # these five by row of the node
    weights: Array
    excesses: Array  # `most_rows` for each target
    groups: Array
    continues_group: Array  # all bits, or none at a group's first row
    group_weights: Array
    block: Array  # lanes for each row
    columns: Array  # these three by lane
    thresholds: Array
    routings: Array
    cuts: Array  # by node of the batch


@dataclass(eq=False)
class Packed(Bundle):
    """One thread's memory. Some arrays are those of `work`, so the general path's steps overwrite them."""

    job: Job
    work: Workspace
    packing: Packing
    has_categories: bool | None  # these two are True or None, which spares compiling the code that is not needed
    at_random: bool | None
    has_unordered: bool
    picking: Picking
    words: Array
    progress: Array
    drafts: Array
    drawn: Array  # by draft, if cuts are drawn at random: the threshold
    ids: Array  # these two by provisional id
    numbers: Array
    memo: Array  # by a hash: a small leaf of one class, and its record
    large: LargeScratch
    small: SmallScratch
