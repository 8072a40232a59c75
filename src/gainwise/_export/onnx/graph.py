"""Tensors that record what numpy does to them as ONNX nodes, so that formulas need no second definition."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper

_OPSETS = {"": 20, "ai.onnx.ml": 5}
_IR_VERSION = 10
_TYPES = {"f": TensorProto.DOUBLE, "i": TensorProto.INT64, "b": TensorProto.BOOL, "O": TensorProto.STRING}
_ARITHMETIC: dict[Any, str] = {np.add: "Add", np.subtract: "Sub", np.multiply: "Mul", np.true_divide: "Div"}
_ARITHMETIC |= {np.power: "Pow", np.log: "Log", np.exp: "Exp", np.absolute: "Abs", np.negative: "Neg"}
_TESTS: dict[Any, str] = {np.less: "Less", np.less_equal: "LessOrEqual", np.greater: "Greater"}
_TESTS |= {np.greater_equal: "GreaterOrEqual", np.equal: "Equal", np.isnan: "IsNaN"}
_LOGIC = {np.bitwise_and: "And", np.bitwise_or: "Or", np.invert: "Not"}


class OnnxGraph:
    def __init__(self) -> None:
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []
        self._inputs: list[Any] = []
        self._known: dict[object, Tensor] = {}

    def input(self, name: str, kind: str) -> "Tensor":
        self._inputs.append(helper.make_tensor_value_info(name, _TYPES[kind], ["cases"]))
        return Tensor(self, name, kind)

    def tensor(self, value: Any, kind: str | None = None) -> "Tensor":
        """Of this kind: "f" for doubles, "i" for integers, "b" for booleans and "O" for strings."""
        if isinstance(value, Tensor):
            return value if kind in (None, value.kind) else self.node("Cast", str(kind), value, to=_TYPES[str(kind)])
        kind = kind or np.asarray(value).dtype.kind.replace("u", "i").replace("U", "O")
        array: Any = np.asarray(value, dtype={"f": np.float64, "i": np.int64, "b": np.bool_, "O": object}[kind])
        key = kind, array.shape, repr(array.tolist()) if kind == "O" else array.tobytes()
        if key not in self._known:
            self._known[key] = found = Tensor(self, f"gainwise/{len(self._known)}", kind)
            self._constants.append(numpy_helper.from_array(array, found.name))
        return self._known[key]

    def node(self, operator: str, kind: str, *inputs: Any, domain: str = "", **attributes: Any) -> "Tensor":
        names = [self.tensor(value).name for value in inputs]
        key = operator, *names, repr(attributes)
        if key not in self._known:
            self._known[key] = found = Tensor(self, f"gainwise/{len(self._known)}", kind)
            self._nodes.append(helper.make_node(operator, names, [found.name], domain=domain, **attributes))
        return self._known[key]

    def where(self, condition: Any, then: Any, otherwise: Any) -> "Tensor":
        """Of numbers, as doubles."""
        return self.node("Where", "f", self.tensor(condition, "b"), self.tensor(then, "f"), self.tensor(otherwise, "f"))

    def take(self, table: Any, positions: Any, axis: int = 0) -> "Tensor":
        table = self.tensor(table)
        return self.node("Gather", table.kind, table, self.tensor(positions, "i"), axis=axis)

    def stack(self, columns: Sequence["Tensor"]) -> "Tensor":
        return self.node("Concat", columns[0].kind, *(column.upright() for column in columns), axis=1)

    def model(self, outputs: dict[str, tuple["Tensor", list[Any]]], facts: dict[str, str]) -> ModelProto:
        """`outputs` are each tensor and its shape."""
        nodes = [*self._nodes, *(helper.make_node("Identity", [x.name], [name]) for name, (x, _) in outputs.items())]
        needed = set(outputs)
        for node in reversed(nodes):
            needed.update(node.input if node.output[0] in needed else ())
        graph = helper.make_graph(
            [node for node in nodes if node.output[0] in needed],
            "gainwise rule",
            self._inputs,
            [helper.make_tensor_value_info(name, _TYPES[x.kind], shape) for name, (x, shape) in outputs.items()],
            [constant for constant in self._constants if constant.name in needed],
        )
        opsets = [helper.make_opsetid(*opset) for opset in _OPSETS.items()]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION, producer_name="gainwise")
        helper.set_model_props(model, facts)
        return model


class Tensor(NDArrayOperatorsMixin):
    def __init__(self, graph: OnnxGraph, name: str, kind: str) -> None:
        self.graph = graph
        self.name = name
        self.kind = kind

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> "Tensor":
        graph = self.graph
        if ufunc in _LOGIC:
            return graph.node(_LOGIC[ufunc], "b", *(graph.tensor(value, "b") for value in inputs))
        numbers: list[Any] = [graph.tensor(value, "f") for value in inputs]
        if ufunc in _ARITHMETIC or ufunc in _TESTS:
            return graph.node((_ARITHMETIC | _TESTS)[ufunc], "b" if ufunc in _TESTS else "f", *numbers)
        first, last = numbers[0], numbers[-1]
        # Runtimes differ on NaN in Min and Max, and some have no Floor for doubles.
        others: dict[Any, Callable[[], Tensor]] = {
            np.not_equal: lambda: ~(first == last),
            np.minimum: lambda: graph.where((first < last) | np.isnan(first), first, last),
            np.maximum: lambda: graph.where((first > last) | np.isnan(first), first, last),
            np.floor: lambda: graph.where(
                abs(first) < 2.0**52, (whole := graph.tensor(first, "i")) - (whole > first), first
            ),
        }
        return others[ufunc]()

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        return self.graph.where(*arguments) if function is np.where else NotImplemented

    def times(self, matrix: Any) -> "Tensor":
        return self.graph.node("MatMul", "f", self, self.graph.tensor(matrix, "f"))

    def column(self, at: int) -> "Tensor":
        return self.graph.take(self, at, axis=1)

    def upright(self) -> "Tensor":
        """With one column."""
        return self.graph.node("Unsqueeze", self.kind, self, [1])

    def reshaped(self, *shape: int) -> "Tensor":
        """A 0 keeps the number of cases."""
        return self.graph.node("Reshape", self.kind, self, [*shape])

    def softmax(self) -> "Tensor":
        return self.graph.node("Softmax", "f", self, axis=-1)

    def reduced(self, how: str) -> "Tensor":
        """The "Sum", "Max" or "Min" of each row, as one column."""
        return self.graph.node(f"Reduce{how}", "f", self.graph.tensor(self, "f"), [1])


def any_of(tests: Sequence[Any], never: Tensor) -> Any:
    return reduce(lambda first, later: first | later, tests, never)
