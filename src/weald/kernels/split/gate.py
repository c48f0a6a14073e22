"""How a forest splits categories by subsets: only where their levels differ by more than chance.

Subsets at every node would fit the noise of any column with many levels. So a forest cuts a drawn category column in
one order, like a number, and then lets subsets challenge the node's split on the evidence of the tree's own rows.
"""

import math

from weald.arrays import Array
from weald.kernels.jit.decorators import inlined, kernel
from weald.kernels.jit.pointers import Record, is_raised
from weald.kernels.random import draw, draw_below
from weald.kernels.split.anova import analyse_variance
from weald.kernels.split.levels import count_levels, forget_levels, key_by_principal_axis
from weald.kernels.split.spans import load_routed, search_cuts, settle_spans
from weald.kernels.split.subsets import prepare_levels, weigh_order
from weald.kernels.split.views import load_column
from weald.kernels.state import LEAF, MISSING_LEFT, SUBSET, Job, Workspace

_SIGMAS = 4  # how far beyond chance the levels must differ
_LARGE = 1 / 4  # of the tree's weight. Testing smaller nodes too changed no score, and doubled the time.
_MANY_LEVELS = 20  # fewer are soon parted by cuts, so they are tested only where the split is weak
_WEAK = 32  # a gain, in one row's mean loss, that the best of some noise columns nearly reaches
_LEAST_ROWS = 256  # in fewer, even a good split is weak by that measure
_EDGE = 1.25  # over the column's own cuts. Where those do as well, it waits to be drawn and the trees stay diverse.
_ROWS_A_LEVEL = 64  # enough for a test to see a fiftieth of the variance; a larger node is sampled
_WORTH = 1 / 4  # of the split's gain: an interaction that is worth putting the split off for
_TESTS_A_DRAW, _LEAST_TESTS, _MOST_PROBES = 4, 16, 2  # in one node, which bounds the time on wide tables


@kernel
def challenge_split(job: Job, work: Workspace, bud: Record, n_drawn: int, listing: Array) -> None:
    """Test large nodes, and any other node on the columns that told in its parent."""
    focus, told = work.focus[0], bud.telling
    is_large = bud.weight >= _LARGE * focus.whole_weight
    if not (is_large or told):
        return
    is_weak = is_large and bud.stop - bud.start >= _LEAST_ROWS and _is_weak(bud)
    seed = draw(bud.seed, 2**61)
    first, n_tests, bud.telling = draw_below(seed, 0, job.n_gated), max(_TESTS_A_DRAW * n_drawn, _LEAST_TESTS), 0
    for i in range(job.n_gated):
        index = (first + i) % job.n_gated
        has_many = job.gated_levels[index] >= _MANY_LEVELS
        if (told & _bit(index) or is_weak or (is_large and has_many)) and n_tests > 0 and not is_raised(job.stop):
            focus.turn, n_tests = (job.columns.count + 1 + i) << 32, n_tests - 1
            if _offer_subset(job, work, bud, index, draw(seed, 1), listing) and (has_many or bud.turn == focus.turn):
                bud.telling |= _bit(index)
    if (
        (bud.feature == LEAF or bud.routing != SUBSET)
        and bud.depth + 1 < job.limits.max_depth
        and job.limits.min_impurity_decrease == 0
    ):
        _probe_interactions(job, work, bud, n_drawn, first, is_weak)


@inlined
def _is_weak(bud: Record) -> bool:
    return bool(bud.gain * (bud.stop - bud.start) < _WEAK * bud.loss)


@inlined
def _gain_of_order(job: Job, work: Workspace, bud: Record, low: int, high: int) -> float:
    """What the column in view 0 would have gained, had it been drawn."""
    work.trial[0] = bud
    work.trial[0].gain, work.focus[0].routing = -math.inf, MISSING_LEFT
    search_cuts(job, work, work.trial[0], 0, low, high)
    settle_spans(job, work, work.trial[0], 0)
    return float(work.trial[0].gain)


@inlined
def _bit(index: int) -> int:
    return 1 << index % 63


@inlined
def _stride(job: Job, bud: Record, index: int) -> int:
    """Odd, so that it seldom keeps step with a pattern in the rows."""
    return int((bud.stop - bud.start) // (_ROWS_A_LEVEL * (int(job.gated_levels[index]) + 8)) | 1)


@inlined
def _offer_subset(job: Job, work: Workspace, bud: Record, index: int, seed: int, listing: Array) -> bool:
    """Returns whether the levels differ. A subset fits their noise too, so only the rest of its gain competes."""
    low, high = load_column(job, work, bud, job.gated[index], False)
    if low == high:
        return False
    stride = _stride(job, bud, index)
    signal, chance, deviation = analyse_variance(job, work, bud, stride)
    if not signal > _SIGMAS * deviation:
        return False
    bar = bud.gain if _is_weak(bud) else max(bud.gain, _EDGE * _gain_of_order(job, work, bud, low, high))
    count, gain, noise_to_signal = count_levels(work, bud, 1), bud.gain, chance / stride / signal
    prepare_levels(work, bud, count)
    key_by_principal_axis(work, count, bud.weight / count * noise_to_signal, seed)
    bud.gain = bar * (1 + noise_to_signal)
    weigh_order(job, work, bud, count, listing)
    bud.gain = bud.gain if bud.turn == work.focus[0].turn else gain
    forget_levels(work, count)
    return True


@inlined
def _probe_interactions(job: Job, work: Workspace, bud: Record, n_drawn: int, first: int, is_weak: bool) -> None:
    """Where a column's effect differs from level to level, neither shows alone. Then halve the node by that column."""
    n_probes = _MOST_PROBES
    for i in range(job.n_gated if is_weak or bud.depth == 0 else 0):
        index = (first + i) % job.n_gated
        if (is_weak or job.gated_levels[index] >= _MANY_LEVELS) and n_probes > 0:
            partner, n_probes = _find_partner(job, work, bud, index, n_drawn), n_probes - 1
            if partner >= 0:
                _halve(job, work, bud, partner)
                bud.telling |= _bit(index)
                return


@inlined
def _find_partner(job: Job, work: Workspace, bud: Record, index: int, n_drawn: int) -> int:
    """A drawn column whose halves, crossed with the levels, explain more than both do apart; or -1."""
    stride = _stride(job, bud, index)
    load_column(job, work, bud, job.gated[index], False)
    by_level = analyse_variance(job, work, bud, stride)[0]
    for position in range(bud.start, bud.stop, stride):
        work.slots[position] = work.ranks[position]
    for i in range(n_drawn):
        low, high, _ = load_routed(job, work, bud, work.features[i], MISSING_LEFT)
        if low >= high or work.features[i] == job.gated[index] or is_raised(job.stop):
            continue
        for position in range(bud.start, bud.stop, stride):
            work.ranks[position] = work.ranks[position] > _middle_cut(low, high)
        by_half = analyse_variance(job, work, bud, stride)[0]
        for position in range(bud.start, bud.stop, stride):
            work.ranks[position] += 2 * work.slots[position]
        crossed, _, deviation = analyse_variance(job, work, bud, stride)
        if crossed - by_level - by_half > max(_SIGMAS * deviation, _WORTH * bud.gain / bud.loss):
            return int(work.features[i])
    return -1


@inlined
def _middle_cut(low: int, high: int) -> int:
    return (low + high - 1) >> 1


@inlined
def _halve(job: Job, work: Workspace, bud: Record, feature: int) -> None:
    """Whatever that gains, unless the limits forbid it."""
    focus, gain = work.focus[0], bud.gain
    low, high, has_missing = load_routed(job, work, bud, feature, MISSING_LEFT)
    bud.gain, focus.routing, focus.turn = -math.inf, has_missing, 1
    search_cuts(job, work, bud, 0, _middle_cut(low, high), _middle_cut(low, high) + 1)
    bud.gain = bud.gain if bud.turn == focus.turn else gain
