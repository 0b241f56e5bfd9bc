"""Shows the training photos to a frozen backbone, so that the segmenter can tell unknown food."""

from collections.abc import Sequence

import numpy as np
from mmengine.dataset import Compose
from mmengine.dist import is_main_process
from mmengine.hooks import Hook
from mmengine.registry import HOOKS
from mmengine.runner import Runner
from mmseg.models import EncoderDecoder
from tqdm import tqdm

from mmfood.answers.familiarising import Familiariser
from mmfood.answers.familiarity import Familiarity
from mmfood.data.duplicates import copy_groups, signatures_of
from mmfood.data.photos import resize_map
from mmfood.data.samples import Listing, Sample
from mmfood.runtime.components import bare_model
from mmfood.runtime.datasets import listings_of
from mmfood.runtime.pipelines import Step, photo_steps
from mmfood.runtime.pretrained import UnreachableWeights
from mmfood.runtime.record import RECORD_KEY, stored_familiarity, tested_dataset
from mmfood.runtime.terminal import warn
from mmfood.runtime.weights import Content
from mmfood.seg.describer import DINOV2, Describer


def fit_familiarity(
    model: EncoderDecoder,
    listings: Sequence[Listing[Sample]],
    pipeline: Sequence[Step],
    backbone: str = DINOV2,
    earlier: Familiarity | None = None,
) -> Familiarity | None:
    """None where the backbone can't be fetched. Call it inside the task's scope.

    Args:
        pipeline: The model's test pipeline.
        earlier: That of a model which this one extends.
    """
    samples, classes = [sample for listing in listings for sample in listing.samples], listings[0].classes
    pictures = copy_groups(signatures_of([sample.photo for sample in samples]))
    pack, familiariser = Compose(photo_steps(pipeline)), Familiariser(earlier)
    _, height, width = pack(dict(img_path=str(samples[0].photo)))["inputs"].shape
    try:
        describer = Describer.beside(model, (width, height), backbone)
    except UnreachableWeights as error:
        warn(f"This model won't tell unknown food until it is calibrated: {error}")
        return None
    for index in tqdm(np.random.default_rng(0).permutation(len(samples)), "Describing the servings", unit="photo"):
        sample = samples[index]
        labels = resize_map(sample.mask(classes), describer.size)
        if familiariser.needs(labels):
            packed = pack(dict(img_path=str(sample.photo), upright=sample.upright))
            with describer.backbone.as_in_training([sample.photo]):
                familiariser.add(describer(packed).cpu().numpy(), labels, int(pictures[index]))
    return familiariser.finish(describer.backbone.model_name, describer.backbone.hash, describer.size)


@HOOKS.register_module()
class FamiliarityHook(Hook):
    """Stores with each checkpoint what the training servings look like.

    Args:
        backbone: The `FrozenViT` for a model that has none of its own. With None, no serving is ever unknown.
    """

    priority = "LOWEST"  # after the checkpoint has its record

    def __init__(self, backbone: str | None = DINOV2) -> None:
        self._backbone = backbone
        self._fitted: Familiarity | None = None

    def before_train(self, runner: Runner) -> None:
        listings, pipeline = listings_of(runner.train_dataloader.dataset), tested_dataset(runner.cfg).get("pipeline")
        if self._backbone and listings and pipeline and is_main_process():
            model = bare_model(runner)
            teacher = getattr(model, "teacher", None)
            if not teacher or teacher.familiarity:  # The new photos alone would make the old foods unknown.
                earlier = teacher.familiarity if teacher else None
                self._fitted = fit_familiarity(model, listings, pipeline, self._backbone, earlier)

    def before_save_checkpoint(self, runner: Runner, checkpoint: Content) -> None:
        if RECORD_KEY in checkpoint and (self._fitted or not self._backbone):
            checkpoint[RECORD_KEY]["familiarity"] = self._fitted and stored_familiarity(self._fitted)
