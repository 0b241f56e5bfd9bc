"""Makes the heavy layers of a graph compute in 8 bits, and keeps the sensitive ones in float."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from unittest import mock

import numpy as np
import onnx
from onnxruntime import quantization

from mmfood.answers.exported import INPUT_NAME

_SCOPES_KEY = "pkg.torch.onnx.name_scopes"
# Rounding these would show up directly as uncertainty, and they take little time.
_SENSITIVE = (
    ".student",
    ".conv_seg",
    "_attention",
    ".pooled",
    ".image_pool",
    ".head",
    ".guide",
    ".entry.0",
    ".hidden.0",
)
_FEWEST_WEIGHTS = 4096
_FEWEST_INPUT_CHANNELS = 16  # so that the first layer reads the photo unrounded
_BLOCK = 128  # values that share a scale
_INT8_ARITHMETIC = 4  # ONNX Runtime's accuracy level


class _Photos(quantization.CalibrationDataReader):
    def __init__(self, inputs: Sequence[np.ndarray]) -> None:
        self._inputs = iter(inputs)

    def get_next(self) -> dict[str, np.ndarray] | None:
        pixels = next(self._inputs, None)
        return None if pixels is None else {INPUT_NAME: np.ascontiguousarray(pixels)}


def quantise(model: onnx.ModelProto, inputs: Sequence[np.ndarray], scratch: Path) -> onnx.ModelProto:
    """`inputs` [H, W, 3] tell the range of each convolution's values."""
    convolutions, products = set(_heavy(model, "Conv")), set(_heavy(model, "MatMul"))
    if convolutions:
        quantization.quantize_static(
            model,
            scratch / "quantised.onnx",
            _Photos(inputs),
            per_channel=True,
            reduce_range=True,  # With 8-bit weights, the sums overflow on CPUs without VNNI.
            activation_type=quantization.QuantType.QUInt8,
            nodes_to_quantize=[node.name for node in model.graph.node if node.name in convolutions or _links(node)],
        )
        model = onnx.load(scratch / "quantised.onnx")
    if not products:
        return model
    with mock.patch("logging.basicConfig"):  # This import would make every library's log lines show.
        from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
    # A transformer has a few huge values. With one scale for a whole layer, they would leave no levels for the rest.
    others = [node.name for node in model.graph.node if node.name not in products]
    in_blocks = MatMulNBitsQuantizer(
        model, bits=8, block_size=_BLOCK, is_symmetric=True, accuracy_level=_INT8_ARITHMETIC, nodes_to_exclude=others
    )
    in_blocks.process()
    quantised: onnx.ModelProto = in_blocks.model.model
    return quantised


def _heavy(model: onnx.ModelProto, kind: str) -> Iterator[str]:
    shapes = {weights.name: list(weights.dims) for weights in model.graph.initializer}
    for node in model.graph.node:
        shape = shapes.get(node.input[1], []) if node.op_type == kind else []
        if math.prod(shape) >= _FEWEST_WEIGHTS and shape[1] >= _FEWEST_INPUT_CHANNELS and not _is_sensitive(node):
            yield node.name


def _scopes(node: onnx.NodeProto) -> str:
    """The modules that the node came from."""
    return next((entry.value for entry in node.metadata_props if entry.key == _SCOPES_KEY), "")


def _is_sensitive(node: onnx.NodeProto) -> bool:
    return any(part in _scopes(node) for part in _SENSITIVE)


def _links(node: onnx.NodeProto) -> bool:
    """Whether it links convolutions, which would otherwise have to go back to float around it."""
    return not _is_sensitive(node) and (
        (node.op_type in ("Relu", "Concat") and "model." in _scopes(node))
        or (node.op_type in ("Add", "MaxPool") and ".layer" in _scopes(node))
    )
