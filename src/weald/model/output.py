"""What a model's sum of trees means: `score = link(bias + sum / divisor)`."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from weald.arrays import Array

Link = Literal["identity", "shares", "isolation"]


@dataclass(frozen=True)
class Output:
    """The part inside the link is the *raw score*, which SHAP values add up to. Every link is monotonic.

    `shares` turns the classes' raw scores into probabilities: `(max(raw, 0) + floor) ** power`, over their total.
    `isolation` turns a mean path length into an anomaly score: `2 ** -raw`.
    """

    divisor: float = 1.0
    bias: tuple[float, ...] = ()  # one for each of a leaf's values, or none
    link: Link = "identity"
    floor: float = 0.0
    power: float = 1.0

    def raw_scores(self, sums: Array) -> Array:
        """In place. A division, because a product would round a forest's mean differently."""
        if self.divisor != 1:
            sums /= self.divisor
        if self.bias:
            sums += self.bias
        return sums

    def amounts(self, raw: Array) -> Array:
        """What verdicts compare: in the order of the classes' scores, but with no power, whose last bit varies."""
        return np.maximum(raw, 0) + self.floor if self.link == "shares" else raw

    def odds(self, threshold: float) -> tuple[float, float]:
        """Of two `shares`, one is above the threshold if its amount times the first is above the other's times the
        second. The margin keeps a score that is the threshold itself from passing by rounding."""
        share = min(max(threshold, 0.0), 1.0)
        return (1 - share) ** (1 / self.power), share ** (1 / self.power) * (1 + 1e-12)

    def longest_odd_path(self, threshold: float | None) -> float:
        """An `isolation` score is above the threshold if its raw score is below this, with the margin of `odds`."""
        return -math.log2(max(0.5 if threshold is None else threshold, 1e-300)) - 1e-12

    def linked(self, raw: Array) -> Array:
        if self.link == "identity":
            return raw
        if self.link == "isolation":
            return np.asarray(2.0**-raw)
        powers = self.amounts(raw) ** self.power
        return np.asarray(powers / powers.cumsum(axis=-1)[..., -1:])  # in order, as an export adds them

    def scores(self, sums: Array) -> Array:
        """From rows of sums of leaf values, which are overwritten."""
        return self.linked(self.raw_scores(sums))
