"""Cross-entropy on enlarged logits, without ever holding them all."""

from typing import Any

import torch
from torch import Tensor

from mmfood.uncertainty.bands import mix_rows, row_bands, widen


class _BandedCrossEntropy(torch.autograd.Function):
    """Takes the gradient with the loss, while each band of rows is still in cache."""

    @staticmethod
    def forward(ctx: Any, wide: Tensor, labels: Tensor, weights: Tensor, align_corners: bool) -> Tensor:
        loss, gradient = wide.new_zeros(()), torch.zeros_like(wide)
        for band, source, mix in row_bands(wide, labels.shape[1], align_corners):
            label, weight = labels[:, band, :, None], weights[:, band, :, None]
            log_probs = mix_rows(mix, wide[:, source]).log_softmax(-1)
            loss -= (log_probs.gather(-1, label) * weight).sum()
            error = log_probs.exp_().mul_(weight).scatter_add_(-1, label, -weight)
            gradient[:, source] += mix_rows(mix.T, error)
        ctx.save_for_backward(gradient)
        return loss

    @staticmethod
    def backward(ctx: Any, scale: Tensor) -> tuple[Tensor, None, None, None]:
        return ctx.saved_tensors[0] * scale, None, None, None


def enlarged_cross_entropy(logits: Tensor, labels: Tensor, weights: Tensor, align_corners: bool) -> Tensor:
    """The weighted sum of each pixel's loss, for logits [N, C, h, w] and labels and weights [N, H, W]."""
    with torch.autocast(logits.device.type, enabled=False):
        wide = widen(logits, labels.shape[2], align_corners)
        loss: Tensor = _BandedCrossEntropy.apply(wide, labels, weights, align_corners)
    return loss
