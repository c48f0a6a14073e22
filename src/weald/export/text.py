"""A tree as lines of text."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from weald.export.rules import Rules
from weald.export.values import number_text


def export_text(
    decision_tree: Any,
    *,
    feature_names: Sequence[str] | None = None,
    class_names: Sequence[str] | None = None,
    max_depth: int | None = 10,
    spacing: int = 3,
    decimals: int | None = None,
    show_weights: bool = False,
    fold: bool = True,
) -> str:
    """The rules of a tree, laid out as scikit-learn's `export_text` does.

    Thresholds have the fewest digits that route the training rows as the model does, unless `decimals` is
    given. With `fold`, a fork whose leaves all give one class is one line. `max_depth=None` prints all.
    """
    rules = Rules(decision_tree, feature_names, class_names, decimals, fold)
    return "".join(
        f"{('|' + ' ' * spacing) * depth}|{'-' * spacing} {text}\n"
        for depth, text in _lines(rules, max_depth, show_weights)
    )


def _lines(rules: Rules, max_depth: int | None, show_weights: bool) -> Iterator[tuple[int, str]]:
    if rules.is_end[0]:
        yield 0, _leaf_text(rules, 0, show_weights)
    for branch in rules.branches(None if max_depth is None else max_depth + 1):
        yield branch.depth - 1, rules.condition(branch)
        if rules.is_end[branch.node]:
            yield branch.depth, _leaf_text(rules, branch.node, show_weights)
        elif max_depth is not None and branch.depth > max_depth:
            yield branch.depth, f"truncated branch of depth {_height(rules, branch.node)}"


def _leaf_text(rules: Rules, node: int, show_weights: bool) -> str:
    if not rules.class_names:
        return f"value: [{rules.verdict(node)}]"
    weights = rules.table.predictions[node] * rules.table.weighted_n_node_samples[node]
    listed = ", ".join(number_text(float(f"{weight:.9g}")) for weight in weights) if show_weights else ""
    return f"weights: [{listed}] " * show_weights + f"class: {rules.verdict(node)}"


def _height(rules: Rules, node: int) -> int:
    """In levels of nodes, as scikit-learn counts."""
    height, nodes = 1, np.array([node])
    while len(forks := nodes[~rules.is_end[nodes]]):
        height, nodes = (
            height + 1,
            np.append(rules.table.children_left[forks], rules.table.children_right[forks]),
        )
    return height
