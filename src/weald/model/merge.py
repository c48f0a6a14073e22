"""How a target's labels were merged into two classes."""

import operator
import re
from typing import NamedTuple

from weald.arrays import Array

# Each operator's function, and the operator that names the other class.
_OPERATORS = {
    ">=": (operator.ge, "<"),
    "<=": (operator.le, ">"),
    "!=": (operator.ne, ""),
    ">": (operator.gt, "<="),
    "<": (operator.lt, ">="),
}
_COMPARISON = re.compile(rf"\s*({'|'.join(_OPERATORS)})\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*")


class Comparison(NamedTuple):
    """The numbers that pass are positive."""

    operator: str
    bound: str  # as it was written

    @staticmethod
    def parse(text: str) -> "Comparison | None":
        return Comparison(*match.groups()) if (match := _COMPARISON.fullmatch(text)) else None

    def passes(self, numbers: Array) -> Array:
        return _OPERATORS[self.operator][0](numbers, float(self.bound))  # type: ignore[no-any-return]

    @property
    def names(self) -> tuple[str, str]:
        """The names of the positive class and of the other."""
        return self.operator + self.bound, _OPERATORS[self.operator][1] + self.bound


class Members(NamedTuple):
    """These labels are positive."""

    labels: tuple[str, ...]
    rest: str | None  # the one other label; None if any other is negative

    @property
    def names(self) -> tuple[str, str]:
        name = ",".join(self.labels)
        return name, f"not {name}" if self.rest is None else self.rest


Merge = Comparison | Members
