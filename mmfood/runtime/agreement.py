"""Whether a checkpoint is being used as it was made. mmengine would only log most of these, or not notice."""

from collections.abc import Collection, Mapping, Sequence

from torch import nn

from mmfood.errors import InputError, abridge
from mmfood.files import PathLike
from mmfood.runtime.pipelines import Step, photo_steps
from mmfood.runtime.record import Metainfo, Record
from mmfood.runtime.timm_pyramids import stage_names
from mmfood.runtime.weights import Content, misfits, to_plain, weights_of

NOT_OF_A_RUN = {
    *("init_cfg", "pretrained", "checkpoint_path"),  # Any checkpoint replaces the initial weights.
    *("test_cfg", "samples", "seed", "stratified", "meta_keys"),  # These are chosen when testing.
    *("with_cp", "_scope_"),
    "in_channels",  # It may be left to the backbone, and the weights' shapes tell it.
}
"""Keys of a config that don't make a training run another run."""

_ONLY_IN_TRAINING = {
    *("loss_decode", "loss", "balance", "label_smoothing", "sampler", "auxiliary_head", "ignore_index"),
    *("train_cfg", "batch_augments", "frozen_stages", "norm_eval", "requires_grad", "drop_path_rate"),
    *("size", "size_divisor", "seg_pad_val", "topk", "cal_acc"),
}
_SAME_NETWORK = {"SyncBN": "BN", "FoodSegmentor": "EncoderDecoder"}


def differences(name: str, now: object, then: object, ignored: Collection[str] = ()) -> list[str]:
    """How a part of a config differs from what a checkpoint stored, as in 'model.backbone.depth is 50, not 18'."""
    now, then = _comparable(now), _comparable(then)
    pairs: Mapping[object, tuple[object, object]]
    if isinstance(now, dict) and isinstance(then, dict):
        pairs = {key: (now.get(key), then.get(key)) for key in now | then if key not in ignored}
    elif isinstance(now, list) and isinstance(then, list) and len(now) == len(then) and _holds_dicts(now):
        pairs = dict(enumerate(zip(now, then, strict=True)))
    else:
        return [] if now == then else [f"{name} is {_brief(now)}, not {_brief(then)}"]
    found = []
    for key, (new, old) in pairs.items():
        found += differences(f"{name}.{key}", new, old, ignored)
    return found


def _comparable(value: object) -> object:
    value = to_plain(value)
    if isinstance(value, list | tuple):
        return [_comparable(item) for item in value]
    if isinstance(value, dict) and value.get("type") == "BayesTimmBackbone":
        return _spelled_out(value)
    return _SAME_NETWORK.get(value, value) if isinstance(value, str) else value


def _spelled_out(backbone: dict[str, object]) -> dict[str, object]:
    """A timm backbone with its dropout's places, and without the tag of its initial weights."""
    name, sites = str(backbone.get("model_name")), backbone.get("dropout_sites")
    spelled_out = dict(backbone, model_name=name.partition(".")[0])
    if sites is None:
        spelled_out["dropout_sites"] = stage_names(name)
    return spelled_out


def _holds_dicts(items: Sequence[object]) -> bool:
    return any(isinstance(item, dict) for item in items)


def _brief(value: object) -> object:
    """A pipeline shows as the names of its steps."""
    if isinstance(value, list):
        return [item.get("type", item) if isinstance(item, dict) else item for item in value]
    return value


def model_differences(record: Record, model: Mapping[str, object]) -> list[str]:
    """How a built model's config differs from the checkpoint's, in what it computes."""
    stored = record.get("model")
    return differences("model", model, stored, NOT_OF_A_RUN | _ONLY_IN_TRAINING) if stored else []


def pipeline_differences(record: Record, pipeline: Sequence[Step]) -> list[str]:
    stored = record.get("pipeline")
    return differences("pipeline", photo_steps(pipeline), photo_steps(stored), NOT_OF_A_RUN) if stored else []


def require_same_settings(source: PathLike, found: Sequence[str], advice: str = "") -> None:
    if found:
        if any(".size is " in difference for difference in found):
            advice = f" A model keeps its input size, which --cfg-options input_size=(WIDTH,HEIGHT) sets.{advice}"
        raise InputError(
            f"{source}: was made with other settings: {'; '.join(found[:5])}. Use the config that trained it.{advice}"
        )


def require_same_classes(source: PathLike, trained: Metainfo, given: Metainfo) -> None:
    """Either may leave its classes unsaid."""
    old, new = list(trained.get("classes") or ()), list(given.get("classes") or ())
    if old and new and old != new:
        pairs = enumerate(zip(old, new, strict=False))
        renamed = [f"id {class_id} is {was!r}, not {now!r}" for class_id, (was, now) in pairs if was != now]
        raise InputError(
            f"{source}: its {len(old)} classes are not the data's {len(new)}"
            f"{f' ({abridge(renamed, 3)})' if renamed else ''}. Use data with the classes it was "
            "trained on, or fine-tune it with load_from."
        )
    old_owners, new_owners = trained.get("cuisine_of_dish"), given.get("cuisine_of_dish")
    if old_owners and new_owners and list(old_owners) != list(new_owners):
        raise InputError(f"{source}: was trained with other cuisines for these dishes. Use its hierarchy.")


def require_fit(source: PathLike, checkpoint: Content, model: nn.Module) -> None:
    faults = misfits(weights_of(checkpoint), model)
    if faults := [fault for fault in faults if not fault.startswith("auxiliary_head")]:
        raise InputError(f"{source}: doesn't fit this model: {abridge(faults, 3)}. Use the config that trained it.")
