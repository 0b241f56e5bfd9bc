import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import contents, exif, failure, mmfood, opened, pixels, read_csv, read_json, save
from PIL import Image

from mmfood import Inferencer, InputError
from mmfood.apis import calibrate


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
    assert torch.load("calibrated.pth", weights_only=True)["mmfood"]["calibration"]["format_version"] == 2
    assert Inferencer("calibrated.pth")(Image.effect_noise((80, 80), 90)).unfamiliar


def test_a_classifiers_threshold_lies_just_above_the_first_mistake_that_the_risk_forbids(classifier, dishes):
    root = Path(shutil.copytree(dishes, "data"))
    for index, photo in enumerate(sorted(root.glob("val/rice_with_salad/*"))):  # Four answers become wrong.
        photo.rename(root / f"val/rice_with_steak/moved_{index}.jpg")
    mmfood("calibrate", classifier, "--data-root", root, "--risk", "10%", "--out", "calibrated.pth")
    plain, calibrated = Inferencer(classifier)(root / "val"), Inferencer("calibrated.pth")(root / "val")
    card, mistakes = Inferencer(classifier).card, []
    cuisine_of = dict(zip(card.classes, card.hierarchy.cuisine_of_dish, strict=True))
    for result in (result for result in plain if not result.name.startswith(result.dish)):
        cuisine = [dish for dish in card.classes if cuisine_of[dish] == cuisine_of[result.dish]]
        # A wrong cuisine is a wrong answer for as long as its dishes together reach the threshold.
        counted = [result.dish] if result.name.split("/")[0] in cuisine else cuisine
        mistakes.append(sum(result.probabilities[dish] for dish in counted))
    mistakes.sort()
    # With one mistake answered, the bound (1 + 1) / 25 is within the risk. With two it is not.
    threshold = Inferencer("calibrated.pth").calibration.threshold
    assert mistakes[-2] < threshold <= 1 - 0.98 * (1 - mistakes[-2])
    assert [result.unsure for result in calibrated] == [result.confidence < threshold for result in plain]


def test_calibrate_refuses(segmenter, plates, capsys):
    copy = shutil.copy(segmenter, "copy.pth")
    arguments = "calibrate", copy, "--data-root", plates, "--risk"
    assert "needs at least 99 held-out photos, and there are 21" in failure(
        capsys, *arguments, 0.01, "--out", "new.pth"
    )
    assert "5% is 0.05" in failure(capsys, *arguments, 5, "--out", "new.pth")
    assert "stays intact" in failure(capsys, *arguments, 0.1, "--out", copy)
    assert not Path("new.pth").exists()


def test_only_an_earlier_calibration_of_the_same_model_is_replaced(segmenter, plates, capsys):
    other = shutil.copy(segmenter.with_name("epoch_24.pth"), "other.pth")
    arguments = "--data-root", plates, "--mc-samples", 0, "--risk"
    for risk in (0.1, 0.2):
        mmfood("calibrate", other, *arguments, risk, "--out", "calibrated.pth")
    before = contents(".")
    for out in ("other.pth", "calibrated.pth"):
        assert "stays intact" in failure(capsys, "calibrate", segmenter, *arguments, 0.1, "--out", out)
    assert contents(".") == before and Inferencer("calibrated.pth").calibration.risk == 0.2


def test_a_calibration_remembers_its_sampling_and_holds_for_no_other(segmenter, plates):
    sampling = dict(mc_samples=3, seed=5, stratified=False, precision="bfloat16", layers=["*layer4*"])
    calibrate(segmenter, plates, 0.1, "calibrated.pth", **sampling)
    photo = plates / "test/img/plate_000.jpg"
    result = Inferencer("calibrated.pth")(photo)
    assert np.array_equal(result.entropy, Inferencer(segmenter, **sampling)(photo).entropy)
    assert result.unsure is not None and result == Inferencer("calibrated.pth", **sampling)(photo)
    for change in (
        dict(mc_samples=4),
        dict(seed=0),
        dict(stratified=True),
        dict(precision="float32"),
        dict(layers="*"),
    ):
        changed = Inferencer("calibrated.pth", **change)(photo)
        assert (changed.unsure, changed.unfamiliar, changed.foods[0].area_interval) == (None, None, None)
    mmfood("predict", "calibrated.pth", photo, "--mc-samples", 2, "--out", "out")
    assert "area_low" not in read_csv("out/predictions.csv")[0]


def test_a_calibration_is_fitted_on_photos_as_predict_turns_them(segmenter, plates):
    root = Path(shutil.copytree(plates, "stored"))
    for photo in list(root.glob("val/img/*")):
        mask = root / f"val/masks/{photo.stem}.png"
        save(photo.with_suffix(".png"), np.rot90(pixels(photo)).copy(), exif=exif(6))
        save(mask, np.rot90(pixels(mask)).copy())
        photo.unlink()
    checkpoint = opened(segmenter)
    checkpoint["mmfood"]["dataset"]["upright"] = False
    torch.save(checkpoint, "stored.pth")
    fitted = calibrate("stored.pth", root, 0.06, "a.pth", mc_samples=2)
    expected = calibrate(segmenter, plates, 0.06, "b.pth", mc_samples=2)
    assert (fitted.threshold, fitted.area_width) == (expected.threshold, expected.area_width)


def test_copies_count_once(segmenter, plates):
    root = Path(shutil.copytree(plates, "data"))
    for photo in list(root.glob("val/img/*")):
        save(photo.with_stem(f"copy_{photo.stem}"), Image.open(photo), quality=80)
        shutil.copy(root / f"val/masks/{photo.stem}.png", root / f"val/masks/copy_{photo.stem}.png")
    assert calibrate(segmenter, root, 0.1, "calibrated.pth", mc_samples=0).photos == 21
    with pytest.raises(InputError, match="at least 33 held-out photos that are no copies, and there are 21"):
        calibrate(segmenter, root, 0.03, "calibrated.pth")


@pytest.mark.parametrize(("kind", "data", "other"), [("segmenter", "plates", 24), ("classifier", "dishes", 11)])
def test_an_ensemble_is_tested_calibrated_and_predicts(request, kind, data, other):
    last, root = request.getfixturevalue(kind), request.getfixturevalue(data)
    members, photo = [last, last.with_name(f"epoch_{other}.pth")], min(root.glob("test/*/*.jpg"))
    both, *alone = (next(Inferencer(given, 4).estimates([photo])) for given in (members, *members))
    if kind == "segmenter":
        np.testing.assert_allclose(both.probs, (alone[0].probs + alone[1].probs) / 2, atol=1e-5)
    else:
        expected = (alone[0].route.cuisine_probs + alone[1].route.cuisine_probs) / 2
        np.testing.assert_allclose(both.route.cuisine_probs, expected, atol=1e-6)

    mmfood("calibrate", *members, "--data-root", root, "--risk", 0.2, "--mc-samples", 4, "--out", "both.pth")
    calibrated = Inferencer("both.pth")
    assert calibrated(photo).unsure is not None and np.array_equal(
        next(calibrated.estimates([photo])).probs, both.probs
    )

    mmfood("test", *members, "--mc-samples", 4, "--out", "listed")
    mmfood("test", "both.pth")
    listed, joined = read_json("listed/metrics.json"), read_json("both_test/metrics.json")
    assert listed.pop("settings")["checkpoint"].count(" + ") == 1 and joined.pop("settings")
    assert dict(listed, servings=None) == dict(joined, servings=None)  # A calibration changes their confidence.
    if kind == "segmenter":
        assert np.array_equal(np.load(f"listed/uncertainty/{photo.stem}.npz")["entropy"], both.entropy)


def test_an_ensemble_needs_members_that_are_alike(segmenter, classifier):
    with pytest.raises(InputError, match="their classes differ"):
        Inferencer([segmenter, classifier])
