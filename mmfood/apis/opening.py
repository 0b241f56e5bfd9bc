"""From checkpoints on disk to an estimator."""

import threading
from dataclasses import replace

from mmfood.answers.estimator import Estimator
from mmfood.answers.exported import ExportedEstimator
from mmfood.answers.settings import SamplingOptions
from mmfood.runtime.agreement import differences
from mmfood.runtime.devices import device_named
from mmfood.runtime.saved import ModelSource, SavedModel
from mmfood.runtime.task import Task, task_for
from mmfood.runtime.terminal import warn
from mmfood.runtime.vetting import vetted_steps

# mmengine has one default scope for the whole process, so threads take turns at opening models.
_OPENING = threading.Lock()


def task_of(model: SavedModel) -> Task:
    return task_for(model.first.require_record()["scope"])


def open_estimator(
    source: ModelSource, options: SamplingOptions, device: object = None, chunk_size: int | None = None
) -> Estimator:
    """The options that are not given are those of the model's calibration, or else the defaults."""
    model = SavedModel.open(source)
    if model.exported:
        return ExportedEstimator(model.first.path, options, device)
    card, task = model.card(), task_of(model)
    target = device_named(device)
    with _OPENING, task.scope():
        preprocessing = replace(card.preprocessing, steps=vetted_steps(card.preprocessing.steps, model.name))
        asked = replace(card, sampling=card.sampling.changed(**options), preprocessing=preprocessing)
        estimator = task.estimator(model.build(target), asked, chunk_size)
    estimator.name = model.name
    if card.calibration and not estimator.card.calibration:
        changes = differences("sampling", estimator.card.sampling.to_dict(), card.sampling.to_dict())
        warn(
            f"{model.name} was calibrated with other options ({'; '.join(changes)}). Its guarantees don't hold "
            "for these, so the results leave them out."
        )
    return estimator
