"""Dealing favours no kind of row."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from weald.data.folds import deal_folds, draw_held_out, effective_count

ROWS = st.lists(st.tuples(st.integers(0, 3), st.integers(0, 80)), min_size=1)


@given(ROWS, st.integers(2, 6))
def test_groups_stay_whole_and_each_fold_gets_as_many(rows, n_folds):
    strata, groups = np.array(rows).T
    folds = deal_folds(groups, strata, n_folds, np.random.default_rng(0))
    pairs = np.unique(np.column_stack([groups, folds]), axis=0)
    assert len(pairs) == len(set(groups))
    assert folds.max() + 1 == min(n_folds, len(pairs))
    assert np.ptp(np.bincount(pairs[:, 1])) <= 1


def test_each_class_gets_its_share():
    classes = np.repeat([0, 1, 2], [5000, 990, 10])
    is_held_out = draw_held_out(np.arange(6000), classes, 0.2, np.random.default_rng(0))
    assert np.bincount(classes[is_held_out]).tolist() == [1000, 198, 2]


def test_every_row_has_the_same_chance_whatever_its_groups_size():
    groups = np.repeat(np.arange(40), [500, 60, 20, *[3] * 7, *[1] * 30])
    random = np.random.default_rng(0)
    chances = np.mean([draw_held_out(groups, groups % 2, 0.3, random) for _ in range(2000)], axis=0)
    assert np.abs(chances - 0.3).max() < 0.04
    first_fold = np.mean([deal_folds(groups, groups % 2, 4, random) == 0 for _ in range(2000)], axis=0)
    assert np.abs(first_fold - 0.25).max() < 0.04


@settings(max_examples=20, deadline=None)
@given(st.integers(0, 1000), st.integers(0, 3000), st.floats(0, 1))
def test_beside_a_giant_group_held_out_rows_are_like_training_rows(seed, n_giant, giants_share_of_positives):
    """In a column, and in the target given that column."""
    random = np.random.default_rng(seed)
    groups = np.append(np.zeros(n_giant, int), 1 + random.integers(5000, size=6000))
    spent = (groups > 0) & (random.random(len(groups)) < 0.6)
    chances = np.where(groups == 0, giants_share_of_positives, np.where(spent, 0.3, 0.6))
    target = (random.random(len(groups)) < chances).astype(int)
    for is_held_out in draw_held_out(groups, target, 0.2, random), deal_folds(groups, target, 5, random) == 0:
        held_out = is_held_out & (groups > 0)
        training = ~is_held_out & (groups > 0)
        assert abs(held_out.sum() / 6000 - 0.2) < 0.005
        assert abs(spent[held_out].mean() - spent[training].mean()) < 0.07
        for rows in spent, ~spent:
            assert abs(target[held_out & rows].mean() - target[training & rows].mean()) < 0.09


def test_a_giant_group_makes_the_effective_count_small():
    assert effective_count(np.arange(1000) // 5) == 200
    assert effective_count(np.arange(1000).clip(499)) < 4
