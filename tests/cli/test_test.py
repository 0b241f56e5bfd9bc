import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import DEMO, block, contents, failure, mmfood, noise, opened, pixels, read_json, save
from mmengine.runner import Runner
from PIL import Image
from sklearn.metrics import f1_score, jaccard_score

from mmfood import Inferencer, InputError
from mmfood.apis import load_config
from mmfood.demo import plates as synthetic
from mmfood.export import export
from mmfood.runtime.task import task_for


def mean_iou(pairs, classes=6):
    predicted, labels = (np.concatenate([part.ravel() for part in parts]) for parts in zip(*pairs, strict=True))
    predicted, labels = predicted[labels != 255], labels[labels != 255]
    unions = {c: ((predicted == c) | (labels == c)).sum() for c in range(classes)}
    return 100 * np.mean([((predicted == c) & (labels == c)).sum() / union for c, union in unions.items() if union])


def test_miou_follows_from_the_saved_masks(segmenter, plates):
    root = Path(shutil.copytree(plates, "data"))
    partly_ignored = pixels(root / "test/masks/plate_000.png")
    partly_ignored[:30] = 255
    save(root / "test/masks/plate_000.png", partly_ignored)
    mmfood("test", segmenter, "--mc-samples", 10, "--out", "out", "--show-dir", "shown", "--data-root", root)
    metrics, names = read_json("out/metrics.json"), [path.stem for path in root.glob("test/img/*")]
    pairs = [(pixels(f"out/masks/{name}.png"), pixels(root / f"test/masks/{name}.png")) for name in names]
    assert metrics["mIoU"] == pytest.approx(mean_iou(pairs)) and metrics["mIoU"] > 60
    assert metrics["mIoU_resized"] == pytest.approx(metrics["mIoU"], abs=4)
    assert metrics["AUROC"] > 0.8 and metrics["ECE_food_dropout_off"] > 0 and len(metrics["per_class"]) == 6
    maps = np.load("out/uncertainty/plate_001.npz")
    assert {name: maps[name].shape for name in maps} == dict.fromkeys(
        ("entropy", "mutual_information", "confidence"), (48, 64)
    )
    assert (maps["mutual_information"] <= maps["entropy"] + 1e-5).all() and maps["mutual_information"].max() > 0.01
    assert Image.open("out/masks/plate_001.png").mode == "P" and len(list(Path("shown").glob("*.png"))) == 5


def test_the_batch_size_changes_nothing_and_the_seed_does(segmenter):
    runs = dict(one=[], three=["--cfg-options", "test_dataloader.batch_size=3"], seeded=["--seed", 1, "--float32"])
    for name, arguments in runs.items():
        mmfood("test", segmenter, "--mc-samples", 3, "--out", name, *arguments)
    one, three, seeded = (np.load(f"{name}/uncertainty/plate_004.npz")["entropy"] for name in runs)
    assert np.array_equal(one, three) and np.abs(one - seeded).max() > 0.05
    assert read_json("seeded/metrics.json")["settings"]["precision"] == "float32"


def test_a_label_outside_the_classes_stops_the_test(segmenter, plates, capsys):
    root = shutil.copytree(plates, "data")
    save("data/test/masks/plate_002.png", block(9, 80, 80))
    assert "plate_002.png: label 9 is outside" in failure(
        capsys, "test", segmenter, "--data-root", root, "--out", "out"
    )


@pytest.mark.parametrize(("flag", "folder"), [("--out", "data/test"), ("--show-dir", "data/test/masks")])
def test_annotations_are_never_written_over(segmenter, plates, capsys, flag, folder):
    before = contents(shutil.copytree(plates / "test", "data/test"))
    assert "mmfood didn't write" in failure(capsys, "test", segmenter, "--out", "out", flag, folder)
    assert contents("data/test") == before


def test_a_downloaded_run_is_tested_without_running_its_files(segmenter, capsys):
    run = Path(shutil.copytree(segmenter.parent, "work_dirs/exp/2", ignore=shutil.ignore_patterns("test")))
    for config in run.rglob("*.py"):
        save(config, config.read_text() + "\nopen('ran', 'w').close()")
    for arguments in ([], [run], [run / "epoch_25.pth"]):
        mmfood("test", *arguments, "--mc-samples", 0)
        assert read_json(run / "test/metrics.json")["settings"]["checkpoint"] == str(run / "epoch_25.pth")
    assert not Path("ran").exists()
    checkpoint = opened(segmenter)
    checkpoint["mmfood"]["testing"]["test_evaluator"] = dict(type="DumpResults", out_file_path="ran.pkl")
    torch.save(checkpoint, "odd.pth")
    assert "'DumpResults', which is not a registered component that is safe" in failure(capsys, "test", "odd.pth")


@pytest.mark.parametrize("command", ["test", "audit"])
@pytest.mark.parametrize(
    ("option", "said"),
    [
        ("model.backbone.strides=(1,2,2,2)", "model.backbone.strides is [1, 2, 2, 2], not [1, 2, 2, 1]"),
        ("model.decode_head.dilations=(1,2,3)", "model.decode_head.dilations is [1, 2, 3], not [2, 4, 6]"),
        ("model.data_preprocessor.bgr_to_rgb=False", "bgr_to_rgb is False, not True"),
        ("input_size=96", "size is [96, 96], not [64, 48]"),
    ],
)
def test_other_settings_than_in_training_are_refused(segmenter, segmenter_config, capsys, command, option, said):
    assert said in failure(capsys, command, segmenter_config, segmenter, "--out", "out", "--cfg-options", option)


def test_a_change_that_is_asked_for_is_recorded(segmenter):
    mmfood("test", segmenter, "--mc-samples", 0, "--out", "out", "--cfg-options", "input_size=80", "--allow-changes")
    assert read_json("out/metrics.json")["settings"]["changes"] == ["pipeline.0.size is [80, 80], not [64, 48]"]


def test_a_configured_metric_is_reported(segmenter, segmenter_config, plates, capsys):
    metric = "dict(type='IoUMetric', iou_metrics=['mIoU', 'mDice'], ignore_index=0)"
    config = save("dice.py", f"_base_ = {str(segmenter_config)!r}\ntest_evaluator = {metric}")
    mmfood("test", config, segmenter, "--mc-samples", 2, "--out", "out")
    labels = np.concatenate([pixels(path).ravel() for path in sorted(plates.glob("test/masks/*"))])
    predicted = np.concatenate([pixels(path).ravel() for path in sorted(Path("out/masks").iterdir())])
    counted, metrics = (labels[labels != 0], predicted[labels != 0]), read_json("out/metrics.json")
    assert metrics["mIoU"] == pytest.approx(100 * jaccard_score(*counted, average="macro"))
    assert metrics["mDice"] == pytest.approx(100 * f1_score(*counted, average="macro"), abs=0.01)
    assert "mDice" in capsys.readouterr().out


PIPELINES = {
    "padded": "model = dict(data_preprocessor=dict(test_cfg=dict(size_divisor=56)))",
    "slide": "model = dict(test_cfg=dict(mode='slide', crop_size=(40, 48), stride=(20, 20)))",
    "keep ratio": """
model = dict(data_preprocessor=dict(test_cfg=dict(size=(64, 80))))
test_dataloader = dict(dataset=dict(pipeline=[
    dict(type='LoadImageFromFile'), dict(type='Resize', scale=(99, 56), keep_ratio=True),
    dict(type='LoadMask', full_size=True), dict(type='PackSegInputs')]))""",
    "flipped": "_base_.test_dataloader.dataset.pipeline.insert(1, dict(type='RandomFlip', prob=1.0))",
}


@pytest.mark.parametrize("name", PIPELINES)
def test_the_scores_are_those_of_mmsegs_own_loop(segmenter, segmenter_config, name):
    config = save("child.py", f"_base_ = {str(segmenter_config)!r}\n{PIPELINES[name]}")
    mmfood("test", config, segmenter, "--mc-samples", 0, "--float32", "--out", "out", "--allow-changes")
    cfg = load_config(config, load_from=segmenter, work_dir="stock", test_evaluator=dict(type="IoUMetric"))
    cfg.model.type = "EncoderDecoder"
    del cfg.model.balance
    with task_for("mmseg").scope():
        runner = Runner.from_cfg(cfg)
        runner.model.align_corners = False  # From the network's size to the photo's, as it was shrunk.
        stock = runner.test()
    assert read_json("out/metrics.json")["mIoU"] == pytest.approx(stock["mIoU"], abs=0.7) and stock["mIoU"] > 40


STOCK = """
_base_ = 'mmseg::_base_/default_runtime.py'
model = dict(
    type='EncoderDecoder',
    data_preprocessor=dict(type='SegDataPreProcessor', size=(32, 32), bgr_to_rgb=True, mean=[120] * 3, std=[60] * 3),
    backbone=dict(type='ResNet', depth=18, stem_channels=8, base_channels=8),
    decode_head=dict(type='FCNHead', in_channels=64, channels=8, num_classes=6),
    test_cfg=dict(mode='whole', crop_size=(48, 48), stride=(32, 32)),
)
data = dict(type='BaseSegDataset', metainfo=dict(classes=list('abcdef'), palette=[[9, 9, 9]] * 6),
            data_prefix=dict(img_path='img', seg_map_path='masks'),
            pipeline=[dict(type='LoadImageFromFile'), dict(type='LoadAnnotations'), dict(type='PackSegInputs')])
train_dataloader = dict(batch_size=2, dataset=data, sampler=dict(type='InfiniteSampler'))
test_dataloader = dict(batch_size=2, dataset=data, sampler=dict(type='DefaultSampler', shuffle=False))
train_cfg = dict(type='IterBasedTrainLoop', max_iters=2)
default_hooks = dict(checkpoint=dict(type='CheckpointHook', by_epoch=False))
optim_wrapper = dict(optimizer=dict(type='SGD', lr=0.01))
test_cfg = dict(type='TestLoop')
test_evaluator = dict(type='IoUMetric')
"""


@pytest.mark.parametrize("mode", ["whole", "slide"])
def test_the_hook_on_a_stock_config_agrees_with_mmsegs_metric(plates, mode):
    options = save("stock.py", STOCK), "--data-root", plates / "test", "--cfg-options", f"model.test_cfg.mode={mode}"
    mmfood("train", *options)
    mmfood("test", *options, "--mc-samples", 4, "--out", "ours")
    cfg = load_config("stock.py", {"model.test_cfg.mode": mode}, data_root=plates / "test")
    cfg.update(
        custom_hooks=[dict(type="MCDropoutHook", samples=4, out_dir="hook")], load_from="work_dirs/stock/iter_2.pth"
    )
    with task_for("mmseg").scope():
        stock_metrics = Runner.from_cfg(cfg).test()
    assert read_json("ours/metrics.json")["mIoU"] == pytest.approx(stock_metrics["mIoU"], abs=0.011)
    assert np.load("hook/uncertainty/plate_000.npz")["mutual_information"].max() > 0
    mmfood("test", "--mc-samples", 4)
    assert read_json("work_dirs/stock/test/metrics.json")["mIoU"] == read_json("ours/metrics.json")["mIoU"]
    mmfood("predict", "work_dirs/stock", plates / "test/img", "--out", "predicted", "--mc-samples", 4)
    assert pixels("predicted/masks/plate_000.png").shape == (80, 80)
    with pytest.raises(InputError, match="needs LoadPhoto with a size"):
        export("work_dirs/stock", "stock.onnx")


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("train_dataloader.batch_size=1", "BatchNorm on pooled features needs 2"),
        ("train_dataloader.dataset.reduce_zero_label=True", "class 0 is the background"),
        ("train_dataloader.dataset.pipeline.1.reduce_zero_label=True", "class 0 is the background"),
        ("model.decode_head.loss_decode.class_weight=[1,2]", "has 2 weights, but the data has 6 classes"),
    ],
)
def test_settings_that_cannot_work(plates, capsys, option, cause):
    assert cause in failure(capsys, "train", DEMO / "segmenter.py", "--data-root", plates, "--cfg-options", option)


def test_bad_validation_data_fails_before_training_and_check_data_lists_it_all(plates, capsys):
    root = Path(shutil.copytree(plates, "data"))
    photo = root / "val/img/plate_001.jpg"
    photo.write_bytes(photo.read_bytes()[:900])
    (root / "val/masks/plate_002.png").unlink()
    (root / "train/img/plate_003.jpg").unlink()
    save(root / "train/masks/plate_004.png", noise(80, 80))
    save(root / "test/masks/plate_000.png", block(1))
    causes = [
        "001.jpg: the file is truncated",
        "002.jpg: its annotation is missing",
        "003.png: its photo",
        "004.png: this is a colour",
    ]
    message = failure(capsys, "train", DEMO / "segmenter.py", "--data-root", root)
    assert all(cause in message for cause in causes) and not Path("work_dirs").exists()
    mmfood("check_data", DEMO / "segmenter.py", "--data-root", root, "--out", "out", status=1)
    lines = capsys.readouterr().err.splitlines()
    assert [sum(cause in line for line in lines) for cause in [*causes, "000.png: the annotation is 32x24"]] == [1] * 5
    assert {path.stem for path in Path("out/plots").iterdir()} >= {"class_balance", "foods_per_photo", "class_0"}


def test_check_data_on_dishes(dishes):
    mmfood("check_data", DEMO / "classifier.py", "--data-root", dishes, "--out", "out")
    assert "No problems" in Path("out/report.html").read_text()


def test_help_does_not_import_torch():
    script = "import sys, mmfood.cli\ntry: mmfood.cli.run(['train', '--help'])\nfinally: print('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout.endswith("False\n")


def test_the_demo_runs_twice_in_one_folder(monkeypatch, capsys):
    plate_files, dish_files = synthetic.plate_files, synthetic.dish_files
    monkeypatch.setattr(synthetic, "plate_files", lambda _: plate_files(dict(train=8, val=2)))
    monkeypatch.setattr(synthetic, "dish_files", lambda _: dish_files(dict(train=2, val=1, test=1)))
    monkeypatch.setattr("mmfood.demo.run.EPOCHS", dict(segmenter=1, classifier=2))
    monkeypatch.setattr("mmfood.demo.run._SAMPLES", 2)
    exports = []  # tests/export runs the real one.
    monkeypatch.setattr("mmfood.demo.run.export", lambda run, out, **_: exports.append((Inferencer(run).classes, out)))
    for _ in range(2):
        mmfood("demo", "--out", "demo")
    assert [(classes[0], out) for classes, out in exports] == [("background", Path("demo/segmenter.onnx"))] * 2
    said = capsys.readouterr().out
    for name, score in (("segmenter", "mIoU"), ("classifier", "accuracy_routed")):
        assert f"demo/{name}/test/report.html" in said and Path(f"demo/{name}/test/report.html").exists()
        assert f"{read_json(f'demo/{name}/test/metrics.json')[score]:.2f}" in said
    save("mine/plates/classes.txt", "mine")
    assert "mmfood didn't write" in failure(capsys, "demo", "--out", "mine")
