"""Which photos a checkpoint has trained on."""

from contextlib import suppress
from pathlib import Path

import numpy as np
from mmengine.config import ConfigDict

from mmfood.data.duplicates import signatures_of
from mmfood.errors import InputError
from mmfood.runtime.datasets import dataset_class, list_dataset
from mmfood.runtime.record import Record, Training


def signatures_seen(record: Record, moved_to: str | None = None) -> np.ndarray | None:
    """The signatures [photos, bytes] of its training photos, or None if nothing tells. Call it inside the task's scope.

    A checkpoint of version 1 stores none, and has seen its data's whole train split.

    Args:
        moved_to: The folder that is taken for that data, if it is gone from where it was.
    """
    training = record.get("training", Training())
    if "signatures" in training:
        return training["signatures"].numpy()
    options = ConfigDict({key: value for key, value in record.get("dataset", {}).items() if key != "indices"})
    if "type" not in options or not (kind := dataset_class(options)):
        return None
    root = options.get("data_root")
    options.update(split="train", data_root=root if root and Path(root).is_dir() else moved_to)
    kind.follow_training(options, {}, record["metainfo"]["classes"])
    if kind.is_users_own:
        options.hold_out = 0
    with suppress(InputError):
        return signatures_of([sample.photo for sample in list_dataset(options).listing.samples])
    return None
