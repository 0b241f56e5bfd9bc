"""The model that comes with the package."""

import zipfile
from pathlib import Path

from helpers import mmfood, opened, read_json, save
from PIL import Image, ImageDraw

from mmfood import Inferencer, shipped

FILE = shipped.MODEL_DIR / "myfood.pth"


def test_it_is_small_calibrated_and_names_no_folder():
    card = Inferencer("myfood").card
    assert FILE.stat().st_size <= 4_000_000 and len(card.classes) == 10 and card.familiarity
    assert (card.calibration.risk, card.sampling.mc_samples, card.sampling.precision) == (0.05, 100, "float32")
    assert all(food in (shipped.MODEL_DIR / "README.md").read_text() for food in card.classes[1:])
    with zipfile.ZipFile(FILE) as archive:
        (description,) = (archive.read(name) for name in archive.namelist() if name.endswith("data.pkl"))
    assert card.trained_on.folder is None and b"/tmp" not in description


def fried_egg():
    photo = Image.new("RGB", (900, 900), (30, 30, 34))
    ImageDraw.Draw(photo).ellipse((150, 200, 780, 720), (248, 246, 238))
    ImageDraw.Draw(photo).ellipse((360, 350, 570, 550), (250, 170, 20))
    return photo.reduce(3)


def test_every_command_takes_it_by_name(plates):
    Path("myfood").mkdir()  # As the dataset's own folder would be called.
    save("photos/egg.png", fried_egg())
    save("photos/paper.png", Image.new("RGB", (300, 200), (60, 160, 60)))
    mmfood("predict", "myfood", "photos", "--out", "results")
    egg, paper = Inferencer("myfood")("photos")
    assert "egg" in egg.classes[egg.mask[150, 155]] and egg.mask[10, 10] == 0
    assert not any(serving.status == "sure" for serving in paper.servings) and Path("results/masks/egg.png").exists()
    mmfood("test", "myfood", "--data-root", plates, "--mc-samples", 0)
    assert read_json("work_dirs/myfood_test/metrics.json")["settings"]["checkpoint"] == "myfood"
    options = "--cfg-options", "train_dataloader.dataset.indices=4", "val_dataloader.dataset.indices=1"
    mmfood("train", "bayes_dinov2_custom", "--extend", "myfood", "--data-root", plates, "--epochs", 1, *options)
    record = opened("work_dirs/bayes_dinov2_custom/epoch_1.pth")["mmfood"]
    assert record["metainfo"]["classes"] == (*egg.classes, "tomato", "salmon") and "calibration" not in record
    assert len(record["familiarity"]["class_ids"]) > len(opened(FILE)["mmfood"]["familiarity"]["class_ids"])
