"""Write an ONNX graph node by node. Weights go straight to a file beside it, so memory stays small."""

from pathlib import Path
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

RUNTIME_OPS = {"FastGelu", "MatMulIntegerToFloat", "MultiHeadAttention"}  # ONNX Runtime's own
LARGE_BYTES = 1 << 16

Input = str | np.ndarray | np.generic | list[int]


class Graph:
    """A graph with one output. Values are known by the names that `op` returns."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self.data_path = path.with_suffix(".data")
        self.data_path.write_bytes(b"")

    def op(self, kind: str, *inputs: Input, outputs: int = 1, **attributes: Any) -> str:
        """Add a node and return its first output. Further ones are that name with `.1`, `.2` added.

        An input is a value's name, "" for one left out, or a constant.
        """
        names = [x if isinstance(x, str) else self._constant(np.asarray(x)) for x in inputs]
        name = f"{kind}{len(self.nodes)}"
        results = [name, *(f"{name}.{index}" for index in range(1, outputs))]
        domain = "com.microsoft" if kind in RUNTIME_OPS else ""
        self.nodes.append(helper.make_node(kind, names, results, name, domain=domain, **attributes))
        return name

    def save(self, output: str, **inputs: tuple[type, list[int | str]]) -> None:
        """Write the graph that computes `output` from `inputs`, each given as its type and shape."""
        graph = helper.make_graph(
            self.nodes,
            self.path.stem,
            [
                helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)
                for name, (dtype, shape) in inputs.items()
            ],
            [helper.make_tensor_value_info(output, TensorProto.FLOAT, None)],
            self.constants,
        )
        opsets = [helper.make_opsetid("", 20), helper.make_opsetid("com.microsoft", 1)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=9)
        self.path.write_bytes(model.SerializeToString())

    def _constant(self, array: np.ndarray) -> str:
        name = f"constant{len(self.constants)}"
        large = array.nbytes > LARGE_BYTES
        self.constants.append(self._external(array, name) if large else numpy_helper.from_array(array, name))
        return name

    def _external(self, array: np.ndarray, name: str) -> TensorProto:
        with self.data_path.open("ab") as file:
            file.write(bytes(-file.tell() % 64))
            place = {"location": self.data_path.name, "offset": file.tell(), "length": array.nbytes}
            file.write(array.tobytes())
        return TensorProto(
            name=name,
            dims=array.shape,
            data_type=helper.np_dtype_to_tensor_dtype(array.dtype),
            data_location=TensorProto.EXTERNAL,
            external_data=[{"key": key, "value": str(value)} for key, value in place.items()],
        )
