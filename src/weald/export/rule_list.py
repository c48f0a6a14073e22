"""A rule list in words."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from weald.export.legends import legend_block
from weald.export.tree_wording import Branch, Rules
from weald.model.conditions import IsMissing
from weald.model.model import Model
from weald.model.output import Output
from weald.model.rule_list import RuleCounts, alerting_nodes, counts_of
from weald.wording import counted, plain_text


def rule_paths(
    model: Model, feature_names: Sequence[str] | None = None, decimals: int | None = None
) -> list[tuple[Rules, list[Branch]]]:
    """For each rule, its tree and the tests on the way to the leaf that alerts, of which none implies another.

    A test that missing values pass always says so.
    """
    paths = []
    alerts = np.split(alerting_nodes(model), model.trees.node_starts[1:-1])
    for index in range(len(counts_of(model).caught)):
        tree = model.trees[index]
        tree = replace(tree, missing_in=tuple(tree.nodes["feature"].tolist()))
        alone = replace(model, trees=tree, kind="tree", output=Output(), rule_counts=None)
        words = Rules(alone, feature_names, decimals=decimals, fold=False)
        paths.append((words, _without_implied(words, words.path_to(int(alerts[index].argmax())))))
    return paths


def _without_implied(words: Rules, path: list[Branch]) -> list[Branch]:
    """Reduce a path to the fewest tests that let the same rows pass."""
    by_column: dict[int, list[Branch]] = {}
    for branch in path:
        by_column.setdefault(int(words.table.feature[branch.parent]), []).append(branch)
    tests = {j: _of_one_column(words, j, branches) for j, branches in by_column.items()}
    schema = words.model.schema
    for source in {schema.source_of(j) for j in tests.keys() & schema.derived.keys()}:
        tests |= _of_one_source(words, {j: tests[j] for j in tests if schema.source_of(j) == source})
    return [test for column in tests.values() for test in column]


def _of_one_source(words: Rules, tests: dict[int, list[Branch]]) -> dict[int, list[Branch]]:
    """Simplify the tests of columns that are missing together: if one needs a value, no other need say "or missing"."""
    schema = words.model.schema
    if all(test.takes_missing for own in tests.values() for test in own):
        return tests
    if any(words.test(test).operator == "is missing" for own in tests.values() for test in own):
        return tests
    for j in tests.keys() & schema.derived.keys():
        if not schema.derived[j].recipe.is_missing_only_with_source(schema.columns[j]):
            return tests
    on_values = {}
    for j, own in tests.items():
        on_values[j] = [replace(test, takes_missing=False) for test in own if not _asks_if_missing(words, test)]
    return on_values if any(on_values.values()) else tests


def _of_one_column(words: Rules, j: int, branches: list[Branch]) -> list[Branch]:
    """Reduce a column's tests to one set of labels, or at most one bound on each side."""
    takes_missing = all(branch.takes_missing for branch in branches)
    on_values = [branch for branch in branches if not _asks_if_missing(words, branch)]
    if (levels := branches[-1].levels) is not None:  # those that pass every test so far
        passing = set(levels)
        others = tuple(code for code in range(len(words.model.schema.columns[j].categories)) if code not in passing)
        merged = replace((on_values or branches)[-1], levels=levels, other_levels=others, takes_missing=takes_missing)
        return [merged] if levels or takes_missing else branches  # only all the tests show that no row passes
    if only_missing := [branch for branch in branches if branch.takes_missing and branch not in on_values]:
        return only_missing[:1] if takes_missing else branches
    if not on_values:
        return branches[:1]
    by_threshold = sorted(on_values, key=lambda branch: words.table.threshold[branch.parent])
    lower_bounds = [branch for branch in by_threshold if not branch.is_left]
    upper_bounds = [branch for branch in by_threshold if branch.is_left]
    return [replace(bound, takes_missing=takes_missing) for bound in lower_bounds[-1:] + upper_bounds[:1]]


def _asks_if_missing(words: Rules, branch: Branch) -> bool:
    return isinstance(words.table.condition(branch.parent), IsMissing)


def rule_texts(model: Model, feature_names: Sequence[str] | None = None, decimals: int | None = None) -> list[str]:
    """Word each rule, such as "size > 4096 and (packer is UPX or missing)"."""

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
    """Word a rule list, with one rule a line after its counts."""
    counts = counts_of(model)
    positive = model.positive or 0
    labels = Rules(replace(model, kind="tree"), feature_names, class_names, fold=False).class_names[0]
    opening = f"Predicts {plain_text(model.target)} = " if model.target else "Predicts "
    if not counts.caught:
        return f"{opening}{labels[1 - positive]} for every row: no rule was found within the budget.\n"
    lines = [f"{opening}{labels[positive]} if any rule holds, and otherwise {labels[1 - positive]}.", ""]
    lines += rule_table(counts, rule_texts(model, feature_names, decimals))
    if legend := legend_block(model.schema, model.trees.nodes["feature"].tolist(), feature_names):
        lines += [*legend, "Each training row was counted with points that were learned without it."]
    caught = sum(counts.caught)
    alarms = sum(counts.false_alarms)
    lines += [
        "",
        f"In training they caught {caught:,} of {counted(counts.n_positives, 'positive')} "
        f"({caught / counts.n_positives:.1%}), with {counted(alarms, 'false alarm')} among "
        f"{counted(counts.n_negatives, 'negative')} ({100 * alarms / counts.n_negatives:.2g}%).",
        "A row counts for the first rule that holds. On new rows, expect fewer catches and more false alarms:",
        f"the rules were chosen to keep within {100 * counts.max_fpr:.3g}% there on average, which is no guarantee.",
    ]
    return "\n".join(lines) + "\n"
