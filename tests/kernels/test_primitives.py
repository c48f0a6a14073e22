"""A primitive is written twice, in Python and in LLVM instructions. The two must agree to the bit."""

import ast
import operator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from numba.core import caching
from numba.core.typing import templates

from weald import kernels
from weald.arrays import Array
from weald.kernels.jit import gather, lanes, networks, pointers, scatter
from weald.kernels.jit.decorators import entry, teach
from weald.kernels.jit.lanes import load, store


@dataclass(eq=False)
class Data(pointers.Bundle):
    floats: Array
    singles: Array
    positive: Array
    integers: Array
    rows: Array
    words: Array
    raw: Array
    number: int


def random_data(seed):
    random = np.random.default_rng(seed)
    pairs = np.zeros(16, [("float", "f8"), ("integers", "i4", 2)])
    pairs["float"], pairs["integers"] = random.normal(size=16), random.integers(-99, 99, (16, 2))
    return Data(
        floats=random.choice(random.normal(size=12) * 10.0 ** random.integers(-3, 4, 12), 32),  # with ties
        singles=random.normal(size=32).astype(np.float32),
        positive=10 ** random.uniform(-300, 300, 32),
        integers=random.integers(-9, 9, 32, np.int32),
        rows=random.integers(0, 8, 32, np.int32) * 2,
        words=pairs.view(np.int64),
        raw=random.integers(0, 256, 64, np.uint8) * np.uint8(seed % 2),
        number=int(random.integers(1, 2**62) >> random.integers(62) | 1) << seed % 2,
    )


def keep_floats(d):
    keeps = load(d.floats, 16) > 0
    count = gather.store_kept(d.floats, 1, load(d.positive, 0), keeps)
    store(d.floats, 1 + count, 0.0)  # what follows the kept ones is not defined


def keep_integers(d):
    keeps = load(d.floats, 16) > 0
    count = gather.store_kept(d.integers, 1, load(d.rows, 0), keeps)
    store(d.integers, 1 + count, 0)


def pick_nodes(d):
    floats, first, second = gather.gather_nodes(d.words, d.rows)
    store(d.floats, 0, floats), store(d.integers, 0, first), store(d.integers, 8, second)


def split_floats(d):
    fraction, exponent = lanes._fraction_and_exponent(load(d.positive, 0))
    store(d.floats, 0, fraction), store(d.floats, 8, exponent)


def index_pointers(d):
    d.floats[3:][d.rows[0]] = d.integers[2:][d.rows[1]]


# Each returns numbers, or leaves them in the arrays.
CASES = {
    "load": [lambda d: store(d.floats, 0, load(d.positive, 3))],
    "store": [lambda d: store(d.integers, 3, load(d.rows, 1)), lambda d: store(d.floats, 1, 2.5)],
    "broadcast": [
        lambda d: store(d.floats, 0, lanes.broadcast(d.positive[0])),
        lambda d: store(d.integers, 0, lanes.broadcast(d.rows[0])),
    ],
    "lane_index": [lambda d: store(d.integers, 0, lanes.lane_index())],
    "where": [
        lambda d: store(d.floats, 0, lanes.where(load(d.integers, 0) > 0, load(d.positive, 0), -1.0)),
        lambda d: store(d.integers, 0, lanes.where(load(d.floats, 0) > 0, 7, load(d.rows, 0))),
    ],
    "sqrt": [lambda d: store(d.floats, 0, lanes.sqrt(load(d.positive, 0)))],
    "bits": [lambda d: lanes.bits(load(d.floats, 0) > 0)],
    "count_true": [lambda d: lanes.count_true(load(d.floats, 0) > 0)],
    "as_floats": [
        lambda d: store(d.floats, 0, lanes.as_floats(load(d.singles, 0))),
        lambda d: store(d.floats, 0, lanes.as_floats(load(d.positive, 0))),
        lambda d: store(d.floats, 0, lanes.as_floats(load(d.integers, 0))),
        lambda d: store(d.floats, 0, lanes.as_floats(load(d.raw, 0))),
    ],
    "lowest_bit": [lambda d: lanes.lowest_bit(d.number)],
    "bit_length": [lambda d: (lanes.bit_length(d.number), lanes.bit_length(d.rows[0]))],
    "_shifted": [lambda d: store(d.floats, 0, lanes._shifted(load(d.positive, 0), 2))],
    "total": [lambda d: lanes.total(load(d.floats, 0))],
    "largest": [lambda d: (lanes.largest(load(d.floats, 0)), lanes.largest(load(d.integers, 0)))],
    "smallest": [lambda d: (lanes.smallest(load(d.floats, 0)), lanes.smallest(load(d.integers, 0)))],
    "_fraction_and_exponent": [split_floats],
    "viewed": [lambda d: pointers.viewed(d.floats, np.int32)[5]],
    "word_at": [lambda d: pointers.word_at(d.raw, d.rows[0] + 1)],
    "put_word": [lambda d: pointers.put_word(d.raw, d.rows[0] + 1, d.number & 0xFFFFFFFF)],
    "prefetch": [lambda d: pointers.prefetch(d.floats, 3)],
    "either": [lambda d: pointers.either(d.floats[0] > 0, d.number, d.integers[0])],
    "is_raised": [lambda d: pointers.is_raised(d.raw)],
    "gather": [
        lambda d: store(d.floats, 0, gather.gather(d.positive, d.rows, 2)),
        lambda d: store(d.floats, 0, lanes.as_floats(gather.gather(d.singles, d.rows, 1))),
    ],
    "pick": [lambda d: store(d.floats, 0, gather.pick(d.positive, load(d.rows, 0)))],
    "words_from": [
        lambda d: store(d.integers, 0, gather.words_from(d.raw, load(d.rows, 0) + 1)),
        lambda d: store(d.integers, 0, gather.words_from(d.rows, load(d.rows, 0))),
    ],
    "truths": [lambda d: lanes.bits(lanes.truths(d.number)), lambda d: lanes.bits(lanes.truths(~d.number))],
    "as_integers": [lambda d: store(d.integers, 0, lanes.as_integers(load(d.floats, 0)))],
    "integer_total": [lambda d: lanes.integer_total(load(d.integers, 0))],
    "binary_exponent": [lambda d: lanes.binary_exponent(d.positive[0])],
    "sort_lanes": [lambda d: networks.sort_lanes(d.integers, d.rows, 2 + d.number % 3)],
    "add_at": [lambda d: scatter.add_at(d.integers, d.rows, d.rows[8:])],
    "add_pairs_at": [lambda d: scatter.add_pairs_at(d.floats, d.rows, d.positive)],
    "load_pairs": [
        lambda d: store(d.floats, 0, scatter.load_pairs(d.positive, 2)[0] - scatter.load_pairs(d.floats, 9)[1])
    ],
    "store_pairs": [lambda d: scatter.store_pairs(d.floats, 3, load(d.positive, 0), load(d.positive, 8))],
    "words_at": [lambda d: store(d.integers, 0, gather.words_at(d.raw, d.rows, 3))],
    "gather_nodes": [pick_nodes],
    "store_kept": [keep_floats, keep_integers],
}


def on_floats(apply):
    def case(d):
        one, other, number = load(d.floats, 0), load(d.floats, 8), d.floats[16]
        store(d.positive, 0, apply(one + 0, other)), store(d.positive, 8, apply(one, number))
        store(d.positive, 16, apply(number, other))

    return case


def on_integers(apply):
    return lambda d: store(d.integers, 0, apply(load(d.integers, 8), load(d.rows, 0)))


def comparing(apply):
    return lambda d: (
        lanes.bits(apply(load(d.floats, 0), load(d.floats, 8))),
        lanes.bits(apply(load(d.integers, 0), d.integers[8])),
    )


OPERATORS = {"getitem": [index_pointers], "setitem": [index_pointers]} | {
    name: [make(getattr(operator, name)) for make in makers]
    for names, makers in [
        (["add", "iadd", "sub", "isub", "mul", "imul"], [on_floats, on_integers]),
        (["truediv"], [on_floats]),
        (["and_", "iand", "or_", "ior", "xor", "lshift", "rshift"], [on_integers]),
        (["eq", "ne", "lt", "le", "gt", "ge"], [comparing]),
    ]
    for name in names
}


@pytest.mark.parametrize("name", CASES | OPERATORS)
def test_a_primitive_compiles_to_what_its_python_says(name):
    for case in (CASES | OPERATORS)[name]:
        compiled = entry(case)
        compiled._cache = caching.NullCache()  # which knows nothing of changes to this file
        for seed in range(30):
            ours, theirs = random_data(seed), random_data(seed)
            assert compiled(ours) == case(theirs)
            for field in Data.__dataclass_fields__:
                assert np.asarray(getattr(ours, field)).tobytes() == np.asarray(getattr(theirs, field)).tobytes(), field


def test_no_primitive_is_left_out():
    sources = [ast.parse(path.read_text()) for path in Path(kernels.__file__).parent.rglob("*.py")]
    declared = {
        node.name
        for source in sources
        for node in ast.walk(source)
        if any(ast.unparse(line).startswith("primitive(") for line in getattr(node, "decorator_list", []))
    }
    assert declared == set(CASES)
    assert all(name in case.__code__.co_names for name, cases in CASES.items() for case in cases)
    taught = {
        function.__name__
        for function, kind in templates.builtin_registry.globals
        if function in vars(operator).values() and kind.templates[0].__module__ == teach.__module__
    }
    assert taught == set(OPERATORS)
