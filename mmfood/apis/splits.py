"""Opens one split of a dataset, as a config or a trained model reads it."""

from mmengine.config import Config, ConfigDict

from mmfood.apis.opening import task_of
from mmfood.data.folders import data_folder
from mmfood.data.samples import Listing
from mmfood.errors import InputError, raise_problems
from mmfood.files import PathLike
from mmfood.runtime.agreement import require_same_classes
from mmfood.runtime.datasets import ListedDataset, dataset_class, dataset_configs, list_dataset
from mmfood.runtime.saved import Checkpoint, ModelSource, SavedModel
from mmfood.runtime.task import task_for

_KEPT_FROM_TRAINING = ("type", "upright", "cuisine")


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


def held_out_split(
    checkpoint: ModelSource, data_root: PathLike, ann_format: str | None = None, split: str | None = None
) -> Listing:
    """A checked split of the data, read as the model's own was: by default val, or test where there is no val."""
    model = SavedModel.open(checkpoint)
    trained_on = model.first.require_record().get("dataset", ConfigDict())
    options = ConfigDict({key: trained_on[key] for key in _KEPT_FROM_TRAINING if key in trained_on})
    with task_of(model).scope():
        if not (kind := "type" in options and dataset_class(options)):
            raise InputError(f"{model.name}: was trained on a kind of dataset that `calibrate` can't read.")
        options.data_root = str(data_root)
        options.split = split or ("val" if kind.has_split(data_folder(options.data_root), "val") else "test")
        if ann_format:
            options.ann_format = ann_format
        listing = list_as_trained(options, model.first).listing
    raise_problems(kind.check({"held out": listing})[0])
    return listing
