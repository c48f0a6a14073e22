"""Where weald guessed which rows belong together, the score that it would have given had it guessed otherwise."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from weald.arrays import Array
from weald.evaluation.baseline.contenders import FOREST
from weald.evaluation.baseline.experiment import Experiment
from weald.evaluation.baseline.options import Options
from weald.evaluation.baseline.scoring import HeldOut, score_selected
from weald.evaluation.baseline.splits import random_split
from weald.evaluation.baseline.subgroups import assess_part
from weald.evaluation.grouping import Guess
from weald.evaluation.scores.intervals import Estimate

FEW_RELATED = 0.01  # a grouping that moves a smaller share of them cannot move the score much


class BothWays(NamedTuple):
    """The forest's scores on new rows like the table's, which may have relatives in training, and on new groups."""

    guess: Guess
    like_these: HeldOut
    new_groups: HeldOut
    is_cautious: bool  # the headline is the score on new groups

    def differ(self, metric: str) -> bool:
        """Whether the two scores are further apart than their 95% intervals explain."""
        first = self.like_these.estimates[metric]
        second = self.new_groups.estimates[metric]
        if first is None or second is None:
            return False
        lower, upper = sorted([first, second], key=lambda estimate: estimate.value)
        return bool(upper.value - lower.value > _joint_margin(lower, upper))


def score_both_ways(experiment: Experiment, scored: HeldOut, options: Options) -> Iterator[BothWays]:
    """`scored` is what the forest gave on the experiment's own split. Of all models, it gains most from relatives."""
    grouping = experiment.grouping
    if experiment.split.kind == "file":
        yield from _on_new_test_rows(experiment, scored)
    elif experiment.split.kind != "time":
        if _joins_many(grouping.sure.groups, grouping.given):
            like_these = _score_by(grouping.given, experiment, options)
            yield BothWays(grouping.sure, like_these, scored, is_cautious=True)
        if _joins_many(grouping.cautious.groups, grouping.sure.groups) and grouping.cautious.groups.any():
            new_groups = _score_by(grouping.cautious.groups, experiment, options)
            yield BothWays(grouping.cautious, scored, new_groups, is_cautious=False)


def _on_new_test_rows(experiment: Experiment, scored: HeldOut) -> Iterator[BothWays]:
    """A given split stands, but its rows that have no relative in training can be scored apart."""
    train, test = experiment.split.folds[0]
    groups = experiment.grouping.sure.groups
    new = np.flatnonzero(~np.isin(groups[test], groups[train]))
    if 1 < len(new) <= (1 - FEW_RELATED) * len(test):
        new_groups = assess_part(experiment.target.take(test), scored, groups[test], new)
        yield BothWays(experiment.grouping.sure, scored, new_groups, is_cautious=False)


def _joins_many(wider: Array, narrower: Array) -> bool:
    return bool(narrower.max() - wider.max() >= FEW_RELATED * (narrower.max() + 1))


def _score_by(groups: Array, experiment: Experiment, options: Options) -> HeldOut:
    rows = replace(experiment.rows, groups=groups)
    split = random_split(experiment.target, groups, replace(options, test_size=None))
    return score_selected(FOREST, rows, split, options)


def _joint_margin(lower: Estimate, upper: Estimate) -> float:
    """Newcombe's, for the difference of two estimates whose intervals need not be symmetric."""
    return float(np.hypot(lower.high - lower.value, upper.value - upper.low))
