"""What a model's sum of trees means: `score = link(bias + sum / divisor)`."""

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

    @property
    def is_plain(self) -> bool:
        """Whether a score is just the leaves' values over the divisor."""
        return not self.bias and self.link == "identity"

    def raw_scores(self, sums: Array) -> Array:
        """In place. A division, because a product would round a forest's mean differently."""
        if self.divisor != 1:
            sums /= self.divisor
        if self.bias:
            sums += self.bias
        return sums

    def linked(self, raw: Array) -> Array:
        if self.link == "identity":
            return raw
        if self.link == "isolation":
            return np.asarray(2.0**-raw)
        amounts = (np.maximum(raw, 0) + self.floor) ** self.power
        return np.asarray(amounts / amounts.cumsum(axis=-1)[..., -1:])  # in order, as an export adds them

    def scores(self, sums: Array) -> Array:
        """From rows of sums of leaf values, which are overwritten."""
        return self.linked(self.raw_scores(sums))
