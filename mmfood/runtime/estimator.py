"""What the estimators that run on PyTorch share."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from itertools import batched
from typing import TypedDict

from mmengine.dataset import Compose
from mmengine.structures import BaseDataElement
from PIL import Image
from torch import Tensor

from mmfood.answers.card import ModelCard
from mmfood.answers.estimate import Estimate
from mmfood.errors import InputError
from mmfood.runtime.components import building


class Packed(TypedDict):
    """A photo after the test pipeline."""

    inputs: Tensor
    """[3, H, W] in BGR, as uint8."""
    data_samples: BaseDataElement


class TorchEstimator[AnyEstimate: Estimate](ABC):
    """An `Estimator` that also takes photos which a data loader has packed. Build it inside the task's scope."""

    batch_size = 1
    has_masks: bool
    name = "the model"

    def __init__(self, card: ModelCard) -> None:
        self.card = card
        with building("the test pipeline"):
            self.pipeline = Compose([dict(step) for step in card.preprocessing.steps])

    def __call__(self, photos: Iterable[Image.Image]) -> Iterator[AnyEstimate]:
        # Packed one by one, so that a batch never holds the photos at their full size.
        packed = (self.pipeline(dict(photo=photo)) for photo in photos)
        for batch in batched(packed, self.batch_size, strict=False):
            yield from self.estimate(batch)

    def announce(self) -> None:  # noqa: B027  (only slow estimators override it)
        """Log how it samples, where that takes long."""

    @abstractmethod
    def estimate(self, batch: Sequence[Packed]) -> Sequence[AnyEstimate]: ...


def require_finite(outputs: Tensor) -> None:
    if not outputs.isfinite().all():
        raise InputError("the model's output is not finite, so its training diverged. Use an earlier checkpoint.")
