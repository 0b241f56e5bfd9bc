"""Dropout masks that follow from a seed, and from nothing else."""

import math

import torch
from torch import Tensor

from mmfood.files import digest

GROUP = 10
"""Passes that share one draw. At p = 0.1 each unit is dropped in exactly one of them."""

_LEVELS = 2**16


class DropoutMasks:
    """The masks of every pass, at every dropout site.

    A unit gets one uniform number u for each group of passes, and pass t drops it when
    frac(u + t / GROUP) < p. Every pass is still a true dropout sample, so means are unbiased, while
    first-order noise cancels within a group. Unless `stratified`, each pass draws its own u.
    u has 16 bits, so p is met to within 1e-5.
    """

    def __init__(self, seed: int | str, stratified: bool = True) -> None:
        self.seed, self.group = seed, GROUP if stratified else 1
        self._drawn: dict[int, Tensor] = {}
        self._group_drawn: dict[int, int] = {}

    def keep(self, site: int, passes: range, rate: float, like: Tensor) -> Tensor:
        """1 where a unit is kept and 0 where it is dropped: [passes, *like.shape], typed as `like`."""
        keep = like.new_empty((len(passes), *like.shape))
        lowest_kept = min(round(rate * _LEVELS), _LEVELS - 1) - _LEVELS // 2
        for row, index in zip(keep, passes, strict=True):
            group, position = divmod(index, self.group)
            shift = (position * _LEVELS // self.group + _LEVELS // 2) % _LEVELS - _LEVELS // 2
            # int16 addition wraps around, which is the frac().
            torch.ge(self._uniform(site, group, like) + shift, lowest_kept, out=row)
        return keep

    def _uniform(self, site: int, group: int, like: Tensor) -> Tensor:
        if self._group_drawn.get(site) != group:
            generator = torch.Generator(like.device).manual_seed(int(digest(self.seed, (site, group))[:15], 16))
            words = torch.empty(math.ceil(like.numel() / 4), dtype=torch.int64, device=like.device)
            words.random_(-(2**63), None, generator=generator)
            self._drawn[site] = words.view(torch.int16)[: like.numel()].view(like.shape)
            self._group_drawn[site] = group
        return self._drawn[site]
