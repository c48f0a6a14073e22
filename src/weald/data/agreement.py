"""How much information pairs of rows share, and a quick way to find the pairs that share most.

A value that a share p of the rows have holds -log(p) of information, in nats. Two rows share the information of the
values that they agree on, so e to the minus that is the probability that two unrelated rows would agree as well.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from weald.arrays import Array

_N_ORDERS = 8  # with one of six columns changed, so many sortings miss under one pair in 200
_KEY_BITS = 63
_PAIRS_AT_ONCE = 2**14  # so that the arrays of one step stay in the cache
_PAIRS_FOR_ONE_ALIKE = 50  # one pair in so many counts among the most alike; by judgement


class Pairs(NamedTuple):
    """Pairs of rows, in arrays of one length."""

    firsts: Array
    seconds: Array
    shared: Array  # the information that they agree on


@dataclass(frozen=True)
class CodedRows:
    """Rows by columns of value numbers, with each value's information. Missing values hold none."""

    codes: Array
    information: Array

    def __len__(self) -> int:
        return len(self.codes)

    @cached_property
    def totals(self) -> Array:
        """Each row's own information."""
        return np.asarray(self.information.sum(axis=1))

    def compare(self, firsts: Array, seconds: Array) -> Pairs:
        shared = np.empty(len(firsts), np.float32)
        for start in range(0, len(firsts), _PAIRS_AT_ONCE):
            part = slice(start, start + _PAIRS_AT_ONCE)
            agrees = self.codes.take(firsts[part], axis=0) == self.codes.take(seconds[part], axis=0)
            shared[part] = np.einsum("ij,ij->i", self.information.take(firsts[part], axis=0), agrees)
        return Pairs(firsts, seconds, shared)

    def conflicts(self, firsts: Array, seconds: Array) -> Array:
        """Pairs by columns: whether both rows have a value, and those differ."""
        found = np.empty((len(firsts), self.codes.shape[1]), bool)
        is_filled = self.information > 0
        for start in range(0, len(firsts), _PAIRS_AT_ONCE):
            part = slice(start, start + _PAIRS_AT_ONCE)
            differs = self.codes[firsts[part]] != self.codes[seconds[part]]
            found[part] = differs & is_filled[firsts[part]] & is_filled[seconds[part]]
        return found

    def likeness(self, pairs: Pairs) -> Array:
        """The share of their information that the two rows agree on, from 0 to 1."""
        both = self.totals[pairs.firsts] + self.totals[pairs.seconds]
        return np.asarray(2 * pairs.shared / np.where(both > 0, both, 1))

    def neighbours(self) -> Pairs:
        """Pairs that are next to each other when the rows are sorted by their columns, in several orders of those."""
        random = np.random.default_rng(0)
        n_columns = self.codes.shape[1]
        found = []
        for turn in range(_N_ORDERS):
            if turn % n_columns == 0:
                order = random.permutation(n_columns)
            leader = order[turn % n_columns]  # each column leads in turn
            found.append(self._adjacent([leader, *random.permutation(order[order != leader])]))
        found.append(self._adjacent(self._steadiest_first(found)))
        ends = np.sort(np.concatenate([np.minimum(*pair) * len(self) + np.maximum(*pair) for pair in found]))
        firsts, seconds = np.divmod(ends[np.diff(ends, prepend=-1) != 0], len(self))
        return self.compare(firsts, seconds)

    @cached_property
    def by_column(self) -> Array:
        return np.ascontiguousarray(self.codes.T)

    def _adjacent(self, columns: list[int]) -> tuple[Array, Array]:
        """Rows and the next rows, when they are sorted by as many of these columns as fit in one number."""
        keys = np.arange(len(self))
        row_bits = (len(self) - 1).bit_length()
        room = _KEY_BITS
        for column in columns:
            codes = self.by_column[column].astype(np.int64)
            room -= int(codes.max()).bit_length()
            if room < row_bits:
                break
            keys |= codes << room
        rows = np.sort(keys) & ((1 << row_bits) - 1)
        return rows[:-1], rows[1:]

    def _steadiest_first(self, found: list[tuple[Array, Array]]) -> list[int]:
        """The columns, by how often the most alike of these pairs agree on them. It finds the rest of such pairs."""
        step = len(self) // _PAIRS_AT_ONCE + 1
        pairs = self.compare(*(np.concatenate([pair[end][::step] for pair in found]) for end in range(2)))
        best = np.argsort(-self.likeness(pairs), kind="stable")[: len(pairs.shared) // _PAIRS_FOR_ONE_ALIKE + 1]
        agreements = (self.codes[pairs.firsts[best]] == self.codes[pairs.seconds[best]]).sum(axis=0)
        return list(np.argsort(-agreements, kind="stable"))


def code_rows(columns: list[Array]) -> CodedRows:
    """Number the values of columns of numbers, in which NaN is missing, and give each value its information."""
    n_rows = len(columns[0])
    codes = np.empty((len(columns), n_rows), np.int32)
    information = np.empty((len(columns), n_rows), np.float32)
    for j, column in enumerate(columns):
        values, codes[j], counts = np.unique(column, return_inverse=True, return_counts=True)
        share_of_others = np.maximum(counts - 1, 1) / max(n_rows - 1, 1)
        information[j] = np.where(np.isnan(values), 0, -np.log(share_of_others))[codes[j]]
    return CodedRows(np.ascontiguousarray(codes.T), np.ascontiguousarray(information.T))
