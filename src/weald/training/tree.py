"""Grow a single tree."""

from weald.kernels.memory import Array
from weald.model.trees import Trees, join
from weald.threads import in_order
from weald.training.grower import Grower, roots_for


def grow_tree(grower: Grower, rows: Array, seed: int, lookahead: int, n_threads: int) -> Trees:
    sample = grower.problem.sample(rows)
    n_threads = grower.threads_for(n_threads)
    growths = in_order(
        lambda roots: grower.grow(sample, roots), [roots_for([seed])], n_threads, grower.problem.job.stop
    )
    return join(growth.trees for growth in growths)
