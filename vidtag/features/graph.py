"""Write an ONNX graph node by node. Weights go straight to a file beside it, so memory stays small."""

from pathlib import Path
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

RUNTIME_OPS = {"DynamicQuantizeMatMul", "FastGelu", "MultiHeadAttention"}  # ONNX Runtime's own
ALIGNMENT = 64


class Graph:
    """A graph with one input and one output. Values are known by the names that the methods return."""

    def __init__(self, path: Path, quantise: bool) -> None:
        self.path = path
        self.quantise = quantise
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self.data_path = path.with_suffix(".data")
        self.data_path.write_bytes(b"")

    def op(self, kind: str, *inputs: str | np.ndarray | list[int], **attributes: Any) -> str:
        """Add a node. An input is a value's name, an array of weights, or a list of integers."""
        names = [x if isinstance(x, str) else self._constant(x) for x in inputs]
        output = f"{kind}{len(self.nodes)}"
        domain = "com.microsoft" if kind in RUNTIME_OPS else ""
        self.nodes.append(helper.make_node(kind, names, [output], output, domain=domain, **attributes))
        return output

    def linear(self, x: str, weight: np.ndarray, bias: np.ndarray) -> str:
        """Add `x @ weight.T + bias`."""
        if not self.quantise:
            return self.op("Add", self.op("MatMul", x, weight.T), bias)
        step = (
            np.maximum(np.abs(weight).max(axis=1), np.abs(weight[:, ::2] + weight[:, 1::2]).max(axis=1)).clip(
                1e-12
            )
            / 127
        )
        whole = np.rint(weight / step[:, None]).astype(np.int8)
        return self.op("DynamicQuantizeMatMul", x, whole.T, step, np.zeros(len(step), np.int8), bias)

    def save(self, source: str, dtype: type, shape: list[int], output: str) -> None:
        graph = helper.make_graph(
            self.nodes,
            self.path.stem,
            [helper.make_tensor_value_info(source, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)],
            [helper.make_tensor_value_info(output, TensorProto.FLOAT, None)],
            self.constants,
        )
        opsets = [helper.make_opsetid("", 20), helper.make_opsetid("com.microsoft", 1)]
        self.path.write_bytes(
            helper.make_model(graph, opset_imports=opsets, ir_version=9).SerializeToString()
        )

    def _constant(self, value: np.ndarray | list[int]) -> str:
        array = np.asarray(value)
        tensor = numpy_helper.from_array(array, f"constant{len(self.constants)}")
        if array.nbytes > 1 << 16:
            with self.data_path.open("ab") as file:
                file.write(bytes(-file.tell() % ALIGNMENT))
                place = {"location": self.data_path.name, "offset": file.tell(), "length": array.nbytes}
                file.write(tensor.raw_data)
            tensor = TensorProto(
                name=tensor.name,
                dims=tensor.dims,
                data_type=tensor.data_type,
                data_location=TensorProto.EXTERNAL,
                external_data=[{"key": key, "value": str(entry)} for key, entry in place.items()],
            )
        self.constants.append(tensor)
        return tensor.name
