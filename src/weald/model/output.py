"""What a model's sum of trees means: `score = link(bias + sum / divisor)`."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from weald.arrays import Array

Link = Literal["identity", "softmax", "clip", "isolation", "exp"]

LARGEST_EXPONENT = 700.0  # past about 709 a power overflows, which PostgreSQL takes for an error
USUAL_ANOMALY_THRESHOLD = 0.5  # the score of a path of average length, as in scikit-learn
_ROUNDING_MARGIN = 1e-12  # far above the error of a logarithm, far below any real difference of scores
_ROUNDING_OF_A_PROBABILITY = 1e-15  # a few last bits of a float near 1
_TINY = 1e-300  # finite stand-ins for zero and infinity, which every export can write
_HUGE = 1e300


@dataclass(frozen=True)
class Output:
    """How a sum of leaves becomes a score.

    The part inside the link is the *raw score*, which SHAP values add up to. Every link is monotonic.

    `softmax` turns the classes' raw scores into probabilities: `exp(raw)`, over their total.
    `clip` keeps a raw score between 0 and 1.
    `isolation` turns a mean path length into an anomaly score: `2 ** -raw`.
    `exp` turns the logarithm of a target back into the target's own unit.

    A regression's `bounds` apply after its link. Either may be infinite.
    """

    divisor: float = 1.0
    bias: tuple[float, ...] = ()  # one for each of a leaf's values, or none
    link: Link = "identity"
    bounds: tuple[float, float] | None = None  # the lowest and the highest prediction, in the target's own unit

    def raw_scores(self, sums: Array) -> Array:
        """Turn sums into raw scores, in place. It divides, because a product would round a mean differently."""
        if self.divisor != 1:
            sums /= self.divisor
        if self.bias:
            sums += self.bias
        return sums

    def longest_odd_path(self, threshold: float | None) -> float:
        """The raw score below which an `isolation` score is above the threshold, allowing for rounding."""
        if threshold is None:
            threshold = USUAL_ANOMALY_THRESHOLD
        return -math.log2(max(threshold, _TINY)) - _ROUNDING_MARGIN

    def linked(self, raw: Array) -> Array:
        """The scores of these raw scores, within the bounds."""
        scores = self.unbounded(raw)
        return scores if self.bounds is None else np.asarray(scores.clip(*self.bounds))

    def unbounded(self, raw: Array) -> Array:
        """Apply the link, but not the bounds."""
        if self.link == "identity":
            return raw
        if self.link == "exp":
            return np.asarray(np.exp(raw.clip(-LARGEST_EXPONENT, LARGEST_EXPONENT)))
        if self.link == "clip":
            return np.asarray(raw.clip(0, 1))
        if self.link == "isolation":
            return np.asarray(2.0**-raw)
        powers = np.exp(raw - raw.max(axis=-1, keepdims=True))
        return np.asarray(powers / powers.cumsum(axis=-1)[..., -1:])  # in order, as an export adds them

    def scores(self, sums: Array) -> Array:
        """Turn rows of sums of leaf values into scores. The sums are overwritten."""
        return self.linked(self.raw_scores(sums))


def least_lead(threshold: float) -> float:
    """How far a raw score must lead the other class's under `softmax` to be above the threshold.

    Verdicts rest on that, since the last bit of `exp` varies. The margin keeps a probability that is the threshold
    itself from passing by rounding.
    """
    if not 0 < threshold < 1:
        return math.copysign(_HUGE, threshold - 0.5)
    log_odds = math.log(threshold / (1 - threshold))
    return log_odds + _ROUNDING_MARGIN + _ROUNDING_OF_A_PROBABILITY / (1 - threshold)
