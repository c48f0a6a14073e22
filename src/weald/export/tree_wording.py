"""One tree in words. Text, pictures and the report all take their wording from here."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from weald.arrays import Array
from weald.data.schema import Column
from weald.errors import InputError
from weald.export.recipes import emitter_of
from weald.export.values import value_text
from weald.model.conditions import InSet, IsMissing, left_levels
from weald.model.hazard import time_text
from weald.model.model import as_model, hazard_of
from weald.wording import plain_text

_MOST_NEVER_NEGATED = 3  # labels; up to so many read more easily as "in {a, b, c}" than as "not in {d}"


@dataclass(frozen=True)
class Branch:
    """The way from a split to one of its children."""

    parent: int
    node: int
    depth: int  # of the child
    is_left: bool
    levels: tuple[int, ...] | None  # for a category: the codes that can take this way ...
    other_levels: tuple[int, ...] | None  # ... and those that can take the other
    takes_missing: bool


class Phrase(NamedTuple):
    """What a branch says of its column, such as "<= 54", "is missing" or "in {a, b} or missing"."""

    operator: Literal[
        "<=", "<", "≤", ">", "is", "is not", "in", "not in", "is missing", "is not missing", "has", "lacks"
    ]
    operand: str = ""
    or_missing: bool = False

    def __str__(self) -> str:
        text = f"{self.operator} {self.operand}" if self.operand else self.operator
        return f"{text} or missing" if self.or_missing else text


class Rules:
    """The wording of one tree's splits and verdicts.

    `fold` shows a split as a leaf where all below it give one class. `decimals` fixes those of thresholds.
    """

    def __init__(
        self,
        fitted: Any,
        feature_names: Sequence[str] | None = None,
        class_names: Sequence[str] | None = None,
        decimals: int | None = None,
        fold: bool = True,
    ) -> None:
        check_count("the number of decimals", decimals)
        self.model = model = as_model(fitted)
        if model.kind == "rules":
            raise InputError("this is a rule list, which has no picture; print it with export_text")
        if model.kind != "tree":
            raise InputError("this is a forest; show one of its trees, such as forest.estimators_[0]")
        self.table = model.tree()
        self.decimals = decimals
        self._names = names = None if feature_names is None else list(feature_names)
        if names is not None and len(names) != len(model.schema.names):
            raise InputError(f"feature_names must contain {len(model.schema.names)} elements, got {len(names)}")
        self.class_names = _class_names(model.classes_by_output, class_names)
        self.is_end = self.table.is_leaf
        if fold and self.class_names:
            agrees, below = self.table.fold(self.verdicts)
            self.is_end = agrees & (below == self.verdicts).all(axis=1)

    @cached_property
    def raw_scores(self) -> Array:
        return self.model.output.raw_scores(self.table.predictions.copy())

    @cached_property
    def scores(self) -> Array:
        """What the model would give at each node if it were a leaf. Nodes by `n_values`."""
        return self.model.output.linked(self.raw_scores)

    @cached_property
    def verdicts(self) -> Array:
        """The index of the class that each node gives, or its number. Nodes by outputs."""
        if not self.model.task.has_classes:
            return self.scores
        if self.table.n_outputs > 1:
            return np.asarray(self.table.value.argmax(axis=2))
        return self.model.class_indexes_from_raw(self.raw_scores)[:, None]

    @cached_property
    def survivals(self) -> Array:
        """Each node's probability of no event by the first horizon. A split's is the mean over its rows."""
        weights = self.table.weighted_n_node_samples
        totals = weights * (1 - hazard_of(self.model).event_probabilities(self.raw_scores)[:, 0])
        for split in np.flatnonzero(~self.table.is_leaf)[::-1]:  # children come after their parent
            totals[split] = totals[self.table.children_left[split]] + totals[self.table.children_right[split]]
        return np.asarray(totals / weights)

    @cached_property
    def is_weighted(self) -> bool:
        """Whether a node's shares differ from those of its rows, through weights or a forest's repeated draws."""
        trees = self.table.trees
        return bool(self.model.is_weighted) or not np.array_equal(trees.leaf_weights, trees.leaf_rows)

    def verdict(self, node: int) -> str:
        if self.class_names:
            return ", ".join(names[i] for names, i in zip(self.class_names, self.verdicts[node], strict=True))
        if hazard := self.model.hazard:
            return f"{self.survivals[node]:.1%} event-free at {time_text(hazard.horizons[0])}"
        style = ".6g" if self.decimals is None else f".{self.decimals}f"
        return ", ".join(format(value, style) for value in self.verdicts[node])

    def branches(self, max_depth: int | None = None, right_first: bool = False) -> Iterator[Branch]:
        """Walk the branches depth first, down to the ends or to children at `max_depth`."""
        stack: list[tuple[Branch | None, dict[int, tuple[int, ...]]]] = [(None, {})]
        while stack:
            branch, possible = stack.pop()
            node = branch.node if branch else 0
            depth = branch.depth if branch else 0
            if branch is not None:
                yield branch
            if not self.is_end[node] and (max_depth is None or depth < max_depth):
                feature = int(self.table.feature[node])
                children = self._children(node, depth + 1, possible.get(feature))
                for child in children if right_first else reversed(children):  # the last is taken first
                    stack.append((child, possible if child.levels is None else possible | {feature: child.levels}))

    def splits_by_level(self, node: int = 0) -> list[int]:
        """How many splits are shown at each level, from a node's own down to the last that has one."""
        counts = []
        nodes = np.array([node])
        while len(splits := nodes[~self.is_end[nodes]]):
            counts.append(len(splits))
            nodes = np.append(self.table.children_left[splits], self.table.children_right[splits])
        return counts

    def path_to(self, leaf: int) -> list[Branch]:
        """The branches from the root to a node, folded or not."""
        nodes = [leaf]
        while nodes[-1]:
            nodes.append(int(self.table.parents[nodes[-1]]))
        path: list[Branch] = []
        possible: dict[int, tuple[int, ...] | None] = {}
        for parent, node in zip(nodes[:0:-1], nodes[-2::-1], strict=True):
            feature = int(self.table.feature[parent])
            left, right = self._children(parent, len(path) + 1, possible.get(feature))
            path.append(left if left.node == node else right)
            possible[feature] = path[-1].levels
        return path

    def _children(self, node: int, depth: int, possible: tuple[int, ...] | None) -> list[Branch]:
        column = self.model.schema.columns[self.table.feature[node]]
        left = int(self.table.children_left[node])
        lefts = rights = None
        if column.kind == "category":
            codes = range(len(column.labels_by_code)) if possible is None else possible
            listed = set(left_levels(self.table.condition(node), len(column.labels_by_code)).tolist())
            lefts = tuple(c for c in codes if c in listed)
            rights = tuple(c for c in codes if c not in listed)
        missing_goes_left = bool(self.table.missing_go_to_left[node])
        return [
            Branch(node, left, depth, True, lefts, rights, missing_goes_left),
            Branch(node, left + 1, depth, False, rights, lefts, not missing_goes_left),
        ]

    def name(self, split: int) -> str:
        return self.column_name(int(self.table.feature[split]))

    def column_name(self, j: int) -> str:
        """Name a column. One that is derived is named after its source."""
        columns = self.model.schema.columns
        source = self.model.schema.source_of(j)
        name = plain_text(columns[source].name if self._names is None else self._names[source])
        return name if source == j else emitter_of(columns[j], columns[source]).subject(name)

    def test(self, branch: Branch, most_levels: int | None = None) -> Phrase:
        """Word a branch's test. It mentions missing values only if training had some in that column."""
        asked = self.table.condition(branch.parent)
        column = self.model.schema.columns[asked.column]
        takes_missing = branch.takes_missing
        if isinstance(asked, IsMissing) or branch.levels == ():
            return Phrase("is missing" if takes_missing else "is not missing")
        or_missing = takes_missing and asked.column in self.table.trees.missing_in
        or_missing &= self.may_be_missing(branch.parent)
        if column.derived:
            emitter = emitter_of(column, self.model.schema.columns[column.derived.source])
            if sought := emitter.sought():
                return Phrase("lacks" if branch.is_left else "has", sought)
            if branch.levels is not None:
                labels = [column.categories[code] for code in branch.levels]
                return Phrase("is", emitter.labels_text(labels), or_missing)
        if isinstance(asked, InSet) or branch.levels is not None:
            return _membership(column, branch, takes_missing, most_levels)._replace(or_missing=or_missing)
        is_rounded = self.decimals is not None and column.kind == "number"
        threshold = f"{asked.threshold:.{self.decimals}f}" if is_rounded else value_text(column, asked.threshold)
        return Phrase("<=" if branch.is_left else ">", threshold, or_missing)

    def may_be_missing(self, split: int) -> bool:
        """Whether the column that a split tests can be missing in any row."""
        derived = self.model.schema.columns[self.table.feature[split]].derived
        return not (derived and derived.recipe.is_never_missing)

    def tested(self, max_depth: int | None = None) -> list[int]:
        """The columns of the splits that are shown."""
        return [int(self.table.feature[branch.parent]) for branch in self.branches(max_depth)]

    def condition(self, branch: Branch, most_levels: int | None = None) -> str:
        return f"{self.name(branch.parent)} {self.test(branch, most_levels)}"


def _membership(column: Column, branch: Branch, takes_missing: bool, most_levels: int | None) -> Phrase:
    own = branch.levels or ()
    other = branch.other_levels or ()
    negates = len(own) > max(_MOST_NEVER_NEGATED, len(other)) and len(other) > 0 and takes_missing
    labels = [column.labels_by_code[code] for code in (other if negates else own)]
    if not column.is_ordered:
        labels.sort(key=lambda label: (type(label) is str, label))
    texts = [_label_text(label) for label in labels[:most_levels]]
    if len(labels) == 1:
        return Phrase("is not" if negates else "is", texts[0])
    if len(texts) < len(labels):
        texts.append(f"and {len(labels) - len(texts)} more")
    return Phrase("not in" if negates else "in", f"{{{', '.join(texts)}}}")


def check_count(name: str, value: Any, least: int = 0) -> None:
    """Refuse an argument that is neither None nor a whole number from `least` up."""
    if value is not None and not (isinstance(value, int | np.integer) and value >= least):
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")


def _label_text(label: Any) -> str:
    """Word a label, in quotes where it could be taken for part of the rule."""
    text = plain_text(label)
    has_unclear_ends = not text or text != text.strip()
    has_punctuation = any(mark in text for mark in ',{}"')
    has_keyword = text.startswith("not ") or text.endswith("missing")
    if has_unclear_ends or has_punctuation or has_keyword:
        return '"' + text.replace('"', '""') + '"'
    return text


def _class_names(classes: tuple[Array, ...], given: Sequence[str] | None) -> list[list[str]]:
    own = [[plain_text(label) for label in labels] for labels in classes]
    if given is None or len(classes) != 1:
        return own
    names = [plain_text(name) for name in given]
    if len(names) != len(own[0]):
        raise InputError(f"class_names must have one name for each of the {len(own[0])} classes, got {len(names)}")
    takes_another_label = any(name != label and name in own[0] for name, label in zip(names, own[0], strict=True))
    has_text_labels = classes[0].dtype.kind in "OU"
    if takes_another_label and (has_text_labels or sorted(names) == sorted(own[0])):
        raise InputError(f"class_names {names} would swap classes: they must follow the order of classes_, {own[0]}")
    return [names]
