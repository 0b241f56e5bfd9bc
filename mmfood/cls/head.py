"""The 2019 paper's classifiers as heads on one trunk, and prediction routed by their uncertainty."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from mmengine.model import BaseModule
from mmpretrain.registry import MODELS
from mmpretrain.structures import DataSample
from torch import Tensor, nn

from mmfood.errors import InputError
from mmfood.uncertainty.masks import DropoutMasks, check_sample_count
from mmfood.uncertainty.routing import Routing, route


class DropoutClassifier(nn.Module):
    """A hidden layer with ReLU, dropout, and an output layer."""

    def __init__(self, in_channels: int, hidden_channels: int, classes: int, dropout: float) -> None:
        super().__init__()
        self.hidden = nn.Linear(in_channels, hidden_channels)
        self.dropout = nn.Dropout(dropout)
        self.output = nn.Linear(hidden_channels, classes)

    def forward(self, features: Tensor) -> Tensor:
        return self.output(self.dropout(self.hidden(features).relu()))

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

        self.samples, self.seed, self.stratified = check_sample_count(samples), seed, stratified
        self.cuisine_sizes, self.label_smoothing = list(cuisine_sizes), label_smoothing
        self.flat_head = classifier(sum(cuisine_sizes))
        self.cuisine_head = classifier(len(cuisine_sizes))
        self.local_heads: Any = nn.ModuleList(map(classifier, cuisine_sizes))
        self.register_buffer("cuisine_of_dish", torch.repeat_interleave(torch.tensor(cuisine_sizes)))
        self.register_buffer("local_stage", torch.tensor(False))
        self._masks: dict[Any, list[Tensor]] = {}
        self._waiting: list[list[tuple[Tensor, Tensor]]] = [[] for _ in cuisine_sizes]
        self.local_batch_size = 1

    def set_hierarchy(self, cuisine_of_dish: Sequence[int]) -> None:
        owners = torch.tensor(cuisine_of_dish)
        if (sizes := owners.bincount().tolist()) != self.cuisine_sizes:
            raise InputError(f"model.head.cuisine_sizes is {self.cuisine_sizes}, but the data has {sizes}.")
        self.cuisine_of_dish.copy_(owners)

    def start_from_flat(self) -> None:
        """Give every other head the flat head's hidden layer: the paper's transfer from food."""
        for head in (self.cuisine_head, *self.local_heads):
            head.hidden.load_state_dict(self.flat_head.hidden.state_dict())

    def forward(self, feats: tuple[Tensor, ...]) -> Tensor:
        """The flat logits [N, dishes]."""
        return self.flat_head(feats[-1])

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
        return self.cuisine_of_dish.argsort(stable=True)

    def masks(self, samples: int) -> list[Tensor]:
        """Scaled masks [samples, hidden] for the cuisine head, then each local one. They are drawn once."""
        like, rate = self.flat_head.hidden.bias.detach(), self.flat_head.dropout.p
        key = samples, self.seed, self.stratified, like.device
        if key not in self._masks:
            source, sites = DropoutMasks(self.seed, self.stratified), range(len(self.local_heads) + 1)
            self._masks = {key: [source.keep(site, range(samples), rate, like) / (1 - rate) for site in sites]}
        return self._masks[key]

    def route(self, features: Tensor, samples: int | None = None) -> Routing:
        """Route features [N, in_channels]. Until the local heads are trained, the flat one always answers."""
        cuisine_masks, *local_masks = self.masks(self.samples if samples is None else samples)
        flat = self.flat_head.probabilities(features, cuisine_masks[:0])[0]
        cuisine, sampled_cuisine = self.cuisine_head.probabilities(features, cuisine_masks)
        pairs = [head.probabilities(features, m) for head, m in zip(self.local_heads, local_masks, strict=True)]
        in_dish_order = self._dishes_by_cuisine().argsort()
        local, sampled_local = (torch.cat(parts, 1)[:, in_dish_order] for parts in zip(*pairs, strict=True))
        return route(flat, local, cuisine, sampled_local, sampled_cuisine, self.cuisine_of_dish, bool(self.local_stage))

    def predict(
        self,
        feats: tuple[Tensor, ...],
        data_samples: list[DataSample] | None = None,
        samples: int | None = None,
    ) -> list[DataSample]:
        """Each sample gets `pred_label`, `pred_score`, and its row of the `Routing` as `routing`."""
        routing = self.route(feats[-1], samples)
        chosen = self.cuisine_of_dish == routing.votes[:, :1]
        scores = torch.where(routing.routed[:, None], routing.local_probs * chosen, routing.flat_probs)
        fields = {name: values.detach().cpu().numpy() for name, values in vars(routing).items()}
        data_samples = data_samples or [DataSample() for _ in scores]
        for index, sample in enumerate(data_samples):
            sample.set_pred_score(scores[index]).set_pred_label(routing.dish[index : index + 1])
            row = {name: values[index] for name, values in fields.items()}
            sample.set_field(dict(row, local_stage=bool(self.local_stage)), "routing")
        return data_samples
