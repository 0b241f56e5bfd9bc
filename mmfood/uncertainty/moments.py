"""Algorithm 1 of the 2022 paper: running sums over passes, and the maps that follow from them."""

import torch
from torch import Tensor

from mmfood.uncertainty.bands import mix_rows, row_bands, widen

_TINY = torch.finfo(torch.float32).tiny
_ROWS_AT_ONCE = 16  # so that the entropy's temporaries stay in cache


def entropy(probs: Tensor) -> Tensor:
    """Entropy in nats over the last axis, with 0 log 0 = 0."""
    return probs.clamp(min=_TINY).log_().mul_(probs).sum(-1).neg_()


class RunningMoments:
    """Float32 sums over passes at `size` (height, width). In half precision they would invent uncertainty."""

    def __init__(self, size: tuple[int, int], classes: int, device: torch.device) -> None:
        self.passes, self.size, self.classes = 0, size, classes
        self._probs = torch.zeros(*size, classes, device=device)
        self._neg_entropy = torch.zeros(size, device=device)

    def add(self, logits: Tensor, align_corners: bool) -> None:
        """Add passes [N, C, h, w], enlarging them to the sums' size."""
        height, width = self.size
        self.passes += len(logits)
        if logits.shape[2:] == (height, width):
            self._add_band(slice(None), logits.float().movedim(1, -1))
            return
        for passes in logits.split(1 if logits.is_cpu else len(logits)):
            wide = widen(passes, width, align_corners)
            for band, source, weights in row_bands(wide, height, align_corners):
                self._add_band(band, mix_rows(weights, wide[:, source]))

    def add_summary(self, passes: int, probs: Tensor, information: Tensor) -> None:
        """Add passes by their mean probabilities [H, W, C] and their mutual information [H, W]."""
        self.passes += passes
        self._probs.add_(probs, alpha=passes)
        self._neg_entropy.add_(information - _entropy_by_bands(probs), alpha=passes)

    def _add_band(self, band: slice, logits: Tensor) -> None:
        log_probs = logits.log_softmax(-1)
        probs = log_probs.exp()
        self._probs[band] += _total(probs)
        self._neg_entropy[band] += _total(probs.mul_(log_probs).sum(-1))

    def finish(self) -> tuple[Tensor, Tensor, Tensor | None]:
        """The mean probabilities [H, W, C], and their entropy and mutual information [H, W] in nats.

        One pass gives no mutual information. The result takes over the sums' memory, so nothing can be
        added afterwards.
        """
        probs = self._probs.div_(self.passes)
        total = _entropy_by_bands(probs).clamp_(min=0)
        if self.passes == 1:
            return probs, total, None
        return probs, total, (total + self._neg_entropy / self.passes).clamp_(min=0)


def _entropy_by_bands(probs: Tensor) -> Tensor:
    return torch.cat([entropy(band) for band in probs.split(_ROWS_AT_ONCE)])


def _total(passes: Tensor) -> Tensor:
    return passes[0] if len(passes) == 1 else passes.sum(0)
