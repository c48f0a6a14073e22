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
    """Return a tree as dot source, or write that to `out_file`, a path or an open text file.

    The arguments are scikit-learn's, and `precision` and `fold` are as in `plot_tree`. `special_characters`
    prints ≤ for <=; names are never read as markup.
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
