"""A rule list reads as one line a rule, with no test to spare, in print and in exports."""

import sqlite3
from contextlib import closing
from dataclasses import replace
from itertools import product

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import weald
from weald.data.schema import Column, Schema
from weald.data.tasks import CLASSIFICATION
from weald.export.programs.verify import python_runner, sql_runner
from weald.export.rule_list import rule_texts
from weald.model.conditions import AtMost, InSet, IsMissing
from weald.model.editing import LeafNode, SplitNode, build_tree
from weald.model.model import Model
from weald.model.rule_list import RuleCounts, any_rule_output, first_rule
from weald.model.trees import join

from postgres import postgres  # noqa: F401 - a fixture

SCHEMA = Schema((Column("size"), Column("grade", "category", tuple("abcde"), is_ordered=True)))
ROWS = pl.DataFrame(product([0.0, 1.0, 2.0, 3.0, None], [*"abcde", "new", None]), ["size", "grade"], orient="row")
LEFT, RIGHT = True, False


def rule_list(*rules):
    """Each rule is a list of conditions, each with the side that passes."""
    trees = []
    for rule in rules:
        node = LeafNode([0.0, 1.0], 1, 1)
        for condition, side in reversed(rule):
            quiet = LeafNode([1.0, 0.0], 1, 1)
            node = SplitNode(condition, node, quiet) if side is LEFT else SplitNode(condition, quiet, node)
        trees.append(build_tree(node, 2))
    counts = RuleCounts(0.01, 9, 9, (1,) * len(rules), (0,) * len(rules))
    output = any_rule_output(len(rules), 1)
    classes = (np.array(["ok", "bad"]),)
    return Model(SCHEMA, join(trees), "rules", CLASSIFICATION, output, classes, positive=1, rule_counts=counts)


@pytest.mark.parametrize(
    ("rule", "text"),
    [
        ([(AtMost(1, 0.5, True), RIGHT), (AtMost(1, 2.5, True), LEFT)], "grade in {b, c}"),
        ([(InSet(1, (0,)), RIGHT), (InSet(1, (4,)), RIGHT)], "grade in {b, c, d} or missing"),
        ([(InSet(1, (0, 1)), LEFT), (IsMissing(1), LEFT)], "grade in {a, b}"),
        ([(AtMost(0, 0.5), RIGHT), (AtMost(0, 1.5), RIGHT)], "size > 1.5 or missing"),
        ([(AtMost(0, 0.5), RIGHT), (AtMost(0, 2.5), LEFT)], "size > 0.5 and size <= 2.5"),
        ([(IsMissing(0), LEFT), (AtMost(0, 0.5), RIGHT)], "size > 0.5"),
        ([(AtMost(0, 0.5), RIGHT), (IsMissing(0), RIGHT)], "size is missing"),
    ],
)
def test_no_printed_test_is_implied(rule, text):
    assert rule_texts(rule_list(rule)) == [text]


def test_one_line_a_rule():
    model = rule_list([(AtMost(0, 1.5), LEFT), (InSet(1, (0, 2)), LEFT)], [(IsMissing(0), RIGHT)])
    query = weald.to_sql(model, probabilities=True)
    assert """\n    WHEN "size" <= 1.5 AND "grade" IN ('a', 'c') THEN 1\n    WHEN "size" IS NULL THEN 2\n""" in query
    with closing(sqlite3.connect(":memory:")) as database:
        rows = "WITH data(size, grade) AS (VALUES (1, 'c'), (NULL, 'a'), (2, 'a')) "
        assert database.execute(rows + query).fetchall() == [("bad", 0, 1, 1), ("bad", 0, 1, 2), ("ok", 1, 0, None)]
    source = weald.to_python(model)
    assert '    if row["size"] <= 1.5 and row["grade"] in {"a", "c"}:\n        return 1\n' in source
    exec(source, module := {})
    assert module["predict_proba"]({"size": 1, "grade": "a"}) == {"ok": 0, "bad": 1}


CONDITIONS = st.one_of(
    st.builds(AtMost, st.integers(0, 1), st.sampled_from([0.5, 1.5, 2.5]), st.booleans()),
    st.builds(InSet, st.just(1), st.sets(st.integers(0, 4), min_size=1).map(sorted).map(tuple)),
    st.builds(IsMissing, st.integers(0, 1)),
)


@settings(max_examples=25)
@given(
    rules=st.lists(st.lists(st.tuples(CONDITIONS, st.booleans()), min_size=1, max_size=4), min_size=1, max_size=3),
    threshold=st.sampled_from([None, 0.5, 1.0]),
)
def test_any_rules_export_exactly(postgres, rules, threshold):  # noqa: F811
    model = replace(rule_list(*rules), threshold=threshold)
    wanted = model.predict(ROWS).tolist()
    exec(source := weald.to_python(model), module := {})
    assert [module["first_rule"](row) or 0 for row in ROWS.to_dicts()] == first_rule(model, model.encode(ROWS)).tolist()
    assert python_runner(source)(ROWS) == wanted
    for dialect in "sqlite", "duckdb", "postgresql":
        with sql_runner(model, dialect, postgres) as run:
            assert run(ROWS) == wanted
