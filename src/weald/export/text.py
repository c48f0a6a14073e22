"""A tree as lines of text."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal

from weald.errors import InputError
from weald.export.legends import legend_block
from weald.export.rule_list import rule_list_text
from weald.export.tree_wording import Rules, check_count
from weald.export.values import number_text
from weald.model.model import as_model

_COURSE_DECIMALS = 3


def export_text(
    decision_tree: Any,
    *,
    feature_names: Sequence[str] | None = None,
    class_names: Sequence[str] | None = None,
    max_depth: int | None = 10,
    spacing: int = 3,
    decimals: int | None = None,
    show_weights: bool = False,
    fold: bool | None = None,
    style: Literal["sklearn", "course"] = "sklearn",
) -> str:
    """Write a tree's or a rule list's rules as text. The arguments are scikit-learn's, `fold` and `style`.

    Parameters
    ----------
    decision_tree : fitted estimator or Model
        A single tree, or a rule list. To a rule list only the names and `decimals` apply.
    feature_names : list of str or None, default=None
        Names to show for the columns, in place of their own.
    class_names : list of str or None, default=None
        Names to show for the classes, in the order of `classes_`.
    max_depth : int or None, default=10
        How many levels to print. None is all.
    spacing : int, default=3
        How far each level is indented.
    decimals : int or None, default=None
        The decimals of thresholds. None prints them exactly, or with three in the course style.
    show_weights : bool, default=False
        Whether a leaf shows the weight of each class.
    fold : bool or None, default=None
        Whether a split whose leaves all predict one class is printed as one leaf. None is True, except in the course
        style.
    style : {"sklearn", "course"}, default="sklearn"
        scikit-learn's layout, or one line for each branch.

    Returns
    -------
    str
        The rules.

    Examples
    --------
    >>> import weald
    >>> X = [[1], [2], [7], [8]]
    >>> y = ["low", "low", "high", "high"]
    >>> tree = weald.DecisionTreeClassifier().fit(X, y)
    >>> print(weald.export_text(tree, feature_names=["size"]), end="")
    |--- size <= 4.5
    |   |--- class: low
    |--- size > 4.5
    |   |--- class: high
    """
    check_count("max_depth", max_depth)
    check_count("spacing", spacing, least=1)
    if (model := as_model(decision_tree)).kind == "rules":
        return rule_list_text(model, feature_names, class_names, decimals)
    if style == "course":
        decimals = _COURSE_DECIMALS if decimals is None else decimals
        rules = Rules(decision_tree, feature_names, class_names, decimals, bool(fold))
        return course_text(rules, max_depth) + _legend(rules, max_depth, feature_names)
    if style != "sklearn":
        raise InputError(f'style is "sklearn" or "course", not {style!r}')
    rules = Rules(decision_tree, feature_names, class_names, decimals, fold is None or fold)
    indent = "|" + " " * spacing
    twig = "|" + "-" * spacing
    tree = "".join(f"{indent * depth}{twig} {text}\n" for depth, text in _lines(rules, max_depth, show_weights))
    return tree + _legend(rules, max_depth, feature_names)


def _legend(rules: Rules, max_depth: int | None, feature_names: Sequence[str] | None) -> str:
    if not rules.model.schema.texts:
        return ""
    tested = rules.tested(None if max_depth is None else max_depth + 1)
    return "".join(f"{line}\n" for line in legend_block(rules.model.schema, tested, feature_names))


def course_text(rules: Rules, max_depth: int | None = None) -> str:
    """Word a tree in one line a branch, `>` before `<`, with the verdict on the line of the branch that ends in it."""
    heading = "Class" if rules.class_names else "Value"
    lines = [f"{heading}: {rules.verdict(0)}\n"] if rules.is_end[0] else []
    for branch in rules.branches(None if max_depth is None else max_depth + 1, right_first=True):
        test = rules.test(branch)
        if test.operator == "<=":
            test = test._replace(operator="<")
        line = f"{rules.name(branch.parent)} {test}"
        if rules.is_end[branch.node]:
            line += f" -> {heading}: {rules.verdict(branch.node)}"
        elif max_depth is not None and branch.depth > max_depth:
            line += f" -> {_truncated(rules, branch.node)}"
        lines.append(f"{'| ' * (branch.depth - 1)}{line}\n")
    return "".join(lines)


def _lines(rules: Rules, max_depth: int | None, show_weights: bool) -> Iterator[tuple[int, str]]:
    if rules.is_end[0]:
        yield 0, _leaf_text(rules, 0, show_weights)
    for branch in rules.branches(None if max_depth is None else max_depth + 1):
        yield branch.depth - 1, rules.condition(branch)
        if rules.is_end[branch.node]:
            yield branch.depth, _leaf_text(rules, branch.node, show_weights)
        elif max_depth is not None and branch.depth > max_depth:
            yield branch.depth, _truncated(rules, branch.node)


def _leaf_text(rules: Rules, node: int, show_weights: bool) -> str:
    if rules.model.hazard:
        return rules.verdict(node)
    if not rules.class_names:
        return f"value: [{rules.verdict(node)}]"
    verdict = f"class: {rules.verdict(node)}"
    if not show_weights:
        return verdict
    weights = rules.scores[node] * rules.table.weighted_n_node_samples[node]
    listed = ", ".join(number_text(float(f"{weight:.9g}")) for weight in weights)
    return f"weights: [{listed}] {verdict}"


def _truncated(rules: Rules, node: int) -> str:
    """Word a branch that is cut short. Its depth is in levels of nodes, as scikit-learn counts."""
    return f"truncated branch of depth {len(rules.splits_by_level(node)) + 1}"
