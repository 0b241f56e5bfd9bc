"""Makes the heavy layers of a graph compute in 8 bits, and keeps the sensitive ones in float."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import onnx
from onnxruntime import quantization

from mmfood.answers.exported import INPUT_NAME

_SCOPES_KEY = "pkg.torch.onnx.name_scopes"
# Rounding these would show up directly as uncertainty, and they take little time.
_SENSITIVE = (".student", ".conv_seg", "_attention", ".pooled", ".image_pool", ".head", ".guide")
_FEWEST_WEIGHTS = 4096
_FEWEST_INPUT_CHANNELS = 16  # so that the first layer reads the photo unrounded
# Weights get 7 bits. With 8, the sums overflow on CPUs without VNNI, and the file would answer differently there.
_WEIGHTS = dict(per_channel=True, reduce_range=True, weight_type=quantization.QuantType.QInt8)


class _Photos(quantization.CalibrationDataReader):
    def __init__(self, inputs: Sequence[np.ndarray]) -> None:
        self._inputs = iter(inputs)

    def get_next(self) -> dict[str, np.ndarray] | None:
        pixels = next(self._inputs, None)
        return None if pixels is None else {INPUT_NAME: np.ascontiguousarray(pixels)}


def quantise(model: onnx.ModelProto, inputs: Sequence[np.ndarray], scratch: Path) -> onnx.ModelProto:
    """`inputs` [H, W, 3] tell the range of each convolution's values. A transformer's are measured as it runs."""
    path = scratch / "quantised.onnx"
    convolutions, products = (list(_heavy(model, kinds)) for kinds in (("Conv",), ("MatMul",)))
    if convolutions:
        between = [node.name for node in model.graph.node if _lies_between(node)]
        quantization.quantize_static(
            model,
            path,
            _Photos(inputs),
            activation_type=quantization.QuantType.QUInt8,
            nodes_to_quantize=convolutions + between,
            **_WEIGHTS,
        )
        model = onnx.load(path)
    if products:
        quantization.quantize_dynamic(model, path, ["MatMul"], nodes_to_quantize=products, **_WEIGHTS)
        model = onnx.load(path)
    return model


def _heavy(model: onnx.ModelProto, kinds: Sequence[str]) -> Iterator[str]:
    shapes = {weights.name: list(weights.dims) for weights in model.graph.initializer}
    for node in model.graph.node:
        shape = shapes.get(node.input[1], []) if node.op_type in kinds else []
        if math.prod(shape) >= _FEWEST_WEIGHTS and shape[1] >= _FEWEST_INPUT_CHANNELS and not _is_sensitive(node):
            yield node.name


def _scopes(node: onnx.NodeProto) -> str:
    """The modules that the node came from."""
    return next((entry.value for entry in node.metadata_props if entry.key == _SCOPES_KEY), "")


def _is_sensitive(node: onnx.NodeProto) -> bool:
    return any(part in _scopes(node) for part in _SENSITIVE)


def _lies_between(node: onnx.NodeProto) -> bool:
    """Whether it links convolutions, which would otherwise have to go back to float around it."""
    return not _is_sensitive(node) and (
        (node.op_type == "Relu" and "model." in _scopes(node))
        or (node.op_type in ("Add", "MaxPool") and ".layer" in _scopes(node))
    )
