"""A few patches of each class, which travel with the weights and stand in for the training photos."""

import torch
from torch import Tensor, nn

_PER_CLASS = 512
_STORED_AS = torch.float8_e4m3fn  # A byte for each number, which is within 6% of it.


class PatchExamples(nn.Module):
    """A uniform sample of all the patch descriptions that it was shown, for each class."""

    descriptions: Tensor
    """[classes, slots, channels], as bytes."""
    shown: Tensor
    """[classes]"""

    def __init__(self, classes: int, channels: int) -> None:
        super().__init__()
        self.register_buffer("descriptions", torch.zeros(classes, _PER_CLASS, channels, dtype=torch.uint8))
        self.register_buffer("shown", torch.zeros(classes, dtype=torch.int64))

    @property
    def kept(self) -> Tensor:
        """How many examples [classes] each class has."""
        return self.shown.clamp(max=_PER_CLASS)

    @torch.no_grad()
    def show(self, descriptions: Tensor, labels: Tensor) -> None:
        """Offer patches [N, channels] of the classes [N]. This is reservoir sampling."""
        for class_id in labels.unique().tolist():
            offered = descriptions[labels == class_id]
            turns = self.shown[class_id] + torch.arange(len(offered), device=offered.device)
            drawn = (torch.rand(len(offered), device=offered.device) * (turns + 1)).long()
            slots = torch.where(turns < _PER_CLASS, turns, drawn)
            # Of several patches that draw one slot, the last stays.
            latest = slots.new_full((_PER_CLASS + 1,), -1)
            latest.scatter_reduce_(0, slots.clamp(max=_PER_CLASS), turns - turns[0], "amax")
            (filled,) = torch.where(latest[:_PER_CLASS] >= 0)
            self.descriptions[class_id, filled] = offered[latest[filled]].to(_STORED_AS).view(torch.uint8)
            self.shown[class_id] += len(offered)

    def draw(self, labels: Tensor) -> Tensor:
        """A random example [N, channels] of each of the classes [N]."""
        slots = (torch.rand(len(labels), device=labels.device) * self.kept[labels]).long()
        return self.descriptions[labels, slots].view(_STORED_AS).float()
