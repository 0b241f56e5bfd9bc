"""Predicts on files and folders, in one process or under torchrun."""

from collections.abc import Iterable
from functools import partial

from mmfood.answers.inferencer import Inferencer
from mmfood.answers.prediction import write_predictions
from mmfood.files import PathLike
from mmfood.runtime.processes import JoinedTeam
from mmfood.runtime.saved import ModelSource


def predict(
    checkpoint: ModelSource, inputs: Iterable[PathLike], out: PathLike, save_as: str | None = None, **options: object
) -> list[str]:
    """Write the outputs for every readable photo, and give the errors of the others.

    Under torchrun, each process takes its share of the photos.

    Args:
        save_as: 'labelme' or 'coco' also writes a segmenter's masks as outlines, to correct in a labelling tool.
        options: Those of `Inferencer`.
    """
    open_model = partial(Inferencer, checkpoint, **options)  # type: ignore[arg-type]
    return write_predictions(open_model, inputs, out, save_as, JoinedTeam()).errors
