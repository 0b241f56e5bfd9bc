"""The 2019 paper's classifiers as heads on one trunk, and prediction routed by their uncertainty."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from mmengine.model import BaseModule
from mmpretrain.registry import MODELS
from mmpretrain.structures import DataSample
from torch import Tensor, nn

from mmfood.answers.settings import Sampling
from mmfood.cls.estimates import estimates_from, routed_outputs, set_prediction
from mmfood.errors import InputError
from mmfood.uncertainty.masks import DropoutMasks
from mmfood.uncertainty.routing import Opinions


class DropoutClassifier(nn.Module):
    """A hidden layer with ReLU, dropout, and an output layer."""

    def __init__(self, in_channels: int, hidden_channels: int, classes: int, dropout: float) -> None:
        super().__init__()
        self.hidden = nn.Linear(in_channels, hidden_channels)
        self.dropout = nn.Dropout(dropout)
        self.output = nn.Linear(hidden_channels, classes)

    def forward(self, features: Tensor) -> Tensor:
        logits: Tensor = self.output(self.dropout(self.hidden(features).relu()))
        return logits

    def probabilities(self, features: Tensor, masks: Tensor) -> tuple[Tensor, Tensor]:
        """Probabilities [N, C] with dropout off, and their mean over scaled masks [K, hidden]."""
        hidden = self.hidden(features).relu_()
        plain = self.output(hidden).float().softmax(-1)
        if not len(masks):
            return plain, plain
        # Every mask meets every photo in one matrix product.
        logits = (hidden[:, None] * self.output.weight) @ masks.T + self.output.bias[:, None]
        return plain, logits.float().softmax(1).mean(2)


@MODELS.register_module()
class EURoutingHead(BaseModule):
    """A flat head, a cuisine head, and a local head for each cuisine.

    Args:
        cuisine_sizes: The number of dishes in each cuisine.
        samples: The K dropout samples of a prediction. With 0, all three votes have dropout off.
        seed: Determines the masks, which all photos share.
        label_smoothing: The paper has none.
    """

    cuisine_of_dish: Tensor
    local_stage: Tensor

    def __init__(
        self,
        cuisine_sizes: Sequence[int],
        in_channels: int = 2048,
        hidden_channels: int = 2048,
        dropout: float = 0.5,
        samples: int = 100,
        seed: int = 0,
        stratified: bool = True,
        label_smoothing: float = 0.0,
    ) -> None:
        super().__init__()

        def classifier(classes: int) -> DropoutClassifier:
            return DropoutClassifier(in_channels, hidden_channels, classes, dropout)

        self.sampling = Sampling(samples, seed, stratified)
        self.cuisine_sizes, self.label_smoothing = list(cuisine_sizes), label_smoothing
        self.flat_head = classifier(sum(cuisine_sizes))
        self.cuisine_head = classifier(len(cuisine_sizes))
        self.local_heads = nn.ModuleList(map(classifier, cuisine_sizes))
        self.register_buffer("cuisine_of_dish", torch.repeat_interleave(torch.tensor(cuisine_sizes)))
        self.register_buffer("local_stage", torch.tensor(False))
        self._own_masks: dict[tuple[int | None, torch.device], list[Tensor]] = {}
        self._waiting: list[list[tuple[Tensor, Tensor]]] = [[] for _ in cuisine_sizes]
        self.local_batch_size = 1

    def set_hierarchy(self, cuisine_of_dish: Sequence[int]) -> None:
        owners = torch.tensor(cuisine_of_dish)
        if (sizes := owners.bincount().tolist()) != self.cuisine_sizes:
            raise InputError(f"model.head.cuisine_sizes is {self.cuisine_sizes}, but the data has {sizes}.")
        self.cuisine_of_dish.copy_(owners)

    def start_from_flat(self) -> None:
        """Give every other head the flat head's hidden layer: the paper's transfer from food."""
        for head in self._sampled_heads():
            head.hidden.load_state_dict(self.flat_head.hidden.state_dict())

    def forward(self, feats: tuple[Tensor, ...]) -> Tensor:
        """The flat logits [N, dishes]."""
        return self.flat_head.forward(feats[-1])

    def loss(self, feats: tuple[Tensor, ...], data_samples: Sequence[DataSample]) -> dict[str, Tensor]:
        features, dishes = feats[-1], torch.cat([sample.gt_label for sample in data_samples])
        if not self.local_stage:
            return dict(loss_flat=self._cross_entropy(self.flat_head, features, dishes))
        cuisines = self.cuisine_of_dish[dishes]
        positions = self._dishes_by_cuisine().argsort()[dishes]
        local = features.new_zeros((), dtype=torch.float32)
        for cuisine, (head, waiting) in enumerate(zip(self.local_heads, self._waiting, strict=True)):
            own = cuisines == cuisine
            waiting += zip(features[own], positions[own] - sum(self.cuisine_sizes[:cuisine]), strict=True)
            # A head steps once it has a whole batch of its own photos, as a separate model would.
            if len(waiting) >= self.local_batch_size:
                local = local + self._cross_entropy(head, *map(torch.stack, zip(*waiting, strict=True)))
                waiting.clear()
        return dict(loss_cuisine=self._cross_entropy(self.cuisine_head, features, cuisines), loss_local=local)

    def _cross_entropy(self, head: nn.Module, features: Tensor, labels: Tensor) -> Tensor:
        return F.cross_entropy(head(features), labels, label_smoothing=self.label_smoothing)

    def _dishes_by_cuisine(self) -> Tensor:
        """The dish of each output of the local heads, laid end to end."""
        dishes = torch.arange(len(self.cuisine_of_dish), device=self.cuisine_of_dish.device)
        return (self.cuisine_of_dish * len(dishes) + dishes).argsort()  # ONNX has no stable sort.

    def _sampled_heads(self) -> list[DropoutClassifier]:
        """The cuisine head, then each local one."""
        return [self.cuisine_head, *(head for head in self.local_heads if isinstance(head, DropoutClassifier))]

    def draw_masks(self, sampling: Sampling) -> list[Tensor]:
        """Scaled masks [samples, hidden] for the cuisine head, then each local one."""
        like, rate = self.flat_head.hidden.bias.detach(), self.flat_head.dropout.p
        masks, passes = DropoutMasks(sampling.seed, sampling.stratified), range(sampling.mc_samples or 0)
        return [masks.keep(site, passes, rate, like) / (1 - rate) for site in range(len(self.local_heads) + 1)]

    def opinions(self, features: Tensor, masks: Sequence[Tensor]) -> Opinions:
        """What every head says of features [N, in_channels], with dropout off and under `draw_masks`."""
        pairs = [head.probabilities(features, own) for head, own in zip(self._sampled_heads(), masks, strict=True)]
        (cuisine, sampled_cuisine), *local_pairs = pairs
        in_dish_order = self._dishes_by_cuisine().argsort()
        local = torch.cat([plain for plain, _ in local_pairs], 1)[:, in_dish_order]
        sampled_local = torch.cat([sampled for _, sampled in local_pairs], 1)[:, in_dish_order]
        return Opinions(self.flat_head(features).float().softmax(-1), local, cuisine, sampled_local, sampled_cuisine)

    def predict(
        self, feats: tuple[Tensor, ...], data_samples: list[DataSample] | None = None, samples: int | None = None
    ) -> list[DataSample]:
        """For validation and MMPretrain's tools. Until the local heads are trained, the flat one always answers."""
        features = feats[-1]
        if self.local_stage:
            key = samples, features.device
            if key not in self._own_masks:
                self._own_masks[key] = self.draw_masks(self.sampling.changed(mc_samples=samples))
            outputs = routed_outputs(self.opinions(features, self._own_masks[key]), self.cuisine_of_dish, features)
        else:
            outputs = dict(probs=self(feats).float().softmax(-1), features=features)
        estimates = estimates_from(outputs)
        data_samples = data_samples or [DataSample() for _ in estimates]
        return [set_prediction(sample, estimate) for sample, estimate in zip(data_samples, estimates, strict=True)]
