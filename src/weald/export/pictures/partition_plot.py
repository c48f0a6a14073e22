"""The rectangles into which a tree on two columns cuts the plane."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import LinearSegmentedColormap, Normalize, to_hex
from matplotlib.ticker import FuncFormatter, MaxNLocator

from weald.arrays import Array
from weald.data.encoding import as_dense
from weald.errors import InputError
from weald.export.palette import LINE, OTHER, PAPER, QUIET, RAMP, tint
from weald.export.pictures.canvas import VERBATIM, free_axes, new_figure
from weald.export.pictures.cards import class_key, colours_for, rules_for_picture, shortened, target_name
from weald.export.tree_wording import Rules
from weald.export.values import value_text
from weald.wording import counted

_MARKERS = "osD^vPXh<>p"
_THIN = 0.008  # of the picture's width or height: the lines on both sides would hide such a strip
_MARGIN = 0.05  # of the points' range, as Matplotlib leaves
_CLASS_TINT = 0.2
_STRIP_TINT = 0.7
_POINT_AREAS = 5, 44  # in square points, for very many rows and for few
_MOST_VECTOR_POINTS = 5000  # more would make a PDF or SVG slow to open


def plot_partition(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    feature_names: Sequence[str] | None = None,
    class_names: Sequence[str] | None = None,
    colors: Sequence[Any] | None = None,
    limits: Sequence[Sequence[float]] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw rows as points over the rectangles into which a tree cuts the plane.

    Parameters
    ----------
    model : fitted estimator or Model
        A tree that splits on at most two columns, of numbers or times.
    X : frame or array
        Rows with the columns that the model was fitted on.
    y : array-like or None, default=None
        The rows' targets, which colour the points.
    feature_names : list of str or None, default=None
        Names to show for the columns, in place of their own.
    class_names : list of str or None, default=None
        Names to show for the classes, in the order of `classes_`.
    colors : list or None, default=None
        A Matplotlib colour for each class.
    limits : tuple or None, default=None
        `((left, right), (bottom, top))`. None is a little larger than the points.
    ax : matplotlib.axes.Axes or None, default=None
        Where to draw. None makes a figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn in.

    Examples
    --------
    >>> import weald
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> tree = weald.DecisionTreeClassifier(max_depth=2).fit(X[:, 2:], y)
    >>> weald.plot_partition(tree, X[:, 2:], y).figure.savefig("plane.png")
    """
    rules = rules_for_picture(model, feature_names, class_names, None, fold=False)
    columns = _two_columns(rules)
    matrix = rules.model.encode(X)
    points = np.asarray(as_dense(matrix[:, columns]), float)
    truth = None if y is None else np.asarray(y).ravel()
    if truth is not None and len(truth) != len(points):
        raise InputError(f"X has {len(points):,} rows but y has {len(truth):,}")
    is_shown = np.isfinite(points).all(axis=1)
    points = points[is_shown]
    truth = None if truth is None else truth[is_shown]
    frame = _frame(points, limits)
    colours = colours_for(rules, colors, "colors")
    leaves, boxes, cuts = _partition(rules, columns, frame)

    ax = ax or free_axes() or _new_axes()
    if rules.class_names:
        _draw_boxes(ax, boxes, [colours[index] for index in rules.verdicts[leaves, 0]], frame, _CLASS_TINT)
        _draw_classes(ax, rules, points, truth, colours)
    else:
        _draw_boxes(ax, boxes, _draw_numbers(ax, rules, points, truth, leaves), frame, 1)
    ax.add_collection(LineCollection(cuts, colors=QUIET, linewidths=0.7, zorder=1.5, label="_cuts"))
    _label_axes(ax, rules, columns, frame, n_hidden=len(is_shown) - len(points))
    return ax


def _new_axes() -> Axes:
    figure = new_figure()
    figure.set(size_inches=(6.2, 6.2), layout_engine="constrained")
    return figure.add_subplot()


def _two_columns(rules: Rules) -> list[int]:
    table = rules.table
    columns = rules.model.schema.inputs.columns
    used = np.unique(table.feature[~table.is_leaf]).tolist()
    if dates := [rules.column_name(j) for j in used if j in rules.model.schema.derived]:
        raise InputError(f"this tree asks for calendar parts of {dates[0]!r}, which make no axis; use plot_tree")
    if table.n_outputs > 1 or len(used) > 2 or len(columns) < 2:
        raise InputError(
            f"plot_partition needs a tree on two columns with one target, but this one splits on {len(used)} of "
            f"{len(columns)} columns and has {table.n_outputs}; fit it on two, or use plot_tree"
        )
    spare = sorted(set(range(len(columns))) - set(used), key=lambda j: (columns[j].kind == "category", j))
    chosen = sorted([*used, *spare][:2])
    if unordered := [rules.column_name(j) for j in chosen if columns[j].kind == "category"]:
        raise InputError(f"column {unordered[0]!r} holds categories, which make no axis; use plot_tree")
    return chosen


def _frame(points: Array, limits: Sequence[Sequence[float]] | None) -> Array:
    """Choose the picture's box. Like every box here, it has for each of the two axes, its low and its high end."""
    if limits is not None:
        frame = np.array(limits, float)
        if frame.shape != (2, 2) or not np.isfinite(frame).all() or (np.diff(frame) <= 0).any():
            raise InputError(f"limits must be ((left, right), (bottom, top)), each rising, not {limits!r}")
        return frame
    if not len(points):
        raise InputError("no row of X has a finite value in both columns, so there is nothing to draw")
    low = points.min(axis=0)
    high = points.max(axis=0)
    margin = _MARGIN * np.where(high > low, high - low, np.maximum(np.abs(low), 1))
    return np.column_stack([low - margin, high + margin])


def _partition(rules: Rules, columns: list[int], frame: Array) -> tuple[list[int], Array, list[Array]]:
    """The leaves within the frame, their boxes, and each split's line from side to side of its own box."""
    table = rules.table
    leaves = []
    boxes = []
    cuts = []
    stack = [(0, frame)]
    while stack:
        node, box = stack.pop()
        if table.is_leaf[node]:
            leaves.append(node)
            boxes.append(box)
            continue
        axis = columns.index(table.feature[node])
        threshold = table.threshold[node]
        low, high = box[axis]
        left = box.copy()
        right = box.copy()
        cut = box.copy()
        left[axis, 1] = right[axis, 0] = cut[axis] = min(max(threshold, low), high)
        if threshold >= low:
            stack.append((table.children_left[node], left))
        if threshold < high:
            stack.append((table.children_right[node], right))
        if low <= threshold < high:
            cuts.append(cut.T)
    return leaves, np.array(boxes), cuts


def _draw_boxes(ax: Axes, boxes: Array, colours: list[str], frame: Array, strength: float) -> None:
    corners = np.stack([boxes[:, 0, [0, 1, 1, 0]], boxes[:, 1, [0, 0, 1, 1]]], axis=2)
    tints = {colour: tint(colour, strength) for colour in set(colours)}
    fills = [tints[colour] for colour in colours]
    ax.add_collection(PolyCollection(list(corners), facecolors=fills, linewidths=0, zorder=1, label="_leaves"))
    # Thin strips again, over the lines and with an outline, which is visible however thin they are.
    thin = np.flatnonzero((np.diff(boxes) < _THIN * np.diff(frame)).any(axis=(1, 2)))
    strong = [tint(colours[index], max(strength, _STRIP_TINT)) for index in thin]
    ax.add_collection(PolyCollection(list(corners[thin]), color=strong, linewidths=1.2, zorder=1.6, label="_strips"))


def _point_style(n_points: int) -> dict[str, Any]:
    """Choose the look of the points, which shrink from about 250 rows on."""
    size = float(np.clip(900 / np.sqrt(n_points + 1) - 12, *_POINT_AREAS))
    return {"s": size, "linewidths": size / 60, "zorder": 3, "rasterized": n_points > _MOST_VECTOR_POINTS}


def _draw_classes(ax: Axes, rules: Rules, points: Array, truth: Array | None, colours: list[str]) -> None:
    """Draw the points and the legend of a classifier. Classes differ in their marker too, for print in grey."""
    colour_of = dict(zip(rules.model.classes.tolist(), colours, strict=True))
    key = class_key(rules, colours)
    style = _point_style(len(points))
    painted = np.array([colour_of.get(label, "") for label in truth.tolist()] if truth is not None else [])
    handles = []
    for (colour, _), marker in zip(key, cycle(_MARKERS)):
        own = points[:0] if truth is None else points[painted == colour]
        handles.append(ax.scatter(*own.T, color=colour, marker=marker, edgecolors=PAPER, **style))
    if len(unknown := points if truth is None else points[painted == ""]):
        handles.append(ax.scatter(*unknown.T, color=PAPER, edgecolors=QUIET, **style))
        key.append((OTHER, "rows" if truth is None else "not a class of the tree"))
    place: dict[str, Any] = {"loc": "lower left", "bbox_to_anchor": (0, 1), "borderaxespad": 0.2, "borderpad": 0.2}
    to_full_size = np.sqrt(max(_POINT_AREAS) / style["s"])
    spacing: dict[str, Any] = {"handletextpad": 0.1, "columnspacing": 1, "markerscale": to_full_size}
    legend = ax.legend(handles, ["class"] * len(key), ncols=4, frameon=False, **place, **spacing)
    for text, (_, name) in zip(legend.get_texts(), key, strict=True):
        text.set(text=name, **VERBATIM)


def _draw_numbers(ax: Axes, rules: Rules, points: Array, truth: Array | None, leaves: list[int]) -> list[str]:
    """Draw the points and the colour bar of a regression, and return the leaves' colours."""
    predictions = rules.verdicts[leaves, 0]
    values = predictions if truth is None else np.append(predictions, truth.astype(float))
    scale = ScalarMappable(Normalize(np.nanmin(values), np.nanmax(values)), LinearSegmentedColormap.from_list("", RAMP))
    fills = QUIET if truth is None else scale.to_rgba(truth.astype(float))
    ax.scatter(points[:, 0], points[:, 1], color=fills, edgecolors=PAPER, **_point_style(len(points)))
    bar = ax.figure.colorbar(scale, ax=ax, aspect=30)
    bar.set_label(target_name(rules, "value"), **VERBATIM)
    bar.ax.spines[:].set_visible(False)
    return [to_hex(colour) for colour in scale.to_rgba(predictions)]


def _label_axes(ax: Axes, rules: Rules, columns: list[int], frame: Array, n_hidden: int) -> None:
    ax.set(xlim=frame[0], ylim=frame[1])
    ax.spines[:].set_color(LINE)
    ax.tick_params(color=LINE, labelcolor=QUIET)
    note = f"\n(not shown: {counted(n_hidden, 'row')} with a missing or infinite value)" if n_hidden else ""
    for axis, position, suffix in zip((ax.xaxis, ax.yaxis), columns, (note, ""), strict=True):
        axis.set_label_text(shortened(rules.column_name(position)) + suffix, **VERBATIM)
        if (column := rules.model.schema.columns[position]).kind != "number":
            axis.set_major_locator(MaxNLocator(4, integer=True))
            axis.set_major_formatter(FuncFormatter(lambda x, _, of=column: value_text(of, x).replace(" ", "\n")))
