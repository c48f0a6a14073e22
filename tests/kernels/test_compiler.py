import os
import subprocess
import sys

import llvmlite.binding
import numpy as np
import pytest

from weald.kernels.jit import lanes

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
