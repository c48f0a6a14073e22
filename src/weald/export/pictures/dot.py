"""A tree in Graphviz's dot language."""

import os
from collections.abc import Sequence
from typing import Any

from weald.export.palette import INK, LINE, PAPER, tint
from weald.export.pictures.cards import BY_WEIGHT, Card, Cards, rules_for_picture
from weald.files import write_atomically

_MOST_SHARES = 3  # classes that a node lists
_LEAF_TINT = 0.35  # light enough for dark text


def export_graphviz(
    decision_tree: Any,
    out_file: Any = None,
    *,
    max_depth: int | None = None,
    feature_names: Sequence[str] | None = None,
    class_names: Sequence[str] | bool | None = None,
    label: str = "all",
    filled: bool = True,
    leaves_parallel: bool = False,
    impurity: bool = True,
    node_ids: bool = False,
    proportion: bool = False,
    rotate: bool = False,
    rounded: bool = True,
    special_characters: bool = False,
    precision: int | None = None,
    fontname: str = "helvetica",
    fill_colors: Sequence[Any] | None = None,
    fold: bool = True,
) -> str | None:
    """Write a tree in Graphviz's dot language. The arguments are scikit-learn's, and `fold`.

    Parameters
    ----------
    decision_tree : fitted estimator or Model
        A single tree, such as one of a forest's `estimators_`.
    out_file : path, open text file or None, default=None
        Where to write. None returns the text.
    max_depth : int or None, default=None
        How many levels to draw. None is all.
    feature_names : list of str or None, default=None
        Names to show for the columns, in place of their own.
    class_names : list of str or None, default=None
        Names to show for the classes, in the order of `classes_`.
    label : {"all", "root", "none"}, default="all"
        Which boxes name their figures.
    filled : bool, default=True
        Whether leaves are tinted by what they predict.
    leaves_parallel : bool, default=False
        Whether all leaves are drawn on one level.
    impurity : bool, default=True
        Whether a box shows its impurity.
    node_ids : bool, default=False
        Whether a box shows its node's number.
    proportion : bool, default=False
        Whether a box shows shares in place of counts.
    rotate : bool, default=False
        Whether the tree grows from left to right.
    rounded : bool, default=True
        Whether boxes have round corners.
    special_characters : bool, default=False
        Whether to print ≤ for <=. Names are never read as markup.
    precision : int or None, default=None
        The decimals of thresholds. None prints them exactly.
    fontname : str, default="helvetica"
        The typeface.
    fill_colors : list or None, default=None
        A Matplotlib colour for each class.
    fold : bool, default=True
        Whether a split whose leaves all predict one class is shown as one leaf.

    Returns
    -------
    str or None
        The dot source, unless it was written to `out_file`.

    Examples
    --------
    >>> import weald
    >>> X = [[1], [2], [7], [8]]
    >>> y = ["low", "low", "high", "high"]
    >>> tree = weald.DecisionTreeClassifier().fit(X, y)
    >>> weald.export_graphviz(tree).startswith("digraph")
    True
    """
    rules = rules_for_picture(decision_tree, feature_names, class_names, precision, fold)
    deck = Cards(rules, label, impurity, node_ids, proportion, fill_colors, special_characters)
    cards = deck.down_to(max_depth)
    font = f'fontname={_quoted(fontname)}, fontcolor="{INK}", color="{LINE}"'
    lines = [
        f"graph [rankdir={'LR' if rotate else 'TB'}, ordering=out]",
        f'node [shape=box, margin="0.15,0.08", fontsize=11, {font}]',
        f"edge [arrowsize=0.6, fontsize=10, {font}]",
    ]
    if deck.shows_weighted_shares:
        lines.append(f"graph [label={_quoted(BY_WEIGHT)}, fontsize=10, {font}]")
    for card in cards:
        lines.append(_node(card, filled, rounded))
        if card.parent is not None:
            padded = "\n".join(f"  {line}  " for line in card.test.split("\n"))  # or dot sets it against the line
            lines.append(f"{card.parent} -> {card.node} [label={_quoted(padded)}]")
    if leaves_parallel:
        lines.append("{rank=same; " + "; ".join(str(card.node) for card in cards if card.is_end) + "}")
    source = "digraph Tree {\n" + "".join(f"  {line};\n" for line in lines) + "}\n"
    if out_file is None:
        return source
    if isinstance(out_file, str | os.PathLike):
        write_atomically(out_file, source)
    else:
        out_file.write(source)
    return None


def _node(card: Card, filled: bool, rounded: bool) -> str:
    largest = sorted(card.bands, key=lambda band: -band.share)[:_MOST_SHARES]
    shares = [f"{band.name}: {band.text}" if band.name else band.text for band in card.bands if band in largest]
    text = "\n".join([card.title, card.facts, ", ".join(shares)]).rstrip("\n")
    style = "filled"
    if rounded:
        style += ",rounded"
    if card.is_cut:
        style += ",dashed"
    fill = tint(card.colour, _LEAF_TINT) if filled and card.is_leaf else PAPER
    return f'{card.node} [label={_quoted(text)}, style="{style}", fillcolor="{fill}"]'


def _quoted(text: str) -> str:
    """Quote text for dot. Graphviz reads both backslash escapes and HTML entities in a plain label."""
    return '"' + text.translate(str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;", "\n": "\\n"})) + '"'
