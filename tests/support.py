"""What several test files need."""

from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
HEART = ROOT / "src/weald/demo/heart.csv"
DATA = ROOT.parent / "shared/data"


def public_data(name):
    """The path of a public data file that the project does not ship; skips the test without it."""
    if not (DATA / name).exists():
        pytest.skip(f"needs ../shared/data/{name}")
    return DATA / name
