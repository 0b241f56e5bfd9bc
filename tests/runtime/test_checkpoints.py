import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import DEMO, failure, mmfood, opened, save, training
from mmengine.logging import HistoryBuffer
from mmengine.runner import CheckpointLoader

from mmfood import InputError
from mmfood.apis import Inferencer
from mmfood.runtime.hooks import FiniteLossHook
from mmfood.runtime.weights import read_checkpoint


def test_checkpoints_are_plain_data(segmenter):
    checkpoint = opened(segmenter)
    record = checkpoint["mmfood"]
    assert checkpoint["meta"]["dataset_meta"]["classes"][:2] == ("background", "rice")
    assert (record["format_version"], record["pipeline"][0]["size"]) == (2, (64, 48))
    assert record["model"]["decode_head"]["num_classes"] == 6
    assert sorted(path.name for path in segmenter.parent.glob("*.pth")) == ["epoch_24.pth", "epoch_25.pth"]


def test_an_interrupted_run_continues_with_its_epoch_rate_and_optimiser(plates, monkeypatch):
    seen, interrupt_at = [], []

    def watch(hook, runner, batch_idx, data_batch=None):
        if runner.iter in interrupt_at:
            raise KeyboardInterrupt
        state = [
            value.clone() for entry in runner.optim_wrapper.state_dict()["state"].values() for value in entry.values()
        ]
        names = [sample.name for sample in data_batch["data_samples"]]
        seen.append((runner.epoch, runner.iter, runner.optim_wrapper.get_lr(), names, state))

    monkeypatch.setattr(FiniteLossHook, "before_train_iter", watch, raising=False)
    mmfood(*training(plates, "whole"))
    whole, seen[:], interrupt_at[:] = list(seen), [], [8]
    mmfood(*training(plates, "cut"), status=130)
    before, seen[:], interrupt_at[:] = list(seen), [], []
    # Neither the ImageNet weights nor a fine-tuning source are needed again.
    mmfood(*training(plates, "cut", "--resume", options=["model.pretrained=gone.pth", "load_from=gone.pth"]))
    assert [step[:4] for step in seen] == [step[:4] for step in whole[6:]]
    assert seen[0][4] and all(map(torch.equal, seen[0][4], before[6][4], strict=True))


def test_resuming_with_more_epochs_follows_the_longer_schedule(plates):
    mmfood(*training(plates, "whole", epochs=3))
    mmfood(*training(plates, "longer", epochs=1))
    mmfood(*training(plates, "longer", "--resume", epochs=3))
    whole, longer = (opened(f"{run}/epoch_2.pth")["optimizer"]["param_groups"] for run in ("whole", "longer"))
    assert [group["lr"] for group in longer] == pytest.approx([group["lr"] for group in whole])


def test_a_kill_during_a_checkpoint_write_resumes_cleanly(plates):
    script = (
        "import os, sys, pathlib, mmfood.cli\n"
        "replace = pathlib.Path.replace\n"
        "def die(self, target):\n"
        "    if target.name == 'epoch_2.pth':\n"
        "        os.truncate(self, 999), os.kill(os.getpid(), 9)\n"
        "    return replace(self, target)\n"
        "pathlib.Path.replace = die\n"
        "mmfood.cli.main()"
    )
    arguments = training(plates, "run", options=["default_hooks.checkpoint.max_keep_ckpts=1"])
    assert (
        subprocess.run([sys.executable, "-c", script, *map(str, arguments)], capture_output=True).returncode
        == -signal.SIGKILL
    )
    assert [path.name for path in Path("run").glob("*.pth")] == ["epoch_1.pth"]
    mmfood(*arguments, "--resume")
    assert opened("run/epoch_3.pth")["meta"]["iter"] == 18 and not list(Path("run").glob(".*"))


def test_training_again_keeps_the_earlier_run(plates):
    mmfood(*training(plates, "run", epochs=1))
    first = Path("run/epoch_1.pth").read_bytes()
    mmfood(*training(plates, "run", "--seed", 1, epochs=1))
    assert [path.read_bytes() for path in Path("run").glob("before_*/epoch_1.pth")] == [first]


def test_a_loss_that_is_not_finite_stops_the_run(plates, capsys):
    assert "the loss became" in failure(capsys, *training(plates, "run", options=["optim_wrapper.optimizer.lr=1e30"]))
    assert not list(Path("run").glob("*.pth"))


def test_fine_tuning_on_other_classes_replaces_just_the_output_layer(segmenter, plates, capsys):
    root = shutil.copytree(plates, "other")
    save("other/classes.txt", (plates / "classes.txt").read_text().replace("rice", "couscous"))
    assert "id 1 is 'rice', not 'couscous'" in failure(capsys, "test", segmenter, "--data-root", root, "--out", "out")
    mmfood(*training(root, "run", epochs=1, options=[f"load_from={segmenter}", "optim_wrapper.optimizer.lr=0"]))
    assert "New to it: couscous" in capsys.readouterr().out
    old, new = opened(segmenter)["state_dict"], opened("run/epoch_1.pth")["state_dict"]
    changed = [key for key in old if key.endswith(("weight", "bias")) and not torch.equal(old[key], new[key])]
    assert changed == ["decode_head.conv_seg.weight", "decode_head.conv_seg.bias"]
    assert (old[changed[1]] != new[changed[1]]).nonzero().tolist() == [[1]]


def test_fine_tuning_keeps_the_rows_of_the_dishes_that_it_knows(classifier, dishes):
    before = opened(classifier)
    names = list(before["meta"]["dataset_meta"]["classes"])
    for old_name, new_name in ((names[4], names[4].upper()), (names[2], "a new dish")):
        shutil.copytree(dishes / "val" / old_name, f"fewer/{new_name}")
    options = "--cfg-options", f"load_from={classifier}", "optim_wrapper.optimizer.lr=0"
    mmfood("train", DEMO / "classifier.py", "--data-root", "fewer", "--work-dir", "run", "--epochs", 2, *options)
    old, new = (each["state_dict"]["head.flat_head.output.weight"] for each in (before, opened("run/epoch_2.pth")))
    assert torch.equal(new[1], old[4]) and not (new[0] == old).all(1).any()


def test_other_shapes_stop_the_test(segmenter, capsys):
    message = failure(capsys, "test", segmenter, "--out", "out", "--cfg-options", "model.decode_head.channels=64")
    assert "doesn't fit this model" in message


def test_imagenet_weights_fit_or_stop_the_run(segmenter, plates, capsys):
    weights = {key: value for key, value in opened(segmenter)["state_dict"].items() if key.startswith("backbone.")}
    torch.save(dict(weights, **{"fc.weight": torch.ones(3)}), "fits.pth")
    torch.save(dict(weights, **{"layer3.9.conv1.weight": torch.ones(3)}), "deeper.pth")
    mmfood(*training(plates, "run", epochs=1, options=["model.pretrained=fits.pth", "optim_wrapper.optimizer.lr=0"]))
    assert torch.equal(
        opened("run/epoch_1.pth")["state_dict"]["backbone.conv1.weight"], weights["backbone.conv1.weight"]
    )
    for source, cause in (("deeper.pth", "don't fit this backbone"), ("gone.pth", "can't get the ImageNet weights")):
        message = failure(capsys, *training(plates, "run", options=[f"model.pretrained={source}"]))
        assert cause in message and "init_cfg=None" in message


def test_stock_checkpoints_load_with_their_numbers_and_without_their_code():
    notes = dict(best_score=np.float64(2.5), steps=np.int32(7), name=np.str_("mIoU"), odd=np.array([None]))
    hub = dict(log_scalars=dict(loss=HistoryBuffer([1.0], [1])), runtime_info=notes)
    meta = dict(config="raise", palette=np.asfortranarray([[1, 2, 3], [4, 5, 6]], ">i2"))
    torch.save(dict(state_dict=dict(w=torch.ones(2)), message_hub=hub, meta=meta), "stock.pth")
    checkpoint = CheckpointLoader.load_checkpoint("stock.pth")
    assert checkpoint["state_dict"]["w"].tolist() == [1, 1] and list(checkpoint["meta"]) == ["palette"]
    assert checkpoint["meta"]["palette"].tolist() == [[1, 2, 3], [4, 5, 6]]
    notes = dict(best_score=2.5, steps=7, name="mIoU", odd=None)
    assert checkpoint["message_hub"] == dict(log_scalars={}, runtime_info=notes)


class MakesAFolder:
    def __reduce__(self):
        return Path.mkdir, (Path("made"),)


def test_unknown_pickled_objects_are_refused_also_in_downloads(monkeypatch, tmp_path):
    torch.save(dict(state_dict={}, extra=MakesAFolder()), "odd.pth")
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    monkeypatch.setattr(torch.hub, "download_url_to_file", lambda url, path: shutil.copy("odd.pth", path))
    for source in ("odd.pth", "https://weights.invalid/odd.pth", "open-mmlab://resnet101_v1c"):
        with pytest.raises(InputError, match="refused, because it holds the pickled object pathlib"):
            CheckpointLoader.load_checkpoint(source)
    assert not Path("made").exists()


def test_a_corrupt_checkpoint_is_named(segmenter):
    Path("cut.pth").write_bytes(segmenter.read_bytes()[:50_000])
    with pytest.raises(InputError, match=r"cut\.pth: truncated, damaged"):
        read_checkpoint("cut.pth")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda record: record["model"]["backbone"].update(type="pathlib.Path"), "not a registered component"),
        (lambda record: record["model"]["backbone"].update(type="CrossEntropyLoss"), "not a registered component"),
        (lambda record: record["pipeline"].append(dict(type="Albu")), "not a registered component"),
        (lambda record: record.update(format_version=99), "Upgrade"),
    ],
)
def test_only_known_records_are_built(segmenter, change, cause):
    checkpoint = opened(segmenter)
    change(checkpoint["mmfood"])
    torch.save(checkpoint, "changed.pth")
    with pytest.raises(InputError, match=cause):
        Inferencer("changed.pth")
