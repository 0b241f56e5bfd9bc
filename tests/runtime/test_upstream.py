"""OpenMMLab's own tools on mmfood's configs and runs, and the patches that they need."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import replicas
import torch
import torch.nn.functional as F
from helpers import CLASSIFIER, GOURMET, REPO, mmfood, pixels, save, training
from PIL import Image

from mmfood import Inferencer
from mmfood.runtime.task import task_for


def upstream(package, tool, *arguments):
    script = f"{__import__(package).__path__[0]}/.mim/tools/{tool}.py"
    done = subprocess.run([sys.executable, script, *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_mmsegs_own_tools_run_our_config(tmp_path):
    replicas.uec(tmp_path / "data/UECFOODPIXCOMPLETE")
    config, options = REPO / "configs/bayes_gourmetnet_uec.py", ["--cfg-options", *GOURMET]
    options += ["train_dataloader.dataset.pipeline.0.size=(48,32)", "train_cfg.max_epochs=1"]
    upstream("mmseg", "train", config, *options)
    assert "mIoU" in upstream("mmseg", "test", config, "work_dirs/bayes_gourmetnet_uec/epoch_1.pth", *options)


def test_mmpretrains_own_tools_run_our_config(tmp_path):
    replicas.mafood(tmp_path / "data/MAFood121")
    config, options = REPO / "configs/hierarchical_mafood121.py", ["--cfg-options", *CLASSIFIER]
    options += ["train_cfg.max_epochs=2", "train_cfg.local_begin=1"]
    upstream("mmpretrain", "train", config, "--no-persistent-workers", *options)
    checkpoint = "work_dirs/hierarchical_mafood121/epoch_2.pth"
    assert "accuracy_routed" in upstream("mmpretrain", "test", config, checkpoint, *options)


def test_mmsegs_test_tool_augments_and_draws(segmenter, segmenter_config, plates):
    said = upstream("mmseg", "test", segmenter_config, segmenter, "--tta", "--show-dir", "shown", "--work-dir", "out")
    model, right = Inferencer(segmenter, 0, probabilities=True, precision="float32"), []
    for path in sorted(plates.glob("test/img/*")):
        photo = Image.open(path)
        probs = model(photo).probabilities + model(photo.transpose(Image.FLIP_LEFT_RIGHT)).probabilities[:, ::-1]
        planes = F.interpolate(torch.from_numpy(probs).permute(2, 0, 1)[None], (80, 80), mode="bilinear")[0]
        right.append(planes.argmax(0).numpy() == pixels(plates / f"test/masks/{path.stem}.png"))
    assert float(said.rpartition(" aAcc: ")[2].split()[0]) == pytest.approx(100 * np.mean(right), abs=0.2)
    assert len(list(Path("shown").rglob("*.png"))) == 5


def test_mmsegs_python_api_gives_our_mask(segmenter, segmenter_config, plates):
    path = str(plates / "test/img/plate_001.jpg")
    bgr, expected = pixels(path)[..., ::-1].copy(), Inferencer(segmenter, 0, precision="float32")(path).mask
    # A config that nobody sized for the data, as the shipped custom ones are.
    unsized = save("unsized.py", f"_base_ = {str(segmenter_config)!r}\nmodel = dict(decode_head=dict(num_classes=103))")
    with task_for("mmseg").scope():
        from mmseg.apis import MMSegInferencer, inference_model, init_model

        model = init_model(unsized, str(segmenter), "cpu")
        samples = [inference_model(model, photo) for photo in (path, bgr)]
        inferencer = MMSegInferencer(str(segmenter_config), str(segmenter), device="cpu")
        masks = inferencer([path, bgr], out_dir="out")["predictions"]
    for mask in (*masks, *(sample.pred_sem_seg.data[0].numpy() for sample in samples)):
        assert (mask == expected).mean() > 0.999
    assert samples[0].seg_logits.data.shape == (6, 80, 80) and len(list(Path("out/vis").iterdir())) == 2


def test_class_weights_skip_ignored_pixels_beside_another_loss(plates):
    weights = [1.0, 2.0, 3.0, 1.0, 1.0, 1.0]
    losses = [dict(type="CrossEntropyLoss", class_weight=weights), dict(type="DiceLoss")]
    command = list(training(plates, "run", epochs=1))
    command[1] = save(
        "dice.py", f"_base_ = {str(command[1])!r}\nmodel = dict(balance=0, decode_head=dict(loss_decode={losses}))"
    )
    mmfood(*command)
    from mmseg.models.losses import CrossEntropyLoss

    logits, labels = torch.randn(2, 6, 4, 4), torch.randint(6, (2, 4, 4))
    labels[:, 0] = 255
    expected = F.cross_entropy(logits, labels, torch.tensor(weights), ignore_index=255)
    torch.testing.assert_close(CrossEntropyLoss(class_weight=weights)(logits, labels, ignore_index=255), expected)


class PlatformError(Exception):
    """What setuptools raises on Windows, and mmengine doesn't catch."""


def test_a_run_starts_where_no_compiler_can_be_found(plates, monkeypatch):
    def no_compiler(*args, **kwargs):
        raise PlatformError("Microsoft Visual C++ is required")

    monkeypatch.setattr("subprocess.check_output", no_compiler)
    mmfood(*training(plates, "run", epochs=1))
    assert "Visual C++ is required" in next(Path("run").glob("*/*.log")).read_text()


def test_a_spawned_worker_can_import_mmseg():
    script = """
import importlib, multiprocessing
import mmfood.seg
worker = multiprocessing.get_context("spawn").Process(target=importlib.import_module, args=["mmseg.models"])
worker.start()
worker.join()
raise SystemExit(worker.exitcode)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
