"""What the parameters mean that several public names share. `help` shows each under every name that takes it."""

import inspect
import re
from typing import Any

_MEANINGS = {
    "n_estimators": "how many trees.",
    "criterion": '"gini", "entropy" or "log_loss"; for numbers "squared_error", "absolute_error" or "poisson".',
    "splitter": '"best" weighs every threshold of a column, and "random" draws one.',
    "max_depth": "the most levels below the root.",
    "min_samples_split": "the fewest rows of a node that is split, as a number or a share.",
    "min_samples_leaf": "the fewest rows in a leaf, as a number or a share.",
    "min_weight_fraction_leaf": "the least share of the weight in a leaf.",
    "max_features": 'how many columns a node looks at: a number, a share, "sqrt", "log2" or None for all.',
    "max_leaf_nodes": "the most leaves; the best splits are then made first.",
    "min_impurity_decrease": "the least that a split must take off the tree's mean impurity.",
    "bootstrap": "whether each tree draws its rows with replacement, or takes them all.",
    "max_samples": "how many rows a tree draws, as a number or a share.",
    "oob_score": "True, or a metric, scores each row by the trees that did not draw it, as `oob_score_`.",
    "warm_start": "whether the next `fit` keeps the trees and adds to them.",
    "verbose": "above 0, `fit` reports its progress.",
    "class_weight": 'a weight for each class, or "balanced"; a forest also takes "balanced_subsample".',
    "ccp_alpha": 'how strongly to prune. A single tree also takes "cv", to choose that by cross-validation.',
    "monotonic_cst": "for each column: 1 if predictions may only rise with it, -1 if only fall, else 0.",
    "categorical_features": "names, positions or a mask of categories, besides a frame's text and category columns.",
    "text_features": 'the columns whose words to learn: names, "auto" for those whose words tell something, or None.',
    "lookahead": "how many splits to weigh by the subtree that each leads to. It needs a limit on depth or leaves.",
    "random_state": "the seed.",
    "n_jobs": "how many threads; -1 is all cores. It changes no result.",
    "model": "a fitted estimator, or what `load` returns.",
    "decision_tree": "a fitted or loaded tree, or one of a forest's `estimators_`.",
    "X": "a table or matrix with the columns that the model was fitted on.",
    "y": "the rows' true answers.",
    "y_true": "the true labels.",
    "y_pred": "the predicted labels.",
    "target": "the column to predict.",
    "path": "the file.",
    "feature_names": "names to show for the columns, in place of their own.",
    "class_names": "names to show for the classes, in the order of `classes_`.",
    "spacing": "how far each level is indented.",
    "show_weights": "whether a leaf shows the weight of each class.",
    "label": 'which boxes name their figures: "all", "root" or "none".',
    "filled": "whether leaves are tinted by what they predict.",
    "fill_colors": "a Matplotlib colour for each class.",
    "rounded": "whether boxes have round corners.",
    "impurity": "whether a box shows its impurity.",
    "node_ids": "whether a box shows its number.",
    "proportion": "whether a box shows shares in place of counts.",
    "leaves_parallel": "whether all leaves are drawn level.",
    "rotate": "whether the tree grows from left to right.",
    "fontname": "the typeface.",
    "ax": "the Matplotlib axes to draw in.",
}


def add_parameters(public: Any) -> None:
    """Complete a class's or function's docstring with those of its parameters that it does not explain itself."""
    if inspect.isclass(public) and issubclass(public, Exception):  # which has no signature
        return
    text = inspect.cleandoc(public.__doc__ or "")
    lines = [
        f"{name}: {_MEANINGS[name]}"
        for name in inspect.signature(public).parameters
        if name in _MEANINGS and not re.search(rf"(?m)`{name}[`=]|^(\w+, )*{name}(, \w+)*:", text)
    ]
    public.__doc__ = "\n\n".join([text, "\n".join(lines)]).strip()
