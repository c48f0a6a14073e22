"""A rule list in words."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from weald.export.rules import Branch, Rules
from weald.model.model import Model
from weald.model.output import Output
from weald.model.rule_list import RuleCounts, alerting_nodes, counts_of
from weald.wording import counted, plain_text


def rule_paths(
    model: Model, feature_names: Sequence[str] | None = None, decimals: int | None = None
) -> list[tuple[Rules, list[Branch]]]:
    """For each rule, its tree and the way to the leaf that alerts. A test that blanks pass always says so."""
    paths, alerts = [], np.split(alerting_nodes(model), model.trees.node_starts[1:-1])
    for index in range(len(counts_of(model).caught)):
        tree = model.trees[index]
        tree = replace(tree, missing_in=tuple(tree.nodes["feature"].tolist()))
        alone = replace(model, trees=tree, kind="tree", output=Output(), rule_counts=None)
        words = Rules(alone, feature_names, decimals=decimals, fold=False)
        paths.append((words, words.path_to(int(alerts[index].argmax()))))
    return paths


def rule_texts(model: Model, feature_names: Sequence[str] | None = None, decimals: int | None = None) -> list[str]:
    """Such as "size > 4096 and (packer is UPX or missing)"."""

    def text(words: Rules, branch: Branch, is_alone: bool) -> str:
        condition = words.condition(branch)
        return f"({condition})" if words.test(branch).or_missing and not is_alone else condition

    paths = rule_paths(model, feature_names, decimals)
    return [" and ".join(text(words, branch, len(path) == 1) for branch in path) for words, path in paths]


def rule_table(counts: RuleCounts, texts: Sequence[str]) -> list[str]:
    rows = enumerate(zip(counts.caught, counts.false_alarms, texts, strict=True), 1)
    lines = (f"{i:>4}  {caught:>9,}  {alarms:>12,}  {text}" for i, (caught, alarms, text) in rows)
    return ["Rule    Catches  False alarms  If", *lines]


def rule_list_text(
    model: Model,
    feature_names: Sequence[str] | None = None,
    class_names: Sequence[str] | None = None,
    decimals: int | None = None,
) -> str:
    """One rule a line, after its counts."""
    counts, positive = counts_of(model), model.positive or 0
    labels = Rules(replace(model, kind="tree"), feature_names, class_names, fold=False).class_names[0]
    opening = f"Predicts {plain_text(model.target)} = " if model.target else "Predicts "
    if not counts.caught:
        return f"{opening}{labels[1 - positive]} for every row: no rule was found within the budget.\n"
    lines = [f"{opening}{labels[positive]} if any rule holds, and otherwise {labels[1 - positive]}.", ""]
    lines += rule_table(counts, rule_texts(model, feature_names, decimals))
    caught, alarms = sum(counts.caught), sum(counts.false_alarms)
    lines += [
        "",
        f"In training they caught {caught:,} of {counted(counts.n_positives, 'positive')} "
        f"({caught / counts.n_positives:.1%}), with {counted(alarms, 'false alarm')} among "
        f"{counted(counts.n_negatives, 'negative')} ({100 * alarms / counts.n_negatives:.2g}%).",
        "A row counts for the first rule that holds. On new rows, expect fewer catches and more false alarms:",
        f"the rules were chosen to keep within {100 * counts.max_fpr:.3g}% there on average, which is no guarantee.",
    ]
    return "\n".join(lines) + "\n"
