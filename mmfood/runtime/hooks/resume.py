"""Goes on with a run where it stopped, if it is the same run."""

from pathlib import Path

import torch
from mmengine.config import ConfigDict
from mmengine.hooks import Hook
from mmengine.registry import HOOKS
from mmengine.runner import Runner

from mmfood.data.samples import fingerprint
from mmfood.errors import InputError
from mmfood.files import PathLike
from mmfood.runtime.agreement import NOT_OF_A_RUN, differences
from mmfood.runtime.components import bare_model
from mmfood.runtime.config import model_config
from mmfood.runtime.datasets import list_dataset
from mmfood.runtime.pretrained import skip_initial_weights
from mmfood.runtime.record import Record, Training, describe_training, record_of
from mmfood.runtime.terminal import warn
from mmfood.runtime.upstream.mmengine_private import is_resuming, is_training, load_source, start_from
from mmfood.runtime.weights import Content
from mmfood.runtime.work_dirs import last_checkpoint


def checkpoint_to_resume(work_dir: PathLike, load_from: str | None) -> Path | None:
    """A fine-tuning config's `load_from` is where its run began. It counts only if it lies in the run."""
    if load_from and Path(load_from).resolve().parent == Path(work_dir).resolve():
        return Path(load_from)
    return last_checkpoint(work_dir)


@HOOKS.register_module()
class ResumeHook(Hook):
    """Resumes from the work directory's last checkpoint, and refuses one that another run left there."""

    priority = "ABOVE_NORMAL"  # before the hooks that ask where the run starts

    def before_run(self, runner: Runner) -> None:
        if not is_resuming(runner):
            return
        if path := checkpoint_to_resume(runner.work_dir, load_source(runner)):
            start_from(runner, str(path), resume=True)
            skip_initial_weights(bare_model(runner))
        else:
            warn(f"{runner.work_dir} holds no checkpoint to resume. Starting afresh.")
            start_from(runner, load_source(runner), resume=False)

    def after_load_checkpoint(self, runner: Runner, checkpoint: Content) -> None:
        source = load_source(runner)
        if not (source and is_training(runner) and is_resuming(runner)):
            return
        record = record_of(checkpoint, source)
        if found := _run_differences(runner, record):
            raise InputError(
                f"{source}: belongs to another run, so it can't be resumed: {'; '.join(found[:5])}. Repeat that "
                "run's command, or start a new run without --resume (with load_from, to keep its weights)."
            )
        if record.get("max_iters", runner.max_iters) != runner.max_iters:
            _follow_new_schedule(runner, checkpoint)

    def before_train(self, runner: Runner) -> None:
        """Fused optimisers need their state laid out as the weights are, which another tool's run may not be."""
        optimizer = getattr(runner.optim_wrapper, "optimizer", None)
        for weight, state in getattr(optimizer, "state", {}).items():
            for name, value in state.items():
                if torch.is_tensor(value) and value.shape == weight.shape and value.stride() != weight.stride():
                    state[name] = torch.empty_like(weight).copy_(value)


def _run_differences(runner: Runner, record: Record) -> list[str]:
    """Whatever the checkpoint doesn't say passes."""
    if not record:
        return []
    now, then = describe_training(runner), record.get("training", Training())
    found = differences("model", model_config(runner.cfg), record["model"], NOT_OF_A_RUN)
    if "datasets" not in then:
        return found
    for new, old in zip(now["datasets"], then["datasets"], strict=False):
        found += differences("train pipeline", new.get("pipeline"), old.get("pipeline"), NOT_OF_A_RUN)
    found += differences("optim_wrapper", now["optim_wrapper"], then["optim_wrapper"], ignored=["fused"])
    found += differences("the seed", now["seed"], then["seed"])
    if not _is_same_data(now, then):
        was, is_now = _describe_data(then), _describe_data(now)
        change = f"is {is_now}, not {was}" if is_now != was else f"({is_now}) has changed since"
        found.insert(0, f"the training data {change}")
    return found


def _is_same_data(now: Training, then: Training) -> bool:
    """By content where that is known, so that a dataset may move."""
    if "fingerprint" not in now:  # A stock dataset
        same_count = now["photos"] == then.get("photos", now["photos"])
        return same_count and not differences("", now["datasets"], then["datasets"], ignored=["pipeline"])
    if "fingerprint" in then:
        return now["fingerprint"] == then["fingerprint"]
    pairs = list(zip(now["datasets"], then["datasets"], strict=False))
    return all(_lists_the_same(new, old) for new, old in pairs)


def _lists_the_same(new: ConfigDict, old: ConfigDict) -> bool:
    """Version 1 stored no fingerprint, so its data is listed again, as far as it is still there."""
    if bool(new.get("exclude")) != bool(old.get("exclude")):
        return False
    as_it_was = dict(new, indices=old.get("indices"))
    as_it_was |= {key: old[key] for key in ("data_root", "exclude") if old.get(key) and Path(old[key]).exists()}
    as_it_was |= {key: old[key] for key in ("ann_format", "cuisine", "upright") if key in old}
    return fingerprint([list_dataset(new).listing]) == fingerprint([list_dataset(as_it_was).listing])


def _describe_data(training: Training) -> str:
    parts = []
    for dataset in training["datasets"]:
        options = [f" with {key}={dataset[key]}" for key in ("exclude", "ann_format", "cuisine") if dataset.get(key)]
        parts.append(f"{dataset.get('data_root')}{''.join(options)}")
    count = f"{training['photos']} photos of " if "photos" in training else ""
    return count + " and ".join(parts)


def _follow_new_schedule(runner: Runner, checkpoint: Content) -> None:
    """The run's length changed, so wind the new schedule forward instead of restoring the old one."""
    checkpoint.pop("param_schedulers", None)
    meta, steps_per_epoch = checkpoint["meta"], len(runner.train_dataloader)
    meta["iter"] = meta["epoch"] * steps_per_epoch or meta["iter"]
    for done in range(1, meta["iter"] + 1):
        for scheduler in runner.param_schedulers or []:
            if not scheduler.by_epoch or done % steps_per_epoch == 0:
                scheduler.step()
    if "optimizer" in checkpoint:
        checkpoint["optimizer"]["param_groups"] = runner.optim_wrapper.state_dict()["param_groups"]
    warn("The run's length has changed. The learning rate follows the new schedule.")
