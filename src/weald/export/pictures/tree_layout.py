"""Where a tree's cards go, in points.

The tree runs from left to right: one row for each leaf and one column for each level. Text is wide and flat, so
sixteen leaves fit a page that way, which they do not side by side.
"""

from collections import defaultdict
from dataclasses import dataclass

from weald.export.pictures.canvas import text_width
from weald.export.pictures.cards import Card

TITLE_SIZE = 10.0
TEST_SIZE = 9.5
SMALL_SIZE = 8.5
PADDING = 6.0
LINE_HEIGHT = 12.0
BAR_HEIGHT = 12.0
MARGIN = 12.0
ELBOW = 10.0
SWATCH = 9.0
_NARROWEST = 84.0
_GAP = 8.0
_KEY_LINE = 17.0
_AROUND_A_TEST = 3.5 * _GAP  # of line, on both sides together
_TEST_LINE = 1.1 * LINE_HEIGHT

Sizes = dict[int, tuple[float, float]]  # each node's width and height


@dataclass(frozen=True)
class Box:
    left: float
    middle: float
    width: float
    height: float

    @property
    def top(self) -> float:
        return self.middle - self.height / 2

    @property
    def right(self) -> float:
        return self.left + self.width


class TreeLayout:
    """The boxes of a tree's cards. `key` is the legend, as colours and texts; an entry with no colour is a note."""

    def __init__(self, cards: list[Card], key: list[tuple[str, str]]) -> None:
        self.cards = cards
        self.depth = max(card.depth for card in cards)
        sizes = {card.node: _size(card, self.is_flat(card)) for card in cards}
        lefts, widths = _columns(cards, sizes)
        self.width = max(lefts[-1] + widths[-1], MARGIN + max(map(_entry_width, key), default=0)) + MARGIN
        self.key = _flowed(key, self.width)
        top = self.key[-1][1] + _KEY_LINE if key else MARGIN
        middles, bottom = _rows(cards, sizes, top)
        self.height = bottom + MARGIN
        self.boxes = {
            card.node: Box(lefts[card.depth], middles[card.node], widths[card.depth], sizes[card.node][1])
            for card in cards
        }

    def is_flat(self, card: Card) -> bool:
        """Whether a card has its title and facts on one line, as in the last level, which is the most crowded."""
        return card.depth == self.depth


def _size(card: Card, is_flat: bool) -> tuple[float, float]:
    title = text_width(card.title, TITLE_SIZE, "bold")
    facts = text_width(card.facts, SMALL_SIZE)
    bar = text_width(card.bands[0].text, SMALL_SIZE)
    words = title + _GAP + facts if is_flat else max(title, facts)
    n_lines = 1 if is_flat else 2
    width = max(_NARROWEST, bar, words) + 2 * PADDING
    height = PADDING + LINE_HEIGHT * n_lines + BAR_HEIGHT
    return width, height


def _columns(cards: list[Card], sizes: Sizes) -> tuple[list[float], list[float]]:
    """The left edge and the width of each level."""
    levels: dict[int, list[Card]] = defaultdict(list)
    for card in cards:
        levels[card.depth].append(card)
    lefts = [MARGIN]
    widths = [max(sizes[card.node][0] for card in level) for level in levels.values()]
    for depth in range(1, len(levels)):
        tests = max(text_width(card.test, TEST_SIZE) for card in levels[depth])
        lefts.append(lefts[-1] + widths[depth - 1] + ELBOW + tests + _AROUND_A_TEST)
    return lefts, widths


def _rows(cards: list[Card], sizes: Sizes, top: float) -> tuple[dict[int, float], float]:
    """Each card's middle, and the bottom of the last. A split is halfway between its children."""
    middles: dict[int, float] = {}
    children: dict[int | None, list[float]] = defaultdict(list)
    tallest_test = 0.0  # on the way down to the next end
    for card in cards:
        tallest_test = max(tallest_test, _TEST_LINE * len(card.test.splitlines()))
        if card.is_end:
            room = max(sizes[card.node][1], tallest_test) + _GAP
            middles[card.node] = top + room / 2
            top += room
            tallest_test = 0
    for card in reversed(cards):
        if not card.is_end:
            middles[card.node] = sum(children[card.node]) / 2
        children[card.parent].append(middles[card.node])
    return middles, top


def _entry_width(entry: tuple[str, str]) -> float:
    colour, text = entry
    swatch = SWATCH + PADDING if colour else 0
    return swatch + text_width(text, TEST_SIZE)


def _flowed(key: list[tuple[str, str]], width: float) -> list[tuple[float, float, str, str]]:
    """The key's entries with their places, in as many lines as they need."""
    placed = []
    x = MARGIN
    y = MARGIN + SWATCH / 2
    for entry in key:
        if x > MARGIN and x + _entry_width(entry) > width - MARGIN:
            x = MARGIN
            y += _KEY_LINE
        placed.append((x, y, *entry))
        x += _entry_width(entry) + 2 * _GAP
    return placed
