"""How much of each part to take. For classes this is a logistic regression, which calibrates them too."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from weald.arrays import Array
from weald.training.refined.losses import SquaredLoss

_MOST_STEPS = 20


def stack(loss: SquaredLoss, start: Array, answers: Sequence[Array]) -> tuple[Array, Array]:
    """Weights, none negative, and a bias, for which `start + bias + weights · answers` has the least loss."""
    parts = np.array(answers)
    centres = np.average(parts, axis=2, weights=loss.weights, keepdims=True)
    parts -= centres
    # A weak pull towards zero, or a few rows that the parts happen to tell apart would make the model certain.
    penalties = np.einsum("ckn,ckn->c", parts, parts) / parts[0].size * loss.caution + 1e-9
    weights, bias, raw = np.zeros(len(parts)), np.zeros_like(centres[0]), start + np.zeros_like(parts[0])
    for _ in range(_MOST_STEPS):
        means = loss.means(raw)
        pull = np.einsum("ckn,kn->c", parts, (loss.targets - means) * loss.weights) - penalties * weights
        stiffness = np.einsum("ckn,dkn->cd", parts, loss.bent(means, parts) * loss.weights) + np.diag(penalties)
        change = _best_without_negatives(stiffness, pull + (stiffness * weights).sum(axis=1)) - weights
        step = np.einsum("c,ckn->kn", change, parts)
        damping = loss.damping(step).item()
        weights, raw = weights + damping * change, raw + damping * step
        means = loss.means(raw)
        excess, give = ((own * loss.weights).sum(axis=1) for own in (loss.targets - means, loss.curvatures(means)))
        shift = ((excess - bias[:, 0]) / (give + 1))[:, None].clip(-1, 1)
        bias, raw = bias + shift, raw + shift
        if max(np.abs(step).max(), np.abs(shift).max()) < 0.02:
            break
    return weights, bias - np.einsum("c,ckn->kn", weights, centres)


def _best_without_negatives(stiffness: Array, pull: Array) -> Array:
    """The minimum of a quadratic in a handful of weights, by trying each set of them at zero."""
    best = np.zeros(len(pull))
    for is_free in map(np.array, product([False, True], repeat=len(pull))):
        weights = np.zeros(len(pull))
        weights[is_free] = np.linalg.solve(stiffness[is_free][:, is_free], pull[is_free])
        if weights.min() >= 0 and (weights * pull).sum() > (best * pull).sum():
            best = weights
    return best
