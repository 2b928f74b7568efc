"""A builder that writes an ONNX graph as nested calls."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import count
from typing import Any, TypeAlias

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from ..._version import __version__

BOOL, DOUBLE, INT64 = onnx.TensorProto.BOOL, onnx.TensorProto.DOUBLE, onnx.TensorProto.INT64
ML = "ai.onnx.ml"
ROWS = "rows"

# The name of a tensor, or a constant: a Python int is an int64, and a float a double.
Operand: TypeAlias = str | float | list[int] | NDArray[Any]

_OPSETS = {"": 20, ML: 5}
_IR_VERSION = 10  # the first with those opsets; a runtime rejects any newer than its own
_MAX_BYTES = 2**31 - 1  # of a protocol buffer


class Graph:
    """``graph.Add(a, b)`` appends an operator, and returns the name of its output."""

    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._inputs: list[onnx.ValueInfoProto] = []
        self._outputs: list[onnx.ValueInfoProto] = []
        self._names: Iterator[str] = map("fasttree/{}".format, count())
        self._n_bytes = 0
        self.ir_version = _IR_VERSION

    def __getattr__(self, operator: str) -> Callable[..., str]:
        return lambda *inputs, **attributes: self.apply(operator, inputs, 1, **attributes)[0]

    def apply(
        self, operator: str, inputs: Sequence[Operand], n_outputs: int, **attributes: Any
    ) -> list[str]:
        """An operator with any number of outputs."""
        for key, value in attributes.items():
            if isinstance(value, np.ndarray):
                attributes[key] = numpy_helper.from_array(self._counted(value))
        outputs = [next(self._names) for _ in range(n_outputs)]
        names = list(map(self._name, inputs))
        self._nodes.append(helper.make_node(operator, names, outputs, **attributes))
        return outputs

    def input(self, name: str, elem_type: int, doc: str, shape: Sequence[int] = ()) -> str:
        """Declare an input. ``shape`` is a row's."""
        self._inputs.append(helper.make_tensor_value_info(name, elem_type, [ROWS, *shape], doc))
        return name

    def output(self, name: str, value: str, elem_type: int, shape: Sequence[int] = ()) -> None:
        """Declare an output. ``shape`` is a row's."""
        self._nodes.append(helper.make_node("Identity", [value], [name]))
        self._outputs.append(helper.make_tensor_value_info(name, elem_type, [ROWS, *shape]))

    def loop(
        self,
        n_times: int | str,
        body: Callable[..., Sequence[str]],
        state: Sequence[tuple[str, int]],
    ) -> list[str]:
        """Replace ``state``, which is tensors and their types, by ``body(iteration, *tensors)``."""
        outer, self._nodes = self._nodes, []
        iteration, keep_going, *before = (next(self._names) for _ in range(2 + len(state)))
        after = list(map(self.Identity, [keep_going, *body(iteration, *before)]))
        types, declare = [dtype for _, dtype in state], helper.make_tensor_value_info
        inputs = [declare(iteration, INT64, []), declare(keep_going, BOOL, [])]
        inputs += [declare(*pair, None) for pair in zip(before, types, strict=True)]
        outputs = [declare(*pair, None) for pair in zip(after, [BOOL, *types], strict=True)]
        inner = helper.make_graph(self._nodes, iteration, inputs, outputs)
        self._nodes = outer
        start: list[Operand] = [n_times, np.array(True), *(value for value, _ in state)]
        return self.apply("Loop", start, len(state), body=inner)

    def where_any(self, flags: str, values: str, replace: Callable[[str], str]) -> str:
        """Int64 ``values``, of which the flagged ones become ``replace(their positions)``.

        Nothing is computed for the others, so ``replace`` never gets an empty list.
        """
        positions = self.Reshape(self.NonZero(flags), [-1])

        def branch(body: Callable[[], str]) -> Any:
            outer, self._nodes = self._nodes, []
            result = helper.make_tensor_value_info(body(), INT64, [ROWS])
            inner, self._nodes = self._nodes, outer
            return helper.make_graph(inner, result.name, [], [result])

        return self.If(
            self.Greater(self.Size(positions), 0),
            then_branch=branch(lambda: self.ScatterElements(values, positions, replace(positions))),
            else_branch=branch(lambda: self.Identity(values)),
        )

    def lookup(self, x: str, mapping: Mapping[Any, int], dtype: type, default: int) -> str:
        """The int64 that each value maps to."""
        if not mapping:
            return self.Expand(default, self.Shape(x))
        return self.LabelEncoder(
            x,
            domain=ML,
            keys_tensor=np.array(list(mapping), dtype),
            values_tensor=np.array(list(mapping.values()), np.int64),
            default_tensor=np.array([default], np.int64),
        )

    def stack(self, columns: Sequence[str]) -> str:
        """A matrix of these columns."""
        return self.Concat(*(self.Unsqueeze(column, [1]) for column in columns), axis=1)

    def divide_down(self, x: str, divisor: int) -> str:
        """An int64 quotient, rounded down. ``Div`` rounds towards zero."""
        quotient = self.Div(x, divisor)
        return self.Sub(quotient, self.Cast(self.Less(x, self.Mul(quotient, divisor)), to=INT64))

    def zeros(self, x: str, width: int) -> str:
        """Doubles, ``width`` of them for each row of ``x``."""
        return self.Expand(0.0, self.Concat(self.Shape(x, end=1), [width], axis=0))

    def finish(self) -> onnx.ModelProto:
        taken = {""}
        for name in (value.name for value in (*self._inputs, *self._outputs)):
            if name in taken or name.startswith("fasttree/"):
                raise ValueError(
                    f"an ONNX input cannot be called {name!r}, which is empty or the name of "
                    "something else; rename the column and fit again"
                )
            taken.add(name)
        return helper.make_model(
            helper.make_graph(
                self._nodes, "fasttree", self._inputs, self._outputs, self._constants
            ),
            opset_imports=[helper.make_opsetid(*opset) for opset in _OPSETS.items()],
            ir_version=self.ir_version,
            producer_name="fasttree",
            producer_version=__version__,
        )

    def reserve(self, n_bytes: int) -> None:
        """Raise an error if growing by this much would make the model too large to save."""
        if self._n_bytes + n_bytes > _MAX_BYTES:
            raise ValueError("an ONNX model may take up 2 GB at most; use fewer or smaller trees")

    def _counted(self, array: NDArray[Any]) -> NDArray[Any]:
        self.reserve(array.nbytes)
        self._n_bytes += array.nbytes
        return array

    def _name(self, operand: Operand) -> str:
        if isinstance(operand, str):
            return operand
        name = next(self._names)
        self._constants.append(numpy_helper.from_array(self._counted(np.asarray(operand)), name))
        return name
