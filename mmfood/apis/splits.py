"""Opens one split of a dataset, as a config or a trained model reads it."""

from contextlib import suppress

import numpy as np
from mmengine.config import Config, ConfigDict

from mmfood.apis.opening import task_of
from mmfood.data.duplicates import copies_among, signatures_of
from mmfood.data.samples import Listing
from mmfood.data.splits import FEWEST_TO_HOLD_OUT, MissingSplit
from mmfood.errors import InputError, raise_problems
from mmfood.files import PathLike, digest
from mmfood.runtime.agreement import require_same_classes
from mmfood.runtime.datasets import ListedDataset, dataset_class, dataset_configs, list_dataset, tell_of
from mmfood.runtime.record import Training, excluded_digests
from mmfood.runtime.saved import Checkpoint, ModelSource, SavedModel
from mmfood.runtime.seen import signatures_seen
from mmfood.runtime.task import task_for

_KEPT_FROM_TRAINING = ("type", "upright", "cuisine")


class AllSeen(InputError):
    """The model trained on every photo of a split."""


def split_options(cfg: Config, split: str) -> ConfigDict:
    """The config of a split's dataset. Call it inside the task's scope."""
    datasets = dict(dataset_configs(cfg))
    options = ConfigDict(datasets.get(split) or dict(datasets.get("test") or {}, split=split))
    if "type" not in options or not dataset_class(options):
        raise InputError(f"{cfg.filename}: its {split} split is not one of mmfood's datasets, which this needs.")
    return options


def open_split(cfg: Config, split: str = "train") -> Listing:
    """The `classes` and the `samples` of a config's split. A fault in its listing is raised."""
    with task_for(cfg.get("default_scope")).scope():
        listing = list_dataset(split_options(cfg, split)).listing
    raise_problems(listing.problems)
    return listing


def list_as_trained(options: ConfigDict, checkpoint: Checkpoint) -> ListedDataset:
    """List a split with the checkpoint's classes. This fills in what `options` leave open, as in training."""
    kind = dataset_class(options)
    assert kind is not None
    kind.follow_training(options, checkpoint.record.get("dataset", {}), checkpoint.metainfo.get("classes") or ())
    dataset = list_dataset(options)
    require_same_classes(checkpoint.path, checkpoint.metainfo, dataset.metainfo)
    return dataset


def list_unseen(options: ConfigDict, model: SavedModel, keep_public_split: bool = False) -> ListedDataset:
    """List and check a split without the photos that the model trained on, and narrow `options` to the rest.

    Where the data names no held-out split, those are all its other photos.

    Args:
        keep_public_split: Whether a public dataset's split stays whole, so that scores compare with published ones.
    """
    kind = dataset_class(options)
    assert kind is not None
    is_fixed = options.split == "train" or (keep_public_split and not kind.is_users_own)
    is_flat = False
    if kind.is_users_own and not is_fixed:
        options.hold_out = 0
    try:
        dataset = list_as_trained(options, model.first)
    except MissingSplit:
        if not kind.is_users_own or is_fixed or not _has_split(options, "train") or _has_split(options, "test"):
            raise
        options.split, is_flat = "train", True
        dataset = list_as_trained(options, model.first)
    listing = dataset.listing
    if not is_fixed:
        _leave_out_seen(listing, options, model, is_flat)
    raise_problems(kind.check({"held out": listing})[0])
    if is_flat or options.split != "train":  # The train split is only ever read beside another.
        tell_of([listing])
    return dataset


def _has_split(options: ConfigDict, split: str) -> bool:
    try:
        list_dataset(dict(options, split=split))
    except MissingSplit:
        return False
    return True


def _leave_out_seen(listing: Listing, options: ConfigDict, model: SavedModel, is_flat: bool) -> None:
    signatures = signatures_of([sample.photo for sample in listing.samples])
    seen: set[int] = set()
    for checkpoint in model.checkpoints:
        seen.update(copies_among(signatures, _trained_on(checkpoint, options, is_flat))[:, 0].tolist())
    # In a folder that the model trained on, what its review list left out is badly labelled.
    marked = excluded_digests(model.first.record.get("training", Training())) if is_flat and seen else set()
    unseen = [
        sample
        for index, sample in enumerate(listing.samples)
        if index not in seen and digest(sample.name) not in marked
    ]
    if listing.samples and not unseen:
        raise AllSeen(
            f"{listing.folder}: {model.name} trained on all its {len(listing.samples)} photos, or on copies of them. "
            f"Add others in a val folder. With {FEWEST_TO_HOLD_OUT} photos or more, `train` holds some out by itself."
        )
    if seen and is_flat:  # That is how such a folder is meant to be used, so it is no warning.
        listing.summary += f" Taking the {len(unseen)} that the model didn't train on."
    elif seen:
        listing.notes.append(
            f"{listing.folder}: left out {len(seen)} photos that the model trained on, or their copies."
        )
    listing.samples = unseen
    options.only = [sample.name for sample in unseen]


def _trained_on(checkpoint: Checkpoint, options: ConfigDict, is_flat: bool) -> np.ndarray:
    """The signatures of its training photos. Where nothing tells, it is taken to have seen this data's train split."""
    signatures = signatures_seen(checkpoint.record)
    if signatures is not None:
        return signatures
    if is_flat and checkpoint.record:
        raise InputError(
            f"{checkpoint.path}: doesn't store which photos it trained on, and its data has moved. If it never saw "
            f"those in {options.data_root}, put them in a folder called val."
        )
    photos = []
    if not is_flat:
        train = {key: value for key, value in options.items() if key not in ("indices", "only")} | dict(split="train")
        with suppress(InputError):  # The data may have none.
            photos = [sample.photo for sample in list_dataset(train).listing.samples]
    return signatures_of(photos)


def held_out_split(
    checkpoint: ModelSource, data_root: PathLike, ann_format: str | None = None, split: str | None = None
) -> Listing:
    """Checked photos that the model never saw: by default those of val, or of test where there is no val."""
    model = SavedModel.open(checkpoint)
    trained_on = model.first.require_record().get("dataset", ConfigDict())
    options = ConfigDict({key: trained_on[key] for key in _KEPT_FROM_TRAINING if key in trained_on})
    options.update(data_root=str(data_root), split=split or "val")
    if ann_format:
        options.ann_format = ann_format
    with task_of(model).scope():
        if "type" not in options or not dataset_class(options):
            raise InputError(f"{model.name}: was trained on a kind of dataset that `calibrate` can't read.")
        try:
            return list_unseen(options, model).listing
        except MissingSplit:
            if split:
                raise
        options.split = "test"
        return list_unseen(options, model).listing
