"""What several test files need."""

from pathlib import Path

import polars as pl
import pytest

import weald

ROOT = Path(__file__).resolve().parents[2]
HEART = ROOT / "src/weald/demo/heart.csv"
DATA = ROOT.parent / "shared/data"


def public_data(name):
    """The path of a public data file that the project does not ship; skips the test without it."""
    if not (DATA / name).exists():
        pytest.skip(f"needs ../shared/data/{name}")
    return DATA / name


def beside_heart(**columns):
    """The heart table with more columns, as CSV."""
    more = {name: pl.Series(cells) for name, cells in columns.items()}
    return weald.read_table(HEART).with_columns(**more).write_csv()


# Labels as they were in training, and as another reader gives them.
_SPELLINGS = [
    (["TRUE", "FALSE"], [True, False]),
    (["TRUE", "FALSE"], ["true", "False"]),
    (["TRUE", "FALSE"], [1, 0]),
    (["yes", "no"], [True, False]),
    (["01001", "02134"], [1001, 2134]),
    (["01001", "02134"], [1001.0, 2134.0]),
    (["2", "2.50", "1e+05"], [2.0, 2.5, 100000.0]),
    (["2", "4", "5more"], ["2.0", "04", "5more"]),
    (["Z\xfcrich", "Bern"], ["Zu\u0308rich", "Bern"]),
    (["012345678901234567", "012345678901234569"], ["012345678901234567", "012345678901234569"]),
    (["red", "green"], ["red  ", " green"]),
    (["12345678901234567", "12345678901234569"], [12345678901234567, 12345678901234569]),
]
SAME_LABELS = _SPELLINGS + [pair[::-1] for pair in _SPELLINGS if pair[0][0] != "yes"]
