"""Lays a network out for ONNX Runtime, straight from its weights.

Exporting from torch would take longer than the rest of starting up, or need a cache. This takes a
fraction of a second, and works the same for a bundle that has just been tuned.
"""

import os
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper
from torch import Tensor

from cricshot.arrays import Floats, Image

# ONNX Runtime reads this as it loads. Without it, it reports its use to Microsoft.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import onnxruntime
from onnxruntime.capi import onnxruntime_pybind11_state as _faults

Value = str
"""The name of a result in a graph."""
Network = Callable[[Image], Floats]
"""From (N, H, W, 3) pixels. It works on the calling thread, and threads may share it."""

PIXELS: Value = "pixels"
_FUSED = "com.microsoft"
_FUSED_OPERATORS = ("DynamicQuantizeMatMul", "MultiHeadAttention")
_ONLY_FATAL = 4
_LARGE = 4096
"""Constants of this size are handed over apart. Inside the model they would be copied thrice."""


class Graph:
    def __init__(self) -> None:
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []
        self._large: dict[str, NDArray[Any]] = {}

    def add(self, operator: str, *inputs: Value | Tensor, **attributes: Any) -> Value:
        return self.add_many(1, operator, *inputs, **attributes)[0]

    def add_many(
        self, count: int, operator: str, *inputs: Value | Tensor, **attributes: Any
    ) -> list[Value]:
        """For an operator with `count` results."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        results = [f"{operator}_{len(self._nodes)}_{i}" for i in range(count)]
        domain = _FUSED if operator in _FUSED_OPERATORS else ""
        self._nodes.append(helper.make_node(operator, names, results, domain=domain, **attributes))
        return results

    def normalised(self, mean: Tensor, spread: Tensor) -> Value:
        """The pixels as (N, 3, H, W) floats."""
        planes = self.add("Transpose", PIXELS, perm=(0, 3, 1, 2))
        centred = self.add(
            "Sub", self.add("Cast", planes, to=TensorProto.FLOAT), mean[:, None, None]
        )
        return self.add("Mul", centred, 1 / spread[:, None, None])

    def network(self, result: Value) -> Network:
        """Raises ValueError if the layers do not fit together."""
        pixels = helper.make_tensor_value_info(PIXELS, TensorProto.UINT8, ["N", "H", "W", 3])
        output = helper.make_tensor_value_info(result, TensorProto.FLOAT, None)
        model = helper.make_model(
            helper.make_graph(self._nodes, "cricshot", [pixels], [output], self._constants),
            opset_imports=[helper.make_opsetid("", 20), helper.make_opsetid(_FUSED, 1)],
            ir_version=10,
        )
        return load_network(model.SerializeToString(), self._large)

    def _constant(self, values: Tensor) -> Value:
        name = f"constant_{len(self._constants)}"
        array = values.detach().contiguous().numpy()
        if array.size < _LARGE:
            self._constants.append(numpy_helper.from_array(array, name))
        else:
            kind = helper.np_dtype_to_tensor_dtype(array.dtype)
            apart = TensorProto(name=name, dims=array.shape, data_type=kind)
            apart.data_location = TensorProto.EXTERNAL
            apart.external_data.add(key="location", value=name)
            self._constants.append(apart)
            self._large[name] = array
        return name


def load_network(model: bytes, large: Mapping[str, NDArray[Any]]) -> Network:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = _ONLY_FATAL
    values = [onnxruntime.OrtValue.ortvalue_from_numpy(array) for array in large.values()]
    options.add_external_initializers(list(large), values)
    try:
        session = onnxruntime.InferenceSession(
            model, options, ["CPUExecutionProvider"], enable_fallback=False
        )
    except (_faults.Fail, _faults.InvalidArgument, _faults.InvalidGraph) as error:
        raise ValueError(str(error)) from error
    return lambda images: session.run(None, {PIXELS: np.ascontiguousarray(images)})[0]
