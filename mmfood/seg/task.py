"""Segmentation, as the workflows see it."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from mmengine.config import Config, ConfigDict
from mmseg.models import EncoderDecoder

from mmfood.answers.card import ModelCard
from mmfood.data.samples import Listing
from mmfood.errors import InputError
from mmfood.report import dataset, segmentation
from mmfood.report.folder import OutputFolder
from mmfood.report.metrics import Metrics
from mmfood.report.pages import Section
from mmfood.report.tables import Table
from mmfood.runtime.devices import default_device
from mmfood.runtime.pipelines import photo_steps
from mmfood.runtime.record import Metainfo, stored_familiarity
from mmfood.runtime.saved import Checkpoint
from mmfood.runtime.task import Task
from mmfood.runtime.vetting import vetted_steps
from mmfood.seg.familiarity import fit_familiarity
from mmfood.seg.frozen import FrozenSegmentor
from mmfood.seg.frozen.extending import configure_extension
from mmfood.seg.sampler import MCSampler
from mmfood.seg.test_loop import MCDropoutTestLoop

_OWN_METRICS = ("FoodIoUMetric", "UncertaintyMetric")
_SERVINGS = "ServingMetric"


class SegmentationTask(Task):
    """How the workflows train, sample and score a segmenter."""

    name = "mmseg"
    has_masks = True
    test_loop = MCDropoutTestLoop

    def fit_to_classes(self, model: ConfigDict, metainfo: Metainfo) -> None:
        count = len(metainfo["classes"])
        for key in ("decode_head", "auxiliary_head"):
            for head in _as_list(model.get(key)):
                head["num_classes"] = count
                for loss in _as_list(head.get("loss_decode")):
                    weights = loss.get("class_weight")
                    if isinstance(weights, list | tuple) and len(weights) != count:
                        raise InputError(
                            f"model.{key}.loss_decode.class_weight has {len(weights)} weights, but the data has "
                            f"{count} classes. Give one for each, starting with the background."
                        )

    def extend(self, cfg: Config, checkpoint: Checkpoint) -> None:
        if not cfg.model.type == checkpoint.require_record()["model"]["type"] == FrozenSegmentor.__name__:
            super().extend(cfg, checkpoint)
        configure_extension(cfg, checkpoint)

    def familiarise(self, checkpoint: Checkpoint, training_photos: Callable[[], Listing | None]) -> None:
        if "familiarity" not in checkpoint.record and (listing := training_photos()):
            steps = vetted_steps(photo_steps(checkpoint.require_record()["pipeline"]), checkpoint.path)
            if fitted := fit_familiarity(checkpoint.build(default_device()), [listing], steps):
                checkpoint.record["familiarity"] = stored_familiarity(fitted)

    def estimator(self, models: Sequence[EncoderDecoder], card: ModelCard, chunk_size: int | None = None) -> MCSampler:
        return MCSampler(models, card, chunk_size)

    def take_test_options(self, cfg: Config) -> ConfigDict:
        hooks = cfg.get("custom_hooks") or []
        cfg.custom_hooks = [hook for hook in hooks if hook["type"] != "MCDropoutHook"]
        options = next((hook for hook in hooks if hook["type"] == "MCDropoutHook"), ConfigDict())
        return ConfigDict({key: value for key, value in options.items() if key not in ("type", "priority", "out_dir")})

    def metrics(self, configured: Sequence[ConfigDict]) -> list[ConfigDict]:
        # A class that the config's metric ignores is ignored in every score.
        ignored = [metric["ignore_index"] for metric in configured if "ignore_index" in metric]
        options = dict(ignore_index=ignored[0]) if ignored else {}
        others = [metric for metric in configured if metric["type"] not in (*_OWN_METRICS, _SERVINGS)]
        return [*(ConfigDict(type=name, **options) for name in _OWN_METRICS), ConfigDict(type=_SERVINGS), *others]

    def tables(self, metrics: Metrics) -> list[Table]:
        return segmentation.tables(metrics)

    def describe_data(
        self, folder: OutputFolder, listings: Mapping[str, Listing], counts: Mapping[str, np.ndarray]
    ) -> list[Section]:
        return dataset.describe_masks(folder, listings, counts)


def _as_list(configs: ConfigDict | Sequence[ConfigDict] | None) -> Sequence[ConfigDict]:
    return [configs] if isinstance(configs, dict) else configs or []
