"""Algorithm 1 of the 2022 paper: running sums over passes, and the maps that follow from them."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from mmfood.uncertainty.enlarge import mix_rows, row_bands, widen

_TINY = torch.finfo(torch.float32).tiny


def entropy(probs: Tensor) -> Tensor:
    """Entropy in nats over the last axis, with 0 log 0 = 0."""
    return probs.clamp(min=_TINY).log_().mul_(probs).sum(-1).neg_()


@dataclass(frozen=True)
class Posterior:
    """The mean probabilities [H, W, C], and their entropy and mutual information [H, W] in nats."""

    probs: Tensor
    entropy: Tensor
    mutual_information: Tensor
    confidence: Tensor
    """The probability [H, W] of `best_class`."""
    best_class: Tensor

    def probability_of(self, labels: np.ndarray) -> Tensor:
        """The probability [H, W] of each pixel's label. It means nothing where the label is ignored."""
        index = torch.tensor(labels, device=self.probs.device).long().clamp_(max=self.probs.shape[-1] - 1)
        return self.probs.gather(-1, index[..., None])[..., 0]


class RunningMoments:
    """Float32 sums over passes at `size` (height, width). In half precision they would invent uncertainty."""

    def __init__(self, size: tuple[int, int], classes: int, align_corners: bool, device: torch.device) -> None:
        self._align_corners, self._passes = align_corners, 0
        self._probs = torch.zeros(*size, classes, device=device)
        self._neg_entropy = torch.zeros(size, device=device)

    def add(self, logits: Tensor) -> None:
        """Add passes [N, C, h, w], enlarging them to the sums' size."""
        height, width = self._neg_entropy.shape
        self._passes += len(logits)
        for passes in logits.split(1 if logits.is_cpu else len(logits)):
            wide = widen(passes, width, self._align_corners)
            for band, source, weights in row_bands(wide, height, self._align_corners):
                log_probs = mix_rows(weights, wide[:, source]).log_softmax(-1)
                probs = log_probs.exp()
                self._probs[band] += _total(probs)
                self._neg_entropy[band] += _total(probs.mul_(log_probs).sum(-1))

    def finish(self) -> Posterior:
        """The result. It takes over the sums' memory, so nothing can be added afterwards."""
        probs = self._probs.div_(self._passes)
        total = torch.cat([entropy(band) for band in probs.split(16)]).clamp_(min=0)
        information = (total + self._neg_entropy / self._passes).clamp_(min=0) * (self._passes > 1)
        confidence, best_class = probs.max(-1)
        return Posterior(probs, total, information, confidence.clamp_(max=1), best_class.int())


def _total(passes: Tensor) -> Tensor:
    return passes[0] if len(passes) == 1 else passes.sum(0)
