"""A network that was exported to ONNX, as a bundle stores it and as ONNX Runtime runs it.

It is kept among the bundle's arrays: the graph's bytes, and its large weights apart. The graph may
be a stranger's, so it is run only if it holds nothing but standard operators and its own numbers.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, helper, numpy_helper

from cricshot.arrays import Arrays, prefixed, under
from cricshot.runtime.graph import INPUT, LARGE, Engine, Graph

OUTPUT = "output"
_UNBOUNDED = ("Loop", "Scan")


def pack(model: ModelProto) -> Arrays:
    """The arrays that store a model, with its large weights in float16."""
    small, large = [], {}
    for tensor in model.graph.initializer:
        values = numpy_helper.to_array(tensor)
        if values.size >= LARGE and values.dtype == np.float32:
            large[tensor.name] = values.astype(np.float16)
        else:
            small.append(tensor)
    graph = GraphProto(node=model.graph.node, initializer=small).SerializeToString()
    return {"graph": np.frombuffer(graph, np.uint8), **prefixed({"weights": large})}


def checked_graph(network: Arrays) -> GraphProto:
    """The stored graph. Raises ValueError if it could read a file, call code or never end."""
    try:
        graph: GraphProto = GraphProto.FromString(network["graph"].tobytes())
    except Exception as error:  # Which class protobuf raises depends on its build.
        raise ValueError("The graph is missing or damaged.") from error
    graph.DiscardUnknownFields()
    for part in _parts(graph):
        if isinstance(part, TensorProto) and (part.external_data or part.data_location):
            raise ValueError("The graph refers to a file.")
        if isinstance(part, NodeProto) and (part.domain or part.op_type in _UNBOUNDED):
            raise ValueError(f"The graph has the operator {part.op_type}.")
    return graph


def _parts(message: Any) -> Iterator[Any]:
    """Every message inside one: tensors and nodes may also lie in attributes and in branches."""
    yield message
    for field, value in message.ListFields():
        if field.message_type:
            for part in [value] if hasattr(value, "ListFields") else value:
                yield from _parts(part)


def exported_engine(network: Arrays, size: int, width: int) -> Engine:
    """From N crops of that size to (N, side, side, width). Raises ValueError if it gives other."""
    engine = _ExportedGraph(network, size).engine(OUTPUT)
    try:
        count, rows, columns, channels = engine(np.zeros((1, size, size, 3), np.uint8)).shape
    except Exception as error:  # ONNX Runtime's errors have no other common base.
        raise ValueError(str(error)) from error
    if (count, rows, channels) != (1, columns, width):
        raise ValueError("The graph's result has another shape.")
    return engine


class _ExportedGraph(Graph):
    def __init__(self, network: Arrays, size: int) -> None:
        super().__init__(under("weights", network))
        stored = checked_graph(network)
        self._input = helper.make_tensor_value_info(INPUT, TensorProto.UINT8, [1, size, size, 3])
        self._constants += stored.initializer
        # Weights are handed over under names of our own, so that no stored name becomes a path.
        for name, values in self.weights.items():
            handed = self._constant(values.astype(np.float32, copy=False))
            self._nodes.append(helper.make_node("Identity", [handed], [name]))
        self._nodes += stored.node
