"""One text column's training rows, and the part of them that its terms and points are learned from."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from weald.arrays import Array
from weald.data.frames import factorize
from weald.data.schema import Column
from weald.data.targets import Target
from weald.data.text import folded_texts
from weald.errors import InputError
from weald.training.data import unit_for
from weald.training.text.bag import Vocabulary, learn_vocabulary

LONGEST_TEXT = 1_000_000  # characters
MOST_CHARACTERS = 4_000_000  # to learn a column's points from; a larger column gives a random part of its rows
MOST_SCORES = 12  # of one column, for the commonest classes

_FEWEST_CHARACTERS = 20  # that a row counts for
_FEWEST_ROWS = 200  # to learn from, however long their texts are
_TAIL = 0.002  # of a quantity's rows at each end, which are moved inwards so that no wild value sets the points


class Goal(NamedTuple):
    """What the points are to predict, and from which rows."""

    targets: Array  # rows by scores
    labels: list[str | None]  # of each score's class
    weights: Array  # with a mean of 1 among those that are not 0
    groups: Array  # of related rows, numbered from 0


@dataclass(frozen=True)
class Texts:
    distinct: list[str]  # folded
    indexes: Array  # of each row's text


@dataclass(frozen=True)
class TextSample:
    """Some rows' texts as a bag of terms."""

    rows: Array
    texts: Array  # the indexes of the distinct texts that they have, one for each row of the bag
    places: Array  # of each of `rows` in the bag
    vocabulary: Vocabulary
    bag: csr_array


def goal_of(target: Target, weights: Array | None, groups: Array, positive: int | None = None) -> Goal:
    """A quantity in standard deviations, or an indicator of each of the commonest classes.

    Of two classes only one gets it: the `positive` one, or else the second.
    """
    weights = np.ones(len(groups)) if weights is None else weights / weights.max()
    weights = weights / weights[weights > 0].mean()
    if not target.classes:
        values = target.as_numbers()
        values = values / unit_for(values)
        counted = values[weights > 0]
        lowest = np.quantile(counted, _TAIL, axis=0, method="higher")
        highest = np.quantile(counted, 1 - _TAIL, axis=0, method="lower")
        spreads = counted.clip(lowest, highest).std(axis=0)
        centred = values.clip(lowest, highest) - np.median(counted, axis=0)
        return Goal(centred / np.where(spreads > 0, spreads, 1), [None] * values.shape[1], weights, groups)
    codes = target.values[:, 0]
    classes = target.classes[0]
    commonest = np.argsort(-np.bincount(codes, weights, len(classes)), kind="stable")[:MOST_SCORES]
    scored = np.sort(commonest) if len(classes) != 2 else np.array([1 if positive is None else positive])
    indicators = (codes[:, None] == scored).astype(np.float32)
    return Goal(indicators, [str(label) for label in classes[scored].tolist()], weights, groups)


def read_texts(column: Column, indexes: Array, cells: list[Any]) -> Texts:
    """Fold a factorized column. The texts are sorted, so that nothing depends on a frame's own codes."""
    folded = folded_texts(cells, column)
    if (longest := max(map(len, folded))) > LONGEST_TEXT:
        raise InputError(
            f"column {column.name!r} has a text of {longest:,} characters; the limit is {LONGEST_TEXT:,}. "
            "Shorten it, or leave the column out"
        )
    places, distinct = factorize(np.array(folded, object))
    order = sorted(range(len(distinct)), key=distinct.__getitem__)
    return Texts([distinct[place] for place in order], np.argsort(order)[places][indexes])


def draw_sample(texts: Texts, goal: Goal, keeps_labels: bool, random: np.random.Generator) -> TextSample:
    """Learn a vocabulary from the rows that have weight, or from as many of them as hold `MOST_CHARACTERS`."""
    rows = random.permutation(np.flatnonzero(goal.weights))
    lengths = np.fromiter(map(len, texts.distinct), np.int64, len(texts.distinct))
    costs = np.maximum(lengths, _FEWEST_CHARACTERS)[texts.indexes[rows]]
    rows = np.sort(rows[: max(_FEWEST_ROWS, int(costs.cumsum().searchsorted(MOST_CHARACTERS, "right")))])
    present, places = np.unique(texts.indexes[rows], return_inverse=True)
    groups = np.unique(goal.groups[rows], return_inverse=True)[1]
    holders = csr_array((np.ones(len(rows), np.float32), (groups, places)))
    own = [texts.distinct[index] for index in present.tolist()]
    vocabulary, bag = learn_vocabulary(own, holders, counts_texts=not keeps_labels)
    return TextSample(rows, present, places, vocabulary, bag)
