"""Reads the networks back from a weights folder, in the order that `export` wrote them."""

import gzip
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import onnx
import torch
from onnx import TensorProto, numpy_helper

from sluicegate.models.detectors import weights
from sluicegate.models.training.network import Encoder, Gate, Tensor


class _Constants:
    def __init__(self, path: Path) -> None:
        graph = onnx.load_from_string(gzip.decompress(path.read_bytes())).graph
        self.depth = sum(node.op_type == "MultiHeadAttention" for node in graph.node)
        self._values: Iterator[Tensor] = (
            torch.tensor(numpy_helper.to_array(constant)).float()
            for constant in graph.initializer
            if constant.data_type != TensorProto.INT64
        )

    def take(self) -> Tensor:
        return next(self._values)

    def fill(self, layer: Any, weight: Tensor) -> None:
        layer.load_state_dict({"weight": weight, "bias": self.take()})

    def fill_quantised(self, layer: Any) -> None:
        steps, scales = self.take().T, self.take()
        # Each weight starts anywhere within its step. From the middle, rounding it again would
        # undo every small change. A row's largest sets the scale, so it stays put.
        inner = steps.abs() < steps.abs().amax(dim=1, keepdim=True)
        self.fill(layer, (steps + inner * (torch.rand_like(steps) - 0.5)) * scales[:, None])


def restore_encoder(folder: Path) -> Encoder:
    constants = _Constants(folder / weights.ENCODER)
    encoder = Encoder(constants.depth)
    encoder.places.copy_(constants.take())
    constants.fill(encoder.norm, constants.take())
    for layer in encoder.layers:
        for part in (layer.query, layer.key, layer.value, layer.mix):
            constants.fill_quantised(part)
        constants.fill(layer.first_norm, constants.take())
        constants.fill_quantised(layer.widen)
        constants.fill_quantised(layer.narrow)
        constants.fill(layer.second_norm, constants.take())
    constants.fill(encoder.heads, constants.take().T)
    return encoder


def restore_gate(folder: Path) -> Gate:
    constants, gate = _Constants(folder / weights.GATE), Gate()
    constants.take()  # the ones of the norm, which has nothing to learn
    constants.fill(gate.project, constants.take().T)
    for layer in (gate.near, gate.squeeze, gate.far):
        constants.fill(layer, constants.take())
    for layer in (gate.hidden, gate.heads):
        constants.fill(layer, constants.take().T)
    return gate
