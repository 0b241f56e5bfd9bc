"""From `train` to a serving that is called unknown."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import DEMO, mmfood, noise, opened, pixels, read_csv, read_json, save
from PIL import Image
from sklearn.metrics import confusion_matrix

from mmfood import Inferencer
from mmfood.apis import calibrate

DINOV2 = "vit_small_patch14_reg4_dinov2.lvd142m"


@pytest.fixture(scope="module")
def without_rice(plates, tmp_path_factory):
    """The plates that show no rice, and a class list without it."""
    root = tmp_path_factory.mktemp("without_rice")
    background, _, *foods = (plates / "classes.txt").read_text().split("\n")
    save(root / "classes.txt", "\n".join([background, *foods]))
    for path in plates.glob("train/masks/*"):
        if 1 not in (mask := pixels(path)):
            save(root / "train/masks" / path.name, mask - (mask > 0))
            save(root / "train/img" / path.name, Image.open(plates / f"train/img/{path.stem}.jpg"))
    return root


def test_a_model_straight_from_train_calls_another_food_unknown(without_rice, plates):
    options = "--cfg-options", "input_size=112", "hold_out=0"
    mmfood("train", "bayes_dinov2_custom", "--data-root", without_rice, "--work-dir", "run", "--epochs", 10, *options)
    shutil.copy(plates / "classes.txt", shutil.copytree(plates / "val", "purple_rice"))
    for path in Path("purple_rice/img").iterdir():
        photo, is_rice = pixels(path), pixels(f"purple_rice/masks/{path.stem}.png") == 1
        photo[is_rice] = noise(80, 80)[is_rice] // 3 + (90, 0, 150)
        save(path, photo)
    mmfood("test", "run", "--data-root", "purple_rice", "--mc-samples", 10)
    metrics = read_json("run/test/metrics.json")
    known, unknown = metrics["servings"]["known"], metrics["servings"]["unknown"]
    assert unknown["caught"] >= 0.7 * sum(unknown.values()) > 0 and known["found"] >= 0.85 * sum(known.values())
    assert "rice" not in [row["name"] for row in metrics["per_class"]] and metrics["mIoU"] > 80

    save("photos/green paper.png", Image.new("RGB", (200, 150), (60, 160, 60)))
    shutil.copytree(plates / "val/img", "photos", dirs_exist_ok=True)
    mmfood("predict", "run", "photos", "--out", "out", "--mc-samples", 10)
    paper, *others = map(json.loads, Path("out/predictions.jsonl").read_text().splitlines())
    assert not any(serving["status"] == "sure" for serving in paper["servings"])
    assert others[0] == Inferencer("run", 10)("photos/plate_000.jpg").to_dict()


def test_an_older_checkpoint_gains_it_through_calibrate(segmenter, plates):
    checkpoint = opened(segmenter)
    assert checkpoint["mmfood"].pop("familiarity") is None  # The demo's config downloads nothing.
    torch.save(checkpoint, "older.pth")
    calibrate("older.pth", plates, 0.1, "calibrated.pth", mc_samples=2)
    model = Inferencer("calibrated.pth")
    assert model.card.familiarity.size == (112, 84) and model.calibration.servings.threshold < 1
    photo, mask = pixels(plates / "test/img/plate_000.jpg"), pixels(plates / "test/masks/plate_000.png")
    assert {serving.status for serving in model(photo, "rgb").servings} == {"sure"}
    stripes = np.indices(mask.shape)[1] % 6 < 2
    photo[(mask > 0) & stripes] = 30, 30, 220
    assert not any(serving.status == "sure" for serving in model(photo, "rgb").servings)


def test_a_fine_tuned_config_learns_it_and_trains_on_where_the_backbone_is_out_of_reach(plates, monkeypatch, tmp_path):
    def trained(run):
        options = "--cfg-options", "input_size=32", f"default_hooks.familiarity.backbone={DINOV2}"
        mmfood("train", DEMO / "segmenter.py", "--data-root", plates, "--work-dir", run, "--epochs", 1, *options)
        return Inferencer(run).card.familiarity

    assert set(trained("online").class_ids) == {1, 2, 3, 4, 5}
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    assert trained("offline") is None


def test_the_test_scores_each_photo_and_each_pair_of_classes(segmenter, plates):
    mmfood("test", segmenter, "--mc-samples", 2, "--out", "out")
    metrics, rows = read_json("out/metrics.json"), read_csv("out/per_photo.csv")
    truth, masks = ([pixels(f"{top}/masks/{row['image']}.png") for row in rows] for top in (plates / "test", "out"))
    assert metrics["confusion"] == confusion_matrix(np.ravel(truth), np.ravel(masks), labels=range(6)).tolist()
    assert [float(row["aAcc"]) for row in rows] == pytest.approx(100 * np.equal(truth, masks).mean((1, 2)), abs=1e-3)
    low, high = metrics["mIoU_interval"]
    assert low < metrics["mIoU"] < high < low + 30
    assert sum(metrics["servings"]["known"].values()) == sum(len(np.unique(mask)) - 1 for mask in truth)
