"""What a picture of a tree says at each node, whether Matplotlib or Graphviz draws it."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from weald.arrays import Array
from weald.errors import InputError
from weald.export.palette import OTHER, class_colours, ramp_colour
from weald.export.tree_wording import Branch, Phrase, Rules, check_count
from weald.model.criteria import CRITERIA
from weald.wording import counted, plain_text

BY_WEIGHT = "Shares are by weight, not by number of rows"
_LONGEST_NAME = 40  # characters
_NARROWEST_TEST = 22  # characters a line
_LINES_OF_A_TEST = 3
_HALF_A_PERCENT = 0.005  # what rounds to 0% or 100%
_ROUNDING = 1e-12  # of a sum of shares
_MOST_LEVELS = 8  # of a category set; the rest are counted


class Band(NamedTuple):
    """A part of a node's bar: one class's share or, in regression, the whole bar."""

    share: float
    colour: str
    text: str
    name: str = ""


@dataclass(frozen=True)
class Card:
    node: int  # as the estimator's `tree_` and `apply` number it
    parent: int | None
    depth: int
    test: str  # on the branch that leads here, in short lines
    title: str  # a split's column, or a leaf's verdict
    facts: str
    bands: tuple[Band, ...]
    colour: str  # of its verdict
    is_leaf: bool
    is_cut: bool  # a split whose branches are not shown

    @property
    def is_end(self) -> bool:
        return self.is_leaf or self.is_cut


@dataclass(frozen=True)
class Cards:
    """Makes a tree's cards. The fields after `rules` are scikit-learn's arguments of the same names."""

    rules: Rules
    label: str = "all"
    impurity: bool = True
    node_ids: bool = False
    proportion: bool = False
    fill_colors: Sequence[Any] | None = None
    special_characters: bool = False

    def __post_init__(self) -> None:
        if self.label not in ("all", "root", "none"):
            raise InputError(f'label is "all", "root" or "none", not {self.label!r}')

    def down_to(self, max_depth: int | None) -> list[Card]:
        """Make the cards down to a depth. They are depth first, so a parent comes before its children."""
        check_count("max_depth", max_depth)
        return [self._card(branch, max_depth) for branch in (None, *self.rules.branches(max_depth))]

    @cached_property
    def colours(self) -> list[str]:
        """The colours of the classes; none for regression or several outputs."""
        return colours_for(self.rules, self.fill_colors, "fill_colors") if len(self.rules.class_names) == 1 else []

    @property
    def shows_weighted_shares(self) -> bool:
        return bool(self.colours) and self.rules.is_weighted

    def key(self) -> list[tuple[str, str]]:
        """Each colour, and the class that it stands for."""
        return class_key(self.rules, self.colours) if self.colours else []

    def _card(self, branch: Branch | None, max_depth: int | None) -> Card:
        rules = self.rules
        node = branch.node if branch else 0
        depth = branch.depth if branch else 0
        is_leaf = bool(rules.is_end[node])
        is_cut = depth == max_depth and not is_leaf
        bands = self._bands(node)
        numbers = rules.table.trees.preorder
        title = self._verdict(node) if is_leaf else shortened(rules.name(node))
        return Card(
            int(numbers[node]),
            parent=None if branch is None else int(numbers[branch.parent]),
            depth=depth,
            test="" if branch is None else _wrapped(rules.test(branch, _MOST_LEVELS), self.special_characters),
            title=f"{title} …" if is_cut else title,
            facts=self._facts(node),
            bands=bands,
            colour=self.colours[rules.verdicts[node, 0]] if self.colours else bands[0].colour,
            is_leaf=is_leaf,
            is_cut=is_cut,
        )

    def _verdict(self, node: int) -> str:
        if self.colours:
            return class_title(self.rules, int(self.rules.verdicts[node, 0]))
        if self.rules.model.hazard:
            return self.rules.verdict(node)
        return f"{target_name(self.rules, 'value')} = {shortened(self.rules.verdict(node))}"

    def _facts(self, node: int) -> str:
        table = self.rules.table
        is_worded = self.label == "all" or (self.label == "root" and node == 0)
        count = int(table.n_node_samples[node])
        if self.proportion:
            rows = f"{count / table.n_node_samples[0]:.1%}" + (" of rows" if is_worded else "")
        else:
            rows = counted(count, "row") if is_worded else f"{count:,}"
        facts = [f"#{table.trees.preorder[node]}", rows] if self.node_ids else [rows]
        if self.impurity and not self.rules.model.hazard:
            usual = ".3f" if self.rules.class_names else ".3g"
            style = usual if self.rules.decimals is None else f".{self.rules.decimals}f"
            impurity = format(table.impurity[node], style)
            facts.append(f"{CRITERIA[table.trees.criterion].label} {impurity}" if is_worded else impurity)
        return " · ".join(facts)

    def _bands(self, node: int) -> tuple[Band, ...]:
        if not self.colours:
            colour = OTHER if self.rules.table.n_outputs > 1 else ramp_colour(self._places[node])
            return (Band(1, colour, "" if self.rules.is_end[node] else shortened(self.rules.verdict(node))),)
        shares = self.rules.scores[node]
        names = self.rules.class_names[0]
        own = [_band(shares[i], self.colours[i], shortened(names[i])) for i in np.flatnonzero(shares)]
        coloured = [band for band in own if band.colour != OTHER]
        rest = [band for band in own if band.colour == OTHER]
        if len(rest) > 1:
            rest = [_band(sum(band.share for band in rest), OTHER, "others")]
        return (*coloured, *rest)

    @cached_property
    def _places(self) -> Array:
        """Where each node's number lies between the lowest and the highest."""
        values = self.rules.scores[:, 0]
        return np.asarray((values - values.min()) / (np.ptp(values) or 1))


def rules_for_picture(fitted: Any, feature_names: Any, class_names: Any, precision: int | None, fold: bool) -> Rules:
    """Word a tree for a picture. `class_names=True`, which scikit-learn takes, is ignored: classes are always named."""
    return Rules(fitted, feature_names, None if isinstance(class_names, bool) else class_names, precision, fold)


def target_name(rules: Rules, otherwise: str) -> str:
    return shortened(plain_text(rules.model.target or otherwise))


def class_title(rules: Rules, index: int) -> str:
    """Name a class. A label such as 1 or True says little alone, so it gets the target's name."""
    name = rules.class_names[0][index]
    if name not in ("True", "False") and any(character.isalpha() for character in name):
        return shortened(name)
    return f"{target_name(rules, 'class')} = {shortened(name)}"


def colours_for(rules: Rules, given: Sequence[Any] | None, argument: str) -> list[str]:
    """Choose each class's colour: the palette's, or the Matplotlib colours that the user gave as `argument`."""
    if given is None or not rules.class_names:
        return class_colours(rules.scores[0])
    if len(given) != (count := len(rules.class_names[0])):
        raise InputError(f"{argument} must have one for each of the {count} classes, got {len(given)}")
    from matplotlib.colors import to_hex

    return [to_hex(colour) for colour in given]


def class_key(rules: Rules, colours: list[str]) -> list[tuple[str, str]]:
    key = [(colour, class_title(rules, i)) for i, colour in enumerate(colours) if colour != OTHER]
    if (n_others := len(colours) - len(key)) > 0:
        key.append((OTHER, f"{n_others:,} others" if n_others > 1 else class_title(rules, colours.index(OTHER))))
    return key


def shortened(name: str) -> str:
    """Shorten a long name. Such names mostly differ at their ends, so the middle goes."""
    half = _LONGEST_NAME // 2
    return name if len(name) <= _LONGEST_NAME else f"{name[: half - 1]}…{name[-half:]}"


def _wrapped(test: Phrase, special_characters: bool) -> str:
    """Break a test into short lines, between labels. "or missing" is a line of its own."""
    operator = "≤" if special_characters and test.operator == "<=" else test.operator
    plain = str(Phrase(operator, test.operand))
    width = min(max(_NARROWEST_TEST, len(plain) // _LINES_OF_A_TEST), _LONGEST_NAME)
    lines = [""]
    for part in plain.replace(", ", ",\n").split("\n"):
        if len(lines[-1]) + len(part) >= width:
            lines.append(part)
        else:
            lines[-1] += f" {part}"
    pieces = []
    for line in lines:
        pieces += textwrap.wrap(line.strip(), _LONGEST_NAME, max_lines=_LINES_OF_A_TEST)
    if test.or_missing:
        pieces.append("or missing")
    return "\n".join(pieces)


def _band(share: float, colour: str, name: str) -> Band:
    return Band(float(share), colour, _percent(share), name)


def _percent(share: float) -> str:
    """Write a share in whole percent, so that only a pure node reads 100%."""
    if share < _HALF_A_PERCENT:
        return "<1%"
    if 1 - _HALF_A_PERCENT <= share < 1 - _ROUNDING:
        return ">99%"
    return f"{share:.0%}"
