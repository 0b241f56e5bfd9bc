"""What `make test-gpu` runs. Each command also runs in a process that sees no GPU, and the two must agree."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import mmfood, opened, pixels, read_csv, read_json, training

from mmfood import Inferencer

# With this variable the tests run without a GPU too, which checks nothing but the tests themselves.
pytestmark = pytest.mark.skipif(
    not torch.cuda.is_available() and not os.environ.get("MMFOOD_REHEARSE_GPU_TESTS"), reason="there is no GPU"
)


def on_the_cpu(*arguments):
    variables = dict(os.environ, CUDA_VISIBLE_DEVICES="")
    subprocess.run([sys.executable, "-m", "mmfood", *map(str, arguments)], env=variables, check=True)


def test_training_learns_as_much(segmenter, segmenter_config):
    on_the_cpu("train", segmenter_config, "--work-dir", "cpu")
    on_the_cpu("test", "cpu", "--mc-samples", 0, "--out", "cpu_test")
    mmfood("test", segmenter, "--mc-samples", 0, "--out", "gpu_test")
    assert read_json("gpu_test/metrics.json")["mIoU"] > read_json("cpu_test/metrics.json")["mIoU"] - 10 > 50


@pytest.mark.parametrize("flags", [(), ("--amp",)])
def test_a_run_resumes_on_either_device(plates, flags):
    for name, command in dict(gpu=mmfood, cpu=on_the_cpu).items():
        mmfood(*training(plates, name, *flags))
        whole = opened(f"{name}/epoch_3.pth")
        Path(name, "epoch_3.pth").unlink()
        Path(name, "last_checkpoint").write_text(str(Path(name, "epoch_2.pth").resolve()))
        command(*training(plates, name, "--resume", *flags))
        resumed, key = opened(f"{name}/epoch_3.pth"), "decode_head.conv_seg.weight"
        assert resumed["meta"]["iter"] == whole["meta"]["iter"]
        torch.testing.assert_close(resumed["state_dict"][key], whole["state_dict"][key], atol=0.03, rtol=0)


@pytest.mark.parametrize("precision", ["float32", "auto"])
@pytest.mark.parametrize("model", ["segmenter", "myfood"])
def test_sampling_agrees_within_its_noise(request, plates, model, precision):
    source, photo = request.getfixturevalue(model) if model == "segmenter" else model, plates / "test/img/plate_000.jpg"
    for samples in (0, 300):
        cpu = next(Inferencer(source, samples, device="cpu", precision="float32").estimates([photo]))
        gpu = next(Inferencer(source, samples, precision=precision).estimates([photo]))
        assert np.mean(cpu.best_class == gpu.best_class) > 0.99 and np.abs(cpu.probs - gpu.probs).mean() < 0.003
    assert np.corrcoef(cpu.mutual_information.ravel(), gpu.mutual_information.ravel())[0, 1] > 0.95


def test_calibrating_and_predicting(segmenter, plates):
    for name, command in dict(gpu=mmfood, cpu=on_the_cpu).items():
        command("calibrate", segmenter, "--data-root", plates, "--risk", 0.1, "--float32", "--out", f"{name}.pth")
        command("predict", f"{name}.pth", plates / "test/img", "--out", name)
    gpu, cpu = (Inferencer(f"{name}.pth").calibration for name in ("gpu", "cpu"))
    assert (gpu.answered, gpu.temperature) == pytest.approx((cpu.answered, cpu.temperature), rel=0.1)
    for mask in Path("gpu/masks").iterdir():
        assert np.mean(pixels(mask) == pixels(Path("cpu/masks", mask.name))) > 0.99


def test_the_classifier(classifier, dishes):
    for name, command in dict(gpu=mmfood, cpu=on_the_cpu).items():
        command("predict", classifier, dishes / "test", "--mc-samples", 0, "--out", name)
    gpu, cpu = read_csv("gpu/predictions.csv"), read_csv("cpu/predictions.csv")
    assert np.mean([ours["dish"] == theirs["dish"] for ours, theirs in zip(gpu, cpu, strict=True)]) > 0.9


def test_exporting_passes_its_check(segmenter):
    mmfood("export", segmenter, "--views", 40, "--out", "model.onnx")
    assert Inferencer("model.onnx").card.agreement.errors["answers_differ"] < 0.02
