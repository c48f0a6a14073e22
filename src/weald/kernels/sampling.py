"""The rows that one tree starts from."""

from dataclasses import dataclass

import numpy as np

from weald.arrays import Array
from weald.kernels.chance import draw, draw_fraction
from weald.kernels.compiler import entry, kernel
from weald.kernels.memory import Bundle, viewed
from weald.kernels.state import Sample, Workspace


@dataclass(eq=False)
class Counts(Bundle):
    counts: Array


@kernel
def _count_draws(sample: Sample, seed: int, counts: Array) -> None:
    stream = draw(seed, 2**62)
    for i in range(sample.count):
        counts[i] = 0
    for turn in range(sample.n_draws):
        fraction = draw_fraction(stream, turn)
        i = int(fraction * sample.count)
        if sample.is_weighted:
            i = sample.guide[i]
            while sample.cumulative[i] <= fraction:
                i += 1
        counts[i] += 1


@entry
def count_draws(sample: Sample, seed: int, out: Counts) -> None:
    """How often the bootstrap of the tree with this seed draws each row of the sample."""
    _count_draws(sample, seed, out.counts)


@kernel
def plant(sample: Sample, work: Workspace, seed: int) -> int:
    """Put a tree's rows and their weights in the workspace, and return how many there are."""
    if sample.n_draws == 0:
        for i in range(sample.count):
            work.rows[i], work.planes[i] = sample.rows[i], sample.weights[i] if sample.is_weighted else 1.0
        return sample.count
    draws, count = viewed(work.planes[work.capacity :], np.int32), 0  # the room for views, which has to be there anyway
    _count_draws(sample, seed, draws)
    for i in range(sample.count):
        work.rows[count], work.planes[count] = sample.rows[i], draws[i]
        count += draws[i] > 0
    return count
