"""Revise one rule while the others stand: replace each of its tests by the best one, given the rest."""

from weald.arrays import Array
from weald.kernels.jit.decorators import entry, inlined, kernel
from weald.kernels.jit.pointers import Record
from weald.kernels.rules.search import find_test
from weald.kernels.rules.state import ABOVE, AMONG, AT_MOST, MOST_LISTED, MOST_TESTS, UNUSED, Cover, Grid

_ALL_TESTS = (1 << MOST_TESTS) - 1  # a bit for each


@entry
def revise(grid: Grid, cover: Cover, rule: int, strictness: float, price: int, only_adds: bool) -> int:
    """Revise a rule's tests in turn, and return its worth. With `only_adds` they stay, and it gains one at most."""
    tests = cover.tests[rule * cover.max_tests :]
    fails = cover.fails[rule * grid.n_rows :]
    _count_firings(grid, cover, tests, fails, -1)
    n_open = _open_rows(grid, cover, strictness)
    total = 0
    may_add = True
    for slot in range(cover.max_tests):
        test = tests[slot]
        listed = cover.listed[(rule * cover.max_tests + slot) * MOST_LISTED :]
        kind = test.kind
        feature = test.feature
        cut = test.cut
        takes_missing = test.takes_missing
        may_change = may_add if kind == UNUSED else not only_adds
        if may_change:
            total += _sum_passing(grid, cover, fails, n_open, _ALL_TESTS ^ (1 << slot))
            find_test(grid, cover, test, listed, total, price)
            is_same = test.feature == feature and test.cut == cut and test.takes_missing == takes_missing
            if test.kind != kind or kind >= AMONG or not is_same:
                _apply(grid, cover, test, listed, fails, slot)
            if kind == UNUSED:
                may_add = test.kind != UNUSED and not only_adds
    worth = 0
    for i in range(n_open):
        worth += cover.amounts[i] * (fails[cover.open_rows[i]] == 0)
    for slot in range(cover.max_tests):
        worth -= tests[slot].price
    return worth * _count_firings(grid, cover, tests, fails, 1)


@kernel
def _count_firings(grid: Grid, cover: Cover, tests: Array, fails: Array, change: int) -> bool:
    """Add the rule to `n_fired`, or take it out. Returns whether it has a test: without one it never fires."""
    for slot in range(cover.max_tests):
        if tests[slot].kind != UNUSED:
            for row in range(grid.n_rows):
                cover.n_fired[row] += change * int(fails[row] == 0)
            return True
    return False


@inlined
def _open_rows(grid: Grid, cover: Cover, strictness: float) -> int:
    """List the rows that count and that no rule covers, with their amounts, and empty the sums. Returns how many."""
    count = 0
    for row in range(grid.n_rows):
        amount = cover.gains[row] - int(strictness * cover.costs[row])
        cover.open_rows[count] = row
        cover.amounts[count] = amount
        cover.is_summed[count] = 0
        count += int((cover.n_fired[row] == 0) & (amount != 0))
    for i in range(cover.n_searched):
        for cell in range(grid.starts[cover.searched[i]], grid.starts[cover.searched[i] + 1]):
            cover.sums[cell] = 0
    return count


@inlined
def _sum_passing(grid: Grid, cover: Cover, fails: Array, n_open: int, slots: int) -> int:
    """Make `sums` those of the open rows that pass the tests in `slots`. Returns the change in their total.

    Most rows pass all of a rule's tests or fail several, so few come and go from one test to the next.
    """
    change = 0
    sums = cover.sums
    searched = cover.searched
    for i in range(n_open):
        passes = fails[cover.open_rows[i]] & slots == 0
        if passes != cover.is_summed[i]:
            cover.is_summed[i] = passes
            amount = cover.amounts[i] if passes else -cover.amounts[i]
            cells = grid.cells[cover.open_rows[i] * grid.n_columns :]
            change += amount
            for j in range(cover.n_searched):
                sums[cells[searched[j]]] += amount
    return change


@inlined
def _apply(grid: Grid, cover: Cover, test: Record, listed: Array, fails: Array, slot: int) -> None:
    """Set every row's bit for this test."""
    kind = test.kind
    cut = test.cut
    missing = grid.starts[test.feature]
    is_refused = cover.is_refused
    for cell in range(missing + 1, grid.starts[test.feature + 1]):
        if kind == AT_MOST:
            is_refused[cell] = cell > cut
        elif kind == ABOVE:
            is_refused[cell] = cell <= cut
        else:
            is_refused[cell] = kind == AMONG  # the listed cells are flipped below
    is_refused[missing] = kind != UNUSED and not test.takes_missing
    for i in range(test.n_listed):
        is_refused[listed[i]] ^= 1
    cells = grid.cells[test.feature :]
    others = _ALL_TESTS ^ (1 << slot)
    for row in range(grid.n_rows):
        fails[row] = fails[row] & others | is_refused[cells[row * grid.n_columns]] << slot
