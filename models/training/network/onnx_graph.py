"""Writing an ONNX graph as ordinary calls."""

from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

OPSET = 18
IR_VERSION = 9


class Graph:
    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Add a node and return its output's name. An input is a name, or numbers that become a constant."""
        output = f"{operator}{len(self._nodes)}"
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        self._nodes.append(helper.make_node(operator, names, [output], output, **attributes))
        return output

    def to_bytes(self, shapes: dict[str, list[int]], outputs: dict[str, str], notes: dict[str, str]) -> bytes:
        """`shapes` has a row's shape for the inputs and `outputs`; those give a public name to a node's."""
        ends = {
            name: helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["n", *shape])
            for name, shape in shapes.items()
        }
        renaming = [helper.make_node("Identity", [source], [name]) for name, source in outputs.items()]
        results = [ends.pop(name) for name in outputs]
        graph = helper.make_graph(self._nodes + renaming, "wfa", [*ends.values()], results, self._constants)
        model = helper.make_model(
            graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=IR_VERSION
        )
        helper.set_model_props(model, notes)
        return model.SerializeToString()

    def _constant(self, value: Any) -> str:
        array = np.asarray(value)
        name = f"constant{len(self._constants)}"
        kind = np.float32 if array.dtype.kind == "f" else np.int64
        self._constants.append(numpy_helper.from_array(array.astype(kind), name))
        return name
