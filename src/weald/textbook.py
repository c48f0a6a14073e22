"""A decision tree from scratch, to be read in one sitting.

It tries every possible split in the plainest way, which makes it slow and easy to believe. weald's fast engine is
tested against it.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from types import EllipsisType
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

_ROUNDING = 1e-12  # costs that differ by less are equal: rounding must not decide a tie
_MOST_LABELS_IN_SUBSETS = 10  # which have 1,023 subsets


@dataclass(frozen=True)
class Split:
    """A question about one column. Rows that answer yes go left."""

    column: int
    threshold: float | None = None  # for numbers: is the value at most this?
    labels: tuple[Any, ...] = ()  # for text: is it one of these?
    missing_goes_left: bool = False

    def goes_left(self, X: Array) -> Array:
        values = X[:, self.column]
        if self.threshold is None:
            return np.array([value in self.labels for value in values], dtype=bool)
        numbers = values.astype(float)
        return np.where(np.isnan(numbers), self.missing_goes_left, numbers <= self.threshold)


@dataclass
class Node:
    label: Any  # the commonest class of the training rows that came here
    split: Split | None = None  # None in a leaf
    children: tuple["Node", ...] = ()  # left, then right


class MyDecisionTree:
    """A slow and readable classification tree, to learn from.

    Parameters
    ----------
    criterion : {"gini", "entropy"}, default="gini"
        The impurity that splits lower. "entropy" gives information gain.
    max_depth : int or None, default=None
        The most splits between the root and a leaf. None is no limit.
    min_samples_leaf : int, default=1
        The fewest rows in a leaf.

    Examples
    --------
    >>> from weald.textbook import MyDecisionTree
    >>> MyDecisionTree().fit([[1], [2], [7], [8]], ["low", "low", "high", "high"]).count_leaves()
    2
    """

    def __init__(self, criterion: str = "gini", max_depth: int | None = None, min_samples_leaf: int = 1) -> None:
        if criterion not in ("gini", "entropy"):
            raise ValueError(f'criterion must be "gini" or "entropy", not {criterion!r}')
        self.criterion = criterion
        self.min_samples_leaf = min_samples_leaf
        self.max_depth(max_depth)

    def max_depth(self, limit: int | EllipsisType | None = ...) -> int | None:
        """The limit on depth. Given a number, or None for no limit, it first sets that for the next `fit`."""
        if limit is not ...:
            if limit is not None and (limit < 0 or limit % 1):
                raise ValueError(f"max_depth must be None or a whole number from 0 up, not {limit!r}")
            self._depth_limit = limit
        return self._depth_limit

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "max_depth":  # would otherwise hide the method, and limit nothing
            self.max_depth(value)
        else:
            super().__setattr__(name, value)

    def cost_function(self, y: Array) -> float:
        """How mixed the classes are: 0 if all are the same. What a split takes off the entropy is its gain."""
        shares = np.unique(y, return_counts=True)[1] / len(y)
        if self.criterion == "gini":
            return float(1 - np.sum(shares**2))
        return float(-np.sum(shares * np.log2(shares)))

    def split_cost(self, left: Array, right: Array) -> float:
        """The cost of both sides, each counted by its share of the rows."""
        total = len(left) * self.cost_function(left) + len(right) * self.cost_function(right)
        return total / (len(left) + len(right))

    def make_split(self, X: Any, y: Any) -> Split | None:
        """The cheapest split, or None if nothing tells the rows apart. Of equals, the first found wins."""
        X = _as_table(X)
        y = np.asarray(y)
        best = None
        lowest_cost = np.inf
        for column in range(X.shape[1]):
            for split in _possible_splits(X, column):
                left = split.goes_left(X)
                if min(left.sum(), (~left).sum()) >= self.min_samples_leaf:
                    cost = self.split_cost(y[left], y[~left])
                    if cost < lowest_cost - _ROUNDING:
                        best = split
                        lowest_cost = cost
        return best

    def fit(self, X: Any, y: Any) -> Self:
        """Grow the tree. X is an array or a data frame of numbers or text, with None or NaN for missing values."""
        if len(X) != len(y) or len(y) == 0:
            raise ValueError(f"X has {len(X)} rows and y has {len(y)}; they must have as many, and at least one")
        self.columns = list(getattr(X, "columns", []))
        self.root = self._grow(_as_table(X), np.asarray(y), depth=0)
        return self

    def _as_in_training(self, X: Any) -> Array:
        """Put a frame's columns in the order that `fit` saw, since a split knows its column by position."""
        return _as_table(X[self.columns] if self.columns and hasattr(X, "columns") else X)

    def _grow(self, X: Array, y: Array, depth: int) -> Node:
        labels, counts = np.unique(y, return_counts=True)
        node = Node(labels[counts.argmax()])
        if len(labels) > 1 and depth != self.max_depth():
            node.split = self.make_split(X, y)
        if node.split is not None:
            left = node.split.goes_left(X)
            node.children = self._grow(X[left], y[left], depth + 1), self._grow(X[~left], y[~left], depth + 1)
        return node

    def predict(self, X: Any) -> Array:
        """The class of each row's leaf."""
        return np.array(self._answer(self.root, self._as_in_training(X)).tolist())

    def _answer(self, node: Node, X: Array) -> Array:
        answers = np.full(len(X), node.label, dtype=object)
        if node.split is not None:
            left = node.split.goes_left(X)
            answers[left] = self._answer(node.children[0], X[left])
            answers[~left] = self._answer(node.children[1], X[~left])
        return answers

    def score(self, X: Any, y: Any) -> float:
        """The share of rows that it gets right."""
        return float(np.mean(self.predict(X) == np.asarray(y)))

    def prune(self, X: Any, y: Any) -> Self:
        """Remove, from the bottom up, each branch that adds nothing to the accuracy on these rows."""
        self._prune(self.root, self._as_in_training(X), np.asarray(y))
        return self

    def _prune(self, node: Node, X: Array, y: Array) -> None:
        if node.split is not None:
            left = node.split.goes_left(X)
            self._prune(node.children[0], X[left], y[left])
            self._prune(node.children[1], X[~left], y[~left])
            if np.sum(y == node.label) >= np.sum(self._answer(node, X) == y):
                node.split = None
                node.children = ()

    def count_leaves(self, node: Node | None = None) -> int:
        """Count the leaves below `node`, or of the whole tree."""
        return sum(self.count_leaves(child) for child in (node or self.root).children) or 1


def _as_table(X: Any) -> Array:
    """Any table as an array of plain Python values, with None for missing ones."""
    if hasattr(X, "notna"):  # pandas has several ways to say "missing"
        X = X.astype(object).where(X.notna(), None)
    table = np.array(X, dtype=object)
    table[table != table] = None  # only NaN differs from itself
    return table


def _possible_splits(X: Array, column: int) -> Iterator[Split]:
    values = set(X[:, column])
    has_missing = None in values
    values.discard(None)
    if any(isinstance(value, str) for value in values):
        # Missing and new labels go right. Many labels have too many subsets, so those are tried one at a time.
        labels = sorted(values, key=str)
        largest = len(labels) if len(labels) <= _MOST_LABELS_IN_SUBSETS else 1
        for size in range(1, largest + 1):
            yield from (Split(column, labels=subset) for subset in combinations(labels, size))
        return
    numbers = np.array(sorted(values), dtype=float)
    midpoints = (numbers[:-1] + numbers[1:]) / 2
    midpoints = np.where(midpoints < numbers[1:], midpoints, numbers[:-1])  # some floats have no other between them
    if has_missing:
        yield from (Split(column, threshold) for threshold in [*midpoints, np.inf])  # the last asks "is it there?"
        yield from (Split(column, threshold, missing_goes_left=True) for threshold in midpoints)
    else:  # a missing value met later will follow the larger side
        for threshold in midpoints:
            yield Split(column, threshold, missing_goes_left=2 * np.sum(X[:, column] <= threshold) > len(X))
