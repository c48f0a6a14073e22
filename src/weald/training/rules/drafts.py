"""A rule list in the making, which is revised for one strictness after another."""

import numpy as np

from weald.arrays import Array
from weald.kernels.rules.revising import revise
from weald.kernels.rules.state import MOST_LISTED, TEST, UNUSED, Cover, Grid
from weald.training.rules.examples import SoftLabels

_WHOLE_ROW = 1024  # amounts are integers, and this is that of one whole row
# What one more test in a rule must gain, by judgement.
PRICE_IN_POSITIVES = 1.0
PRICE_IN_NEGATIVES = 0.1
PRICE_AS_SHARE = 0.0003  # of all positives


class Draft:
    def __init__(self, grid: Grid, soft_labels: SoftLabels, max_rules: int, max_tests: int) -> None:
        self.grid = grid
        n_rows = grid.n_rows
        n_cells = grid.starts[-1]
        self.tests = np.zeros((max_rules, max_tests), TEST)
        self.listed = np.zeros((max_rules, max_tests, MOST_LISTED), np.int64)
        self.fails = np.zeros((max_rules, n_rows), np.uint8)
        self.cover = Cover(
            n_searched=len(soft_labels.columns),
            searched=soft_labels.columns,
            gains=np.rint(_WHOLE_ROW * soft_labels.gains).astype(np.int64),
            costs=np.rint(_WHOLE_ROW * soft_labels.costs).astype(np.int64),
            n_fired=np.zeros(n_rows, np.int32),
            is_summed=np.empty(n_rows, np.uint8),
            max_tests=max_tests,
            tests=self.tests.ravel(),
            listed=self.listed.ravel(),
            fails=self.fails.ravel(),
            open_rows=np.empty(n_rows, np.int64),
            amounts=np.empty(n_rows, np.int64),
            sums=np.empty(n_cells, np.int64),
            is_refused=np.empty(n_cells, np.uint8),
            picked=np.empty(MOST_LISTED, np.int64),
        )
        self._parts: list[Array] = [self.tests, self.listed, self.fails, self.cover.n_fired]
        self._least_price = max(PRICE_IN_POSITIVES, PRICE_AS_SHARE * soft_labels.gains.sum())

    @property
    def rules(self) -> Array:
        """The places in the list that hold a rule."""
        return np.flatnonzero((self.tests["kind"] != UNUSED).any(axis=1))

    @property
    def alerts(self) -> Array:
        return np.asarray(self.cover.n_fired > 0)

    def saved(self) -> list[Array]:
        return [part.copy() for part in self._parts]

    def restore(self, saved: list[Array]) -> None:
        for part, kept in zip(self._parts, saved, strict=True):
            part[:] = kept

    def improve(self, strictness: float) -> None:
        """Revise every rule, and grow new ones in the free places or, if there is none, in that of the weakest."""
        worths = {rule: self._revise_or_drop(rule, strictness) for rule in self.rules.tolist()}
        free = [rule for rule in range(len(self.tests)) if worths.get(rule, 0) <= 0]
        for rule in free:
            if self._grow(rule, strictness) <= 0:
                return
        if not free:
            self._challenge(min(worths, key=worths.__getitem__), strictness)

    def _revise(self, rule: int, strictness: float, lenient: float | None = None) -> int:
        """Revise a rule and return its worth. Given a `lenient` strictness, only add the test that is best by that."""
        price = int(_WHOLE_ROW * (self._least_price + PRICE_IN_NEGATIVES * strictness))
        return revise(self.grid, self.cover, rule, float(lenient or strictness), price, lenient is not None)

    def _revise_or_drop(self, rule: int, strictness: float) -> int:
        if (worth := self._revise(rule, strictness)) <= 0:
            self._drop(rule)
        return worth

    def _drop(self, rule: int) -> None:
        if (self.tests["kind"][rule] != UNUSED).any():
            self.cover.n_fired[:] -= self.fails[rule] == 0
        self.tests[rule] = 0
        self.fails[rule] = 0

    def _grow(self, rule: int, strictness: float) -> int:
        """Grow a rule test by test, ever more strictly, and return its worth.

        A strict first test would settle for a small pure corner. So start where the open rows' classes balance.
        """
        is_open = self.cover.n_fired == 0
        balance = (self.cover.gains @ is_open + 1) / (self.cover.costs @ is_open + 1)
        start = min(balance, strictness)
        n_steps = max(1, self.cover.max_tests - 2)
        for step in range(self.cover.max_tests):
            self._revise(rule, strictness, start * (strictness / start) ** min(1, step / n_steps))
        return self._revise_or_drop(rule, strictness)

    def _challenge(self, rule: int, strictness: float) -> None:
        """Grow a new rule in this one's place, and keep the better of the two."""
        worth = self._revise(rule, strictness)
        before = self.saved()
        self._drop(rule)
        if self._grow(rule, strictness) <= worth:
            self.restore(before)
