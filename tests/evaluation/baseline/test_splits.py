import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from weald.data.tasks import CLASSIFICATION
from weald.evaluation.baseline import splits
from weald.evaluation.target import TargetColumn


def classes(labels):
    return TargetColumn("y", CLASSIFICATION, np.ones(len(labels), bool), np.asarray(labels), np.arange(max(labels) + 1))


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 80)), min_size=1), st.integers(2, 6))
def test_folds_hold_out_every_row_once_and_never_cut_a_unit(rows, count):
    labels, groups = np.array(rows).T
    folds = splits.cross_folds(classes(labels), groups, count, seed=0)
    if len(set(groups)) == 1:
        assert folds == []
        return
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(len(rows)))
    for train, test in folds:
        assert len(train) + len(test) == len(rows)
        assert not set(groups[train]) & set(groups[test])


def test_a_few_groups_get_a_fold_each():
    groups = np.repeat([0, 1, 2, 3], [303, 294, 123, 200])
    folds = splits.cross_folds(classes(groups % 2), groups, 5, seed=0)
    assert sorted(len(fold.test) for fold in folds) == [123, 200, 294, 303]


@given(st.lists(st.integers(0, 9), min_size=1))
def test_time_never_runs_backwards(moments):
    times = np.array(moments)
    folds = splits.forward_folds(times, 3)
    assert len(folds) >= (len(set(moments)) > 1)
    assert all(times[train].max() < times[test].min() for train, test in folds)
