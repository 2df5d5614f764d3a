"""Writes the trained networks as ONNX graphs, the encoder's matrices in eight-bit integers."""

import gzip
from pathlib import Path
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from sluicegate.models.detectors import weights
from sluicegate.models.training.base import quantise
from sluicegate.models.training.network import ATTENTION_HEADS, EPSILON, WIDTH, Encoder, Gate

_RUNTIME = "com.microsoft"
# Seven bits, because processors without VNNI overflow when they add products of full bytes.
_LARGEST_WEIGHT = 63


class _Graph:
    """Builds a graph in the order of its arithmetic. Values are known by their names."""

    def __init__(self) -> None:
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def constant(self, value: Any) -> str:
        name = f"constant{len(self._constants)}"
        array = value if isinstance(value, np.ndarray) else value.detach().cpu().numpy()
        self._constants.append(numpy_helper.from_array(np.ascontiguousarray(array), name))
        return name

    def apply(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"value{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return name

    def linear(self, value: str, layer: Any) -> str:
        product = self.apply("MatMul", value, self.constant(layer.weight.T))
        return self.apply("Add", product, self.constant(layer.bias))

    def quantised(self, value: str, layer: Any) -> str:
        matrix, scales = quantise(layer.weight.detach().cpu().numpy(), _LARGEST_WEIGHT)
        inputs = (self.constant(matrix.T), self.constant(scales), "", self.constant(layer.bias))
        return self.apply("DynamicQuantizeMatMul", value, *inputs, domain=_RUNTIME)

    def norm(self, value: str, layer: Any) -> str:
        inputs = (self.constant(layer.weight), self.constant(layer.bias))
        return self.apply("LayerNormalization", value, *inputs, epsilon=EPSILON)

    def convolve(self, value: str, layer: Any) -> str:
        inputs = (self.constant(layer.weight), self.constant(layer.bias))
        return self.apply("Conv", value, *inputs, pads=layer.padding * 2, dilations=layer.dilation)

    def batch(self, value: str) -> str:
        return self.apply("Unsqueeze", value, self.constant(np.array([0])))

    def write(self, path: Path, indexes: tuple[str, list[str]], output: str) -> None:
        inputs = [
            helper.make_tensor_value_info("vectors", TensorProto.FLOAT, ["tokens", WIDTH]),
            helper.make_tensor_value_info(indexes[0], TensorProto.INT64, indexes[1]),
        ]
        outputs = [helper.make_tensor_value_info(output, TensorProto.FLOAT, ["rows", "logits"])]
        graph = helper.make_graph(self._nodes, path.name, inputs, outputs, self._constants)
        versions = [helper.make_opsetid("", 17), helper.make_opsetid(_RUNTIME, 1)]
        model = helper.make_model(graph, opset_imports=versions, ir_version=8)
        path.write_bytes(gzip.compress(model.SerializeToString(), compresslevel=6, mtime=0))


def export_encoder(encoder: Encoder, folder: Path) -> None:
    graph = _Graph()
    places = graph.apply("Gather", graph.constant(encoder.places), "places")
    states = graph.batch(graph.norm(graph.apply("Add", "vectors", places), encoder.norm))
    for layer in encoder.layers:
        parts = [graph.quantised(states, part) for part in (layer.query, layer.key, layer.value)]
        attended = graph.apply(
            "MultiHeadAttention", *parts, num_heads=ATTENTION_HEADS, domain=_RUNTIME
        )
        mixed = graph.quantised(attended, layer.mix)
        states = graph.norm(graph.apply("Add", states, mixed), layer.first_norm)
        widened = graph.apply("Gelu", graph.quantised(states, layer.widen), domain=_RUNTIME)
        changed = graph.quantised(widened, layer.narrow)
        states = graph.norm(graph.apply("Add", states, changed), layer.second_norm)
    pools = [graph.apply(f"Reduce{how}", states, axes=[1], keepdims=0) for how in ("Mean", "Max")]
    logits = graph.linear(graph.apply("Concat", *pools, axis=1), encoder.heads)
    graph.write(folder / weights.ENCODER, ("places", ["tokens"]), logits)


def export_gate(gate: Gate, folder: Path) -> None:
    graph = _Graph()
    ones = graph.constant(np.ones(WIDTH, dtype=np.float32))
    words = graph.apply("LayerNormalization", "vectors", ones)
    projected = graph.batch(graph.apply("Transpose", graph.linear(words, gate.project)))
    near = graph.apply("Relu", graph.convolve(projected, gate.near))
    far = graph.apply("Relu", graph.convolve(graph.convolve(near, gate.squeeze), gate.far))
    summed = graph.apply("Squeeze", graph.apply("Add", near, far), graph.constant(np.array([0])))
    members = graph.apply("Gather", graph.apply("Transpose", summed), "members")
    pooled = graph.apply("ReduceMax", members, axes=[1], keepdims=0)
    logits = graph.linear(graph.apply("Relu", graph.linear(pooled, gate.hidden)), gate.heads)
    graph.write(folder / weights.GATE, ("members", ["sentences", "longest"]), logits)
