import os
import subprocess
import sys
from pathlib import Path

import llvmlite.binding
import numpy as np
import pytest

from weald.kernels.jit import lanes

# Reaches every kernel but those of SHAP.
_FITS = """
import numpy as np, weald
from scipy import sparse
from engine import forced, random_problem, tree_for
from weald.model.permutation import rises_by_rerouting
for seed, criterion in enumerate(["gini", "entropy", "squared_error", "poisson", "absolute_error"]):
    X, y, weights = random_problem(seed, criterion, 45, n_outputs=1 + seed % 2)
    X[:, 0] = np.floor(X[:, 0] * (2 + 4 * seed))
    fits = [(X, {"categorical_features": [0], "min_samples_leaf": 2, "lookahead": 2, "max_leaf_nodes": 4}),
            (sparse.csc_array(np.nan_to_num(X) * (X > 0.5)), {"ccp_alpha": 0.01}), (X, {"splitter": "random"})]
    for rows, parameters in fits:
        with forced(["automatic", "bounded", "sorted", "bounded", "automatic"][seed]):
            print(tree_for(criterion, random_state=0, **parameters).fit(rows, y, weights).apply(rows).tolist())
forest = weald.RandomForestClassifier(3, random_state=0, oob_score=True).fit(X, np.arange(45) % 3)
print(forest.apply(X.astype("f4")).tolist(), forest.oob_score_, forest.feature_importances_.round(9).tolist())
print(rises_by_rerouting(forest.model_, X, np.arange(45)[::-1].copy(), np.zeros((45, 3)), 1).round(9).tolist())
print(weald.RandomForestRegressor(3, random_state=0, monotonic_cst=[1, 0, -1]).fit(X, y, weights).apply(X).tolist())
"""

_FORESTS = """
import hashlib, numpy as np, weald
X = np.random.default_rng(0).normal(size=(5000, 5))
y, X[::9, 1] = X.sum(axis=1), np.nan
for forest, target in (weald.RandomForestRegressor, y), (weald.RandomForestClassifier, y.round()):
    print(hashlib.sha256(forest(3, random_state=0).fit(X, target).predict(X + 0.1).tobytes()).hexdigest())
"""


def run(program, **environment):
    command = [sys.executable, "-W", "ignore", "-c", program]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_compiled_kernels_agree_with_their_python_where_every_index_is_checked():
    paths = os.pathsep.join([str(Path(__file__).parents[1] / "helpers"), os.environ.get("PYTHONPATH", "")])
    assert run(_FITS, PYTHONPATH=paths, NUMBA_DISABLE_JIT="1") == run(_FITS, PYTHONPATH=paths)


@pytest.mark.parametrize("features", ["+avx2", ""])
def test_processors_with_fewer_instructions_get_the_same_bits(tmp_path, features):
    if features and not llvmlite.binding.get_host_cpu_features().get("avx2"):
        pytest.skip("needs AVX2")
    lesser = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": features, "NUMBA_CACHE_DIR": str(tmp_path)}
    assert run(_FORESTS, **lesser) == run(_FORESTS)


def test_a_numba_that_is_not_tested_compiles_without_the_linker_to_the_same_result(tmp_path):
    program = """
import sys, numba, numpy as np
numba.version_info = numba.version_info._replace(short={})
from weald.training.bootstrap import Bootstrap
print(Bootstrap(np.arange(4, dtype=np.int32), np.arange(4.0), 99).counts(0), "weald.kernels.jit.linker" in sys.modules)
"""
    stock, again = (run(program.format((9, 9)), NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(2))
    assert stock == again == run(program.format((9, 9)), NUMBA_DISABLE_JIT="1") and stock.endswith("False\n")
    assert [path.name.split("-")[1] for path in tmp_path.rglob("*.kernel")] == ["stock"]


def test_the_logarithm_is_numpys():
    values = np.concatenate([np.geomspace(1e-300, 1e300, 4000), np.linspace(0.5, 2, 4000)])
    np.testing.assert_allclose(lanes.log(values), np.log(values), rtol=1e-15)
