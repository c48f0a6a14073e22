"""The README's figures, from tables that had no part in tuning: a forest's speed, and the refined forest's loss.

Tune nothing on these. If that ever happens, gather others.
"""

import warnings

from benchmarks.accuracy import print_losses
from benchmarks.comparison import compare
from benchmarks.datasets import FRESH
from benchmarks.measure import Case
from benchmarks.peers import FOREST_PEERS
from benchmarks.rivals import RIVALS


def main() -> None:
    compare("Forest of 100 trees", [(Case(data), FOREST_PEERS) for data in FRESH.values()])
    warnings.simplefilter("ignore")
    print_losses("fresh", [f"fresh/{name}" for name in FRESH], RIVALS, [])
