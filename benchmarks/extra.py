"""Extra trees on the engine's tables."""

from benchmarks.comparison import compare
from benchmarks.engine import forests


def main() -> None:
    compare("100 extra trees", [(case, ["intelex"]) for case in forests("ExtraTrees")])
