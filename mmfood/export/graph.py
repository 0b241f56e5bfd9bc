"""Turns a one-pass module into an ONNX graph that takes a photo of any size."""

import io
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr

import onnx
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmfood.answers.exported import INPUT_NAME
from mmfood.answers.framing import Framing
from mmfood.errors import InputError

_OPSET = 18
_MOST_BYTES = 2**31 - 2**26  # Protobuf's limit, less room for the card.


class _FromPhoto(nn.Module):
    """mmfood resizes a photo itself, just as for the checkpoint. The graph does it for callers in other languages."""

    def __init__(self, network: nn.Module, framing: Framing) -> None:
        super().__init__()
        self.network, self._framing = network, framing

    def forward(self, photo: Tensor) -> dict[str, Tensor]:
        planes, size = photo.permute(2, 0, 1)[None].float(), self._framing.input_size[::-1]
        resized = F.interpolate(planes, size, mode="bilinear", antialias=self._framing.resample != "nearest")
        outputs: dict[str, Tensor] = self.network(resized[0].flip(0))
        return outputs


def trace(network: nn.Module, framing: Framing, source: object) -> onnx.ModelProto:
    """`network` takes an input [3, H, W] in BGR, and gives its outputs by name."""
    if sum(values.nbytes for values in (*network.parameters(), *network.buffers())) > _MOST_BYTES:
        raise InputError(f"{source}: its weights are over the 2 GB that an ONNX file holds. Export fewer members.")
    whole = _FromPhoto(network, framing).cpu().eval().to(memory_format=torch.contiguous_format)
    photo = torch.zeros(61, 67, 3, dtype=torch.uint8)
    sides = {0: "height", 1: "width"}
    with torch.no_grad(), quietly():
        names = list(whole(photo))
        try:
            program = torch.onnx.export(
                whole,
                (photo,),
                input_names=[INPUT_NAME],
                output_names=names,
                dynamic_shapes=[sides],
                opset_version=_OPSET,
                verbose=False,
            )
        except torch.onnx.OnnxExporterError as error:
            cause = str(error.__cause__ or error).strip().splitlines()[0]
            raise InputError(f"{source}: its network can't be written as ONNX: {cause}") from error
    assert program is not None
    graph: onnx.ModelProto = program.model_proto
    return graph


def forget_origins(model: onnx.ModelProto) -> None:
    """Drop the exporter's notes, whose stack traces name this machine's folders."""
    graph = model.graph
    del graph.metadata_props[:]
    for node in graph.node:
        del node.metadata_props[:]
    for value in (*graph.input, *graph.output, *graph.value_info):
        del value.metadata_props[:]


@contextmanager
def quietly() -> Iterator[None]:
    """The exporter warns of much that doesn't concern a user. The check afterwards judges its result."""
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(), redirect_stderr(io.StringIO()):
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.disable(logging.NOTSET)
