import io
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import exif, failure, mmfood, pixels, read_csv, save
from mmengine.registry import DefaultScope
from PIL import Image

from mmfood import InputError
from mmfood.apis import Classification, Inferencer, Segmentation, calibrate


def test_paths_arrays_and_images_give_what_test_gives(segmenter, plates):
    path = plates / "test/img/plate_001.jpg"
    model, rgb = Inferencer(segmenter, mc_samples=5), pixels(path)
    turned = Image.open(save("turned.png", np.rot90(rgb).copy(), exif=exif(6)))
    results = [
        *model([path, str(path), Image.open(path), turned, rgb[..., ::-1]]),
        Inferencer(segmenter, 5, channel_order="rgb")(rgb),
    ]
    mmfood("test", segmenter, "--mc-samples", 5, "--out", "out")
    for result in results:
        assert np.array_equal(result.mask, pixels("out/masks/plate_001.png"))
        assert np.array_equal(result.entropy, np.load("out/uncertainty/plate_001.npz")["entropy"])
    food = results[0].foods[0]
    assert food.area_share == (results[0].mask == food.class_id).mean() and 0.5 < food.confidence <= 1
    assert Image.open(io.BytesIO(results[0]._repr_png_())).width > 1000
    assert len(model(plates / "test/img")) == 5
    with pytest.raises(InputError, match="must be uint8"):
        model(rgb / 255)


@pytest.mark.parametrize("order", [1, -1])
def test_both_kinds_in_one_process_keep_the_callers_scope(segmenter, classifier, plates, order):
    with DefaultScope.overwrite_default_scope("mine"):
        models = [Inferencer(checkpoint, mc_samples=2) for checkpoint in [segmenter, classifier][::order]]
        results = [model(plates / "test/img/plate_000.jpg") for model in models]
        assert DefaultScope.get_current_instance().scope_name == "mine"
    assert [type(result) for result in results] == [Segmentation, Classification][::order]


def test_predict_keeps_namesakes_apart_and_goes_on_after_a_bad_photo(segmenter, plates, capsys):
    for index, name in enumerate(("a/1.jpg", "b/1.jpg", "b/2.jpg", "b/2.png")):
        save(name, Image.open(plates / f"test/img/plate_00{index}.jpg").resize((90 + index, 70)))
    save("a/broken.jpg", "not a photo")
    for _ in range(2):  # The second run finds the first one's pictures inside its input.
        mmfood("predict", segmenter, "a", "b", "--out", "b/out", "--mc-samples", 2, status=1)
    assert "broken.jpg: not a readable image" in capsys.readouterr().err
    rows, names = read_csv("b/out/predictions.csv"), ["a/1", "b/1", "2.jpg", "2.png"]
    assert list(dict.fromkeys(row["image"] for row in rows)) == names
    for row in rows:
        mask = pixels(f"b/out/masks/{row['image']}.png")
        assert mask.shape == (70, 90 + names.index(row["image"]))
        assert float(row["area_share"]) == pytest.approx((mask == int(row["class_id"])).mean(), rel=1e-4)


@pytest.mark.parametrize("region", ["all", "food"])
def test_calibration_bounds_what_predict_answers_wrongly(segmenter, plates, region):
    original = segmenter.read_bytes()
    fitted = calibrate(segmenter, plates, 0.06, "calibrated.pth", region, mc_samples=4)
    mmfood("predict", "calibrated.pth", plates / "val/img", "--out", "out")
    losses = []
    for path in plates.glob("val/masks/*"):
        labels, mask, unsure = pixels(path), pixels(f"out/masks/{path.name}"), pixels(f"out/unsure/{path.name}")
        losses.append(((mask != labels) & ~unsure)[labels >= (region == "food")].mean())
    assert 0.058 < (sum(losses) + 1) / 22 <= 0.06 and fitted.threshold > 0
    rows = read_csv("out/predictions.csv")
    covered = [
        float(row["area_low"])
        <= (pixels(plates / f"val/masks/{row['image']}.png") == int(row["class_id"])).mean()
        <= float(row["area_high"])
        for row in rows
    ]
    assert np.mean(covered) >= 0.9 and {row["unfamiliar"] for row in rows} == {"False"}
    assert segmenter.read_bytes() == original
    assert torch.load("calibrated.pth", weights_only=True)["mmfood"]["calibration"]["format_version"] == 1
    assert Inferencer("calibrated.pth")(Image.effect_noise((80, 80), 90)).unfamiliar


def test_calibrating_a_classifier(classifier, dishes):
    mmfood("calibrate", classifier, "--data-root", dishes, "--risk", "10%", "--out", "calibrated.pth")
    mmfood("predict", "calibrated.pth", dishes / "val", "--out", "out")
    rows = read_csv("out/predictions.csv")
    wrong = sum(row["unsure"] == "False" and not row["image"].startswith(row["dish"]) for row in rows)
    assert len(rows) == 24 and (wrong + 1) / 25 <= 0.1 and any(row["unsure"] == "False" for row in rows)


def test_calibrate_refuses(segmenter, plates, capsys):
    copy = shutil.copy(segmenter, "copy.pth")
    arguments = "calibrate", copy, "--data-root", plates, "--risk"
    assert "needs at least 99 held-out photos, and there are 21" in failure(
        capsys, *arguments, 0.01, "--out", "new.pth"
    )
    assert "5% is 0.05" in failure(capsys, *arguments, 5, "--out", "new.pth")
    assert "stays intact" in failure(capsys, *arguments, 0.1, "--out", copy)
    assert not Path("new.pth").exists()
