"""The losses that a tree can be grown by."""

import math
from typing import NamedTuple

from weald.data.tasks import CLASSIFICATION, REGRESSION, Task
from weald.kernels import state


class Criterion(NamedTuple):
    name: str
    task: Task
    label: str  # of its impurity, in a picture
    unit: float = 1.0  # loss over weight, divided by this, is scikit-learn's impurity


CRITERIA = {
    state.GINI: Criterion("gini", CLASSIFICATION, "gini"),
    state.ENTROPY: Criterion("entropy", CLASSIFICATION, "entropy", math.log(2)),
    state.SQUARED_ERROR: Criterion("squared_error", REGRESSION, "MSE"),
    state.ABSOLUTE_ERROR: Criterion("absolute_error", REGRESSION, "MAE"),
    state.POISSON: Criterion("poisson", REGRESSION, "Poisson"),
}
CRITERION_CODES = {criterion.name: code for code, criterion in CRITERIA.items()}
