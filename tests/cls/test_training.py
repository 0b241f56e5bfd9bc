import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import DEMO, failure, mmfood, opened, read_csv, read_json, save
from PIL import Image

from mmfood.apis import Inferencer


def weights(checkpoint, epoch):
    return torch.load(checkpoint.with_name(f"epoch_{epoch}.pth"), weights_only=True)["state_dict"]


def test_the_second_stage_leaves_the_flat_model_bit_identical(classifier, dishes):
    before, after = weights(classifier, 9), weights(classifier, 15)
    changed = {key.split(".")[1] for key in before if not torch.equal(before[key], after[key])}
    assert changed == {"cuisine_head", "local_heads", "local_stage"}
    flat = []
    for checkpoint in (classifier.with_name("epoch_9.pth"), classifier):
        estimates = Inferencer(checkpoint).estimates(sorted(dishes.glob("test/*/*.jpg")))
        flat.append([estimate.flat_probs.tobytes() for estimate in estimates])
    assert flat[0] == flat[1]


def test_local_heads_start_from_the_flat_hidden_layer(classifier):
    def likeness(state):
        pair = (state[f"head.{name}.hidden.weight"].flatten() for name in ("flat_head", "local_heads.1"))
        return torch.cosine_similarity(*pair, dim=0)

    assert abs(likeness(weights(classifier, 9))) < 0.2 < 0.8 < likeness(weights(classifier, 10))


@pytest.mark.parametrize("epoch", [7, 9, 12])
def test_resuming_in_either_stage(classifier, dishes, tmp_path, epoch):
    shutil.copy(classifier.with_name(f"epoch_{epoch}.pth"), tmp_path)
    save("last_checkpoint", f"/moved/epoch_{epoch}.pth")
    keep = "default_hooks.checkpoint.max_keep_ckpts=-1"
    mmfood(
        "train",
        DEMO / "classifier.py",
        "--data-root",
        dishes,
        "--work-dir",
        ".",
        "--epochs",
        15,
        "--resume",
        "--cfg-options",
        keep,
    )
    resumed, whole = (
        torch.load(folder / "epoch_13.pth", weights_only=True) for folder in (tmp_path, classifier.parent)
    )
    assert resumed["optimizer"]["param_groups"] == whole["optimizer"]["param_groups"]
    trunk = "backbone.conv1.weight"
    assert torch.equal(resumed["state_dict"][trunk], weights(tmp_path / "_", max(epoch, 9))[trunk])
    assert resumed["state_dict"]["head.local_stage"]


def test_the_metrics_follow_from_the_rows(classifier, tmp_path):
    mmfood("test", classifier, "--mc-samples", 20, "--out", "out")
    metrics, rows = read_json("out/metrics.json"), read_csv("out/predictions.csv")
    routed = [row for row in rows if row["route"] == "local"]
    assert metrics["accuracy_routed"] == pytest.approx(100 * sum(row["dish"] == row["true_dish"] for row in rows) / 18)
    assert metrics["routed_share"] == pytest.approx(100 * len(routed) / 18)
    assert routed == [
        row for row in rows if row["vote_dropout_off"] == row["vote_sampled"] == row["vote_lowest_entropy"]
    ]
    assert metrics["accuracy_oracle"] >= metrics["accuracy_cascade"] and metrics["accuracy_flat"] > 40
    low, high = metrics["intervals"]["accuracy_flat"]
    assert low <= metrics["accuracy_flat"] <= high and metrics["settings"]["mc_samples"] == 20
    assert {"entropy_garden", "entropy_grill"} <= set(rows[0]) and (tmp_path / "out/plots/entropies.png").exists()


def test_dishes_and_folders_must_match(dishes, tmp_path, capsys):
    root = shutil.copytree(dishes, tmp_path / "data")
    (root / "train/rice_with_salad").rename(root / "train/rice_with_saled")
    message = failure(capsys, "train", DEMO / "classifier.py", "--data-root", root)
    assert "rice_with_saled: this dish has no cuisine" in message
    assert "line 4: the dish 'rice_with_salad' has no photos" in message


def test_another_hierarchy_stops_the_test(classifier, dishes, tmp_path, capsys):
    root = shutil.copytree(dishes, tmp_path / "data")
    save(root / "hierarchy.csv", (root / "hierarchy.csv").read_text().replace("garden", "grill", 1))
    assert "other cuisines" in failure(capsys, "test", classifier, "--data-root", root, "--out", "out")


STOCK_HEAD = """
_base_ = {demo!r}
model = dict(type="ImageClassifier", head=dict(_delete_=True, type={head!r}, in_channels=128, num_classes=2))
train_cfg = dict(_delete_=True, by_epoch=True, max_epochs=2)
param_scheduler = None
test_evaluator = dict(type="Accuracy", topk=(1, 5))
"""


def test_a_stock_head_is_tested_and_predicts(dishes, capsys):
    save("stock.py", STOCK_HEAD.format(demo=str(DEMO / "classifier.py"), head="LinearClsHead"))
    mmfood("train", "stock.py", "--data-root", dishes)
    mmfood("test")
    mmfood("predict", "work_dirs/stock", dishes / "test", "--out", "out")
    metrics, rows = read_json("work_dirs/stock/test/metrics.json"), read_csv("out/predictions.csv")
    right = 100 * sum(row["image"].startswith(row["dish"]) for row in rows) / 18
    assert metrics["accuracy_flat"] == pytest.approx(right) == metrics["accuracy/top1"]
    assert "only EURoutingHead is sampled" in failure(capsys, "test", "--mc-samples", 5)


def test_a_configured_accuracy_is_reported(classifier, capsys):
    options = "test_evaluator.type=Accuracy", "test_evaluator.topk=(1,5)"
    mmfood("test", classifier.with_name("classifier.py"), classifier, "--out", "out", "--cfg-options", *options)
    metrics, results = (
        read_json("out/metrics.json"),
        Inferencer(classifier)(read_json("out/metrics.json")["settings"]["data"]),
    )
    fifth = [sorted(result.probabilities.values())[-5] for result in results]
    in_top_5 = [
        result.probabilities[result.name.split("/")[0]] >= cut for result, cut in zip(results, fifth, strict=True)
    ]
    assert metrics["accuracy/top1"] == pytest.approx(metrics["accuracy_routed"])
    assert metrics["accuracy/top5"] == pytest.approx(100 * sum(in_top_5) / 18)
    assert "accuracy/top5" in capsys.readouterr().out and "accuracy/top5" in Path("out/report.html").read_text()


def test_a_classifier_calls_other_photos_unknown_from_train_or_else_from_calibrate(classifier, dishes):
    older = opened(classifier)
    del older["mmfood"]["dish_familiarity"]
    torch.save(older, "older.pth")
    mmfood("calibrate", "older.pth", "--data-root", dishes, "--risk", 0.1, "--out", "calibrated.pth")
    stranger = Image.new("RGB", (64, 64), (20, 30, 230))
    assert Inferencer("older.pth")(stranger).status != "unknown"
    for model in map(Inferencer, (classifier, "calibrated.pth")):
        assert model(stranger).status == "unknown"
        assert np.mean([result.status == "unknown" for result in model(dishes / "val")]) < 0.15
