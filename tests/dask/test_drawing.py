import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from weald.dask import survey
from weald.dask.plan import FEWEST_DRAWS, plan_samples
from weald.dask.sampling import Drawing
from weald.data.targets import numeric_target
from weald.errors import InputError

COUNTS = st.lists(st.tuples(*[st.integers(0, 400)] * 3), min_size=1, max_size=5).map(np.array)


@given(COUNTS.filter(lambda counts: counts.sum(axis=0).all()), st.integers(100, 900))
def test_samples_are_exact_even_and_cover_the_table(counts, most_rows):
    plan = plan_samples(counts.sum(axis=0), np.ones(3), most_rows, most_rows)
    drawing, groups = Drawing(None, "classification", None, plan, counts, 0), range(plan.groups_to_cover)
    taken, n_reached = np.zeros((len(groups), 3), int), 0
    for partition, own in enumerate(counts):
        labels = np.repeat(np.arange(3), own)[::-1]
        chosen = drawing.choose(labels, partition, groups)
        sizes = np.array([np.bincount(labels[rows], minlength=3) for rows in chosen])
        assert (abs(sizes - own * plan.quotas / plan.totals) < 1).all()
        assert len(np.unique(np.concatenate(chosen))) == len(labels)
        taken, n_reached = taken + sizes, n_reached + len(np.unique(np.concatenate(chosen[:2])))
    assert (taken == plan.quotas).all()
    assert plan.n_rows <= most_rows
    assert n_reached == plan.count_reached(2)


def test_a_rare_class_is_drawn_more_and_weighed_less():
    totals = np.array([10**11, 10**9, 700, 3])
    plan = plan_samples(totals, np.ones(4), 10**6, 10**6)
    assert list(plan.quotas[2:]) == [FEWEST_DRAWS, 3]
    assert plan.draws * plan.factors == pytest.approx(10**6 * totals / totals.sum())


def survey_of(values):
    return survey.survey_rows(pd.DataFrame({"x": values}), numeric_target(np.ones((len(values), 1))), "from_dtype")


def test_partitions_must_agree_on_a_columns_kind_unless_it_is_empty():
    merged = survey.merge([survey_of([np.nan]), None, survey_of(["b", None]), survey_of(["a", "b"])])
    assert merged.schema.columns[0].categories == ("a", "b")
    assert merged.counts.ravel().tolist() == [1, 2, 2]
    with pytest.raises(InputError, match="category in some partitions and a number in others"):
        survey.merge([survey_of([1]), survey_of(["a"])])


def test_an_id_column_is_refused_before_it_reaches_the_client(monkeypatch):
    monkeypatch.setattr(survey, "MOST_LEVELS", 3)
    with pytest.raises(InputError, match="if it is an id, drop it"):
        survey.merge([survey_of(["a", "b"]), survey_of(["c", "d"])])
