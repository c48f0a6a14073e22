"""How a forest splits categories by subsets: only where their levels differ by more than chance.

Subsets at every node would fit the noise of any column with many levels. So a forest cuts a drawn category column in
one order, like a number, and then lets subsets challenge the node's split on the evidence of the tree's own rows.
"""

import math

from weald.arrays import Array
from weald.kernels.jit.decorators import inlined, kernel
from weald.kernels.jit.pointers import Record, is_raised
from weald.kernels.layout import LEAF, MISSING_LEFT, SUBSET
from weald.kernels.random import draw, draw_below
from weald.kernels.split.anova import analyse_variance
from weald.kernels.split.draws import column_at, draw_order
from weald.kernels.split.levels import count_levels, forget_levels, key_by_principal_axis, prepare_levels
from weald.kernels.split.spans import load_routed, search_cuts, settle_spans
from weald.kernels.split.subsets import weigh_order
from weald.kernels.split.views import load_column
from weald.kernels.state import Job, Workspace

_SIGMAS = 4  # how far beyond chance the levels must differ
_LARGE = 1 / 4  # of the tree's weight. Testing smaller nodes too changed no score, and doubled the time.
_MANY_LEVELS = 20  # fewer are soon parted by cuts, so they are tested only where the split is weak
_WEAK = 32  # a gain, in one row's mean loss, that the best of some noise columns nearly reaches
_LEAST_ROWS = 256  # in fewer, even a good split is weak by that measure
_EDGE = 1.25  # over the column's own cuts. Where those do as well, it waits to be drawn and the trees stay diverse.
_ROWS_A_LEVEL = 64  # enough for a test to see a fiftieth of the variance; a larger node is sampled
_WORTH = 1 / 4  # of the split's gain: an interaction that is worth putting the split off for

# The work in one node, which bounds the time on wide tables.
_TESTS_A_DRAW = 4
_LEAST_TESTS = 16
_MOST_PROBES = 2

_GATE_DRAW = 2**61  # so far along a node's stream that nothing else uses it


@inlined
def may_be_tested(work: Workspace, weight: float, significant: int) -> bool:
    return bool(significant or weight >= _LARGE * work.search[0].whole_weight)


@inlined
def is_tested(work: Workspace, node: Record) -> bool:
    """Whether `challenge_split` is for this node, whose search is over."""
    is_perfect = node.gain >= node.loss - work.search[0].tolerance
    return may_be_tested(work, node.weight, node.significant) and not is_perfect


@kernel
def challenge_split(job: Job, work: Workspace, node: Record, n_drawn: int, subset: Array) -> None:
    """Let subsets of categories challenge the node's split.

    A large node tests many columns, and any other only those that were significant in its parent.
    """
    search = work.search[0]
    inherited = node.significant
    is_large = node.weight >= _LARGE * search.whole_weight
    is_weak = is_large and node.stop - node.start >= _LEAST_ROWS and _is_weak(node)
    seed = draw(node.seed, _GATE_DRAW)
    first = draw_below(seed, 0, job.n_gated)
    n_tests = max(_TESTS_A_DRAW * n_drawn, _LEAST_TESTS)
    node.significant = 0
    for i in range(job.n_gated):
        index = (first + i) % job.n_gated
        has_many = job.gated_levels[index] >= _MANY_LEVELS
        is_due = (inherited & _bit(index)) != 0 or is_weak or (is_large and has_many)
        if is_due and n_tests > 0 and not is_raised(job.stop):
            search.turn = (job.columns.count + 1 + i) << 32
            n_tests -= 1
            if _offer_subset(job, work, node, index, draw(seed, 1), subset) and (has_many or node.turn == search.turn):
                node.significant |= _bit(index)
    may_put_off = node.depth + 1 < job.limits.max_depth and job.limits.min_impurity_decrease == 0
    if may_put_off and (node.feature == LEAF or node.routing != SUBSET):
        _probe_interactions(job, work, node, n_drawn, first, is_weak)


@inlined
def _is_weak(node: Record) -> bool:
    return bool(node.gain * (node.stop - node.start) < _WEAK * node.loss)


@inlined
def _gain_of_order(job: Job, work: Workspace, node: Record, low: int, high: int) -> float:
    """Find what the column in view 0 would have gained, had it been drawn."""
    work.trial[0] = node
    work.trial[0].gain = -math.inf
    work.search[0].routing = MISSING_LEFT
    search_cuts(job, work, work.trial[0], 0, low, high)
    settle_spans(job, work, work.trial[0], 0)
    return float(work.trial[0].gain)


@inlined
def _bit(index: int) -> int:
    return 1 << index % 63


@inlined
def _stride(job: Job, node: Record, index: int) -> int:
    """Choose the step between the rows that a test samples: odd, so that it seldom keeps step with a pattern."""
    return int((node.stop - node.start) // (_ROWS_A_LEVEL * (int(job.gated_levels[index]) + 8)) | 1)


@inlined
def _offer_subset(job: Job, work: Workspace, node: Record, index: int, seed: int, subset: Array) -> bool:
    """Test whether a column's levels differ and, if so, offer their best subset. Returns whether they do.

    A subset fits their noise too, so only the rest of its gain competes.
    """
    low, high = load_column(job, work, node, job.gated[index], False)
    if low == high:
        return False
    stride = _stride(job, node, index)
    signal, chance, deviation = analyse_variance(job, work, node, stride)
    if not signal > _SIGMAS * deviation:
        return False
    bar = node.gain if _is_weak(node) else max(node.gain, _EDGE * _gain_of_order(job, work, node, low, high))
    count = count_levels(work, node, 1)
    gain_before = node.gain
    noise_to_signal = chance / stride / signal
    prepare_levels(work, node, count)
    key_by_principal_axis(work, count, node.weight / count * noise_to_signal, seed)
    node.gain = bar * (1 + noise_to_signal)
    weigh_order(job, work, node, count, subset)
    if node.turn != work.search[0].turn:  # the subset lost
        node.gain = gain_before
    forget_levels(work, count)
    return True


@inlined
def _probe_interactions(job: Job, work: Workspace, node: Record, n_drawn: int, first: int, is_weak: bool) -> None:
    """Halve the node by a column whose effect differs from level to level, if there is one: neither shows alone."""
    n_probes = _MOST_PROBES
    for i in range(job.n_gated if is_weak or node.depth == 0 else 0):
        index = (first + i) % job.n_gated
        if (is_weak or job.gated_levels[index] >= _MANY_LEVELS) and n_probes > 0:
            partner = _find_partner(job, work, node, index, n_drawn)
            n_probes -= 1
            if partner >= 0:
                _halve(job, work, node, partner)
                node.significant |= _bit(index)
                return


@inlined
def _find_partner(job: Job, work: Workspace, node: Record, index: int, n_drawn: int) -> int:
    """Find a drawn column whose halves, crossed with the levels, explain more than both do apart; or -1."""
    stride = _stride(job, node, index)
    load_column(job, work, node, job.gated[index], False)
    by_level = analyse_variance(job, work, node, stride)[0]
    for position in range(node.start, node.stop, stride):
        work.slots[position] = work.ranks[position]
    order = draw_order(job, node.seed)
    for i in range(n_drawn):
        feature = column_at(job, order, i)
        low, high, _ = load_routed(job, work, node, feature, MISSING_LEFT)
        if low >= high or feature == job.gated[index] or is_raised(job.stop):
            continue
        for position in range(node.start, node.stop, stride):
            work.ranks[position] = work.ranks[position] > _middle_cut(low, high)
        by_half = analyse_variance(job, work, node, stride)[0]
        for position in range(node.start, node.stop, stride):
            work.ranks[position] += 2 * work.slots[position]
        crossed, _, deviation = analyse_variance(job, work, node, stride)
        if crossed - by_level - by_half > max(_SIGMAS * deviation, _WORTH * node.gain / node.loss):
            return int(feature)
    return -1


@inlined
def _middle_cut(low: int, high: int) -> int:
    return (low + high - 1) >> 1


@inlined
def _halve(job: Job, work: Workspace, node: Record, feature: int) -> None:
    """Split the node at the column's middle rank, however little that gains, unless the limits forbid it."""
    search = work.search[0]
    gain_before = node.gain
    low, high, has_missing = load_routed(job, work, node, feature, MISSING_LEFT)
    node.gain = -math.inf
    search.routing = has_missing
    search.turn = 1
    search_cuts(job, work, node, 0, _middle_cut(low, high), _middle_cut(low, high) + 1)
    node.gain = node.gain if node.turn == search.turn else gain_before
