"""Shows some training photos to the classifier, so that it can tell an unknown dish."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from mmengine.dist import is_main_process
from mmengine.hooks import Hook
from mmengine.registry import HOOKS
from mmengine.runner import Runner
from mmpretrain.models import ImageClassifier
from tqdm import tqdm

from mmfood.answers.dish_familiarity import DishFamiliarity
from mmfood.answers.settings import Sampling
from mmfood.cls.estimator import ClassifierEstimator
from mmfood.data.dishes import DishPhoto
from mmfood.data.photos import read_photo
from mmfood.data.samples import Listing
from mmfood.runtime.components import bare_model
from mmfood.runtime.datasets import listings_of
from mmfood.runtime.pipelines import Step
from mmfood.runtime.record import RECORD_KEY, make_card, stored_familiarity, tested_dataset
from mmfood.runtime.weights import Content

_PHOTOS_A_DISH, _FEWEST_PHOTOS = 20, 500


def fit_dish_familiarity(
    model: ImageClassifier, listings: Sequence[Listing[DishPhoto]], pipeline: Sequence[Step]
) -> DishFamiliarity | None:
    """`model` is in eval mode, and `pipeline` is its test pipeline. Call it inside the task's scope."""
    dish_count, by_dish = len(listings[0].classes), defaultdict(list)
    for listing in listings:
        for index in np.random.default_rng(0).permutation(len(listing.samples)):
            by_dish[listing.samples[index].dish].append(listing.samples[index])
    most = max(_PHOTOS_A_DISH, _FEWEST_PHOTOS // dish_count)
    samples = [sample for own in by_dish.values() for sample in own[:most]]
    estimator = ClassifierEstimator([model], make_card({}, pipeline, {}).sampled_with(Sampling(mc_samples=0)))
    shown = tqdm(samples, "Describing the dishes", unit="photo", leave=False)
    estimates = list(estimator(read_photo(sample.photo) for sample in shown))
    return DishFamiliarity.fit(estimates, np.array([sample.dish for sample in samples]))


@HOOKS.register_module()
class DishFamiliarityHook(Hook):
    """Stores with each checkpoint what the dishes look like to its trunk. Unless `enabled`, no dish is ever unknown."""

    priority = "LOWEST"  # after the checkpoint has its record

    def __init__(self, enabled: bool = True) -> None:
        self._enabled = enabled
        self._fitted: DishFamiliarity | None = None
        self._is_final = False

    def before_save_checkpoint(self, runner: Runner, checkpoint: Content) -> None:
        listings, pipeline = listings_of(runner.train_dataloader.dataset), tested_dataset(runner.cfg).get("pipeline")
        if RECORD_KEY not in checkpoint or not listings or not pipeline or not is_main_process():
            return
        model = bare_model(runner)
        if self._enabled and not self._is_final:
            self._is_final = bool(getattr(model.head, "local_stage", False))  # The trunk is frozen from then on.
            was_training = model.training
            self._fitted = fit_dish_familiarity(model.eval(), listings, pipeline)
            model.train(was_training)
        checkpoint[RECORD_KEY]["dish_familiarity"] = self._fitted and stored_familiarity(self._fitted)
