"""What the search for rules reads (a `Grid`) and rewrites (a `Cover`).

A *cell* is one value of one column. A column's first cell is for missing values, and the rest ascend; the next column's
follow. Each row has an *amount*: what it gains as a positive, less the strictness times what it costs as a negative.
A rule's *worth* is the sum over the rows that it alone alerts on, less a price for each test. Amounts are whole
numbers, so sums do not depend on their order.
"""

from dataclasses import dataclass

from weald.arrays import Array
from weald.kernels.jit.pointers import Bundle, records

UNUSED, AT_MOST, ABOVE, AMONG, NOT_AMONG = range(5)  # kinds of test
MOST_TESTS = 8  # of a rule: a row has a bit for each
MOST_LISTED = 6  # levels that one test names

# A cut at the cell for missing values makes AT_MOST "is missing" and ABOVE "is not missing".
TEST = records(kind="i8", feature="i8", cut="i8", takes_missing="i8", n_listed="i8", gain="i8", price="i8")


@dataclass(eq=False)
class Grid(Bundle):
    n_rows: int
    n_columns: int
    cells: Array  # row by row
    starts: Array  # each column's first cell, and the end of the last column's
    is_unordered: Array


@dataclass(eq=False)
class Cover(Bundle):
    """A list of rules, and the rows that they cover."""

    n_searched: int
    searched: Array  # the columns that tests may use
    gains: Array  # this and the next three by row
    costs: Array
    n_fired: Array
    is_summed: Array
    max_tests: int
    tests: Array  # `max_tests` for each rule
    listed: Array  # `MOST_LISTED` cells for each test
    fails: Array  # per rule and row: a bit for each test that the row fails
    open_rows: Array  # those that count, and that no other rule covers
    amounts: Array  # of the open rows
    sums: Array  # per cell: the amounts of the rows that are summed
    is_refused: Array  # per cell, by the test in hand
    picked: Array  # `MOST_LISTED` cells of a test on trial
