"""One network's passes over one photo, and how they enter the sums at the input's size."""

from collections.abc import Callable, Iterable
from typing import Protocol

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmfood.seg.frozen.guide import enlarge_to
from mmfood.seg.frozen.head import Patches
from mmfood.uncertainty.moments import RunningMoments
from mmfood.uncertainty.passes import DropoutPasses, tensors_in

_PIXELS_A_PATCH_COSTS = 25  # in memory, in a pass through a head on patches


class PhotoPasses(Protocol):
    passes: DropoutPasses
    cost: int
    """Of one pass, as that of a convolutional network on so many pixels."""
    descriptions: Tensor | None
    """[h, w, channels] of the patches, if the backbone is frozen."""

    def add_to(self, moments: RunningMoments, chunks: Iterable[Tensor]) -> None:
        """Add the outputs of `passes`."""

    def features(self) -> Tensor:
        """[channels], the backbone's, averaged over the photo and the passes so far."""


class PixelPasses:
    """The paper's way: each pass's logits are enlarged to the input's size."""

    def __init__(self, passes: DropoutPasses, backbone: nn.Module, pixels: int, align_corners: bool) -> None:
        self.passes, self.cost, self._align_corners = passes, pixels, align_corners
        self.descriptions: Tensor | None = None
        self._pooled = passes.observers[backbone] = _PooledFeatures()

    def add_to(self, moments: RunningMoments, chunks: Iterable[Tensor]) -> None:
        for logits in chunks:
            moments.add(logits, self._align_corners)

    def features(self) -> Tensor:
        return self._pooled.mean()


class CellPasses(PixelPasses):
    """For a head that names each feature cell alone. Its passes are summed by cell, and enlarged once."""

    def add_to(self, moments: RunningMoments, chunks: Iterable[Tensor]) -> None:
        def enlarged(values: Tensor) -> Tensor:
            return F.interpolate(values[None].movedim(-1, 1), moments.size, mode="bilinear")[0].movedim(0, -1)

        _add_enlarged(moments, chunks, enlarged)


class PatchPasses:
    """Samples the patches alone, and enlarges their mean probabilities and their mutual information once.

    Args:
        features: The backbone's, [1, channels, h, w].
        size: The input's height and width.
    """

    def __init__(self, passes: DropoutPasses, features: Tensor, patches: Patches, size: tuple[int, int]) -> None:
        self.passes, self._features, self._guide, self._size = passes, features, patches.guide, size
        self.descriptions: Tensor | None = patches.descriptions[0]
        self._grid = features.shape[2], features.shape[3]
        self.cost = self._grid[0] * self._grid[1] * _PIXELS_A_PATCH_COSTS

    def add_to(self, moments: RunningMoments, chunks: Iterable[Tensor]) -> None:
        as_maps = (torch.unflatten(logits, 1, self._grid).movedim(-1, 1) for logits in chunks)
        _add_enlarged(moments, as_maps, self._enlarged)

    def features(self) -> Tensor:
        return self._features[0].mean((1, 2))

    def _enlarged(self, values: Tensor) -> Tensor:
        """[H, W, C] from [h, w, C]."""
        return enlarge_to(self._size, values, self._guide)


def _add_enlarged(moments: RunningMoments, chunks: Iterable[Tensor], enlarged: Callable[[Tensor], Tensor]) -> None:
    """Sum the logits [N, C, h, w] at their own size. `enlarged` turns the sums' maps [h, w, C] into [H, W, C]."""
    coarse = None
    for logits in chunks:
        coarse = coarse or RunningMoments((logits.shape[2], logits.shape[3]), moments.classes, logits.device)
        coarse.add(logits, align_corners=False)
    assert coarse is not None
    probs, entropy, information = coarse.finish()
    information = torch.zeros_like(entropy) if information is None else information
    moments.add_summary(coarse.passes, enlarged(probs), enlarged(information[..., None])[..., 0])


def pooled_features(outputs: object) -> Tensor:
    """[N, channels], the mean of a backbone's last map but one. The last knows little but the classes."""
    maps = [tensor for tensor in tensors_in(outputs) if tensor.ndim == 4] or [torch.zeros(1, 1, 1, 1)]
    chosen = maps[-2] if len(maps) > 1 else maps[0]
    return chosen.mean((2, 3)).float()


class _PooledFeatures:
    """Averages `pooled_features` over the passes."""

    def __init__(self) -> None:
        self._total, self._count = torch.zeros(()), 0

    def __call__(self, outputs: object) -> None:
        pooled = pooled_features(outputs)
        self._total = self._total + pooled.sum(0)
        self._count += len(pooled)

    def mean(self) -> Tensor:
        return self._total / self._count
