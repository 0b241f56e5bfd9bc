"""Cheap models that each miss one fold of the photos: a small head on the config's frozen backbone.

The backbone runs once for each photo, and all heads train on a bounded sample of its feature cells.
"""

from collections.abc import Callable, Sequence

import numpy as np
import torch
import torch.nn.functional as F
from mmengine.config import ConfigDict
from mmengine.model import revert_sync_batchnorm
from mmseg.models.decode_heads.decode_head import BaseDecodeHead
from mmseg.registry import MODELS
from torch import Tensor, nn
from tqdm import tqdm, trange

from mmfood.data.classes import IGNORE
from mmfood.data.photos import resize_map
from mmfood.runtime.components import building
from mmfood.runtime.devices import has_bfloat16, with_fast_layout
from mmfood.runtime.estimator import Packed
from mmfood.seg import FoodSegmentor
from mmfood.seg.frozen import caching_features
from mmfood.uncertainty.passes import dropout_layers

_POOL_ELEMENTS, _POOL_CELLS = 2**29, 2**20  # The sample of cells takes at most 1 GB.
_BATCH, _HIDDEN = 512, 256
_PICTURES_A_BATCH = 8  # The cells pose as this many pictures of one column, each with its own dropped channels.
_HIDDEN_DROPOUT = 0.3  # This is the layer that samples.
_RARITY_POWER = 0.35  # Rare foods are drawn more often, or they would never be learned.

# A short and strongly regularised training, so that the heads don't learn bad annotations by heart.
_EPOCHS, _FEWEST_STEPS = 1.6, 200
_CHANNEL_DROPOUT, _WEIGHT_DECAY, _PEAK_RATE = 0.5, 3, 3e-3
_LOSS_EXPONENT = 0.7  # q of the generalised cross-entropy (Zhang and Sabuncu, 2018)


@MODELS.register_module()
class HypercolumnNeck(nn.Module):
    """Stacks all stages' features at the second stage's resolution."""

    def forward(self, maps: Sequence[Tensor]) -> list[Tensor]:
        size = maps[min(1, len(maps) - 1)].shape[2:]
        resized = [F.interpolate(m, size, mode="area" if m.shape[2] > size[0] else "bilinear") for m in maps]
        return [torch.cat(resized, 1)]


@MODELS.register_module()
class ProbeHead(BaseDecodeHead):
    """Classifies each feature cell on its own, through one hidden layer with dropout."""

    is_sampled_by_cell = True

    def __init__(self, in_channels: int, num_classes: int) -> None:
        super().__init__(in_channels, _HIDDEN, num_classes=num_classes, dropout_ratio=0)
        self.norm = nn.BatchNorm2d(in_channels, affine=False, momentum=None)
        self.hidden = nn.Sequential(nn.Conv2d(in_channels, _HIDDEN, 1), nn.ReLU())
        self.dropout = nn.Dropout(_HIDDEN_DROPOUT)

    def forward(self, inputs: Sequence[Tensor]) -> Tensor:
        features = F.dropout2d(self.norm(inputs[-1]), _CHANNEL_DROPOUT, self.training)
        logits: Tensor = self.cls_seg(self.hidden(features))
        return logits


def assign_folds(photos: int, folds: int, seed: int) -> np.ndarray:
    """Each photo's fold. The folds differ in size by at most one."""
    return np.random.default_rng(seed).permutation(photos) % folds


def frozen_trunk(model: ConfigDict, classes: int, device: torch.device) -> FoodSegmentor:
    """A segmentor on the config's pretrained backbone, without dropout, that awaits a `ProbeHead`."""
    parts = ConfigDict({key: model[key] for key in ("data_preprocessor", "backbone", "pretrained") if key in model})
    parts.update(
        neck=dict(type="HypercolumnNeck"), decode_head=dict(type="ProbeHead", in_channels=1, num_classes=classes)
    )
    with building("the model"):
        trunk = FoodSegmentor(**parts)
    trunk.backbone.init_weights()
    for layer in dropout_layers(trunk.backbone).values():
        layer.p = 0.0
    revert_sync_batchnorm(trunk)  # It replaces the layers in place.
    with_fast_layout(trunk).to(device).eval()
    return trunk


@torch.no_grad()
def pool_cells(
    trunk: FoodSegmentor, photos: int, load: Callable[[int], tuple[Packed, np.ndarray]]
) -> tuple[Tensor, Tensor, Tensor]:
    """Features [cells, channels], labels and photo numbers [cells], the same share from each photo."""
    parts = []
    for index in trange(photos, desc="Extracting features", unit="photo"):
        packed, labels = load(index)
        inputs = trunk.data_preprocessor(dict(inputs=[packed["inputs"]], data_samples=[packed["data_samples"]]))
        with caching_features([packed["data_samples"].img_path]):
            (features,) = trunk.extract_feat(inputs["inputs"])
        cell_labels = torch.from_numpy(resize_map(labels, (features.shape[3], features.shape[2]))).flatten()
        labelled = (cell_labels != IGNORE).nonzero()[:, 0]
        share = max(1, min(_POOL_ELEMENTS // features.shape[1], _POOL_CELLS) // photos)
        chosen = labelled[torch.randperm(len(labelled))[:share]]
        cells = features[0].flatten(1).T[chosen.to(features.device)].bfloat16().cpu()
        parts.append((cells, cell_labels[chosen].long(), torch.full_like(chosen, index)))
    cells, cell_labels, owners = map(torch.cat, zip(*parts, strict=True))
    return cells, cell_labels, owners


def train_probe(cells: Tensor, labels: Tensor, allowed: Tensor, classes: int, device: torch.device) -> ProbeHead:
    """A head trained on the cells that `allowed` indexes."""
    head = ProbeHead(cells.shape[1], classes)
    head.to(device)
    steps = max(_FEWEST_STEPS, round(_EPOCHS * len(allowed) / _BATCH))
    optimizer = torch.optim.AdamW(head.parameters(), weight_decay=_WEIGHT_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, _PEAK_RATE, total_steps=steps)
    chances = labels[allowed].bincount()[labels[allowed]].double() ** -_RARITY_POWER
    batches = allowed[torch.multinomial(chances, steps * _BATCH, replacement=True)].view(steps, _BATCH)
    fast = has_bfloat16(device)
    for step, batch in enumerate(tqdm(batches, "Training a fold's head", unit="step", leave=False)):
        features = cells[batch].to(device, torch.bfloat16 if fast else torch.float32)
        features = features.view(_PICTURES_A_BATCH, -1, 1, cells.shape[1])
        with torch.autocast(device.type, torch.bfloat16, enabled=fast):
            logits = head([features.permute(0, 3, 1, 2)])
            losses = F.cross_entropy(logits, labels[batch].view(_PICTURES_A_BATCH, -1, 1).to(device), reduction="none")
        # Generalised cross-entropy, phased in: a label that the head can't believe stops pulling on it.
        trust = torch.exp(-_LOSS_EXPONENT * min(1, 2 * step / steps) * losses.detach())
        optimizer.zero_grad()
        (trust * losses).mean().backward()
        optimizer.step()
        schedule.step()
    head.eval()
    return head
