"""Find the strictness at which rules just keep the budget on rows that they did not see.

The strictness is how many caught positives one false alarm outweighs. It also prices the tests, so it settles the
number of rules too. The list that is kept learns from all rows. Beside it, one list for each fold learns without that
fold, and shows by how much false alarms on new rows exceed those on known ones.
"""

import math
from dataclasses import dataclass

import numpy as np

from weald.arrays import Array
from weald.threads import share_out
from weald.training.rules.drafts import Draft

# All are set by judgement.
FOLDS = 4
_MOST_STEPS = 30
_MOST_EASINGS = 5
_BISECTIONS = 5
_NEAR_ENOUGH = 0.96  # of the budget, to stop at
_LEAST_FACTOR = 1.3  # from one strictness to the next
_MOST_FACTOR = 2.0
_DAMPING = 0.7  # the power of the budget's overshoot that gives that factor


@dataclass(frozen=True)
class ChosenRules:
    tests: Array  # by rule, as in a `Draft`
    listed: Array
    caught: int
    false_alarms: float  # expected among as many new negatives as there were in training


def choose_rules(
    whole: Draft, parts: list[Draft], folds: Array, is_positive: Array, allowed: float, n_threads: int
) -> ChosenRules:
    """The list that catches most, of those met whose false alarms are expected to be at most `allowed`."""
    best = ChosenRules(whole.tests[:0], whole.listed[:0], 0, 0.0)
    drafts = [whole, *parts]
    n_positives = int(is_positive.sum())
    strictness = n_positives / (len(folds) - n_positives)
    too_lenient = 0.0
    strict_enough = math.inf
    bisections = 0
    for step in range(_MOST_STEPS):
        share_out(lambda draft: draft.improve(strictness), drafts, n_threads)  # noqa: B023
        alerts = whole.alerts[: len(folds)]
        caught = int((alerts & is_positive).sum())
        seen = int((alerts & ~is_positive).sum())
        false_alarms = seen + _unseen_excess(parts, folds, ~is_positive)
        if false_alarms <= allowed and (caught, -false_alarms) >= (best.caught, -best.false_alarms):
            best = ChosenRules(whole.tests[whole.rules], whole.listed[whole.rules], caught, false_alarms)
            is_flawless = caught == n_positives and seen == 0
            has_spent_budget = caught < n_positives and false_alarms > _NEAR_ENOUGH * allowed
            if is_flawless or has_spent_budget:
                break
        if false_alarms > allowed or caught == n_positives:  # a budget need not be spent
            too_lenient = strictness
            lenient_lists = [draft.saved() for draft in drafts]
        else:
            strict_enough = strictness
        if bisections == _BISECTIONS or (not too_lenient and step == _MOST_EASINGS):
            break
        if strict_enough == math.inf:
            overshoot = (false_alarms + 1) / (allowed + 1)
            strictness *= min(_MOST_FACTOR, max(_LEAST_FACTOR, overshoot**_DAMPING))
        elif not too_lenient:
            strictness /= _MOST_FACTOR
        else:
            strictness = math.sqrt(too_lenient * strict_enough)
            bisections += 1
            # A wide rule narrows well, but not the reverse.
            for draft, saved in zip(drafts, lenient_lists, strict=True):
                draft.restore(saved)
    return best


def _unseen_excess(parts: list[Draft], folds: Array, is_negative: Array) -> float:
    """How many more false alarms the negatives raise in the one part that they are new to than in the others."""
    new = known = 0
    for fold, part in enumerate(parts):
        alarms = folds[part.alerts[: len(folds)] & is_negative]
        new += int(np.sum(alarms == fold))
        known += int(np.sum(alarms != fold))
    return max(0, new - known / (len(parts) - 1))
