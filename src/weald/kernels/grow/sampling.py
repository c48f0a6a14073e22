"""The rows that one tree starts from."""

from dataclasses import dataclass

import numpy as np

from weald.arrays import Array
from weald.kernels.jit.decorators import entry, inlined, kernel
from weald.kernels.jit.gather import store_kept
from weald.kernels.jit.lanes import LANES, as_floats, load
from weald.kernels.jit.pointers import Bundle, viewed
from weald.kernels.random import draw, draw_below, draw_fraction
from weald.kernels.state import Sample, Workspace

_MOST_ATTEMPTS = 32  # to draw a row that does not sit the tree out
_FAR_DRAW = 2**62  # so far along a seed's stream that nothing else uses it


@dataclass(eq=False)
class Counts(Bundle):
    counts: Array


@dataclass(eq=False)
class DrawLists(Bundle):
    n_trees: int
    seeds: Array
    replaces: bool
    last_drawn_by: Array  # per row, if they are not replaced: the tree's number from 1; at first 0
    draws: Array  # out: trees by draws


@kernel
def _count_draws(sample: Sample, seed: int, counts: Array) -> None:
    stream = draw(seed, _FAR_DRAW)
    for i in range(sample.count):
        counts[i] = 0
    if sample.is_weighted:  # asked once, since the plain loop is so short
        for turn in range(sample.n_draws):
            counts[_draw_by_weight(sample, stream, turn)] += 1
    else:
        for turn in range(sample.n_draws):
            counts[draw_below(stream, turn, sample.count)] += 1


@inlined
def _draw_row(sample: Sample, stream: int, turn: int) -> int:
    return _draw_by_weight(sample, stream, turn) if sample.is_weighted else draw_below(stream, turn, sample.count)


@inlined
def _draw_by_weight(sample: Sample, stream: int, turn: int) -> int:
    """Draw a row with a probability in proportion to its weight.

    It draws again if the row sits this tree out, but not for ever: that may be the only one of any weight.
    """
    i = 0
    for attempt in range(_MOST_ATTEMPTS):
        fraction = draw_fraction(stream, turn + (attempt << 32))
        i = int(sample.guide[int(fraction * sample.count)])
        while sample.cumulative[i] <= fraction:
            i += 1
        if sample.absences[i] == 0 or draw_fraction(stream, _FAR_DRAW + i) >= sample.absences[i]:
            break
    return i


@entry
def count_draws(sample: Sample, seed: int, out: Counts) -> None:
    """Count how often the bootstrap of the tree with this seed draws each row of the sample."""
    _count_draws(sample, seed, out.counts)


@entry
def list_draws(sample: Sample, out: DrawLists) -> None:
    """List each tree's draws, in a time that does not grow with the sample.

    With replacement they are those of `count_draws`. Without, they are distinct rows, by Floyd's method.
    """
    for tree in range(out.n_trees):
        stream = draw(out.seeds[tree], _FAR_DRAW)
        draws = out.draws[tree * sample.n_draws :]
        for turn in range(sample.n_draws):
            if out.replaces:
                draws[turn] = _draw_row(sample, stream, turn)
                continue
            last = sample.count - sample.n_draws + turn
            i = draw_below(stream, turn, last + 1)
            draws[turn] = last if out.last_drawn_by[i] == tree + 1 else i
            out.last_drawn_by[draws[turn]] = tree + 1


@inlined
def _load_listed(rows: Array, n_draws: int, work: Workspace) -> int:
    """Load draws whose repeats are adjacent, as rows weighted by their counts. Returns how many rows."""
    count = 0
    for i in range(n_draws):
        if i and rows[i] == rows[i - 1]:
            work.planes[count - 1] += 1
        else:
            work.rows[count] = rows[i]
            work.planes[count] = 1.0
            count += 1
    return count


@kernel
def load_sample(sample: Sample, work: Workspace, seed: int, tree: int) -> int:
    """Put a tree's rows and their weights in the workspace, and return how many there are."""
    if sample.is_listed:
        return _load_listed(sample.rows[tree * sample.count :], sample.count, work)
    if sample.n_draws == 0:
        for i in range(sample.count):
            work.rows[i] = sample.rows[i]
            work.planes[i] = sample.weights[i] if sample.is_weighted else 1.0
        return sample.count
    draws = viewed(work.borrowed, np.int32)
    count = 0
    _count_draws(sample, seed, draws)
    n_in_lanes = sample.count & -LANES  # `sample.rows` has no padding
    for i in range(0, n_in_lanes, LANES):
        is_drawn = load(draws, i) > 0
        store_kept(work.rows, count, load(sample.rows, i), is_drawn)
        count += store_kept(work.planes, count, as_floats(load(draws, i)), is_drawn)
    for i in range(n_in_lanes, sample.count):
        work.rows[count] = sample.rows[i]
        work.planes[count] = draws[i]
        count += draws[i] > 0
    return count
