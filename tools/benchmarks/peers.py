"""The other ways to run MC-dropout, on the network as the paper describes it."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from literal import algorithm_1, gourmetnet_logits
from torch import Tensor, nn

from mmfood.runtime.devices import has_bfloat16

PEERS = ("plain loop", "baal", "torch-uncertainty")


class LiteralNetwork(nn.Module):
    """Float32 logits at the input's size."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.backbone, self.head = model.backbone, model.decode_head

    def forward(self, photos: Tensor) -> Tensor:
        maps = self.backbone(photos)
        logits = gourmetnet_logits(self.head, maps[0], maps[-1]) if hasattr(self.head, "wasp") else self.head(maps)
        return F.interpolate(logits, photos.shape[2:], mode="bilinear", align_corners=self.head.align_corners).float()


def _summarise(logits: Tensor) -> None:
    """The three maps from stacked logits [T, C, H, W], in bands, which is faster than the peers' own helpers."""
    for band in logits.split(4 if logits.is_cpu else 64, 2):
        log_probs = band.contiguous().log_softmax(1)
        probs = log_probs.exp()
        mean = probs.mean(0)
        mean.argmax(0), (probs * log_probs).sum(1).mean(0) - (mean * mean.log()).sum(0)


def make_peer(name: str, model: Any, tuned: bool) -> Callable[[Tensor, int], None]:
    """A function of a photo [1, 3, H, W] and T. `tuned` is channels-last, in bfloat16 where that is native."""
    layout = torch.channels_last if tuned else torch.contiguous_format
    network = LiteralNetwork(model).to(memory_format=layout).eval()
    on_gpu = next(network.parameters()).is_cuda

    def plain_loop(photo: Tensor, samples: int) -> None:
        for layer in network.modules():
            if isinstance(layer, nn.Dropout):
                layer.train()
        algorithm_1(lambda _: network(photo)[0], samples)[0].argmax(0)

    if name == "baal":
        from baal.bayesian.caching_utils import MCCachingModule
        from baal.bayesian.dropout import MCDropoutModule
        from baal.modelwrapper import ModelWrapper, TrainingArgs

        cached = MCCachingModule(MCDropoutModule(network)).eval()
        wrapper = ModelWrapper(cached, TrainingArgs(replicate_in_memory=False, use_cuda=False))

    def baal(photo: Tensor, samples: int) -> None:
        _summarise(wrapper.predict_on_batch(photo, samples)[0].movedim(-1, 0))

    def torch_uncertainty(photo: Tensor, samples: int) -> None:
        from torch_uncertainty.models import mc_dropout

        # One batch of all samples is its faster mode on a GPU, and its slower one on a CPU.
        _summarise(mc_dropout(network, samples, on_batch=on_gpu, task="segmentation").eval()(photo))

    sample = dict(zip(PEERS, (plain_loop, baal, torch_uncertainty), strict=True))[name]

    def run(photo: Tensor, samples: int) -> None:
        with (
            torch.no_grad(),
            torch.autocast(photo.device.type, torch.bfloat16, enabled=tuned and has_bfloat16(photo.device)),
        ):
            sample(photo.contiguous(memory_format=layout), samples)

    return run
