"""What a refined forest's raw scores mean, and which way each should move."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from weald.arrays import Array

_LONGEST_STEP = 6.0  # in log odds; it guards against a Hessian near zero
_LARGEST_LOG_RATE = 30.0  # far above any real one, and far below overflow
_PENALTY_IN_EVENTS = 30.0  # of an additive model of rates
_PRIOR_ROWS = 0.01  # added to each class, since one may have no weight
_LARGEST_EXPONENT = 700  # `exp` overflows a little beyond it


@dataclass(frozen=True)
class SquaredLoss:
    """Squared error, and the base of the other losses. `targets` and raw scores have a column for each row."""

    targets: Array
    weights: Array
    caution = 0.01  # the penalty on the parts of a blend, in rows
    most_steps = 256  # of the additive model's tree for a column

    @property
    def usual_hessian(self) -> float:
        """The typical second derivative of one row's loss."""
        return 1.0

    @property
    def ridge_penalties(self) -> tuple[float, ...]:
        """Those that the additive model tries, in rows."""
        return 3.0, 30.0

    def take(self, rows: Array) -> Self:
        return replace(self, targets=self.targets[:, rows], weights=self.weights[rows])

    @property
    def prior(self) -> Array:
        """The best raw scores that are the same for every row, as a column."""
        return np.asarray(np.average(self.targets, axis=1, weights=self.weights, keepdims=True))

    def means(self, raw: Array) -> Array:
        return raw

    def hessians(self, means: Array) -> Array:
        """The diagonal of each row's Hessian."""
        return np.ones_like(means)

    def hessian_times(self, means: Array, direction: Array) -> Array:
        """Each row's Hessian times a direction."""
        return direction

    def squared_error(self, raw: Array) -> float:
        """The weighted mean squared error; for classes, the Brier score."""
        errors = self.targets - self.means(raw)
        return float(np.einsum("kn,kn,n->", errors, errors, self.weights) / self.weights.sum())

    def damping(self, step: Array) -> Array:
        """What to multiply a Newton step by, so that it stays where the Hessian holds."""
        return np.ones((*step.shape[:-2], 1, 1))

    def limited(self, steps: Array) -> Array:
        """Clip the Newton steps of leaves, each on its own, to where the Hessian holds."""
        return steps


class SoftmaxLoss(SquaredLoss):
    """Log loss, with an indicator and a score for each class."""

    caution = 0.5
    most_steps = 64

    @property
    def usual_hessian(self) -> float:
        return 0.1

    @property
    def prior(self) -> Array:
        return np.log(self._shares)

    @property
    def _shares(self) -> Array:
        return np.asarray(super().prior + _PRIOR_ROWS / len(self.weights))

    def means(self, raw: Array) -> Array:
        powers = np.exp(raw - raw.max(axis=-2, keepdims=True))
        powers /= powers.sum(axis=-2, keepdims=True)
        return np.asarray(powers)

    def hessians(self, means: Array) -> Array:
        return np.asarray(means * (1 - means))

    def hessian_times(self, means: Array, direction: Array) -> Array:
        return np.asarray(means * (direction - (means * direction).sum(axis=-2, keepdims=True)))

    def damping(self, step: Array) -> Array:
        return np.asarray(1 / np.maximum(1, np.abs(step).max(axis=(-2, -1), keepdims=True) / _LONGEST_STEP))

    def limited(self, steps: Array) -> Array:
        return np.asarray(steps.clip(-_LONGEST_STEP, _LONGEST_STEP))


class LogisticLoss(SoftmaxLoss):
    """For two classes one score will do: the log odds of the second."""

    @property
    def prior(self) -> Array:
        return np.asarray(np.log(self._shares / (1 - self._shares + 2 * _PRIOR_ROWS / len(self.weights))))

    def means(self, raw: Array) -> Array:
        return np.asarray(1 / (1 + np.exp(np.minimum(-raw, _LARGEST_EXPONENT))))

    def hessian_times(self, means: Array, direction: Array) -> Array:
        return np.asarray(self.hessians(means) * direction)


@dataclass(frozen=True)
class PoissonLoss(SoftmaxLoss):
    """The targets count events, of which `exposures * exp(raw)` are expected. Steps are limited as log odds are."""

    exposures: Array

    @property
    def prior(self) -> Array:
        return np.zeros((len(self.targets), 1))  # the exposures already add up to about the events

    @property
    def usual_hessian(self) -> float:
        return float(max(np.average(self.targets.sum(axis=0), weights=self.weights), 1 / len(self.weights)))

    @property
    def ridge_penalties(self) -> tuple[float, ...]:
        return (_PENALTY_IN_EVENTS / self.usual_hessian,)

    def take(self, rows: Array) -> Self:
        return replace(super().take(rows), exposures=self.exposures[:, rows])

    def means(self, raw: Array) -> Array:
        return np.asarray(self.exposures * np.exp(np.minimum(raw, _LARGEST_LOG_RATE)))

    def hessians(self, means: Array) -> Array:
        return means

    def hessian_times(self, means: Array, direction: Array) -> Array:
        return np.asarray(means * direction)
