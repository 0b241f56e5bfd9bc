"""A run is resumed, chosen from and stopped only as itself."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import DEMO, contents, failure, mmfood, opened, pixels, read_json, save, training

from mmfood import Inferencer, InputError
from mmfood.runtime.hooks import FiniteLossHook
from mmfood.seg import FoodIoUMetric


def test_another_run_is_not_resumed(plates, capsys):
    mmfood(*training(plates, "run", epochs=1))
    other = Path(shutil.copytree(plates, "other"))
    mmfood(*training(other, "run", "--resume", epochs=2))  # The same data, moved.
    save(other / "train/masks/plate_000.png", pixels(other / "train/masks/plate_001.png"))
    save("review.csv", "image,mark\nplate_000,drop")
    before = Path("run/epoch_2.pth").read_bytes()
    for data, arguments, options, said in (
        (other, [], [], f"the training data (48 photos of {other.resolve()}) has changed since"),
        (plates, ["--exclude", "review.csv"], [], f"is 47 photos of {plates} with exclude="),
        (plates, [], ["input_size=48"], "size is [48, 48], not [32, 32]"),
        (plates, [], ["model.backbone.dropout=0.3"], "model.backbone.dropout is 0.3, not 0.1"),
        (plates, [], ["optim_wrapper.optimizer.lr=0.5"], "lr is 0.5, not 0.002"),
        (plates, ["--seed", 1], [], "the seed is 1, not 0"),
    ):
        assert said in failure(capsys, *training(data, "run", "--resume", *arguments, epochs=2, options=options))
    assert Path("run/epoch_2.pth").read_bytes() == before


@pytest.fixture
def scores_by_epoch(monkeypatch):
    """The mIoU that the next validations give. After them, the metric is itself again."""
    scores, compute = [], FoodIoUMetric.compute_metrics

    def scripted(metric, results):
        return dict(mIoU=np.float64(scores.pop(0))) if scores else compute(metric, results)

    monkeypatch.setattr(FoodIoUMetric, "compute_metrics", scripted)
    return scores


def test_the_best_checkpoint_is_chosen_and_survives_a_resumed_copy(plates, scores_by_epoch):
    options = "default_hooks.checkpoint.save_best=mIoU", "train_cfg.val_interval=1"
    scores_by_epoch += [50, 40, 45, 60, 10]
    mmfood(*training(plates, "run", epochs=2, options=options))
    mmfood(*training(plates, "run", "--resume", epochs=3, options=options))
    shutil.copytree("run", "copy")
    mmfood(*training(plates, "copy", "--resume", epochs=4, options=options))
    assert [path.name for path in Path("copy").glob("best*")] == ["best_mIoU_epoch_4.pth"]
    shutil.copytree("run", "again")
    mmfood(*training(plates, "again", epochs=1, options=options))
    assert contents(next(Path("again").glob("before_*"))).keys() >= {"best_mIoU_epoch_1.pth", "epoch_3.pth"}
    assert [path.name for path in Path("run").glob("best*")] == ["best_mIoU_epoch_1.pth"]


def test_testing_takes_the_best_checkpoint(plates, scores_by_epoch):
    scores_by_epoch += [50, 40]
    mmfood(
        *training(
            plates, "run", epochs=2, options=["default_hooks.checkpoint.save_best=mIoU", "train_cfg.val_interval=1"]
        )
    )
    for arguments in (["run"], ["run/segmenter.py"]):
        mmfood("test", *arguments, "--mc-samples", 0)
        assert read_json("run/test/metrics.json")["settings"]["checkpoint"] == "run/best_mIoU_epoch_1.pth"


def test_a_config_in_the_work_directory_stays_the_users(plates):
    config = save("mine.py", f"_base_ = {str(DEMO / 'segmenter.py')!r}\ninput_size = 32  # my note")
    before = config.read_text()
    mmfood("train", config, "--data-root", plates, "--epochs", 1, "--work-dir", ".")
    assert config.read_text() == before


def test_statistics_that_overflow_are_never_saved(plates, monkeypatch, capsys):
    def overflow(hook, runner, batch_idx, data_batch=None):
        runner.model.backbone.norm1.running_var.fill_(torch.inf if runner.epoch else 1)

    monkeypatch.setattr(FiniteLossHook, "before_train_iter", overflow, raising=False)
    assert "backbone.bn1.running_var is no longer finite" in failure(capsys, *training(plates, "run"))
    assert [path.name for path in Path("run").glob("*.pth")] == ["epoch_1.pth"]


@pytest.mark.parametrize("value", [torch.nan, 3e38], ids=["not finite", "overflowing"])
@pytest.mark.parametrize(("kind", "data"), [("segmenter", "plates"), ("classifier", "dishes")])
def test_a_diverged_model_gives_no_answer(request, capsys, kind, data, value):
    checkpoint, root = opened(request.getfixturevalue(kind)), request.getfixturevalue(data)
    for key, weights in checkpoint["state_dict"].items():
        if key.endswith(("conv_seg.weight", "output.weight")):
            weights.fill_(value)
    torch.save(checkpoint, "diverged.pth")
    with pytest.raises(InputError, match="training diverged"):
        Inferencer("diverged.pth", 2)(root / "test")
    for command in (["test"], ["calibrate", "--data-root", root, "--risk", 0.1, "--out", "calibrated.pth"]):
        assert "training diverged" in failure(capsys, *command, "diverged.pth")
