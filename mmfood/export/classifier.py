"""A classifier as one module. Its sampled heads are cheap, so the graph holds every sample, and the vote."""

from collections.abc import Sequence

from mmpretrain.models import ImageClassifier
from torch import Tensor, nn

from mmfood.answers.card import ModelCard
from mmfood.cls.estimator import ClassifierEstimator
from mmfood.export.photos import ExportPhotos


class OnePassClassifier(nn.Module):
    """Build it inside the task's scope. It needs no photos."""

    def __init__(self, models: Sequence[ImageClassifier], card: ModelCard, photos: ExportPhotos) -> None:
        super().__init__()
        self.members = nn.ModuleList(models)
        self._estimator = ClassifierEstimator(models, card)

    def forward(self, photo: Tensor) -> dict[str, Tensor]:
        """From the input [3, H, W] in BGR."""
        return {name: values[0] for name, values in self._estimator.outputs(photo[None]).items()}
