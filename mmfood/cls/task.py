"""Classification, as the workflows see it."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from mmengine.config import Config, ConfigDict
from mmpretrain.models import ImageClassifier

from mmfood.answers.card import ModelCard
from mmfood.cls.estimator import ClassifierEstimator
from mmfood.cls.familiarity import fit_dish_familiarity
from mmfood.cls.test_loop import ClassifierTestLoop
from mmfood.data.samples import Listing
from mmfood.report import classification, dataset
from mmfood.report.folder import OutputFolder
from mmfood.report.metrics import Metrics
from mmfood.report.pages import Section
from mmfood.report.tables import Table
from mmfood.runtime.devices import default_device
from mmfood.runtime.pipelines import photo_steps
from mmfood.runtime.record import Metainfo, stored_familiarity
from mmfood.runtime.saved import Checkpoint
from mmfood.runtime.schedules import scale_schedule
from mmfood.runtime.task import Task
from mmfood.runtime.vetting import vetted_steps


class ClassificationTask(Task):
    """How the workflows train, run and score a classifier."""

    name = "mmpretrain"
    has_masks = False
    test_loop = ClassifierTestLoop

    def fit_to_classes(self, model: ConfigDict, metainfo: Metainfo) -> None:
        if "cuisine_sizes" in model["head"]:
            sizes = Counter(metainfo["cuisine_of_dish"])
            model["head"]["cuisine_sizes"] = [sizes[cuisine] for cuisine in sorted(sizes)]
        else:
            model["head"]["num_classes"] = len(metainfo["classes"])

    def fit_training(self, cfg: Config, metainfo: Metainfo) -> None:
        """Without cuisines there are no local classifiers to train, so the flat one gets all epochs."""
        super().fit_training(cfg, metainfo)
        if not metainfo["cuisines"] and "local_begin" in cfg.train_cfg:
            scale_schedule(cfg, cfg.train_cfg.max_epochs, local_begin=cfg.train_cfg.max_epochs)

    def familiarise(self, checkpoint: Checkpoint, training_photos: Callable[[], Listing | None]) -> None:
        if "dish_familiarity" not in checkpoint.record and (listing := training_photos()):
            steps = vetted_steps(photo_steps(checkpoint.require_record()["pipeline"]), checkpoint.path)
            if fitted := fit_dish_familiarity(checkpoint.build(default_device()), [listing], steps):
                checkpoint.record["dish_familiarity"] = stored_familiarity(fitted)

    def estimator(
        self, models: Sequence[ImageClassifier], card: ModelCard, chunk_size: int | None = None
    ) -> ClassifierEstimator:
        return ClassifierEstimator(models, card)

    def take_test_options(self, cfg: Config) -> ConfigDict:
        head = cfg.model.get("head") or {}
        return ConfigDict({key: head[key] for key in ("samples", "seed", "stratified") if key in head})

    def metrics(self, configured: Sequence[ConfigDict]) -> list[ConfigDict]:
        others = [metric for metric in configured if metric["type"] != "HierarchicalMetric"]
        return [ConfigDict(type="HierarchicalMetric"), *others]

    def tables(self, metrics: Metrics) -> list[Table]:
        return classification.tables(metrics)

    def describe_data(
        self, folder: OutputFolder, listings: Mapping[str, Listing], counts: Mapping[str, np.ndarray]
    ) -> list[Section]:
        return dataset.describe_dishes(folder, listings, counts)
