"""Lays a network out for ONNX Runtime, straight from its weights.

This takes a fraction of a second, needs no torch and no cache, and works the same for a bundle that
has just been tuned. Tests hold each graph to the torch network that was trained.
"""

import hashlib
import os
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper

from cricshot.arrays import IMAGENET_MEAN, IMAGENET_STD, Arrays, Floats, Image
from cricshot.runtime.threads import parallel_map

# ONNX Runtime reads this as it loads. Without it, it reports its use to Microsoft.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import onnxruntime

Value = str
"""The name of a result in a graph."""
Session = Callable[[NDArray[Any]], Floats]
"""A graph that is ready to run. It works on the calling thread, and threads may share it."""
Engine = Callable[[Sequence[Image] | Image], Floats]
"""A frozen network, wherever it runs: from N pictures of one size to one result for each."""

INPUT: Value = "input"
OPSET = 20
_FUSED = "com.microsoft"
_FUSED_OPERATORS = ("DynamicQuantizeMatMul", "MultiHeadAttention")
_ONLY_FATAL, _AS_REQUESTED = 4, 1
_LEVELS = 64
"""Quantised weights take 7 bits. With 8, sums overflow on an x86 CPU that lacks VNNI."""
_BLANK = np.zeros((1, 32, 32, 3), np.uint8)
LARGE = 4096
"""Constants of this size are handed over apart. Inside the model they would be copied thrice."""


def _share_one_arena(options: onnxruntime.SessionOptions) -> None:
    """Have a session work in the process's arena, and keep its weights outside that.

    An arena of its own would keep the most that the session has ever needed. With none, glibc's
    aligned blocks can fragment the heap by a gigabyte over a minute's frames.
    """
    _register_arena()
    options.add_session_config_entry("session.use_env_allocators", "1")
    options.add_session_config_entry("session.use_device_allocator_for_initializers", "1")


@cache
def _register_arena() -> None:
    kinds = onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, onnxruntime.OrtMemType.DEFAULT
    growth = onnxruntime.OrtArenaCfg({"arena_extend_strategy": _AS_REQUESTED})
    onnxruntime.create_and_register_allocator(onnxruntime.OrtMemoryInfo("Cpu", *kinds), growth)


def memoised(engine: Engine, count: int) -> Engine:
    """An engine for one thread, which keeps its results for the latest `count` pictures."""
    known: dict[tuple[bytes, tuple[int, ...]], Floats] = {}

    def run(images: Sequence[Image] | Image) -> Floats:
        keys = [(hashlib.sha256(image.tobytes()).digest(), image.shape) for image in images]
        if new := {key: image for key, image in zip(keys, images, strict=True) if key not in known}:
            known.update(zip(new, map(np.copy, engine([*new.values()])), strict=True))
        results = np.stack([known[key] for key in keys])
        for key in [*known][:-count]:
            del known[key]
        return results

    return run


class Graph:
    """An ONNX graph under construction, whose layers take their weights by torch's names.

    Its input is (N, H, W, 3) pixels, or else floats of the given shape. A weight that is missing
    raises KeyError.
    """

    def __init__(self, weights: Arrays, shape: Sequence[int | str] | None = None) -> None:
        self.weights = weights
        kind = TensorProto.FLOAT if shape else TensorProto.UINT8
        self._input = helper.make_tensor_value_info(INPUT, kind, shape or ["N", "H", "W", 3])
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []
        self._large: dict[str, NDArray[Any]] = {}

    def add(self, operator: str, *inputs: Value | NDArray[Any], **attributes: Any) -> Value:
        """Add an operator with one result."""
        return self.add_many(1, operator, *inputs, **attributes)[0]

    def add_many(
        self, count: int, operator: str, *inputs: Value | NDArray[Any], **attributes: Any
    ) -> list[Value]:
        """Add an operator with `count` results."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        results = [f"{operator}_{len(self._nodes)}_{i}" for i in range(count)]
        domain = _FUSED if operator in _FUSED_OPERATORS else ""
        self._nodes.append(helper.make_node(operator, names, results, domain=domain, **attributes))
        return results

    def normalised(self) -> Value:
        """The input's pixels as (N, 3, H, W) floats, as the ImageNet backbones expect."""
        planes = self.add("Transpose", INPUT, perm=(0, 3, 1, 2))
        floats = self.add("Cast", planes, to=TensorProto.FLOAT)
        centred = self.add("Sub", floats, IMAGENET_MEAN[:, None, None])
        return self.add("Mul", centred, 1 / IMAGENET_STD[:, None, None])

    def parameters(self, layer: str) -> tuple[Floats, Floats]:
        """A layer's weight and bias."""
        return self.weights[f"{layer}.weight"], self.weights[f"{layer}.bias"]

    def linear(self, state: Value, weight: Floats, bias: Floats) -> Value:
        return self.add("Add", self.add("MatMul", state, weight.T), bias)

    def quantised_linear(self, state: Value, weight: Floats, bias: Floats) -> Value:
        """As `linear`, with int8 quantisation of the weights and of each input."""
        steps = np.abs(weight).max(axis=1).clip(min=1e-12) / _LEVELS
        quantised = cv2.transpose(np.rint(weight / steps[:, None]).astype(np.int8))
        return self.add("DynamicQuantizeMatMul", state, quantised, steps, "", bias)

    def convolve(
        self,
        state: Value,
        kernel: Floats,
        bias: Floats,
        stride: int = 1,
        dilation: int = 1,
        groups: int = 1,
    ) -> Value:
        """A convolution in one or two dimensions, padded so that only a stride changes the size."""
        rank = kernel.ndim - 2
        padding = [kernel.shape[-1] // 2 * dilation] * 2 * rank
        steps = {"strides": [stride] * rank, "dilations": [dilation] * rank}
        return self.add("Conv", state, kernel, bias, group=groups, pads=padding, **steps)

    def residual_stack(self, state: Value, dilations: Sequence[int]) -> Value:
        """The convolutions in ``layers``, each of which adds its GELU to what it gets."""
        for number, dilation in enumerate(dilations):
            mixed = self.convolve(state, *self.parameters(f"layers.{number}"), dilation=dilation)
            state = self.add("Add", state, self.add("Gelu", mixed))
        return state

    def session(self, result: Value, trial: tuple[NDArray[Any], int] | None = None) -> Session:
        """Load the graph as far as `result`. Raises ValueError if its layers do not fit.

        Some misfits show only as it runs: `trial` is an input, and the channels that it must give.
        """
        output = helper.make_tensor_value_info(result, TensorProto.FLOAT, None)
        model = helper.make_model(
            helper.make_graph(self._nodes, "cricshot", [self._input], [output], self._constants),
            opset_imports=[helper.make_opsetid("", OPSET), helper.make_opsetid(_FUSED, 1)],
            ir_version=10,
        )
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        _share_one_arena(options)
        options.log_severity_level = _ONLY_FATAL
        values = [onnxruntime.OrtValue.ortvalue_from_numpy(array) for array in self._large.values()]
        options.add_external_initializers(list(self._large), values)
        try:
            session = onnxruntime.InferenceSession(
                model.SerializeToString(), options, ["CPUExecutionProvider"], enable_fallback=False
            )
            if trial and session.run(None, {INPUT: trial[0]})[0].shape[1] != trial[1]:
                raise ValueError("The last layer has another width.")
        except Exception as error:  # Its errors have no public names, and no other common base.
            raise ValueError(str(error)) from error
        return lambda inputs: session.run(None, {INPUT: np.ascontiguousarray(inputs)})[0]

    def engine(self, result: Value, channels: int = 0) -> Engine:
        """As `session`, a picture at a time on each core: a batch outgrows a core's cache."""
        run = self.session(result, (_BLANK, channels) if channels else None)
        return lambda images: np.concatenate(parallel_map(lambda image: run(image[None]), images))

    def _constant(self, values: NDArray[Any]) -> Value:
        name, array = f"constant_{len(self._constants)}", np.ascontiguousarray(values)
        if array.size < LARGE:
            self._constants.append(numpy_helper.from_array(array, name))
        else:
            kind = helper.np_dtype_to_tensor_dtype(array.dtype)
            apart = TensorProto(name=name, dims=array.shape, data_type=kind)
            apart.data_location = TensorProto.EXTERNAL
            apart.external_data.add(key="location", value=name)
            self._constants.append(apart)
            self._large[name] = array
        return name
