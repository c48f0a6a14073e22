"""An ONNX graph under construction."""

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from weald import __version__
from weald.arrays import Array
from weald.errors import InputError

MOST_BYTES = 2**31 - 2**24  # a protocol buffer holds 2 GB
ML = "ai.onnx.ml"


class Graph:
    """Collects nodes, and names their outputs. An array among a node's inputs becomes a constant."""

    def __init__(self, prefix: str, outer: "Graph | None" = None) -> None:
        import onnx

        self.helper = onnx.helper
        self.tensor = onnx.numpy_helper.from_array
        self.prefix = prefix
        self.proto = onnx.GraphProto(name=prefix.strip("_/"))
        self.size = 0
        self._made: dict[Hashable, str] = {}
        self._top: Graph = outer or self

    def body(self, name: str) -> "Graph":
        """A graph for a loop of this one. Its constants are kept here, and so are set up only once."""
        return Graph(f"{self.prefix}{name}/", self)

    def reserve(self, n_bytes: int) -> None:
        self._top.size += n_bytes
        if self._top.size > MOST_BYTES:
            raise InputError("this model is past ONNX's 2 GB; predict with weald, or train a forest of fewer trees")

    def input(self, name: str, dtype: Any, shape: list[int | str]) -> str:
        self.proto.input.append(self.helper.make_tensor_value_info(name, self._type(dtype), shape))
        return name

    def output(self, name: str, value: str, dtype: Any, shape: list[int | str]) -> None:
        self.proto.node.append(self.helper.make_node("Identity", [value], [name]))
        self.proto.output.append(self.helper.make_tensor_value_info(name, self._type(dtype), shape))

    def add(self, operator: str, *inputs: str | Array, n_outputs: int = 1, **attributes: Any) -> str:
        """Add a node, and return the name of its first output."""
        names = [value if isinstance(value, str) else self._top.constant(value) for value in inputs]
        results = [f"{self.prefix}{operator}_{len(self.proto.node)}" + "'" * i for i in range(n_outputs)]
        self.proto.node.append(self.helper.make_node(operator, names, results, **attributes))
        return results[0]

    def once(self, key: Hashable, make: Callable[[], str]) -> str:
        """The value that `make` added when this key was first asked for."""
        if key not in self._made:
            self._made[key] = make()
        return self._made[key]

    def constant(self, array: Array) -> str:
        self.reserve(array.nbytes)
        name = f"{self.prefix}constant_{len(self.proto.initializer)}"
        self.proto.initializer.append(self.tensor(array.astype(object) if array.dtype.kind == "U" else array, name))
        return name

    def cast(self, value: str, dtype: Any) -> str:
        return self.add("Cast", value, to=self._type(dtype))

    def look_up(self, value: str, keys: Array, answers: Array, otherwise: int) -> str:
        self.reserve(keys.nbytes + answers.nbytes)
        tables = {"keys": keys, "values": answers, "default": np.array([otherwise])}
        return self.add("LabelEncoder", value, domain=ML, **{f"{k}_tensor": self.tensor(v) for k, v in tables.items()})

    def finish(self) -> Any:
        opsets = [self.helper.make_opsetid("", 21), self.helper.make_opsetid(ML, 5)]
        about = {"producer_name": "weald", "producer_version": __version__}
        return self.helper.make_model(self.proto, opset_imports=opsets, ir_version=10, **about)

    def _type(self, dtype: Any) -> int:
        return int(self.helper.np_dtype_to_tensor_dtype(np.dtype(object if np.dtype(dtype).kind == "U" else dtype)))
