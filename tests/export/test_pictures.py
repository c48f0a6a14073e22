"""plot_tree, plot_partition and export_graphviz."""

import base64
import inspect
import io
import json
import re
import shutil
import subprocess
import sys
from datetime import date
from itertools import combinations

import matplotlib
import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
import sklearn.tree
from matplotlib import pyplot as plt
from matplotlib.colors import to_hex, to_rgb
from sklearn.datasets import load_iris

import weald
from weald import DecisionTreeClassifier, DecisionTreeRegressor, export_graphviz, plot_partition, plot_tree
from weald.export.palette import CLASS_COLOURS, tint

from support import HEART

ODD_NAME, ODD_CLASS, ODD_LABEL = r'$\bad{$ "a" \N &lt; <b>', r"_$\worse$", "}\\"


@pytest.fixture(autouse=True)
def no_windows():
    matplotlib.use("agg")
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def heart():
    table = weald.read_table(HEART)
    return DecisionTreeClassifier(max_depth=4).fit(table.drop("disease"), table["disease"])


@pytest.fixture(scope="module")
def chain():
    X = np.column_stack([np.arange(5000.0), np.zeros(5000)])
    return DecisionTreeClassifier().fit(X, np.arange(5000) % 2), X


@pytest.fixture(scope="module")
def odd():
    return DecisionTreeClassifier().fit(pl.DataFrame({ODD_NAME: [ODD_LABEL, "b"]}), [ODD_CLASS, "z"])


def words(titles):
    return [text.get_text().replace("\n", " ") for text in titles[0].axes.texts]


def assert_nothing_overlaps(ax):
    ax.figure.canvas.draw()
    boxes = [text.get_window_extent() for text in ax.texts if text.get_text()]
    assert all(ax.bbox.contains(*box.p0) and ax.bbox.contains(*box.p1) for box in boxes)
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))


@pytest.mark.parametrize("name", ["export_text", "plot_tree", "export_graphviz"])
def test_scikit_learns_arguments_are_taken(name):
    theirs, ours = (list(inspect.signature(getattr(module, name)).parameters) for module in (sklearn.tree, weald))
    assert ours[: len(theirs)] == theirs


def test_classes_take_the_colours_given(heart):
    pixels = plot_tree(heart, fill_colors=["lime", (1, 0, 0)])[0].figure.canvas
    pixels.draw()
    assert {(0, 255, 0), (255, 0, 0)} <= set(map(tuple, np.asarray(pixels.buffer_rgba())[::3, ::3, :3].reshape(-1, 3)))
    assert weald.export_graphviz(heart, fill_colors=["lime", "red"]) != weald.export_graphviz(heart)
    with pytest.raises(ValueError, match="fill_colors must have one for each of the 2 classes"):
        weald.export_graphviz(heart, fill_colors=["red"])


def test_depth_4_is_legible_at_the_default_size(heart):
    titles = plot_tree(heart, fold=False)
    ax = titles[0].axes
    assert len(titles) == 31
    assert_nothing_overlaps(ax)
    assert min(text.get_fontsize() for text in ax.texts) >= 8.5
    assert (ax.figure.get_size_inches() < (16, 10)).all()
    expected = {"thal", "in {fixed defect, reversible defect} or missing", "54%", "46%", "disease = 1"}
    assert expected | {"303 rows · gini 0.497"} <= set(words(titles))


def test_text_shrinks_with_the_axes_that_it_is_given(heart):
    figure, (ax, other) = plt.subplots(1, 2, figsize=(24, 12), dpi=150)
    assert plot_tree(heart, ax=ax, fontsize=30)[0].axes is ax and not other.texts
    figure.set_size_inches(20, 8)
    assert_nothing_overlaps(ax)


def test_a_waiting_figure_is_used_and_a_drawn_one_is_spared(heart):
    sized = plt.figure(figsize=(20, 10))
    assert plot_tree(heart, max_depth=1)[0].figure is sized and list(sized.get_size_inches()) == [20, 10]
    assert plot_tree(heart, max_depth=1)[0].figure is not sized
    bare = plt.figure()
    assert plot_tree(heart)[0].figure is bare and bare.get_figwidth() > 10


def test_options_change_the_words(heart):
    options = {"label": "root", "impurity": False, "node_ids": True, "proportion": True, "precision": 2}
    shown = words(plot_tree(heart, max_depth=2, class_names=["well", "ill"], **options))
    assert {"#0 · 100.0% of rows", "#1 · 54.8%", "> 0.50", "ill"} <= set(shown)
    assert "The first 2 of 4 levels; dashed boxes split further" in shown


@pytest.mark.parametrize(
    ("tree", "y", "expected"),
    [
        (DecisionTreeRegressor(), np.arange(14) // 7 * 2.5, "value = 2.5"),
        (DecisionTreeRegressor(), np.full(14, 3.0), "value = 3"),
        (DecisionTreeClassifier(), np.column_stack([np.arange(14) // 7] * 2), "value = 1, 1"),
        (DecisionTreeClassifier(max_depth=2), list("abcdefghijklmn"), "4 others"),
    ],
)
def test_other_kinds_of_tree(tree, y, expected):
    titles = plot_tree(tree.fit(np.arange(14.0)[:, None], y))
    assert expected in words(titles)
    assert_nothing_overlaps(titles[0].axes)
    assert export_graphviz(tree).count("->") == len(titles) - 1


def test_a_deep_tree_is_cut_short_or_refused_and_never_recurses(chain):
    tree, X = chain
    assert any(text.startswith("The first 8 of 4,999 levels") for text in words(plot_tree(tree)))
    with pytest.raises(ValueError, match="a depth of 24 or less"):
        plot_tree(tree, max_depth=5000)
    assert export_graphviz(tree).count("->") == 9998
    assert len(layer(plot_partition(tree, X), "_leaves").get_paths()) == 5000


def test_names_are_not_typeset_as_formulas(odd):
    titles = plot_tree(odd)
    titles[0].figure.canvas.draw()  # mathtext would raise here
    assert {ODD_NAME, ODD_CLASS} <= set(words(titles))
    X, y = pl.DataFrame({ODD_NAME: [1, 2], "$\\b$": [1, 2]}), [ODD_CLASS, "z"]
    ax = plot_partition(DecisionTreeClassifier().fit(X, y), X, y)
    ax.figure.canvas.draw()
    assert (ax.get_xlabel(), ax.get_legend().get_texts()[0].get_text()) == (ODD_NAME, ODD_CLASS)


# Machado, Oliveira and Fernandes (2009): full protanopia, deuteranopia and tritanopia, on linear RGB.
@pytest.mark.parametrize(
    "sight",
    [
        [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
        [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
        [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
    ],
)
def test_colour_blind_readers_can_tell_the_classes_apart(sight):
    seen = (np.array([to_rgb(colour) for colour in CLASS_COLOURS]) ** 2.2 @ np.transpose(sight)).clip(0, 1) ** (1 / 2.2)
    assert np.linalg.norm(seen[0] - seen[1]) > 0.6
    assert min(np.linalg.norm(one - other) for one, other in combinations(seen, 2)) > 0.12


def test_a_loaded_model_is_drawn_without_scikit_learn(heart, tmp_path):
    weald.save(heart, tmp_path / "tree.weald")
    code = (
        "import sys, weald; weald.export_graphviz(weald.load('tree.weald'), 'tree.dot');"
        "weald.plot_tree(weald.load('tree.weald'))[0].figure.savefig('tree.svg'); assert 'sklearn' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    assert (tmp_path / "tree.dot").read_text("utf-8") == export_graphviz(heart)


def test_a_fitted_tree_shows_itself_in_a_notebook(heart):
    html = heart._repr_mimebundle_()["text/html"]
    png = base64.b64decode(re.search(r'image/png;base64,([^"]+)', html)[1])
    assert "max_depth" in html and plt.imread(io.BytesIO(png)).std() > 0.05 and not plt.get_fignums()
    assert "image/png" not in DecisionTreeClassifier()._repr_mimebundle_()["text/html"]
    with sklearn.config_context(display="text"):
        assert list(heart._repr_mimebundle_()) == ["text/plain"]


def laid_out(source):
    """Graphviz's own account of the graph."""
    if not shutil.which("dot"):
        pytest.skip("needs Graphviz")
    run = subprocess.run(["dot", "-Tjson"], input=source.encode(), capture_output=True, check=True)
    assert not run.stderr
    return json.loads(run.stdout)


def drawn(item):
    return [step["text"].strip() for step in item.get("_ldraw_", []) if step["op"] == "T"]


@pytest.mark.parametrize("options", [{}, {"rotate": True, "leaves_parallel": True, "filled": False, "rounded": False}])
def test_graphviz_draws_the_branches_that_the_text_prints(heart, options):
    graph = laid_out(export_graphviz(heart, **options))
    branches = [f"{drawn(graph['objects'][edge['tail']])[0]} {' '.join(drawn(edge))}" for edge in graph["edges"]]
    assert sorted(branches) == sorted(re.findall(r"--- (?!class:)(.*)", weald.export_text(heart)))


def test_nodes_are_numbered_as_in_tree_(heart):
    source = export_graphviz(heart, node_ids=True, fold=False)
    found = re.findall(r"(\d+) \[label=.*#\1 · (\d+) row", source)
    assert [(int(node), int(rows)) for node, rows in found] == list(enumerate(heart.tree_.n_node_samples))


def test_graphviz_reads_names_as_text(odd):
    stream = io.StringIO()
    assert export_graphviz(odd, stream, special_characters=True) is None
    graph = laid_out(stream.getvalue())
    assert {drawn(node)[0] for node in graph["objects"]} == {ODD_NAME, ODD_CLASS, "z"}
    assert {drawn(edge)[0] for edge in graph["edges"]} == {"is b", f'is "{ODD_LABEL}"'}


def layer(ax, label):
    return next(collection for collection in ax.collections if collection.get_label() == label)


def test_the_rectangles_are_the_leaves_and_the_lines_stay_within_their_nodes():
    X, y = load_iris(return_X_y=True)
    tree = DecisionTreeClassifier().fit(X[:, :2], y)
    ax = plot_partition(tree, X[:, :2], y, limits=[(4, 8), (1, 5)])
    boxes = [path.get_extents() for path in layer(ax, "_leaves").get_paths()]
    assert len(boxes) == tree.get_n_leaves() and sum(box.width * box.height for box in boxes) == pytest.approx(16)
    for box, colour in zip(boxes, layer(ax, "_leaves").get_facecolor(), strict=True):
        corners = [np.nextafter(box.p0, np.inf), box.p1]
        assert len(set(tree.apply(corners))) == 1
        assert to_hex(colour) == tint(CLASS_COLOURS[tree.predict(corners)[0]], 0.2)
    lines = layer(ax, "_cuts").get_segments()
    outlines = sum(2 * (box.width + box.height) for box in boxes)
    assert 2 * sum(np.abs(end - start).sum() for start, end in lines) + 16 == pytest.approx(outlines)
    assert sum(len(points.get_offsets()) for points in ax.collections if points.get_zorder() == 3) == 150


def test_a_strip_far_thinner_than_a_pixel_shows():
    X, y = np.array([[0, 0], [0.5 - 1e-9, 0], [0.5, 0], [0.5 + 1e-9, 0], [1, 0]]), [0, 0, 1, 0, 0]
    ax = plot_partition(DecisionTreeClassifier().fit(X, y), X, y, colors=["blue", "red"])
    ax.figure.canvas.draw()
    column, row = ax.transAxes.transform((0.5, 0.8)).astype(int)
    pixels = np.asarray(ax.figure.canvas.buffer_rgba(), int)[::-1][row, column - 3 : column + 4]
    assert (pixels[:, 0] - pixels[:, 2]).max() > 100


def test_a_partition_with_dates_missing_values_and_numbers_to_predict():
    X = pl.DataFrame({"day": [date(2024, 1, day) for day in (1, 9, 20, 30)], "dose": [1, None, 3, 4]})
    ax = plot_partition(DecisionTreeRegressor().fit(X, [1, 9, 2, 3]), X, [1, 9, 2, 3])
    ax.figure.canvas.draw()
    assert "not shown: 1 row " in ax.get_xlabel()
    assert any(label.get_text().startswith("2024-01-") for label in ax.get_xticklabels())


def test_a_partition_finds_the_two_columns_in_use_and_keeps_rows_of_unknown_class():
    X = pd.DataFrame({"unused": list("aaaa"), "u": [0, 0, 1, 1], "v": [0, 1, 0, 1]})
    ax = plot_partition(DecisionTreeClassifier().fit(X, list("abbb")), X, list("abbc"))
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("u", "v")
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["a", "b", "not a class of the tree"]


def test_what_cannot_be_a_partition_is_refused_before_a_figure_is_made(heart):
    with pytest.raises(ValueError, match="two columns"):
        plot_partition(heart, weald.read_table(HEART))
    X = pl.DataFrame({"kind": ["a", "b"], "size": [1, 1]})
    with pytest.raises(ValueError, match="'kind' holds categories"):
        plot_partition(DecisionTreeClassifier().fit(X, [0, 1]), X)
    with pytest.raises(ValueError, match="X has 2 rows but y has 1"):
        plot_partition(DecisionTreeClassifier().fit(np.eye(2), [0, 1]), np.eye(2), [0])
    assert not plt.get_fignums()
