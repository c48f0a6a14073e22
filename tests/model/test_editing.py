import numpy as np
import polars as pl

import weald
from weald.data.schema import Column, Schema
from weald.data.tasks import REGRESSION
from weald.export.programs.verify import onnx_runner, python_runner, sql_runner
from weald.model.conditions import AtMost, InSet, IsMissing
from weald.model.editing import LeafNode, SplitNode, build_tree
from weald.model.model import Model
from weald.model.output import Output
from weald.model.trees import join

CONDITIONS = AtMost(0, 1.5, missing_goes_left=True), InSet(1, (0, 2)), IsMissing(0)


def test_built_trees_ask_their_conditions_in_a_file_and_in_every_export(tmp_path):
    cut, among, blank = CONDITIONS
    first = build_tree(SplitNode(cut, SplitNode(among, LeafNode([1]), LeafNode([-2])), LeafNode([4])), 2)
    second = build_tree(SplitNode(blank, SplitNode(InSet(1, (1,)), LeafNode([10]), LeafNode([20])), LeafNode([30])), 2)
    schema = Schema((Column("x"), Column("c", "category", ("a", "b", "c"))), True)
    trees = join([first, second, build_tree(LeafNode([100]), 2)])
    weald.save(Model(schema, trees, "forest", REGRESSION, Output(bias=(0.5,))), tmp_path / "built.weald")
    model = weald.load(tmp_path / "built.weald")
    assert (model.tree().condition(0), model.tree().condition(1), model.tree(1).condition(0)) == CONDITIONS
    rows = pl.DataFrame({"x": [1.5, 1.0, 2.0, None], "c": ["a", "b", "c", None]})
    wanted = [121.5, 108.5, 124.5, 128.5]
    assert model.predict(rows).tolist() == python_runner(weald.to_python(model))(rows) == wanted
    assert onnx_runner(model, weald.to_onnx(model).SerializeToString())(rows) == wanted
    with sql_runner(model, "sqlite") as run:
        assert run(rows) == wanted
    assert np.ptp(wanted - weald.shap_values(model, rows).sum(axis=1)) < 1e-12
