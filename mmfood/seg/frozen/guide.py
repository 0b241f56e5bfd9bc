"""Sharp outlines from coarse patches: each pixel learns which of the nine nearest patches it belongs with.

The guide knows no classes, so it serves new foods too. It has no dropout, so it runs once for a photo.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

CELLS = 7
"""Along each side of a patch. A cell is the guide's unit of detail."""
CELL_PIXELS = 2

_NEIGHBOURS = 9
_LOOK_CHANNELS, _CONTEXT_CHANNELS = 16, 128
_NEARNESS = 2.5  # At the start, a cell weighs the patches about as bilinear enlargement does.
_SMALL_START = 0.1


class OutlineGuide(nn.Module):
    """A cell prefers the patches that look like it, and those that the features say reach over to it."""

    def __init__(self, in_channels: int) -> None:
        super().__init__()
        self.cell_look = nn.Sequential(
            nn.Conv2d(3, _LOOK_CHANNELS, 2 * CELL_PIXELS, CELL_PIXELS, CELL_PIXELS // 2),
            nn.ReLU(),
            nn.Conv2d(_LOOK_CHANNELS, _LOOK_CHANNELS, 3, padding=1),
        )
        self.patch_look = nn.Conv2d(in_channels, _LOOK_CHANNELS, 1)
        self.context = nn.Sequential(
            nn.Conv2d(in_channels, _CONTEXT_CHANNELS // 4, 1),
            nn.GELU(),
            nn.Conv2d(_CONTEXT_CHANNELS // 4, _CONTEXT_CHANNELS, 3, padding=1),
            nn.GELU(),
        )
        self.reach = nn.Conv2d(_CONTEXT_CHANNELS, CELLS**2 * _NEIGHBOURS, 1)
        with torch.no_grad():
            self.patch_look.weight *= _SMALL_START
            self.reach.weight *= _SMALL_START
        self.reach.bias = nn.Parameter(-_NEARNESS * _squared_distances().flatten())

    def forward(self, photos: Tensor, features: Tensor) -> Tensor:
        """Weights [N, h, w, cells, 9] that sum to 1, from photos [N, 3, 14h, 14w] and features [N, C, h, w]."""
        cells = by_patch(self.cell_look(photos.contiguous(memory_format=torch.channels_last)).movedim(1, -1)).float()
        patches = around(cells.mean(3) + self.patch_look(features).movedim(1, -1).float())
        reach = self.reach(self.context(features)).movedim(1, -1).unflatten(3, (CELLS**2, _NEIGHBOURS)).float()
        with torch.autocast(photos.device.type, enabled=False):
            # Minus half the squared distance, without the cell's own term, which the softmax cancels.
            likeness = cells @ patches.mT - patches.square().sum(-1)[..., None, :] / 2
        return torch.softmax(reach + likeness, -1)


def enlarge(values: Tensor, weights: Tensor) -> Tensor:
    """Each cell's mix [N, C, 7h, 7w] of the patches' values [N, h, w, C], by the guide's weights."""
    with torch.autocast(values.device.type, enabled=False):
        cells = torch.unflatten(weights @ around(values), 3, (CELLS, CELLS))
    return cells.transpose(2, 3).flatten(3, 4).flatten(1, 2).movedim(-1, 1)


def enlarge_to(size: tuple[int, int], values: Tensor, weights: Tensor) -> Tensor:
    """[H, W, C] at `size` (height, width), from one photo's patches [h, w, C]."""
    return F.interpolate(enlarge(values[None], weights), size, mode="bilinear")[0].movedim(0, -1)


def by_patch(cells: Tensor) -> Tensor:
    """Group a map [N, 7h, 7w, ...] by patch, giving [N, h, w, cells, ...]."""
    grouped = torch.unflatten(torch.unflatten(cells, 2, (-1, CELLS)), 1, (-1, CELLS))
    return grouped.transpose(2, 3).flatten(3, 4)


def around(patches: Tensor) -> Tensor:
    """The values [N, h, w, 9, C] of each patch and its neighbours, from [N, h, w, C]. The edge repeats."""
    height, width = patches.shape[1:3]
    padded = F.pad(patches.movedim(-1, 1), (1, 1, 1, 1), mode="replicate").movedim(1, -1)
    shifted = [padded[:, top : top + height, left : left + width] for top in range(3) for left in range(3)]
    return torch.stack(shifted, 3)


def _squared_distances() -> Tensor:
    """[cells, 9] from each cell to each neighbour's centre, in patches."""
    cells = (torch.arange(CELLS) + 0.5) / CELLS - 0.5
    centres = torch.tensor([-1.0, 0.0, 1.0])
    offsets = torch.cartesian_prod(cells, cells)[:, None] - torch.cartesian_prod(centres, centres)
    return offsets.square().sum(-1)
