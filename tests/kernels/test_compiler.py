import ctypes
import os
import subprocess
import sys

import llvmlite.binding
import numpy as np
import pytest
from llvmlite import ir

from weald.kernels.jit import lanes
from weald.kernels.jit.gather import way_to_store_kept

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


def store_kept_for(triple, features, item):
    """A module with a function of an address to store at, the address of the lanes, and a bit for each."""
    llvm, module, vector = llvmlite.binding, ir.Module(), ir.VectorType(item, 8)
    kind = ir.FunctionType(ir.VoidType(), [item.as_pointer(), vector.as_pointer(), ir.IntType(8)])
    function = ir.Function(module, kind, "keep")
    builder, (address, given, choice) = ir.IRBuilder(function.append_basic_block()), function.args
    keeps = builder.bitcast(choice, ir.VectorType(ir.IntType(1), 8))
    way_to_store_kept(triple, [features])(builder, address, builder.load(given, align=4), keeps)
    builder.ret_void()
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    try:
        target = llvm.Target.from_triple(triple)
    except RuntimeError:
        pytest.skip(f"this LLVM cannot compile for {triple}")
    return llvm.parse_assembly(str(module)), target.create_target_machine(features=features, jit=True)


ITEMS = pytest.mark.parametrize(("item", "dtype"), [(ir.IntType(32), np.int32), (ir.DoubleType(), np.float64)])


@ITEMS
@pytest.mark.parametrize("features", ["+avx512vl", "+avx2", "+ssse3", ""])
def test_every_choice_of_lanes_is_kept_in_order_and_within_eight_places(features, item, dtype):
    if features and not llvmlite.binding.get_host_cpu_features().get(features[1:]):
        pytest.skip(f"needs {features}")
    compiled = store_kept_for(llvmlite.binding.get_process_triple(), features, item)
    engine = llvmlite.binding.create_mcjit_compiler(*compiled)
    keep = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_uint8)(engine.get_function_address("keep"))
    given = np.random.default_rng(0).uniform(1, 2**31, 8).astype(dtype)
    for choice in range(256):
        out, expected = np.zeros(16, dtype), given[choice >> np.arange(8) & 1 > 0]
        keep(out.ctypes.data, given.ctypes.data, choice)
        assert np.array_equal(out[: len(expected)], expected) and not out[8:].any()


@ITEMS
@pytest.mark.parametrize("triple", ["aarch64-unknown-linux-gnu", "arm64-apple-darwin"])
def test_arm_keeps_lanes_with_one_table_lookup_a_register(triple, item, dtype):
    module, machine = store_kept_for(triple, "", item)
    assert machine.emit_assembly(module).count("tbl") == 8 * np.dtype(dtype).itemsize // 16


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


@pytest.mark.stock
def test_the_stock_pipeline_grows_the_same_forests(tmp_path):
    untested = "import numba; numba.version_info = numba.version_info._replace(short=(9, 9))"
    # Unoptimised, which more than halves the wait: what may break is Numba's typing and lowering.
    assert run(untested + _FORESTS, NUMBA_CACHE_DIR=str(tmp_path), NUMBA_OPT="0") == run(_FORESTS)
    assert {path.name.split("-")[1] for path in tmp_path.rglob("*.kernel")} == {"stock"}


def test_the_logarithm_is_numpys():
    values = np.concatenate([np.geomspace(1e-300, 1e300, 4000), np.linspace(0.5, 2, 4000)])
    np.testing.assert_allclose(lanes.log(values), np.log(values), rtol=1e-15)
