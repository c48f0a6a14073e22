"""A tree drawn with Matplotlib."""

import base64
import io
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import FancyBboxPatch, PathPatch, Rectangle
from matplotlib.path import Path
from matplotlib.text import Text

from weald.errors import InputError
from weald.export.palette import LINE, PAPER, QUIET, ink_on, tint
from weald.export.pictures.canvas import Canvas, free_axes, new_figure, text_width
from weald.export.pictures.cards import BY_WEIGHT, Card, Cards, rules_for_picture
from weald.export.pictures.tree_layout import (
    BAR_HEIGHT,
    ELBOW,
    LINE_HEIGHT,
    PADDING,
    SMALL_SIZE,
    SWATCH,
    TEST_SIZE,
    TITLE_SIZE,
    Box,
    TreeLayout,
)
from weald.export.tree_wording import Rules, check_count

_USUAL_LIMIT = (8, 32)  # levels and leaves, when no depth is asked for
_NOTEBOOK_LIMIT = (4, 16)
_HARD_LIMIT = (24, 256)
_POINTS_AN_INCH = 72
_PIXELS_A_POINT = 1.2  # in a notebook
_LEAF_TINT = 0.2
_TEXT_CLEARANCE = 4  # points


def plot_tree(
    decision_tree: Any,
    *,
    max_depth: int | None = None,
    feature_names: Sequence[str] | None = None,
    class_names: Sequence[str] | bool | None = None,
    label: str = "all",
    filled: bool = True,
    impurity: bool = True,
    node_ids: bool = False,
    proportion: bool = False,
    rounded: bool = True,
    precision: int | None = None,
    ax: Axes | None = None,
    fontsize: float | None = None,
    fill_colors: Sequence[Any] | None = None,
    fold: bool = True,
) -> list[Text]:
    """Draw a tree from left to right, with Matplotlib. The arguments are scikit-learn's, and `fold`.

    Parameters
    ----------
    decision_tree : fitted estimator or Model
        A single tree, such as one of a forest's `estimators_`.
    max_depth : int or None, default=None
        How many levels to draw. With None, a tree of over 32 leaves or 8 levels is cut short, and the picture says so.
    feature_names : list of str or None, default=None
        Names to show for the columns, in place of their own.
    class_names : list of str or None, default=None
        Names to show for the classes, in the order of `classes_`.
    label : {"all", "root", "none"}, default="all"
        Which boxes name their figures.
    filled : bool, default=True
        Whether leaves are tinted by what they predict.
    impurity : bool, default=True
        Whether a box shows its impurity.
    node_ids : bool, default=False
        Whether a box shows its node's number.
    proportion : bool, default=False
        Whether a box shows shares in place of counts.
    rounded : bool, default=True
        Whether boxes have round corners.
    precision : int or None, default=None
        The decimals of thresholds. None prints them exactly.
    ax : matplotlib.axes.Axes or None, default=None
        Where to draw, with the text shrunk to fit. None takes the current figure if it is empty and you gave it a size,
        and otherwise makes one of the size that the tree needs.
    fontsize : float or None, default=None
        The size of the text; in given axes, its upper limit.
    fill_colors : list or None, default=None
        A Matplotlib colour for each class.
    fold : bool, default=True
        Whether a split whose leaves all predict one class is shown as one leaf.

    Returns
    -------
    list of matplotlib.text.Text
        The title of each node.

    Examples
    --------
    >>> import weald
    >>> X = [[1], [2], [7], [8]]
    >>> y = ["low", "low", "high", "high"]
    >>> tree = weald.DecisionTreeClassifier().fit(X, y)
    >>> titles = weald.plot_tree(tree)
    >>> titles[0].figure.savefig("tree.png")
    """
    check_count("max_depth", max_depth)
    rules = rules_for_picture(decision_tree, feature_names, class_names, precision, fold)
    layout = _layout(Cards(rules, label, impurity, node_ids, proportion, fill_colors), _depth_to_draw(rules, max_depth))
    scale = None if fontsize is None else fontsize / TITLE_SIZE
    if (ax := ax or free_axes()) is None:
        ax = _fitted_axes(new_figure(), layout, scale or 1)
    return _draw(Canvas(ax, layout.width, layout.height, scale or np.inf), layout, filled, rounded)


def tree_html(fitted: Any) -> str:
    """The top of a tree as an image that a notebook can show. It leaves pyplot's figures alone."""
    rules = Rules(fitted)
    figure = Figure()
    png = io.BytesIO()
    layout = _layout(Cards(rules, impurity=False), _deepest_within(rules, *_NOTEBOOK_LIMIT))
    _draw(Canvas(_fitted_axes(figure, layout, 1), layout.width, layout.height), layout, filled=True, rounded=True)
    figure.savefig(png, format="png", dpi=2 * _POINTS_AN_INCH, facecolor=PAPER)
    width = _PIXELS_A_POINT * layout.width
    return (
        f'<img alt="The fitted tree" width="{width:.0f}" style="max-width: 100%; height: auto" '
        f'src="data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}">'
    )


def _leaves_by_depth(rules: Rules) -> list[int]:
    """How many branch ends the tree has if it is cut at depth 0, 1, ..."""
    return list(accumulate(rules.splits_by_level(), initial=1))


def _deepest_within(rules: Rules, levels: int, leaves: int) -> int:
    return sum(count <= leaves for count in _leaves_by_depth(rules)[1 : levels + 1])


def _depth_to_draw(rules: Rules, max_depth: int | None) -> int:
    if max_depth is None:
        return _deepest_within(rules, *_USUAL_LIMIT)
    deepest = _deepest_within(rules, *_HARD_LIMIT)
    if deepest < min(max_depth, len(_leaves_by_depth(rules)) - 1):
        raise InputError(
            f"a picture holds at most {_HARD_LIMIT[0]} levels and {_HARD_LIMIT[1]} leaves; "
            f"ask for a depth of {deepest} or less, or export the tree as text or dot"
        )
    return max_depth


def _layout(cards: Cards, depth: int) -> TreeLayout:
    n_levels = len(_leaves_by_depth(cards.rules)) - 1
    key = cards.key()
    if depth < n_levels:
        key.append(("", f"The first {depth} of {n_levels:,} levels; dashed boxes split further"))
    if cards.shows_weighted_shares:
        key.append(("", BY_WEIGHT))
    return TreeLayout(cards.down_to(depth), key)


def _fitted_axes(figure: Figure, layout: TreeLayout, scale: float) -> Axes:
    figure.set_layout_engine("none")
    figure.set_size_inches(layout.width * scale / _POINTS_AN_INCH, layout.height * scale / _POINTS_AN_INCH)
    return figure.add_axes((0, 0, 1, 1))


def _draw(canvas: Canvas, layout: TreeLayout, filled: bool, rounded: bool) -> list[Text]:
    for x, y, colour, text in layout.key:
        if colour:
            canvas.on.add_artist(Rectangle((x, y - SWATCH / 2), SWATCH, SWATCH, facecolor=colour, linewidth=0))
            canvas.write(x + (SWATCH + PADDING), y, text, TEST_SIZE)
        else:
            canvas.write(x, y, text, TEST_SIZE, color=QUIET)
    titles = []
    for card in layout.cards:
        box = layout.boxes[card.node]
        if card.parent is not None:
            _draw_branch(canvas, layout.boxes[card.parent], box, card.test)
        _draw_bar(canvas, card, box, _draw_frame(canvas, card, box, filled, rounded))
        titles.append(_write_card(canvas, card, box, layout.is_flat(card)))
    return titles


def _draw_branch(canvas: Canvas, parent: Box, child: Box, test: str) -> None:
    """Draw an elbow, with a gap in it for the test."""
    bend = parent.right + ELBOW
    y = child.middle
    centre = (bend + child.left) / 2
    half = text_width(test, TEST_SIZE) / 2 + _TEXT_CLEARANCE
    elbow = Path([(parent.right, parent.middle), (bend, parent.middle), (bend, y), (centre - half, y)])
    path = Path.make_compound_path(elbow, Path([(centre + half, y), (child.left, y)]))
    canvas.on.add_artist(PathPatch(path, fill=False, edgecolor=LINE, linewidth=1, joinstyle="round"))
    canvas.write(centre, y, test, TEST_SIZE, ha="center", va="center")


def _draw_frame(canvas: Canvas, card: Card, box: Box, filled: bool, rounded: bool) -> FancyBboxPatch:
    shape: Any = (
        (box.left, box.top),
        box.width,
        box.height,
        "round,pad=0,rounding_size=4" if rounded else "square,pad=0",
    )
    fill = tint(card.colour, _LEAF_TINT) if filled and card.is_leaf else PAPER
    inside = FancyBboxPatch(*shape, facecolor=fill, linewidth=0)
    edge = FancyBboxPatch(*shape, fill=False, edgecolor=QUIET if card.is_cut else LINE, linewidth=0.8, zorder=2)
    edge.set_linestyle((0, (3, 2)) if card.is_cut else "solid")
    canvas.on.add_artist(inside)
    canvas.on.add_artist(edge)
    return inside


def _draw_bar(canvas: Canvas, card: Card, box: Box, frame: FancyBboxPatch) -> None:
    """Draw the foot of a card: the class shares, each with its figure where that fits."""
    left = box.left
    top = box.top + box.height - BAR_HEIGHT
    for band in card.bands:
        width = band.share * box.width
        patch = Rectangle((left, top), width, BAR_HEIGHT, facecolor=band.colour, linewidth=0)
        canvas.on.add_artist(patch).set_clip_path(frame)
        if width > text_width(band.text, SMALL_SIZE) + _TEXT_CLEARANCE:
            colour = ink_on(band.colour)
            canvas.write(left + width / 2, top + BAR_HEIGHT / 2, band.text, SMALL_SIZE, ha="center", color=colour)
        left += width


def _write_card(canvas: Canvas, card: Card, box: Box, is_flat: bool) -> Text:
    left = box.left + PADDING
    baseline = box.top + LINE_HEIGHT + 0.5
    if is_flat:
        canvas.write(box.right - PADDING, baseline, card.facts, SMALL_SIZE, color=QUIET, ha="right", va="baseline")
    else:
        canvas.write(left, baseline + LINE_HEIGHT, card.facts, SMALL_SIZE, color=QUIET, va="baseline")
    return canvas.write(left, baseline, card.title, TITLE_SIZE, weight="bold", va="baseline")
