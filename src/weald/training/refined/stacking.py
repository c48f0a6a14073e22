"""How much of each part to take. For classes this is a logistic regression, which calibrates them too."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from weald.arrays import Array
from weald.training.refined.losses import SquaredLoss

_MOST_STEPS = 20
_SETTLED = 0.02  # no raw score moves by more


class Prior(NamedTuple):
    """Weights that are known to do well, and the penalty on each squared departure from them."""

    weights: Array
    penalty: float


def stack(loss: SquaredLoss, start: Array, answers: Sequence[Array], prior: Prior | None = None) -> tuple[Array, Array]:
    """Find weights, none negative, and a bias, for which `start + bias + weights · answers` has the least loss."""
    parts = np.array(answers)
    centres = np.average(parts, axis=2, weights=loss.weights, keepdims=True)
    parts -= centres
    # A weak ridge penalty, or a few rows that the parts happen to tell apart would make the model certain.
    penalties = np.einsum("ckn,ckn->c", parts, parts) / parts[0].size * loss.caution + 1e-9
    usual = np.zeros(len(parts))
    if prior is not None:
        usual = prior.weights
        penalties = np.full(len(parts), prior.penalty)
    weights = usual
    bias = np.einsum("c,ckn->kn", weights, centres)
    raw = start + bias + np.einsum("c,ckn->kn", weights, parts)
    for _ in range(_MOST_STEPS):
        change = _step_of_weights(loss, raw, parts, weights, usual, penalties)
        step = np.einsum("c,ckn->kn", change, parts)
        damping = loss.damping(step).item()
        weights = weights + damping * change
        raw = raw + damping * step
        shift = _step_of_bias(loss, raw, bias)
        bias = bias + shift
        raw = raw + shift
        if max(np.abs(step).max(), np.abs(shift).max()) < _SETTLED:
            break
    return weights, bias - np.einsum("c,ckn->kn", weights, centres)


def _step_of_weights(
    loss: SquaredLoss, raw: Array, parts: Array, weights: Array, usual: Array, penalties: Array
) -> Array:
    """One Newton step that leaves no weight negative."""
    means = loss.means(raw)
    negative_gradient = np.einsum("ckn,kn->c", parts, (loss.targets - means) * loss.weights)
    negative_gradient -= penalties * (weights - usual)
    hessian = np.einsum("ckn,dkn->cd", parts, loss.hessian_times(means, parts) * loss.weights) + np.diag(penalties)
    return np.asarray(_best_without_negatives(hessian, negative_gradient + (hessian * weights).sum(axis=1)) - weights)


def _step_of_bias(loss: SquaredLoss, raw: Array, bias: Array) -> Array:
    """One Newton step of at most 1, under a penalty of one row."""
    means = loss.means(raw)
    negative_gradient = ((loss.targets - means) * loss.weights).sum(axis=1) - bias[:, 0]
    hessian = (loss.hessians(means) * loss.weights).sum(axis=1) + 1
    return np.asarray((negative_gradient / hessian)[:, None].clip(-1, 1))


def _best_without_negatives(hessian: Array, negative_gradient: Array) -> Array:
    """The minimum of a quadratic in a handful of weights, by trying each set of them at zero."""
    best = np.zeros(len(hessian))
    for is_free in map(np.array, product([False, True], repeat=len(hessian))):
        weights = np.zeros(len(hessian))
        weights[is_free] = np.linalg.solve(hessian[is_free][:, is_free], negative_gradient[is_free])
        if weights.min() >= 0 and (weights * negative_gradient).sum() > (best * negative_gradient).sum():
            best = weights
    return best
