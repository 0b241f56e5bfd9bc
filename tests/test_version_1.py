"""What mmfood 0.1.0 stored opens whole, and gives the answers that it gave then."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import contents, exif, failure, mmfood, opened, pixels, read_csv, read_json, save
from PIL import Image

from mmfood import Inferencer
from mmfood.apis import load_config
from mmfood.audit import audit

pytestmark = pytest.mark.usefixtures("version_1")


def numbers(row, columns):
    def parsed(cell):
        try:
            return pytest.approx(float(cell), rel=2e-3, abs=1e-4)
        except ValueError:
            return cell

    return {column: parsed(row[column]) for column in columns}


def assert_same_table(new, old, but=None):
    for new_row, old_row in zip(read_csv(new), read_csv(old), strict=True):
        for column, expected in numbers(old_row, old_row.keys() - {but}).items():
            assert (new_row[column] if isinstance(expected, str) else float(new_row[column])) == expected, column


@pytest.mark.parametrize(
    ("arguments", "stored"),
    [
        ("segmenter plates/test/img --mc-samples 10 --float32", "predicted"),
        ("segmenter_calibrated.pth plates/test/img", "predicted_calibrated"),  # It remembers its seed and precision.
        ("classifier dishes/test --mc-samples 10", "classified"),
        ("classifier_calibrated.pth dishes/test", "classified_calibrated"),
    ],
)
def test_checkpoints_and_calibrations_give_their_stored_answers(arguments, stored):
    mmfood("predict", *arguments.split(), "--out", "new")
    assert_same_table("new/predictions.csv", f"{stored}/predictions.csv")
    for path in Path(stored).glob("*/*.png"):
        assert np.array_equal(pixels("new" / path.relative_to(stored)), pixels(path))
    for path in Path(stored).glob("uncertainty/*.npz"):
        new, old = np.load("new" / path.relative_to(stored)), np.load(path)
        assert list(new) == list(old) and all(np.allclose(new[name], old[name], atol=1e-4) for name in old)


@pytest.mark.parametrize(("run", "data"), [("segmenter", "plates"), ("classifier", "dishes")])
@pytest.mark.parametrize("given", ["{}", "{}_calibrated.pth", "{0}.py {0}/epoch_100.pth"])
def test_runs_give_their_stored_metrics(run, data, given):
    old = read_json(f"{run}/test/metrics.json")
    options = "--data-root", data, "--mc-samples", 10, "--seed", 0, "--float32"
    mmfood("test", *given.format(run).split(), *options, "--out", f"{run}/test")
    new = read_json(f"{run}/test/metrics.json")
    scores = {key: value for key, value in old.items() if isinstance(value, float)}
    scores = {key: value for key, value in scores.items() if not ("mutual" in key and key.endswith("dropout_off"))}
    assert {key: new[key] for key in scores} == pytest.approx(scores, rel=5e-3) and old.keys() <= new.keys()


def test_a_run_resumes_on_its_moved_data(capsys):
    Path("plates").rename("moved")
    command = "train", "segmenter.py", "--data-root", "moved", "--work-dir", "halfway", "--resume", "--epochs"
    assert "size is [48, 48], not [32, 32]" in failure(capsys, *command, 100, "--cfg-options", "input_size=48")
    save("review.csv", "image,mark\nplate_000,drop")
    assert "with exclude=" in failure(capsys, *command, 100, "--exclude", "review.csv")
    mmfood(*command, 100)
    resumed, whole = opened("halfway/epoch_100.pth"), opened("segmenter/epoch_100.pth")
    assert resumed["meta"]["iter"] == whole["meta"]["iter"] and Path("halfway/epoch_50.pth").exists()
    assert resumed["optimizer"]["param_groups"] == whole["optimizer"]["param_groups"]
    assert torch.equal(resumed["optimizer"]["state"][0]["step"], whole["optimizer"]["state"][0]["step"])


@pytest.mark.parametrize("with_state", [True, False])
def test_an_audit_goes_on_from_its_state_and_ranks_the_same_without(with_state):
    shutil.copy("audit/ranking.csv", "stored.csv")
    cfg, sampled = load_config("segmenter.py", data_root="plates"), []
    out = "audit" if with_state else "new"
    audit(
        cfg, out, "segmenter", split="test", observe=lambda *seen: sampled.append(seen), samples=10, precision="float32"
    )
    assert len(sampled) == (0 if with_state else 2) and len(list(Path(out).glob("suggested/*"))) == 2
    # A new sampling counts food that was left out a little higher than version 1 did.
    assert_same_table(f"{out}/ranking.csv", "stored.csv", but=None if with_state else "score")


def test_an_output_folder_is_set_aside_when_replaced():
    before = contents("predicted")
    mmfood("predict", "segmenter", "plates/test/img/plate_000.jpg", "--out", "predicted", "--mc-samples", 2)
    del before["mmfood.json"]
    assert contents("predicted/before_upgrade") == before
    assert [path.name for path in Path("predicted/masks").iterdir()] == ["plate_000.png"]


def test_a_mask_that_was_corrected_in_an_output_folder_stays(capsys):
    mask = Image.open("predicted/masks/plate_000.png")
    mask.putpixel((0, 0), 1)
    mask.save("predicted/masks/plate_000.png")
    before = contents("predicted")
    assert "masks/plate_000.png" in failure(capsys, "predict", "segmenter", "plates/test/img", "--out", "predicted")
    assert contents("predicted") == before


def test_a_calibration_of_stored_pixels_promises_nothing_for_a_turned_photo():
    checkpoint = opened("segmenter_calibrated.pth")
    checkpoint["mmfood"]["dataset"]["upright"] = False
    torch.save(checkpoint, "stored_pixels.pth")
    photo = Image.open("plates/test/img/plate_000.jpg")
    as_stored, turned = Inferencer("stored_pixels.pth")([photo, save("turned.jpg", photo, exif=exif(6))])
    assert as_stored.unsure is not None and turned.unsure is None and turned.foods[0].area_interval is None
